package check

import (
	"math/big"
	"slices"
	"strings"

	"github.com/go-json-experiment/json/jsontext"

	"github.com/emend/emend/repair"
	"github.com/emend/emend/repair/check/internal/ground"
	"github.com/emend/emend/repair/check/internal/selector"
)

// Cleanup is a change that a task asks for in the values of its replies.
type Cleanup struct {
	At Selector

	// Trim removes the white space around strings.
	Trim bool

	// Round, unless nil, is the decimal places that numbers keep. Halves go away from zero.
	Round *int
}

// Clean wraps an Output of JSON. It judges the form of a value again after
// cleaning it, so that the value that passes is the one that is published.
func Clean(out repair.Output, cleanups ...Cleanup) repair.Output {
	return cleanOutput{out, cleanups}
}

type cleanOutput struct {
	repair.Output
	cleanups []Cleanup
}

func (o cleanOutput) Read(reply string, mend bool) repair.Reading {
	first := o.Output.Read(reply, mend)
	cleaned, fixes := o.clean(first.Value.JSON)
	if len(fixes) == 0 {
		return first
	}
	second := o.Output.Read(string(cleaned), false)
	second.Fixes = slices.Concat(first.Fixes, fixes)
	for _, p := range first.Problems {
		if p.Check != repair.CheckSchema && !slices.Contains(second.Problems, p) {
			second.Problems = append(second.Problems, p)
		}
	}
	return second
}

func (o cleanOutput) clean(value []byte) (cleaned []byte, fixes []repair.Fix) {
	copied := 0
	for leaf := range selector.Leaves(value) {
		text := leaf.Text
		apply := func(kind, changed string) {
			if changed != text {
				text = changed
				fixes = append(fixes, repair.Fix{Kind: kind, Path: leaf.Pointer, Declared: true})
			}
		}
		for _, c := range o.cleanups {
			picked, named := c.At.Covers(leaf.Pointer)
			if picked && c.Trim {
				apply("trim", strings.TrimSpace(text))
			}
			// A decimal written as a string is rounded only where the path names it.
			if picked && c.Round != nil && (leaf.IsNumber || named && ground.IsDecimal(text)) {
				apply("round", cleanRound(text, *c.Round))
			}
		}
		if text == leaf.Text {
			continue
		}
		cleaned = append(cleaned, value[copied:leaf.Start]...)
		copied = leaf.End
		if leaf.IsNumber {
			cleaned = append(cleaned, text...)
		} else {
			cleaned, _ = jsontext.AppendQuote(cleaned, text) // it came from valid JSON
		}
	}
	return append(cleaned, value[copied:]...), fixes
}

// cleanRound keeps the spelling of a number that needs no rounding.
func cleanRound(number string, places int) string {
	r, _ := new(big.Rat).SetString(number)
	if has, _ := r.FloatPrec(); has <= places {
		return number
	}
	rounded := r.FloatString(places)
	if strings.Trim(rounded, "-0.") == "" {
		return strings.TrimPrefix(rounded, "-")
	}
	return rounded
}
