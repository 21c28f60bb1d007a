package jobfile

import (
	"fmt"
	"io"
	"regexp"
	"slices"

	"github.com/emend/emend/consumer/wire"
)

// Format is a format of output: jsonl, json, csv or tsv.
type Format string

// IsTable says that the format has columns.
func (f Format) IsTable() bool { return f == formatCSV || f == formatTSV }

var (
	// fileType matches an extension that programs would open the file by, as opposed to a date or a random suffix.
	fileType = regexp.MustCompile(`^\.[a-z][a-z0-9]{0,6}$`)

	// anyText are the extensions that promise no format.
	anyText = []string{".txt", ".out", ".log", ".tmp"}
)

// OutputFormat returns the format that was asked for, or else the one that a file's name promises.
func OutputFormat(asked, path string) (Format, error) {
	if asked != "" {
		if !slices.Contains(formats, asked) || asked == formatText {
			return "", fmt.Errorf("--format is jsonl, json, csv or tsv, and not %.40q", asked)
		}
		return Format(asked), nil
	}
	ext := extension(path)
	if format, known := extensions[ext]; known {
		return Format(format), nil
	}
	if fileType.MatchString(ext) && !slices.Contains(anyText, ext) {
		return "", fmt.Errorf("emend does not write %s files: end the name in .csv, which spreadsheets open, "+
			"or in .tsv, .jsonl or .json; or say with --format what the file is to hold", ext)
	}
	return formatLines, nil
}

// WriterOptions say how a [Writer] lays rows out. All but Format are for tables.
type WriterOptions struct {
	Format Format

	// Columns are those of the input. Fields names the parts of a value that get columns of their own.
	Columns, Fields []string

	// Scored adds columns for the confidence in the value and in each of Fields.
	Scored bool

	// RawCells leaves as they are the cells that a spreadsheet would take for formulas.
	RawCells bool
}

// Writer writes each row whole, so that the lines written so far are always sound.
type Writer struct {
	out     io.Writer
	format  Format
	sheet   *sheet
	written int
}

// NewWriter begins the output, with a table's header.
func NewWriter(out io.Writer, o WriterOptions) (*Writer, error) {
	w := &Writer{out: out, format: o.Format}
	if !o.Format.IsTable() {
		return w, nil
	}
	w.sheet = newSheet(out, o)
	return w, w.sheet.write(w.sheet.header())
}

// Write adds a row.
func (w *Writer) Write(row *Row) error {
	if w.sheet != nil {
		return w.sheet.write(w.sheet.cells(row))
	}
	data, err := wire.Encode(row.Outcome)
	if err != nil {
		return err
	}
	switch {
	case w.format != formatJSON:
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
	if w.format != formatJSON {
		return nil
	}
	end := "\n]\n"
	if w.written == 0 {
		end = "[]\n"
	}
	_, err := io.WriteString(w.out, end)
	return err
}

// Escaped counts the cells that got an apostrophe, lest a spreadsheet take them for formulas.
func (w *Writer) Escaped() int {
	if w.sheet == nil {
		return 0
	}
	return w.sheet.escaped
}
