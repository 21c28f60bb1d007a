// Package yamlfile decodes a YAML or JSON file into a struct with json tags.
//
// Decoding is strict, keeps the order of keys and the spelling of numbers, and
// reports each fault with its line.
package yamlfile

import (
	"bytes"
	stdjson "encoding/json"
	"errors"
	"fmt"
	"io"
	"os"

	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"
)

const (
	// MaxSize is the most bytes that a file may have, its aliases expanded.
	MaxSize = 2 << 20

	maxDepth = 256
)

var errDeep = fmt.Errorf("nested more than %d levels deep", maxDepth)

// File knows where the keys of a decoded file are.
type File struct {
	name string

	// text is the file as JSON, each key and value on its original line.
	text []byte

	// spelling holds, by where they end in text, the scalars that JSON spells differently.
	spelling map[int64]string
}

// Read returns a file's content, or enough of it for [Decode] to refuse it as too large.
func Read(path string) ([]byte, error) {
	f, err := os.Open(path)
	if err != nil {
		return nil, err
	}
	defer f.Close()
	return io.ReadAll(io.LimitReader(f, MaxSize+1))
}

// Decode reads data into v, and leaves v alone if data is empty. Unknown and
// repeated keys are errors. A number or boolean where v has a string is taken
// as it is written. Errors begin with "name:line:".
func Decode(name string, data []byte, v any) (*File, error) {
	if len(data) > MaxSize {
		return nil, fmt.Errorf("%s: larger than the limit of %d MiB", name, MaxSize>>20)
	}
	f := &File{name: name, text: bytes.TrimPrefix(data, []byte("\uFEFF"))}
	// A YAML parser refuses some JSON, such as surrogate pairs.
	if !jsontext.Value(f.text).IsValid(jsontext.AllowDuplicateNames(true)) {
		if err := f.fromYAML(); err != nil {
			return nil, err
		}
	}
	if len(f.text) == 0 {
		return f, nil
	}
	if err := f.checkTokens(); err != nil {
		return nil, err
	}
	err := json.Unmarshal(f.text, v, json.RejectUnknownMembers(true), json.WithUnmarshalers(
		json.JoinUnmarshalers(json.UnmarshalFromFunc(f.readText), json.UnmarshalFromFunc(readRaw))))
	if bad, ok := errors.AsType[*json.SemanticError](err); ok {
		return nil, f.Errorf(string(bad.JSONPointer), "%s", explain(bad))
	}
	if err != nil {
		return nil, fmt.Errorf("%s: %w", name, err)
	}
	return f, nil
}

// checkTokens refuses repeated keys and deep nesting.
func (f *File) checkTokens() error {
	for dec := jsontext.NewDecoder(bytes.NewBuffer(f.text)); ; {
		_, err := dec.ReadToken()
		bad, _ := errors.AsType[*jsontext.SyntacticError](err)
		switch {
		case errors.Is(err, io.EOF):
			return nil
		case errors.Is(err, jsontext.ErrDuplicateName):
			return f.at(f.line(bad.ByteOffset), fmt.Errorf("duplicate key %.80q", bad.JSONPointer.LastToken()))
		case err != nil:
			return f.at(f.line(dec.InputOffset()), err)
		case dec.StackDepth() > maxDepth:
			return f.at(f.line(dec.InputOffset()), errDeep)
		}
	}
}

func (f *File) readText(dec *jsontext.Decoder, s *string) error {
	if kind := dec.PeekKind(); kind != '0' && kind != 't' && kind != 'f' {
		return errors.ErrUnsupported
	}
	raw, err := dec.ReadValue()
	*s = f.spelling[dec.InputOffset()]
	if *s == "" {
		*s = string(raw)
	}
	return err
}

func readRaw(dec *jsontext.Decoder, m *stdjson.RawMessage) error {
	raw, err := dec.ReadValue()
	if err != nil {
		return err
	}
	*m = bytes.Clone(raw)
	return (*jsontext.Value)(m).Compact()
}

// Errorf returns an error at the line of the key or item that a JSON Pointer
// names or, if the file has none, of the closest one around it.
func (f *File) Errorf(pointer, format string, args ...any) error {
	return f.at(f.line(f.find(jsontext.Pointer(pointer))), fmt.Errorf(format, args...))
}

func (f *File) find(want jsontext.Pointer) (offset int64) {
	var best jsontext.Pointer
	for dec := jsontext.NewDecoder(bytes.NewBuffer(f.text)); best != want; {
		if _, err := dec.ReadToken(); err != nil {
			break
		}
		if p := dec.StackPointer(); len(p) > len(best) && p.Contains(want) {
			best = p
			offset = dec.InputOffset()
		}
	}
	return offset
}

func (f *File) line(offset int64) int { return 1 + bytes.Count(f.text[:offset], []byte("\n")) }

func (f *File) at(line int, err error) error { return fmt.Errorf("%s:%d: %w", f.name, line, err) }
