package jsonvalue

import (
	"encoding/json"
	"maps"
	"slices"
	"strconv"
	"unicode/utf8"

	"github.com/go-json-experiment/json/jsontext"
)

// Child appends one key or index to a JSON Pointer.
func Child(pointer, key string) string {
	return string(jsontext.Pointer(pointer).AppendToken(key))
}

// Tokens returns the keys and indexes of a JSON Pointer.
func Tokens(pointer string) []string {
	return slices.Collect(jsontext.Pointer(pointer).Tokens())
}

// At returns the part of data that a JSON Pointer names.
func At(data any, pointer string) (any, bool) {
	if !jsontext.Pointer(pointer).IsValid() {
		return nil, false
	}
	for token := range jsontext.Pointer(pointer).Tokens() {
		var ok bool
		data, ok = step(data, token)
		if !ok {
			return nil, false
		}
	}
	return data, true
}

// Absent stands where a value has nothing, which is not the same as null.
type Absent struct{}

// Part is like [At], but returns [Absent] for a part that data does not have.
func Part(data any, pointer string) any {
	if v, ok := At(data, pointer); ok {
		return v
	}
	return Absent{}
}

func step(data any, token string) (any, bool) {
	switch v := data.(type) {
	case map[string]any:
		member, ok := v[token]
		return member, ok
	case []any:
		if i, err := strconv.Atoi(token); err == nil && i >= 0 && i < len(v) && strconv.Itoa(i) == token {
			return v[i], true
		}
	}
	return nil, false
}

// Equal compares two values: numbers by value, objects in any order of keys.
func Equal(a, b any) bool {
	switch a := a.(type) {
	case map[string]any:
		b, ok := b.(map[string]any)
		return ok && maps.EqualFunc(a, b, Equal)
	case []any:
		b, ok := b.([]any)
		return ok && slices.EqualFunc(a, b, Equal)
	case json.Number:
		b, ok := b.(json.Number)
		return ok && (a == b || ToDecimal(string(a)) == ToDecimal(string(b)))
	}
	return a == b
}

// briefLength is the most bytes that a message quotes of one value.
const briefLength = 80

// Brief writes a value as short JSON for a message. A long one ends in "…".
func Brief(v any) string {
	return Clip(string(appendBrief(nil, v)), briefLength)
}

// Clip keeps the whole characters among the first n bytes of s, and marks a cut with "…".
func Clip(s string, n int) string {
	if len(s) <= n {
		return s
	}
	for n > 0 && !utf8.RuneStart(s[n]) {
		n--
	}
	return s[:n] + "…"
}

// appendBrief stops soon after out has passed briefLength.
func appendBrief(out []byte, v any) []byte {
	switch v := v.(type) {
	case string:
		out, _ = jsontext.AppendQuote(out, v[:min(len(v), briefLength+4)]) // invalid UTF-8 is replaced
		return out
	case json.Number:
		return append(out, Clip(string(v), briefLength)...)
	case []any:
		out = append(out, '[')
		for i := 0; i < len(v) && len(out) <= briefLength; i++ {
			out = appendBrief(appendComma(out, i), v[i])
		}
		return append(out, ']')
	case map[string]any:
		out = append(out, '{')
		for i, key := 0, ""; i < len(v) && len(out) <= briefLength; i++ {
			key = nextKey(v, key, i == 0)
			out = appendBrief(appendComma(out, i), key)
			out = appendBrief(append(out, ':'), v[key])
		}
		return append(out, '}')
	}
	text, _ := json.Marshal(v) // what is not JSON is left out
	return append(out, text...)
}

func appendComma(out []byte, index int) []byte {
	if index == 0 {
		return out
	}
	return append(out, ',')
}

// nextKey finds keys in sorted order without sorting them all, as few are shown.
func nextKey(object map[string]any, after string, first bool) (next string) {
	found := false
	for key := range object {
		if (first || key > after) && (!found || key < next) {
			next = key
			found = true
		}
	}
	return next
}
