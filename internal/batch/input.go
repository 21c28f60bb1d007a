package batch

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
	"path/filepath"
	"slices"
	"strconv"
	"strings"

	"github.com/go-json-experiment/json/jsontext"
	"golang.org/x/text/encoding"

	"github.com/emend/emend/consumer/wire"
)

// Options say how to read an [Input]. The zero value is ready to use.
type Options struct {
	// IDColumn and InputColumn name columns, or keys. Empty means "id", which may be absent, and "input".
	IDColumn, InputColumn string

	// Format is jsonl, json, csv, tsv or text. Empty means by each file's name, or else its content.
	Format string

	// Encoding is that of files with no byte order mark. Empty means UTF-8.
	Encoding string

	// Exclude lists the command's own output and state, which are never input.
	Exclude []fs.FileInfo

	// Columns has [Input.Columns] filled.
	Columns bool
}

func (o *Options) idColumn() string    { return cmp.Or(o.IDColumn, "id") }
func (o *Options) inputColumn() string { return cmp.Or(o.InputColumn, "input") }

// Input is files that have been read through and found sound. It is not safe for concurrent use.
type Input struct {
	// Rows counts the records, bad ones included.
	Rows int

	// Columns lists the keys of the records' meta, in order of appearance.
	Columns []string

	options  Options
	encoding encoding.Encoding
	sources  []*source
	text     *bufio.Reader
	decoder  jsontext.Decoder
	named    map[string]bool
}

// Open reads through files, folders and patterns, or through stdin for "-" or no
// path at all, so that a file that cannot be read is refused before any of it is paid for.
func Open(ctx context.Context, paths []string, stdin io.Reader, o Options) (_ *Input, err error) {
	if !slices.Contains([]string{"", formatLines, formatJSON, formatCSV, formatTSV, formatText}, o.Format) {
		return nil, fmt.Errorf("--input-format is jsonl, json, csv, tsv or text, and not %.40q", o.Format)
	}
	in := &Input{options: o, text: bufio.NewReaderSize(nil, headBytes), named: map[string]bool{}}
	if in.encoding, err = findEncoding(o.Encoding); err != nil {
		return nil, err
	}
	if len(paths) == 0 {
		paths = []string{"-"}
	}
	for _, path := range paths {
		if err == nil && path == "-" {
			err = in.addPipe(ctx, "stdin", stdin)
		} else if err == nil {
			err = in.add(ctx, path)
		}
	}
	for _, s := range in.sources {
		if err == nil {
			err = in.check(ctx, s)
		}
	}
	if err != nil {
		in.Close()
		return nil, err
	}
	return in, nil
}

// Close deletes what was kept of pipes.
func (in *Input) Close() {
	for _, s := range in.sources {
		if s.spool != nil {
			_ = errors.Join(s.spool.Close(), os.Remove(s.spool.Name())) // on most systems it is gone already
		}
	}
}

// Piped is a digest of the records that came through pipes, which have no lasting name.
func (in *Input) Piped() string {
	var digests strings.Builder
	for _, s := range in.sources {
		if s.spool != nil {
			digests.WriteString(s.digest)
		}
	}
	return digests.String()
}

func (in *Input) check(ctx context.Context, s *source) error {
	if s.spool == nil && sameFile(s.name, in.options.Exclude) {
		return fmt.Errorf("%s is both input and output: write to another file", s.name)
	}
	err := in.open(s, func(text *bufio.Reader) error {
		head, _ := text.Peek(headBytes) // checkText meets any error
		head = bytes.Clone(head)
		return cmp.Or(checkText(text), s.recognise(head, &in.options))
	})
	if err == nil && s.table != nil {
		err = in.settleQuotes(s)
	}
	if err != nil {
		return err
	}
	return in.open(s, func(text *bufio.Reader) error { return in.survey(ctx, s, text) })
}

// survey counts and digests a file's records. It refuses a file in which none has the columns that are needed.
func (in *Input) survey(ctx context.Context, s *source, text *bufio.Reader) error {
	content, sound := sha256.New(), false
	var fault error
	var plain []byte
	err := in.read(s, text, func(r Record) error {
		in.Rows++
		plain = append(plain[:0], r.Job.ID...)
		for _, part := range [...][]byte{r.Job.Input, r.Job.Meta, r.Job.Task} {
			if plain = append(plain, 0); part != nil {
				plain, _ = jsontext.AppendFormat(plain, part, jsontext.ReorderRawObjects(true)) // so that spacing and escapes do not count
			}
		}
		content.Write(append(plain, 0))
		if _, missing := errors.AsType[*columnError](r.Err); missing && fault == nil {
			fault = &lineError{r.Line, r.Err}
		}
		if sound = sound || r.Job.Input != nil; in.options.Columns {
			in.noteColumns(r.Job.Meta)
		}
		return ctx.Err()
	})
	if s.digest = hex.EncodeToString(content.Sum(nil)[:8]); err == nil && !sound {
		return fault
	}
	return err
}

// maxColumns bounds the columns of the output, whatever keys the records have.
const maxColumns = 1000

func (in *Input) noteColumns(meta []byte) {
	for _, f := range cellsOf(&in.decoder, meta, "meta") {
		if len(in.Columns) >= maxColumns && !in.named[f.name] {
			f.name = "meta"
		}
		if !in.named[f.name] {
			in.named[f.name], in.Columns = true, append(in.Columns, f.name)
		}
	}
}

func (in *Input) read(s *source, text *bufio.Reader, emit func(Record) error) error {
	switch s.format {
	case formatLines:
		return in.options.readLines(text, emit)
	case formatJSON:
		return in.options.readValues(text, emit)
	case formatText:
		if s.spool != nil {
			return readDocument(text, "", emit)
		}
		return readDocument(text, strings.ToValidUTF8(filepath.ToSlash(s.name), "\uFFFD"), emit)
	}
	return s.table.read(text, emit)
}

var errEnough = errors.New("no more records are wanted")

// Records reads the input again, in bounded memory. A row that has no id gets
// one from its file's records and its place among them.
func (in *Input) Records() iter.Seq2[Record, error] {
	return func(yield func(Record, error) bool) {
		for _, s := range in.sources {
			var n int
			err := in.open(s, func(text *bufio.Reader) error {
				return in.read(s, text, func(r Record) error {
					if n++; r.Job.ID == "" {
						r.Job.ID = wire.ID(s.digest + "-" + strconv.Itoa(n))
					}
					r.File = s.name
					if r.validate(); !yield(r, nil) {
						return errEnough
					}
					return nil
				})
			})
			if err != nil {
				if !errors.Is(err, errEnough) {
					yield(Record{}, err)
				}
				return
			}
		}
	}
}

// Sample is n of the records, spread evenly, or all of them if n is zero.
func (in *Input) Sample(n int) iter.Seq2[Record, error] {
	return func(yield func(Record, error) bool) {
		var seen, taken int
		for r, err := range in.Records() {
			if seen++; err == nil && n > 0 && taken*in.Rows >= seen*n-n+1 {
				continue
			}
			if taken++; !yield(r, err) {
				return
			}
		}
	}
}
