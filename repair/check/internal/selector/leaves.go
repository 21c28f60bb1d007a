package selector

import (
	"bytes"
	"encoding/json"
	"iter"
	"strconv"
	"sync"

	"github.com/go-json-experiment/json/jsontext"

	"github.com/emend/emend/internal/jsonvalue"
)

// A Leaf is a string or a number of a reply.
type Leaf struct {
	Pointer  string
	Text     string
	IsNumber bool

	// Start and End are its place in the reply's JSON, in bytes.
	Start, End int
}

// Leaves yields the strings and numbers of valid JSON in order.
func Leaves(value json.RawMessage) iter.Seq[Leaf] {
	return func(yield func(Leaf) bool) {
		dec := decoders.Get().(*jsontext.Decoder)
		defer decoders.Put(dec)
		dec.Reset(bytes.NewBuffer(value), jsontext.AllowDuplicateNames(true)) // saves a check
		w := walker{dec: dec, yield: yield}
		w.walk(make([]byte, 0, 64))
	}
}

var decoders = sync.Pool{New: func() any { return new(jsontext.Decoder) }}

// A walker reads JSON for [Leaves]. Its methods report whether to go on.
type walker struct {
	dec   *jsontext.Decoder
	yield func(Leaf) bool
}

// walk reads the next value, which is at pointer.
func (w walker) walk(pointer []byte) bool {
	switch w.dec.PeekKind() {
	case jsontext.KindBeginObject:
		return w.skipToken() && w.members(pointer) && w.skipToken()
	case jsontext.KindBeginArray:
		return w.skipToken() && w.items(pointer) && w.skipToken()
	case jsontext.KindString, jsontext.KindNumber:
		return w.leaf(pointer)
	}
	return w.skipToken()
}

func (w walker) skipToken() bool {
	_, err := w.dec.ReadToken()
	return err == nil
}

func (w walker) members(pointer []byte) bool {
	for w.dec.PeekKind() != jsontext.KindEndObject {
		raw, err := w.dec.ReadValue()
		if err != nil {
			return false
		}
		key := raw[1 : len(raw)-1]
		if bytes.ContainsAny(key, `\~/`) {
			key = []byte(jsonvalue.Child("", textOf(raw))[1:])
		}
		if !w.walk(append(append(pointer, '/'), key...)) {
			return false
		}
	}
	return true
}

func (w walker) items(pointer []byte) bool {
	for i := int64(0); w.dec.PeekKind() != jsontext.KindEndArray; i++ {
		if !w.walk(strconv.AppendInt(append(pointer, '/'), i, 10)) {
			return false
		}
	}
	return true
}

func (w walker) leaf(pointer []byte) bool {
	raw, err := w.dec.ReadValue()
	if err != nil {
		return false
	}
	end := int(w.dec.InputOffset())
	return w.yield(Leaf{
		Pointer:  string(pointer),
		Text:     textOf(raw),
		IsNumber: raw.Kind() == jsontext.KindNumber,
		Start:    end - len(raw),
		End:      end,
	})
}

// textOf returns a number as it is spelt, and a string without its quotes and escapes.
func textOf(raw jsontext.Value) string {
	if raw.Kind() == jsontext.KindNumber {
		return string(raw)
	}
	var buffer [64]byte
	text, _ := jsontext.AppendUnquote(buffer[:0], raw) // the decoder has checked it
	return string(text)
}
