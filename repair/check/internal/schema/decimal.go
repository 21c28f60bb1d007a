package schema

import (
	"encoding/json"
	"fmt"
	"regexp"
	"slices"
	"strconv"
	"strings"

	"github.com/santhosh-tekuri/jsonschema/v5"

	"github.com/emend/emend/internal/jsonvalue"
)

// Pydantic writes a Decimal as a number or a string, and gives each only half
// of its limits: the number has the bounds, and the string, in some versions, a
// pattern with the counts of digits. That pattern also lets text follow the
// digits. The rules here apply all the limits to both forms.

// decimalPatternStart is how Pydantic 2.12 and 2.13 begin the pattern of a Decimal.
const decimalPatternStart = `^(?!^[-+.]*$)[+-]?0*`

var (
	maxLengthInPattern = regexp.MustCompile(`\[\\d\.\]\{1,(\d+)\}`)
	maxPlacesInPattern = regexp.MustCompile(`\\d\{0,(\d+)\}0\*`)

	decimalText = regexp.MustCompile(`^[+-]?(\d+\.?\d*|\.\d+)([eE][+-]?\d+)?$`)
)

// digitLimits are max_digits and decimal_places. A negative one is not set.
type digitLimits struct{ digits, places int64 }

// decimalLimits reads the pattern of s. It reports false if that is not a Decimal's.
func (b *builder) decimalLimits(s *jsonschema.Schema) (digitLimits, bool) {
	none := digitLimits{-1, -1}
	if s.Pattern == nil {
		return none, false
	}
	re := b.pattern(s.Pattern)
	if re == nil || !strings.HasPrefix(re.String(), decimalPatternStart) {
		return none, false
	}
	return digitLimits{
		digits: numberIn(re.String(), maxLengthInPattern) - 1, // the length counts the point
		places: numberIn(re.String(), maxPlacesInPattern),
	}, true
}

// numberIn returns the number that re captures in text, or -1.
func numberIn(text string, re *regexp.Regexp) int64 {
	match := re.FindStringSubmatch(text)
	if match == nil {
		return -1
	}
	n, _ := strconv.ParseInt(match[1], 10, 32) // out of range gives the largest
	return n
}

// exceededBy words the limit that a number breaks, or returns "".
func (l digitLimits) exceededBy(number json.Number) string {
	d := jsonvalue.ToDecimal(string(number))
	places := max(0, -d.Exponent)
	whole := max(0, int64(len(d.Digits))+d.Exponent)
	switch {
	case l.places >= 0 && places > l.places:
		return "at most " + count(int(l.places), "decimal place")
	case l.digits < 0:
		return ""
	case l.places >= 0 && whole > max(0, l.digits-l.places):
		return fmt.Sprintf("at most %s before the decimal point", count(int(max(0, l.digits-l.places)), "digit"))
	case whole+places > l.digits:
		return "at most " + count(int(l.digits), "digit")
	}
	return ""
}

// addDecimalRules completes s if it is the string of a Decimal, or a union that has both its forms.
func (b *builder) addDecimalRules(n *node, s *jsonschema.Schema) {
	if limits, ok := b.decimalLimits(s); ok {
		number := &node{}
		addDigitsRule(number, limits)
		judgeAsNumber(n, number)
	}
	for i := 1; i < len(s.AnyOf); i++ {
		number, text := s.AnyOf[i-1], s.AnyOf[i]
		if !slices.Equal(number.Types, []string{"number"}) || !slices.Equal(text.Types, []string{"string"}) {
			continue
		}
		limits, hasPattern := b.decimalLimits(text)
		if hasPattern || b.isBareDecimal(number, text) {
			addDigitsRule(b.node(number), limits)
			judgeAsNumber(b.node(text), b.node(number))
		}
	}
}

// isBareDecimal recognises a Decimal without a pattern by its bounds, in a
// schema that has Pydantic's marks. Without bounds it is written as `float | str` is.
func (b *builder) isBareDecimal(number, text *jsonschema.Schema) bool {
	hasBounds := number.Minimum != nil || number.ExclusiveMinimum != nil ||
		number.Maximum != nil || number.ExclusiveMaximum != nil || number.MultipleOf != nil
	p, isPart := b.partOf(text)
	return hasBounds && isPart && len(p.keywords) == 1 && !b.doc.namesDraft && b.doc.hasTitles
}

func addDigitsRule(n *node, limits digitLimits) {
	n.add(func(r *run, v any, _ evaluated) bool {
		number, ok := v.(json.Number)
		if !ok {
			return true
		}
		want := limits.exceededBy(number)
		return want == "" || r.expected(blameDetail, want, v)
	})
}

// judgeAsNumber makes n ask, before its own rules, that a string spell a value that number accepts.
func judgeAsNumber(n, number *node) {
	own := &node{rules: n.rules}
	n.rules = []rule{func(r *run, v any, seen evaluated) bool {
		text, isString := v.(string)
		if !isString {
			return r.apply(own, v, seen)
		}
		if jsonvalue.CheckNumber(text) != nil || !decimalText.MatchString(text) {
			return r.expected(blameDetail, `a decimal number with nothing around it, such as "12.50"`, v)
		}
		return r.apply(number, json.Number(strings.TrimPrefix(text, "+")), nil) && r.apply(own, v, seen)
	}}
}
