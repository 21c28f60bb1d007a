// Package rescue mends a model's reply in code, which saves asking again.
//
// It makes only the changes that have one reading, and never invents, drops,
// rounds or guesses. It refuses a value that the text around it may take back.
// What it returns has still to be validated. Its errors are short sentences that
// can be shown to the model. It does no I/O, and its time is linear in the
// length of the reply.
package rescue

import (
	"cmp"
	"encoding/json"
	"errors"
	"strings"
	"unicode/utf8"

	"github.com/emend/emend/internal/jsonvalue"
)

// Result is the value that a reply holds.
type Result struct {
	// JSON is compact, with keys in the reply's order and numbers as spelt.
	JSON json.RawMessage

	// Data is built of map[string]any, []any, string, [json.Number], bool and nil.
	Data any

	Fixes []Fix
}

var (
	errEmpty    = errors.New("the reply is empty")
	errEncoding = errors.New("the reply is not valid UTF-8")
)

// JSON finds the one JSON value in reply and mends it. A nil guide mends syntax
// only, and expects an object.
func JSON(reply string, guide *Guide) (Result, error) {
	var log fixes
	text, err := trim(reply, &log)
	if err != nil {
		return Result{}, err
	}
	guide = cmp.Or(guide, anyObject)
	value, err := find(text, guide.root, &log)
	if err != nil {
		return Result{}, err
	}
	if err := guide.mend(value, &log); err != nil {
		return Result{}, err
	}
	if guide == anyObject && value.kind != kindObject {
		return Result{}, errNoJSON
	}
	compact, data, err := jsonvalue.Parse(string(value.appendJSON(make([]byte, 0, len(text)))))
	if err != nil {
		return Result{}, err // a duplicate key
	}
	return Result{JSON: compact, Data: data, Fixes: log}, nil
}

// trim removes what carries no data from the ends of a reply.
func trim(reply string, log *fixes) (string, error) {
	if !utf8.ValidString(reply) {
		return "", errEncoding
	}
	text := strings.TrimSpace(reply)
	if bare := strings.Trim(text, "\ufeff\u200b"); bare != text {
		log.add(FixBOM)
		text = strings.TrimSpace(bare)
	}
	if text == "" {
		return "", errEmpty
	}
	return text, nil
}
