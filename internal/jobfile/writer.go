package jobfile

import (
	"errors"
	"fmt"
	"io"
	"regexp"
	"slices"

	"github.com/emend/emend/consumer/wire"
)

// Format is a format of output: jsonl, json, csv, tsv or xlsx.
type Format string

// IsTable says that the format has columns.
func (f Format) IsTable() bool { return f == formatCSV || f == formatTSV || f == formatXLSX }

// IsText says that the format is written row by row, and can be shown.
func (f Format) IsText() bool { return f != formatXLSX }

var (
	// fileType matches an extension that programs would open the file by, as opposed to a date or a random suffix.
	fileType = regexp.MustCompile(`^\.[a-z][a-z0-9]{0,6}$`)

	// anyText are the extensions that promise no format.
	anyText = []string{".txt", ".out", ".log", ".tmp"}
)

// OutputFormat returns the format that was asked for, or else the one that a file's name promises.
func OutputFormat(asked, path string) (Format, error) {
	if asked != "" {
		if !slices.Contains(outputFormats, asked) {
			return "", fmt.Errorf("--format is jsonl, json, csv, tsv or xlsx, and not %.40q", asked)
		}
		return Format(asked), nil
	}
	ext := extension(path)
	if format, known := extensions[ext]; known {
		return Format(format), nil
	}
	if fileType.MatchString(ext) && !slices.Contains(anyText, ext) {
		return "", fmt.Errorf("emend does not write %s files: end the name in .xlsx or .csv, which spreadsheets "+
			"open, or in .tsv, .jsonl or .json; or say with --format what the file is to hold", ext)
	}
	return formatLines, nil
}

// WriterOptions say how a [Writer] lays rows out. All but Format are for tables.
type WriterOptions struct {
	Format Format

	// Inputs names the columns of an input that is made of several. Columns are the input's others.
	Inputs, Columns []string

	// NoInput leaves the input out.
	NoInput bool

	Shape Shape

	// Next has the tasks that rows may go on to. Each gets columns whose names begin with its own.
	Next []NextShape

	// LateShape, unless nil, gives the shape in place of Shape. The table then begins once a job has been answered.
	LateShape func() Shape

	// Explode is the JSON Pointer of a list in the value that gets a row for each item, or "/" for the value itself.
	Explode string

	// RawCells leaves as they are the cells that a spreadsheet would take for formulas.
	RawCells bool
}

// Check finds, before any row is paid for, what would keep so many rows of an input from being written.
func (o *WriterOptions) Check(in *Input, rows int) error {
	if o.Explode != "" && !o.Format.IsTable() {
		return errors.New("--explode makes rows of a table: write csv, tsv or xlsx, with --output or --format")
	}
	if _, err := newLayout(*o); err != nil {
		return err
	}
	switch {
	case o.Format != formatXLSX:
	case rows >= maxSheetRows:
		return errTooManyRows
	case in.longInput() != "" && !o.NoInput:
		return fmt.Errorf("%s: the input %w: pass --no-input, or write a .csv file", in.longInput(), errLongCell)
	}
	return nil
}

// A grid takes the rows of a table.
type grid interface {
	write(cells []value) error
	finish() error
	close()
}

// Writer writes each row whole, so that the lines written so far are always sound. A workbook is written at the end.
type Writer struct {
	out     io.Writer
	options WriterOptions
	written int

	// layout and grid are nil until a table has begun. Bad rows that come before that wait in early.
	layout *layout
	grid   grid
	early  []Row
}

// NewWriter begins the output, with a table's header. Close the writer when it is done with.
func NewWriter(out io.Writer, o WriterOptions) (*Writer, error) {
	w := &Writer{out: out, options: o}
	if !o.Format.IsTable() || o.LateShape != nil {
		return w, nil
	}
	return w, w.beginTable()
}

// beginTable writes the header and the rows that have waited for it, unless that has been done.
func (w *Writer) beginTable() (err error) {
	if w.grid != nil {
		return nil
	}
	o := w.options
	if o.LateShape != nil {
		o.Shape = o.LateShape()
	}
	w.layout, err = newLayout(o)
	if err != nil {
		return err
	}
	if o.Format == formatXLSX {
		w.grid, err = newWorkbookGrid(w.out, w.layout.header())
	} else {
		w.grid, err = newTextGrid(w.out, w.layout.header(), o)
	}
	for i := 0; i < len(w.early) && err == nil; i++ {
		err = w.writeCells(&w.early[i])
	}
	w.early = nil
	return err
}

// Write adds a row, or those of its list's items.
func (w *Writer) Write(row *Row) error {
	switch {
	case !w.options.Format.IsTable():
		for o := range row.Outcomes() {
			if err := w.writeJSON(o); err != nil {
				return err
			}
		}
		return nil
	case w.grid == nil && row.Err != nil:
		w.early = append(w.early, *row)
		return nil
	}
	if err := w.beginTable(); err != nil {
		return err
	}
	return w.writeCells(row)
}

func (w *Writer) writeCells(row *Row) error {
	for cells := range w.layout.rows(row) {
		if err := w.grid.write(cells); err != nil {
			return fmt.Errorf("%s: %w", row.Place(), err)
		}
	}
	return nil
}

func (w *Writer) writeJSON(outcome *wire.Outcome) error {
	data, err := wire.Encode(outcome)
	if err != nil {
		return err
	}
	switch {
	case w.options.Format != formatJSON:
		data = append(data, '\n')
	case w.written == 0:
		data = slices.Concat([]byte("[\n"), data)
	default:
		data = slices.Concat([]byte(",\n"), data)
	}
	w.written++
	_, err = w.out.Write(data)
	return err
}

// Finish ends an output that has all its rows.
func (w *Writer) Finish() error {
	if w.options.Format.IsTable() {
		if err := w.beginTable(); err != nil {
			return err
		}
		return w.grid.finish()
	}
	if w.options.Format != formatJSON {
		return nil
	}
	end := "\n]\n"
	if w.written == 0 {
		end = "[]\n"
	}
	_, err := io.WriteString(w.out, end)
	return err
}

// Close deletes what a workbook has kept on the disk.
func (w *Writer) Close() {
	if w.grid != nil {
		w.grid.close()
	}
}

// Escaped counts the cells that got an apostrophe, lest a spreadsheet take them for formulas.
func (w *Writer) Escaped() int {
	if text, ok := w.grid.(*textGrid); ok {
		return text.escaped
	}
	return 0
}

// NeedsMark says that a spreadsheet would misread the table without [OutputFile.MarkUTF8].
func (w *Writer) NeedsMark() bool {
	text, ok := w.grid.(*textGrid)
	return ok && text.beyondASCII
}
