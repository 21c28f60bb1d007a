package check

import (
	"encoding/json"
	"errors"
	"fmt"
	"strings"
	"unicode/utf8"

	"github.com/go-json-experiment/json/jsontext"

	"github.com/emend/emend/internal/jsonvalue"
	"github.com/emend/emend/repair"
	"github.com/emend/emend/repair/rescue"
)

// Pattern is the output of a task whose replies are plain text that an ECMA-262
// regular expression matches from end to end, white space around it aside.
func Pattern(expr string) (repair.Output, error) {
	if expr == "" {
		return nil, errors.New("pattern: it is empty")
	}
	// Alone first, since "a)|(b" would compile once it is wrapped.
	_, err := compileRegexp(expr)
	if err != nil {
		return nil, fmt.Errorf("pattern: %w", err)
	}
	whole, err := compileRegexp("^(?:" + expr + ")$")
	if err != nil {
		return nil, fmt.Errorf("pattern: %w", err)
	}
	return patternOutput{expr: expr, whole: whole, wantsMarkers: !isFinal(expr)}, nil
}

type patternOutput struct {
	expr  string
	whole *regex

	// wantsMarkers says that the pattern itself spells out a tag such as <reasoning>, or a special token.
	wantsMarkers bool
}

// isFinal says whether text is free of reasoning, special tokens and control characters.
func isFinal(text string) bool {
	_, fixes, err := rescue.Text(text, func(string) bool { return true })
	return err == nil && len(fixes) == 0
}

func (o patternOutput) Prompt() string {
	return "Reply with only text that matches this regular expression in full: " + o.expr
}

func (o patternOutput) Schema() json.RawMessage { return nil }

func (o patternOutput) Read(reply string, mend bool) repair.Reading {
	if !utf8.ValidString(reply) {
		return unreadable(errors.New("the reply is not valid UTF-8"))
	}
	var matched bool
	var matchErr error
	fits := func(text string) bool {
		matched, matchErr = o.whole.match(text)
		return matched || matchErr != nil
	}
	text := strings.TrimSpace(reply)
	var fixes []rescue.Fix
	switch {
	case text == "":
	case text != reply && !fits(text) && fits(reply) && isFinal(reply):
		text = reply // the pattern asks for the white space
	case o.wantsMarkers && fits(text):
	case mend:
		var err error
		text, fixes, err = rescue.Text(reply, fits)
		if err != nil {
			return unreadable(err)
		}
	case fits(text) && !isFinal(text):
		return unreadable(errors.New("the text holds reasoning, a special token or a control character"))
	}
	if matchErr != nil {
		return unreadable(matchErr)
	}
	if !matched || text == "" {
		return wrongText(text, "the whole reply to match "+o.expr)
	}
	return repair.Reading{Value: textValue(text), Fixes: listFixes(fixes)}
}

// Length limits the text values of out to between minChars and maxChars Unicode
// code points. Zero means no limit.
func Length(out repair.Output, minChars, maxChars int) repair.Output {
	if minChars <= 0 && maxChars <= 0 {
		return out
	}
	limits := fmt.Sprintf("%d to %d characters", minChars, maxChars)
	if maxChars <= 0 {
		limits = fmt.Sprintf("at least %d characters", minChars)
	} else if minChars <= 0 {
		limits = fmt.Sprintf("at most %d characters", maxChars)
	}
	limited := lengthOutput{out, minChars, maxChars, limits}
	if choice, ok := out.(repair.Choice); ok {
		return lengthChoice{choice, limited}
	}
	return limited
}

// lengthChoice keeps labels enforced under a limit on their length.
type lengthChoice struct {
	repair.Choice
	limited lengthOutput
}

func (o lengthChoice) Prompt() string { return o.limited.Prompt() }

func (o lengthChoice) Read(reply string, mend bool) repair.Reading {
	return o.limited.Read(reply, mend)
}

type lengthOutput struct {
	repair.Output
	minChars, maxChars int
	limits             string
}

func (o lengthOutput) Prompt() string { return o.Output.Prompt() + "\nUse " + o.limits + "." }

func (o lengthOutput) Read(reply string, mend bool) repair.Reading {
	reading := o.Output.Read(reply, mend)
	text, isText := reading.Value.Data.(string)
	count := utf8.RuneCountInString(text)
	tooLong := o.maxChars > 0 && count > o.maxChars
	if isText && (count < o.minChars || tooLong) {
		reading.Problems = append(reading.Problems, repair.Problem{
			Message: fmt.Sprintf("expected %s, got %d", o.limits, count),
			Check:   repair.CheckSchema,
		})
	}
	return reading
}

func textValue(text string) repair.Value {
	quoted, _ := jsontext.AppendQuote(nil, text) // fails only on invalid UTF-8, which is refused earlier
	return repair.Value{JSON: quoted, Data: text}
}

// wrongText is the reading of a plain-text reply that is not what was expected.
func wrongText(text, expected string) repair.Reading {
	return repair.Reading{Problems: []repair.Problem{{
		Message: fmt.Sprintf("expected %s, got %s", expected, jsonvalue.Brief(text)),
		Check:   repair.CheckSchema,
	}}}
}
