package jobfile

import (
	"bytes"
	"crypto/sha256"
	"errors"
	"fmt"
	"io"
	"strings"

	"golang.org/x/text/encoding"
	"golang.org/x/text/encoding/htmlindex"
	"golang.org/x/text/encoding/japanese"
	"golang.org/x/text/encoding/unicode"
	"golang.org/x/text/runes"
	"golang.org/x/text/transform"

	"github.com/emend/emend/consumer/wire"
	"github.com/emend/emend/internal/charset"
)

const byteOrderMark = "\uFEFF"

var newline = []byte("\n")

func unlessEOF(err error) error {
	if errors.Is(err, io.EOF) {
		return nil
	}
	return err
}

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

// allow sets the limit to n more bytes.
func (c *lineCounter) allow(n int64) { c.limit = c.read + n }

func (c *lineCounter) Read(p []byte) (int, error) {
	if c.limit > 0 && c.read > c.limit {
		return 0, errTooLarge
	}
	n, err := c.Reader.Read(p)
	c.read += int64(n)
	c.breaks += bytes.Count(p[:n], newline)
	return n, err
}

func findEncoding(name string) (encoding.Encoding, error) {
	if name == "" {
		return encoding.Nop, nil
	}
	e, err := htmlindex.Get(name)
	if err != nil {
		return nil, fmt.Errorf("--encoding %.40q is unknown: "+
			"use a name such as windows-1252, utf-16le or shift_jis", name)
	}
	if e == unicode.UTF8 {
		return encoding.Nop, nil // its decoder would replace what it should refuse
	}
	return e, nil
}

func replacing(from, to rune) transform.Transformer {
	return runes.Map(func(r rune) rune {
		if r == from {
			return to
		}
		return r
	})
}

var errNotText = errors.New("not valid text: save the file as text in UTF-8, " +
	"or name its encoding with --encoding (such as windows-1252 or utf-16le)")

// checkText refuses what is not text, before any of it is paid for.
func checkText(text io.Reader) error {
	counted := &lineCounter{Reader: transform.NewReader(text, encoding.UTF8Validator)}
	buf := make([]byte, 4096)
	for {
		n, err := counted.Read(buf)
		if i := bytes.IndexByte(buf[:n], 0); i >= 0 {
			return &lineError{counted.line() - bytes.Count(buf[i:n], newline), errNotText}
		}
		if errors.Is(err, encoding.ErrInvalidUTF8) {
			return &lineError{counted.line(), errNotText}
		}
		if err != nil {
			return unlessEOF(err)
		}
	}
}

// checkEncoding refuses a file that is text in UTF-8, and another text in the encoding that was named.
func (in *Input) checkEncoding(s *source) error {
	if in.encoding == encoding.Nop || in.encoding == japanese.ISO2022JP { // all of the latter is ASCII
		return nil
	}
	asUTF8, isUTF8 := s.hashAs(encoding.Nop)
	if !isUTF8 {
		return nil
	}
	if asNamed, _ := s.hashAs(in.encoding); bytes.Equal(asNamed, asUTF8) {
		return nil
	}
	return fmt.Errorf("%s is in UTF-8, and --encoding %s would garble it: "+
		"read it without the flag, or convert the other files to UTF-8", s.name, in.options.Encoding)
}

// hashAs hashes the file's text in an encoding, and reports whether it is text in that.
func (s *source) hashAs(e encoding.Encoding) (sum []byte, isText bool) {
	hash := sha256.New()
	err := s.withFile(func(file io.Reader) error { return checkText(io.TeeReader(charset.NewReader(file, e), hash)) })
	return hash.Sum(nil), err == nil
}

// readDocument reads a whole file as one input.
func readDocument(text io.Reader, id string, emit func(Record) error) error {
	data, err := io.ReadAll(io.LimitReader(text, wire.MaxJobBytes))
	if err != nil {
		return err
	}
	r := Record{Job: wire.Job{ID: wire.ID(id)}}
	if len(data) < wire.MaxJobBytes {
		r.Job.Input = wire.Text(strings.ReplaceAll(string(data), "\r\n", "\n"))
	} else {
		r.Err = errTooLarge
	}
	return emit(r)
}
