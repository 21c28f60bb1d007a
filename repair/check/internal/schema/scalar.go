package schema

import (
	"cmp"
	"encoding/json"
	"fmt"
	"math/big"
	"unicode/utf8"

	"github.com/santhosh-tekuri/jsonschema/v5"

	"github.com/emend/emend/repair/check/internal/ecma"
	"github.com/emend/emend/repair/check/internal/format"
)

// addTest adds a rule about values of type T, which all others pass.
func addTest[T any](n *node, want string, holds func(*run, T) bool) {
	n.add(func(r *run, v any, _ evaluated) bool {
		typed, ok := v.(T)
		return !ok || holds(r, typed) || r.expected(blameDetail, want, v)
	})
}

func addNumberRules(n *node, s *jsonschema.Schema) {
	addBound(n, s.Minimum, "at least ", func(order int) bool { return order >= 0 })
	addBound(n, s.ExclusiveMinimum, "more than ", func(order int) bool { return order > 0 })
	addBound(n, s.Maximum, "at most ", func(order int) bool { return order <= 0 })
	addBound(n, s.ExclusiveMaximum, "less than ", func(order int) bool { return order < 0 })
	if step := s.MultipleOf; step != nil {
		stepWords := len(step.Num().Bits()) + len(step.Denom().Bits())
		addTest(n, "a multiple of "+showNumber(step), func(r *run, v json.Number) bool {
			exact := r.exact(v)
			return r.spend(stepsPerWord*stepWords) && exact.Quo(exact, step).IsInt()
		})
	}
}

func addBound(n *node, bound *big.Rat, want string, holds func(order int) bool) {
	if bound == nil {
		return
	}
	text := showNumber(bound)
	rounded, _ := bound.Float64()
	addTest(n, want+text, func(r *run, v json.Number) bool {
		// Rounding keeps order, so only a tie needs exact arithmetic.
		approximate, _ := v.Float64()
		r.steps -= len(v) / 2
		order := cmp.Compare(approximate, rounded)
		if order == 0 && string(v) != text {
			order = r.exact(v).Cmp(bound)
		}
		return holds(order)
	})
}

// stepsPerWord is the price of exact arithmetic, for each machine word of a number.
const stepsPerWord = 8

// exact cannot fail on a number that [weigh] or the schema's parser has let in.
func (r *run) exact(v json.Number) *big.Rat {
	exact, _ := new(big.Rat).SetString(string(v))
	r.steps -= stepsPerWord*(len(exact.Num().Bits())+len(exact.Denom().Bits())) + len(v)
	return exact
}

func showNumber(x *big.Rat) string {
	const maxLength = 40
	digits, _ := x.FloatPrec()
	if text := x.FloatString(digits); len(text) <= maxLength {
		return text
	}
	return "about " + new(big.Float).SetRat(x).Text('g', 17)
}

func (b *builder) addStringRules(n *node, s *jsonschema.Schema) {
	addCountRule(n, s.MinLength, s.MaxLength, "character", func(r *run, v string) int {
		r.steps -= len(v) / bytesPerStep
		return utf8.RuneCountInString(v)
	})
	var re *ecma.Regexp
	if s.Pattern != nil {
		re = b.pattern(s.Pattern)
	}
	if re != nil {
		addTest(n, "a string matching "+showPattern(re), func(r *run, v string) bool { return r.matches(re, v) })
	}
	if f, ok := b.format(s.Format, re); ok {
		want := "a valid " + s.Format
		if f.Form != "" {
			want += ", written as " + f.Form + f.Note
		}
		addTest(n, want, func(r *run, v string) bool { return r.spend(1) && r.hasFormat(f, v) })
	}
}

// format returns the check for a format, given the pattern beside it or nil.
func (b *builder) format(name string, re *ecma.Regexp) (format.Format, bool) {
	f, known := format.Known[name]
	if known && b.doc == nil { // generators write references such as #/$defs/Page[Item], which the library resolves
		f.Valid = format.Lenient(name)
		return f, true
	}
	if wider, ok := format.Pydantic[name]; ok && !b.doc.namesDraft {
		return wider, true
	}
	if local, ok := format.Local[name]; ok && re != nil && spellsOut(re, local.Example) {
		return local.Format, true
	}
	return f, known
}

// spellsOut reports whether re describes a string to its end and accepts
// example, as does the pattern that Zod puts beside the format of a local time.
func spellsOut(re *ecma.Regexp, example string) bool {
	if !re.Linear() {
		return false
	}
	accepts, _ := re.Match(example) // the linear engine cannot fail on so short a text
	acceptsMore, _ := re.Match(example + "?")
	return accepts && !acceptsMore
}

func showPattern(re *ecma.Regexp) string {
	const maxLength = 200
	if utf8.RuneCountInString(re.String()) > maxLength {
		return fmt.Sprintf("%.*s…", maxLength, re)
	}
	return re.String()
}
