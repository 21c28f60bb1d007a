package batch

import (
	"bytes"
	"errors"
	"fmt"
	"io"
	"strings"
	"unicode/utf8"

	"golang.org/x/text/encoding"
	"golang.org/x/text/encoding/htmlindex"
	"golang.org/x/text/encoding/unicode"
	"golang.org/x/text/runes"
	"golang.org/x/text/transform"

	"github.com/emend/emend/consumer/wire"
)

var newline = []byte("\n")

// lineError is a fault that keeps a whole file from being read.
type lineError struct {
	line int
	err  error
}

func (e *lineError) Error() string { return fmt.Sprintf("line %d: %v", e.line, e.err) }

// lineCounter counts what passes, and fails past a limit unless that is zero.
type lineCounter struct {
	io.Reader
	read, limit int64
	breaks      int
}

func (c *lineCounter) line() int { return c.breaks + 1 }

func (c *lineCounter) Read(p []byte) (int, error) {
	if c.limit > 0 && c.read > c.limit {
		return 0, errTooLarge
	}
	n, err := c.Reader.Read(p)
	c.read, c.breaks = c.read+int64(n), c.breaks+bytes.Count(p[:n], newline)
	return n, err
}

func findEncoding(name string) (encoding.Encoding, error) {
	if name == "" {
		return encoding.Nop, nil
	}
	e, err := htmlindex.Get(name)
	if err != nil {
		return nil, fmt.Errorf("--encoding %.40q is unknown: use a name such as windows-1252, utf-16le or shift_jis", name)
	} else if e == unicode.UTF8 {
		return encoding.Nop, nil // its decoder would replace what it should refuse
	}
	return e, nil
}

func decode(r io.Reader, e encoding.Encoding) io.Reader {
	var decoder transform.Transformer = e.NewDecoder()
	if e != encoding.Nop { // what the encoding does not have becomes a NUL, for checkText to refuse
		decoder = transform.Chain(decoder, replacing(utf8.RuneError, 0))
	}
	return transform.NewReader(r, unicode.BOMOverride(decoder))
}

func replacing(from, to rune) transform.Transformer {
	return runes.Map(func(r rune) rune {
		if r == from {
			return to
		}
		return r
	})
}

// checkText refuses what is not text, before any of it is paid for.
func checkText(text io.Reader) error {
	counted := &lineCounter{Reader: transform.NewReader(text, encoding.UTF8Validator)}
	for buf := make([]byte, 4096); ; {
		line := counted.line()
		n, err := counted.Read(buf)
		if i := bytes.IndexByte(buf[:n], 0); i >= 0 {
			line, err = line+bytes.Count(buf[:i], newline), encoding.ErrInvalidUTF8
		} else {
			line = counted.line()
		}
		if errors.Is(err, encoding.ErrInvalidUTF8) {
			return &lineError{line, errors.New("not valid text: save the file as text in UTF-8, or name its encoding with --encoding (such as windows-1252 or utf-16le)")}
		} else if err != nil {
			return unlessEOF(err)
		}
	}
}

// readDocument reads a whole file as one input.
func readDocument(text io.Reader, id string, emit func(Record) error) error {
	data, err := io.ReadAll(io.LimitReader(text, wire.MaxJobBytes))
	if err != nil {
		return err
	}
	r := Record{Job: wire.Job{ID: wire.ID(id)}, Err: errTooLarge}
	if len(data) < wire.MaxJobBytes {
		r.Job.Input, r.Err = wire.Text(strings.ReplaceAll(string(data), "\r\n", "\n")), nil
	}
	return emit(r)
}
