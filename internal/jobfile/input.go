package jobfile

import (
	"bufio"
	"bytes"
	"cmp"
	"context"
	"crypto/sha256"
	"encoding/hex"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"iter"
	"os"
	"slices"
	"strconv"
	"strings"

	"github.com/go-json-experiment/json/jsontext"
	"golang.org/x/text/encoding"

	"github.com/emend/emend/consumer/wire"
	"github.com/emend/emend/internal/xlsx"
)

// Options say how to read an [Input]. The zero value is ready to use.
type Options struct {
	// IDColumn names a column, or a key. Empty means "id", which may be absent.
	IDColumn string

	// InputColumns name the column that is the input, or several that make an object. None means "input".
	InputColumns []string

	// Format is jsonl, json, csv, tsv, xlsx, text or file. Empty means by each file's name, or else its content.
	Format string

	// Sheet names the sheet of each workbook. Empty means the one that has the input column.
	Sheet string

	// Encoding is that of files with no byte order mark. Empty means UTF-8.
	Encoding string

	// Exclude lists the command's own output and state, which are never input.
	Exclude []fs.FileInfo

	// Columns has [Input.Columns] filled.
	Columns bool
}

// Input is files that have been read through and found sound.
type Input struct {
	// Rows counts the records, bad ones included.
	Rows int

	// Columns lists the keys of the records' meta, in order of appearance.
	Columns []string

	options  Options
	encoding encoding.Encoding
	sources  []*source

	// named is Columns as a set.
	named map[string]bool

	// hasDocuments says that some source goes to the worker as it is.
	hasDocuments bool
}

// Open reads through files, folders and patterns, or through stdin for "-" or no
// path at all, so that a file that cannot be read is refused before any of it is paid for.
func Open(ctx context.Context, paths []string, stdin io.Reader, o Options) (*Input, error) {
	if o.Format != "" && !slices.Contains(inputFormats, o.Format) {
		return nil, fmt.Errorf("--input-format is jsonl, json, csv, tsv, xlsx, text or file, and not %.40q", o.Format)
	}
	named, err := findEncoding(o.Encoding)
	if err != nil {
		return nil, err
	}
	if len(paths) == 0 {
		paths = []string{"-"}
	}
	in := &Input{options: o, encoding: named, named: map[string]bool{}}
	if err := in.load(ctx, paths, stdin); err != nil {
		in.Close()
		return nil, err
	}
	return in, nil
}

func (in *Input) load(ctx context.Context, paths []string, stdin io.Reader) error {
	for _, path := range paths {
		var err error
		if path == "-" {
			err = in.addPipe(ctx, "stdin", stdin)
		} else {
			err = in.add(ctx, path)
		}
		if err != nil {
			return err
		}
	}
	for _, s := range in.sources {
		if err := in.checkOrSetAside(ctx, s); err != nil {
			return err
		}
	}
	if !slices.ContainsFunc(in.sources, func(s *source) bool { return s.fault == nil }) {
		return in.sources[0].fault // more likely the command is wrong than every file
	}
	return nil
}

// checkOrSetAside makes one bad record of a file that was found in a folder and cannot be read, so that it stops nothing.
func (in *Input) checkOrSetAside(ctx context.Context, s *source) error {
	rows, columns := in.Rows, len(in.Columns)
	if s.fault == nil {
		s.fault = in.check(ctx, s)
	}
	if s.fault == nil || !s.found || ctx.Err() != nil {
		return s.fault
	}
	for _, name := range in.Columns[columns:] {
		delete(in.named, name)
	}
	in.Columns = in.Columns[:columns]
	in.Rows = rows + 1
	return nil
}

// Close deletes what was kept of pipes.
func (in *Input) Close() {
	for _, s := range in.sources {
		if s.piped() {
			_ = errors.Join(s.spool.Close(), os.Remove(s.spool.Name())) // on most systems it is gone already
		}
	}
}

// Piped is a digest of the records that came through pipes, which have no lasting name.
func (in *Input) Piped() string {
	var digests strings.Builder
	for _, s := range in.sources {
		if s.piped() {
			digests.WriteString(s.digest)
		}
	}
	return digests.String()
}

// check finds a file's format, and all that would keep it from being read.
func (in *Input) check(ctx context.Context, s *source) error {
	if !s.piped() && in.excludes(s.name) {
		return fmt.Errorf("%s is both input and output: write to another file", s.name)
	}
	if err := in.findForm(s); err != nil {
		return err
	}
	if s.format == formatFile {
		return in.countFile(s)
	}
	if s.isEmptyTableInFolder() {
		return s.place(errors.New("the file is empty"))
	}
	return in.survey(ctx, s)
}

// findForm settles a source's format, and a table's header.
func (in *Input) findForm(s *source) error {
	s.format = cmp.Or(in.options.Format, extensions[extension(s.name)])
	if s.format == formatXLSX {
		return s.checkWorkbook(&in.options)
	}
	if s.format == formatFile {
		return nil
	}
	isFile, err := in.isFile(s)
	if isFile {
		s.format = formatFile
	}
	if isFile || err != nil {
		return err
	}
	return in.checkTextFile(s)
}

func (in *Input) checkTextFile(s *source) error {
	if err := in.checkEncoding(s); err != nil {
		return err
	}
	err := in.open(s, func(text *bufio.Reader) error {
		head, _ := text.Peek(headBytes) // checkText meets any error
		head = bytes.Clone(head)
		if err := checkText(text); err != nil {
			return err
		}
		return s.recognise(head, &in.options)
	})
	switch {
	case err != nil:
	case s.table != nil:
		err = in.settleQuotes(s)
	case s.isJSON():
		err = in.open(s, func(text *bufio.Reader) error { return refuseDataFrame(text) })
	}
	return err
}

// survey counts and digests a file's records. It refuses a file in which none has the columns that are needed.
func (in *Input) survey(ctx context.Context, s *source) error {
	hash := sha256.New()
	var dec jsontext.Decoder
	var hasInput bool
	var missing error
	if in.options.Columns && s.table != nil {
		in.noteColumns(s.table.otherColumns())
	}
	err := in.read(s, func(r Record) error {
		in.Rows++
		hash.Write([]byte(r.Job.ID))
		r.writeContent(hash)
		hasInput = hasInput || r.Job.Input != nil
		if _, lacks := errors.AsType[*columnError](r.Err); lacks && missing == nil {
			missing = &lineError{r.Line, r.Err}
		}
		if in.options.Columns {
			in.noteColumns(asFields(&dec, r.Job.Meta, "meta"))
			in.noteLongInput(s, r)
		}
		return ctx.Err()
	})
	s.digest = hex.EncodeToString(hash.Sum(nil)[:digestBytes])
	if err == nil && !hasInput {
		return s.place(missing)
	}
	return err
}

// maxColumns bounds the columns of the output, whatever keys the records have.
const maxColumns = 1000

func (in *Input) noteColumns(meta []field) {
	for _, f := range meta {
		name := f.name
		if len(in.Columns) >= maxColumns && !in.named[name] {
			name = "meta"
		}
		if !in.named[name] {
			in.named[name] = true
			in.Columns = append(in.Columns, name)
		}
	}
}

func (in *Input) noteLongInput(s *source, r Record) {
	if s.longInput != "" || len(r.Job.Input) <= maxCellLength {
		return
	}
	cells := inputCells(new(jsontext.Decoder), r.Job.Input, in.options.InputColumns)
	if slices.ContainsFunc(cells, value.overflowsCell) {
		r.File = s.name
		s.longInput = r.Place()
	}
}

// longInput returns the place of the first input that is shown and that no cell of a workbook can hold, or "".
func (in *Input) longInput() string {
	for _, s := range in.sources {
		if s.longInput != "" && s.fault == nil && !in.hidesInput(s) {
			return s.longInput
		}
	}
	return ""
}

func (in *Input) read(s *source, emit func(Record) error) error {
	if s.format == formatXLSX {
		return s.withWorkbook(func(book *xlsx.Workbook) error { return s.readSheet(book, emit) })
	}
	return in.open(s, func(text *bufio.Reader) error { return in.readText(s, text, emit) })
}

func (in *Input) readText(s *source, text *bufio.Reader, emit func(Record) error) error {
	switch s.format {
	case formatLines:
		return in.options.readLines(text, emit)
	case formatJSON:
		return in.options.readValues(text, emit)
	case formatText:
		if s.piped() {
			return readDocument(text, "", emit)
		}
		return readDocument(text, s.id(), emit)
	}
	return s.table.read(text, emit)
}

// Records is a sequence of records that can be read more than once. An error ends it.
type Records = iter.Seq2[Record, error]

var errEnough = errors.New("no more records are wanted")

// Records reads the input again, in bounded memory. A row that has no id gets
// one from its file's records and its place among them.
func (in *Input) Records() Records {
	return func(yield func(Record, error) bool) {
		for _, s := range in.sources {
			err := in.yieldRecords(s, yield)
			if errors.Is(err, errEnough) {
				return
			}
			if err != nil {
				yield(Record{}, err)
				return
			}
		}
	}
}

func (in *Input) yieldRecords(s *source, yield func(Record, error) bool) error {
	var n int
	emit := func(r Record) error {
		n++
		r.File = s.name
		r.hidesInput = in.hidesInput(s)
		r.Unnamed = r.Job.ID == ""
		if r.Unnamed {
			r.Job.ID = wire.ID(s.digest + "-" + strconv.Itoa(n))
		}
		r.validate()
		if !yield(r, nil) {
			return errEnough
		}
		return nil
	}
	if s.fault != nil {
		return emit(s.unreadable(s.fault))
	}
	if s.format == formatFile {
		return s.readFile(emit)
	}
	return in.read(s, s.withNamedFiles(emit))
}

// Sample is n of the input's records, spread evenly, or all of them if n is zero.
func (in *Input) Sample(n int) Records { return Sample(in.Records(), n, in.Rows) }

// Sample is n out of a total of records, spread evenly, or all of them if n is zero.
func Sample(records Records, n, total int) Records {
	return func(yield func(Record, error) bool) {
		var passed, taken int
		for r, err := range records {
			due := n == 0 || taken*total <= passed*n
			passed++
			if !due && err == nil {
				continue
			}
			taken++
			if !yield(r, err) {
				return
			}
		}
	}
}
