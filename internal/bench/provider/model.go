package main

import (
	"encoding/json"
	"regexp"
	"strconv"
	"strings"

	"github.com/emend/emend/internal/bench/workload"
	"github.com/emend/emend/internal/jsonvalue"
)

// model writes the replies. It mends one by the number of the call, whatever
// the feedback says, so it shows what repairs cost and not whether they work.
type model struct {
	shape          workload.Shape
	faults, inFull bool
}

// The fault mix. Any 100 jobs in a row take each place from 0 to 99 once, and each kind starts at its place.
const (
	fenced       = 80
	badSyntax    = 85
	lowerCase    = 88
	quotedNumber = 90
	wrongOnce    = 92
	wrongTwice   = 98
	wrongAlways  = 99
)

// reply is the text for a job's first, second or later call.
func (m model) reply(job, call int, messages []byte) string {
	inv, place := m.shape.Answer(job), 0
	if m.faults {
		place = job * 37 % 100
	}
	if place >= wrongOnce && call == 1 || place == wrongTwice && call == 2 || place == wrongAlways {
		inv.TaxRate = 20 // the schema allows 0 to 1
	}
	whole, _ := json.Marshal(inv)
	switch {
	case call == 1:
		return blemish(string(whole), inv, place, job/100%2 == 0)
	case m.inFull:
		return string(whole)
	}
	return askedFor(string(whole), messages)
}

// blemish adds the cosmetic fault of a place in the mix, if it has one.
func blemish(text string, inv workload.Invoice, place int, even bool) string {
	switch {
	case place < fenced || place >= wrongOnce:
		return text
	case place < badSyntax:
		return "Here is the extracted invoice:\n\n```json\n" + text + "\n```\n\nLet me know if you need anything else."
	case place < lowerCase && even:
		return strings.TrimSuffix(text, "}") + ",}"
	case place < lowerCase:
		return strings.ReplaceAll(text, `"`, `'`)
	case place < quotedNumber:
		return strings.Replace(text, inv.Currency, strings.ToLower(inv.Currency), 1)
	}
	total := strconv.FormatFloat(inv.Total, 'f', -1, 64)
	return strings.Replace(text, `"total":`+total, `"total":"`+total+`"`, 1)
}

// blank is a place in a form to fill in, as it stands inside a JSON string.
var blank = regexp.MustCompile(`\\"(/[\w/]+)\\":(?:<|\\u003c)value`)

// askedFor returns the values that the messages ask for by path, or else the whole.
func askedFor(whole string, messages []byte) string {
	blanks := blank.FindAllSubmatch(messages, -1)
	if blanks == nil {
		return whole
	}
	_, data, _ := jsonvalue.Parse(whole)
	values := map[string]any{}
	for _, b := range blanks {
		values[string(b[1])], _ = jsonvalue.At(data, string(b[1]))
	}
	some, _ := json.Marshal(values)
	return string(some)
}
