// Package jsonvalue reads, compares and quotes JSON values without changing them.
//
// A value is built of map[string]any, []any, string, [json.Number], bool and nil.
package jsonvalue

import (
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"strings"
	"sync"

	"github.com/go-json-experiment/json/jsontext"
)

// MaxDepth is how deeply objects and arrays may nest.
const MaxDepth = 128

// ErrDepth reports nesting beyond [MaxDepth].
var ErrDepth = fmt.Errorf("the JSON is nested more than %d levels deep", MaxDepth)

// ErrDuplicate reports an object that has the same key twice.
var ErrDuplicate = errors.New("duplicate key")

// Error is a fault at one place in a value.
type Error struct {
	// Path is a JSON Pointer, empty for the value as a whole.
	Path string
	Err  error
}

func (e *Error) Error() string {
	if e.Path == "" {
		return e.Err.Error()
	}
	return fmt.Sprintf("%v at %s", e.Err, Clip(e.Path, briefLength))
}

func (e *Error) Unwrap() error { return e.Err }

var decoders = sync.Pool{New: func() any { return new(jsontext.Decoder) }}

// Parse reads text as exactly one strict JSON value. The compact form keeps the
// order of keys and the spelling of numbers. It refuses duplicate keys, invalid
// UTF-8, lone surrogates, nesting beyond [MaxDepth] and what [CheckNumber] refuses.
func Parse(text string) (compact json.RawMessage, data any, err error) {
	dec := decoders.Get().(*jsontext.Decoder)
	defer decoders.Put(dec)
	dec.Reset(strings.NewReader(text))
	r := reader{dec: dec, compact: make([]byte, 0, len(text))}
	data, err = r.value()
	if err != nil {
		return nil, nil, describe(err)
	}
	if strings.TrimLeft(text[dec.InputOffset():], " \t\r\n") != "" {
		return nil, nil, &Error{Err: errors.New("text follows the JSON value")}
	}
	return r.compact, data, nil
}

// reader builds both forms of a value in one pass.
type reader struct {
	dec     *jsontext.Decoder
	compact []byte
}

func (r *reader) value() (any, error) {
	kind := r.dec.PeekKind()
	if kind == '{' || kind == '[' {
		if r.dec.StackDepth() == MaxDepth {
			return nil, ErrDepth
		}
		if err := r.bracket(); err != nil {
			return nil, err
		}
		if kind == '{' {
			return r.object()
		}
		return r.array()
	}
	if kind == '"' {
		return r.string()
	}
	raw, err := r.dec.ReadValue()
	if err != nil {
		return nil, err
	}
	r.compact = append(r.compact, raw...)
	switch kind {
	case 'n':
		return nil, nil
	case 't', 'f':
		return kind == 't', nil
	}
	number := string(raw)
	if err := CheckNumber(number); err != nil {
		return nil, &Error{Path: string(r.dec.StackPointer()), Err: err}
	}
	return json.Number(number), nil
}

func (r *reader) bracket() error {
	token, err := r.dec.ReadToken()
	r.compact = append(r.compact, byte(token.Kind()))
	return err
}

func (r *reader) string() (string, error) {
	raw, err := r.dec.ReadValue()
	if err != nil {
		return "", err
	}
	r.compact = append(r.compact, raw...)
	if s := string(raw[1 : len(raw)-1]); !strings.Contains(s, `\`) {
		return s, nil
	}
	unquoted, err := jsontext.AppendUnquote(nil, raw)
	return string(unquoted), err
}

func (r *reader) object() (any, error) {
	members := map[string]any{}
	for r.dec.PeekKind() != '}' {
		if len(members) > 0 {
			r.compact = append(r.compact, ',')
		}
		key, err := r.string()
		if err != nil {
			return nil, err
		}
		r.compact = append(r.compact, ':')
		members[key], err = r.value()
		if err != nil {
			return nil, err
		}
	}
	return members, r.bracket()
}

func (r *reader) array() (any, error) {
	items := []any{}
	for r.dec.PeekKind() != ']' {
		if len(items) > 0 {
			r.compact = append(r.compact, ',')
		}
		item, err := r.value()
		if err != nil {
			return nil, err
		}
		items = append(items, item)
	}
	return items, r.bracket()
}

// describe words a decoder's error for people and models.
func describe(err error) error {
	if errors.Is(err, io.EOF) {
		return &Error{Err: errors.New("there is no JSON value")}
	}
	syntax, ok := errors.AsType[*jsontext.SyntacticError](err)
	if !ok {
		return err
	}
	cause := syntax.Err
	switch {
	case errors.Is(cause, jsontext.ErrDuplicateName):
		cause = ErrDuplicate
	case errors.Is(cause, io.ErrUnexpectedEOF):
		cause = errors.New("the JSON is cut off")
	}
	return &Error{Path: string(syntax.JSONPointer), Err: cause}
}
