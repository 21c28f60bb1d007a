package ground

import (
	"encoding/json"
	"strings"

	"github.com/go-json-experiment/json/jsontext"

	"github.com/emend/emend/internal/jsonvalue"
	"github.com/emend/emend/repair"
	"github.com/emend/emend/repair/internal/codepoint"
)

const (
	// maxQuoted is how many problems of one reply quote a passage. Each takes a pass over the input.
	maxQuoted = 12

	// lineReach is how many characters of its line are quoted on either side of an amount.
	lineReach = 40

	maxQuoteBytes = 600
)

// problems words what is missing. Input is the source, folded and divided into tokens.
func problems(missing []use, source string, input text) []repair.Problem {
	if len(missing) == 0 {
		return nil
	}
	words := newWording(input)
	list := make([]repair.Problem, len(missing))
	for i, u := range missing {
		var passage string
		if i < maxQuoted {
			passage = u.closestPassage(source, words)
		}
		list[i] = u.problem(passage)
	}
	return list
}

// oneLine keeps a model from copying line ends into a value, but for those that break a word.
var oneLine = strings.NewReplacer("-\r\n", "-\n", "-\n", "-\n", "\r\n", " ", "\n", " ")

// closestPassage quotes an amount with its line. A number that is nearly the same is another number, and only the
// words beside it tell whether it is the one that was meant.
func (u use) closestPassage(source string, input *wording) string {
	match := input.closest(fold(nil, repair.Input{Text: u.Text}))
	if len(match) == 0 {
		return ""
	}
	start, end := int(match[0].start), int(match[len(match)-1].end)
	from, to := codepoint.Offset(source, start), codepoint.Offset(source, end)
	if u.asNumber == nil {
		return oneLine.Replace(source[from:to])
	}
	before := source[codepoint.Offset(source, max(start-lineReach, 0)):from]
	after, _, _ := strings.Cut(source[to:to+codepoint.Offset(source[to:], lineReach)], "\n")
	return strings.TrimSpace(before[strings.LastIndex(before, "\n")+1:] + source[from:to] + after)
}

func (u use) problem(passage string) repair.Problem {
	var value any = u.Text
	if u.IsNumber {
		value = json.Number(u.Text)
	}
	message := jsonvalue.Brief(value) + repair.NotInInput + u.cure(passage)
	return repair.Problem{Path: u.Pointer, Message: message, Check: repair.CheckGrounded}
}

// cure says what the value must be, in words that also stand alone.
func (u use) cure(passage string) string {
	const (
		copyText   = "copy the text exactly as it stands in the input"
		copyNumber = "use the number that stands in the input, whole and with its sign"
	)
	// As a JSON string, the document's text cannot pass for part of the message.
	quoted, _ := jsontext.AppendQuote(nil, jsonvalue.Clip(passage, maxQuoteBytes)) // invalid UTF-8 is replaced
	switch {
	case u.asNumber != nil && passage != "":
		return copyNumber + "; the closest is in " + string(quoted)
	case u.asNumber != nil:
		return copyNumber
	case passage != "":
		return copyText + "; the closest passage is " + string(quoted)
	}
	return copyText + ", without cutting a word, code or address"
}
