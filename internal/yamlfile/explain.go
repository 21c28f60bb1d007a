package yamlfile

import (
	"encoding"
	"errors"
	"fmt"
	"reflect"
	"strconv"
	"strings"

	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"
)

var kindNames = map[jsontext.Kind]string{
	'"': "text", '0': "a number", 't': "true", 'f': "false", '[': "a list", '{': "a map of keys",
}

// explain says what a decoding error means to the file's author.
func explain(e *json.SemanticError) string {
	if errors.Is(e.Err, json.ErrUnknownName) {
		word := fmt.Sprintf("%.80s", e.JSONPointer.LastToken())
		return fmt.Sprintf("unknown key %q; %s", word, suggestKey(word, e.GoType))
	}
	place := "the file"
	if e.JSONPointer != "" {
		place = strings.ReplaceAll(string(e.JSONPointer[1:]), "/", ".")
	}
	return fmt.Sprintf("%.120s: %.200s", place, mismatch(e))
}

func mismatch(e *json.SemanticError) string {
	target := reflect.New(e.GoType).Interface()
	if text, ok := target.(encoding.TextUnmarshaler); ok && e.JSONKind != '"' {
		// The type's own complaint says what it wants.
		if err := text.UnmarshalText([]byte("?")); err != nil {
			return err.Error()
		}
	}
	switch {
	case errors.Is(e.Err, strconv.ErrRange):
		return "the number is too large"
	case errors.Is(e.Err, strconv.ErrSyntax):
		return fmt.Sprintf("want %s, got %s", wanted(e.GoType), e.JSONValue)
	case e.Err != nil:
		return e.Err.Error()
	}
	return fmt.Sprintf("want %s, got %s%s", wanted(e.GoType), kindNames[e.JSONKind], howToWrite(e.GoType))
}

func wanted(t reflect.Type) string {
	switch t.Kind() {
	case reflect.String:
		return "text"
	case reflect.Bool:
		return "true or false"
	case reflect.Slice, reflect.Array:
		return "a list"
	case reflect.Struct, reflect.Map:
		return "a map of keys"
	case reflect.Float32, reflect.Float64:
		return "a number"
	default:
		return "a whole number"
	}
}

// howToWrite shows the form of a list or a map.
func howToWrite(t reflect.Type) string {
	keys := keyNames(t)
	switch {
	case t.Kind() == reflect.Slice:
		return `; put its items in [ ], or each on a line after "- "`
	case keys != nil:
		return "; its keys are " + strings.Join(keys, ", ")
	}
	return ""
}
