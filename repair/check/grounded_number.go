package check

import (
	"math/big"
	"regexp"
	"slices"
	"strings"
	"unicode"

	"golang.org/x/text/currency"

	"github.com/emend/emend/internal/jsonvalue"
	"github.com/emend/emend/repair"
)

// groundedNumeral is a number as a document prints it: t[from:to], its sign included.
type groundedNumeral struct {
	from, to int

	// point and comma are its value, unsigned and in JSON's notation, where that
	// is the decimal mark. One is empty if the numeral cannot be read that way.
	point, comma string

	// positive and negative are both true of forms such as (12.50) and 12.50-.
	positive, negative bool
}

// groundedUnits may be written onto a whole number without making it part of a word, as may any currency code.
var groundedUnits = strings.Fields(`rm rs rp kr r x pc pcs ea g kg mg oz lb lbs l ml cl m cm mm km h hr hrs min ms
	kb mb gb tb w kw kwh v st nd rd th am pm`)

// numerals finds the numbers of t, and marks their characters as joined.
func (t groundedText) numerals() (found []groundedNumeral) {
	for i, grouped := 0, 0; i < len(t); i++ {
		if !groundedIsDigit(t[i].r) {
			continue
		}
		end := t.run(i, ".,'"+string(groundedThinSpace))
		if n := t.numeral(i, end); n.point != "" || n.comma != "" {
			found = t.keep(found, n)
		} else { // perhaps cells of a row, such as 2,9.99
			for from := i; from < end; from = n.to + 1 {
				n = t.numeral(from, t.run(from, ".'"))
				found = t.keep(found, n)
			}
		}
		// A plain space may group digits, or part two numbers.
		if to := t.spaced(i); to > max(end, grouped) {
			if n := t.signed(t.numeral(i, to)); t.splits(n.from) && n.point+n.comma != "" {
				found, grouped = append(found, n), to
			}
		}
		i = end
	}
	return found
}

// run returns the end of the digits at i and of those that follow single separators.
func (t groundedText) run(i int, separators string) int {
	for groundedIsDigit(t.at(i)) || groundedIsDigit(t.at(i+1)) && strings.ContainsRune(separators, t.at(i)) {
		i++
	}
	return i
}

// spaced returns the end of a numeral such as 1 234 567,89 at i.
func (t groundedText) spaced(i int) int {
	end := t.run(i, "")
	for groups := 0; groups < 5 && t.at(end) == ' ' && t.run(end+1, "") == end+4; groups++ {
		end += 4
	}
	return t.run(end, ".,")
}

// numeral reads the digits and separators of t[from:to].
func (t groundedText) numeral(from, to int) groundedNumeral {
	text := t[from:to].String()
	if t.at(from-1) == '.' && groundedOpens(t.at(from-2)) {
		if point := groundedRead("0."+text, '.'); point != "" {
			return groundedNumeral{from: from - 1, to: to, point: point}
		}
	}
	return groundedNumeral{from: from, to: to, point: groundedRead(text, '.'), comma: groundedRead(text, ',')}
}

// groundedOpens tells the point of .50 from that of No.50, given the character before it.
func groundedOpens(r rune) bool {
	return r == groundedBreak || strings.ContainsRune("-(=", r) || unicode.In(r, unicode.White_Space, unicode.Sc)
}

// keep makes n one word, and adds it to found unless it is part of a code such as A12.
func (t groundedText) keep(found []groundedNumeral, n groundedNumeral) []groundedNumeral {
	n = t.exponent(n)
	isAmount := slices.ContainsFunc(t[n.from:n.to], func(c groundedChar) bool { return c.r == '.' || c.r == ',' })
	if word := t.word(n.from, -1); word != n.from && (isAmount || t.isUnit(word, n.from)) {
		t[n.from].joined = false
	}
	if word := t.word(n.to, +1); word != n.to && (isAmount || t.splits(n.from) && t.isUnit(n.to, word)) {
		t[n.to].joined = false
	}
	whole := t.splits(n.from) && t.splits(n.to)
	digits := n.from
	n = t.signed(n)
	if digits-n.from > 1 { // a currency between sign and digits stays a word
		digits++
	} else {
		digits = n.from + 1
	}
	for i := digits; i < n.to; i++ {
		t[i].joined = true
	}
	if whole {
		found = append(found, n)
	}
	return found
}

// exponent extends n over the end of a numeral such as 1.5e-7.
func (t groundedText) exponent(n groundedNumeral) groundedNumeral {
	digits := n.to + 1
	if r := t.at(digits); r == '-' || r == '+' {
		digits++
	}
	if t.at(n.to) != 'e' || n.point == "" {
		return n
	}
	if end := t.run(digits, ".,"); end > digits && end == t.run(digits, "") && end-digits <= 3 && t.splits(end) {
		return groundedNumeral{from: n.from, to: end, point: n.point + t[n.to:end].String()}
	}
	return n
}

// word returns the far edge of the letters that touch edge i in a direction.
func (t groundedText) word(i, direction int) int {
	for groundedIsLetter(t.at(i + min(direction, 0))) {
		i += direction
	}
	return i
}

func (t groundedText) isUnit(from, to int) bool {
	return from < to && to-from <= 3 && slices.Contains(groundedUnits, t[from:to].String()) || t.isCurrency(from, to)
}

func (t groundedText) isCurrency(from, to int) bool {
	if to-from != 3 {
		return false
	}
	_, err := currency.ParseISO(t[from:to].String())
	return err == nil
}

// pastCurrency returns the end of the currency that follows an amount ending at end, as in (5.00 €), or else end.
func (t groundedText) pastCurrency(end int) int {
	i := end
	if t.at(i) == ' ' || t.at(i) == groundedThinSpace {
		i++
	}
	if unicode.Is(unicode.Sc, t.at(i)) {
		return i + 1
	}
	if word := t.word(i, +1); t.isCurrency(i, word) {
		return word
	}
	return end
}

// signed finds the sign of n, which may stand before a currency, as in -$5.
func (t groundedText) signed(n groundedNumeral) groundedNumeral {
	i := n.from
	if t.at(i-1) == ' ' && t.at(i-2) != '-' {
		i--
	}
	if unicode.Is(unicode.Sc, t.at(i-1)) {
		i = t.word(i-1, -1)
	} else if word := t.word(i, -1); t.isUnit(word, i) {
		i = word
	} else {
		i = n.from
	}
	before, beyond, end := t.at(i-1), t.at(i-2), t.pastCurrency(n.to)
	switch {
	case before == '-' && beyond != '-' && beyond != '%' && (!groundedInWord(beyond) || t.isMoney(i-1, n)):
		n.from, n.negative = i-1, true
	case before == '-' && !groundedIsDigit(beyond) && (strings.Contains(n.point+n.comma, ".") || t.isCurrency(t.word(i-1, -1), i-1)),
		before == ' ' && beyond == '-',
		before == '(' && t.at(end) == ')',
		t.at(end) == '-' && !groundedInWord(t.at(end+1)):
		n.positive, n.negative = true, true
	default:
		n.positive = true
	}
	return n
}

// isMoney tells RM-5.00 from INV-5, given the place of the dash.
func (t groundedText) isMoney(dash int, n groundedNumeral) bool {
	return strings.Contains(n.point+n.comma, ".") && t.isUnit(t.word(dash, -1), dash)
}

// groundedWholePart is grouped in threes, or in twos and a three as in India.
var groundedWholePart = regexp.MustCompile(`^[1-9]\d{0,2}((_\d{3})+|(_\d\d)+_\d{3})$`)

// groundedRead returns a numeral in JSON's notation, or "" if mark cannot be its decimal mark.
func groundedRead(text string, mark rune) string {
	isSeparator := func(r rune) bool { return !groundedIsDigit(r) }
	whole, fraction, hasFraction := strings.Cut(text, string(mark))
	if strings.ContainsFunc(fraction, isSeparator) {
		return ""
	}
	if strings.ContainsFunc(whole, isSeparator) {
		groups := strings.FieldsFunc(whole, isSeparator)
		if !groundedWholePart.MatchString(strings.Join(groups, "_")) {
			return ""
		}
		whole = strings.Join(groups, "")
	}
	if hasFraction {
		return whole + "." + fraction
	}
	return whole
}

// groundedCanonical gives each value one spelling, and "" to one that no reply can hold.
func groundedCanonical(number string) string {
	if jsonvalue.CheckNumber(number) != nil {
		return ""
	}
	if whole, ok := jsonvalue.Integer(number); ok {
		return whole
	}
	r, _ := new(big.Rat).SetString(number)
	return r.RatString()
}

// groundedHabit is the decimal marks that a document is seen to use.
type groundedHabit struct{ points, commas bool }

func groundedHabitOf(numerals []groundedNumeral) (h groundedHabit) {
	for _, n := range numerals {
		h.points = h.points || n.point != "" && n.comma == ""
		h.commas = h.commas || n.comma != "" && n.point == ""
	}
	return h
}

// values returns what n can mean, the likeliest first. Of 1,234 and 1.234 the
// reading with a decimal comma needs support from the rest of the document.
func (n groundedNumeral) values(h groundedHabit) (values []string) {
	readings := []string{n.point}
	if n.comma != n.point && (n.point == "" || h.commas || !h.points && !strings.Contains(n.comma, ".")) {
		readings = append(readings, n.comma)
	}
	for _, reading := range readings {
		if reading != "" && n.negative {
			values = append(values, "-"+reading)
		}
		if reading != "" && n.positive {
			values = append(values, reading)
		}
	}
	return values
}

// groundedScale follows a numeral whose value it changes, or may: 5m, 2 million, and 5 CR for a credit.
var groundedScale = regexp.MustCompile(`^[\s\pZ]*((k|m|mm|mn|b|bn|mio|mrd|cr|dr|(hundred|thousand|lakh|crore|[a-z]+illion)s?)\b|[百千万萬億亿])`)

// groundedOnlyNumber returns the value of a text that holds one number, no other digits and no scale.
func groundedOnlyNumber(text string) (string, bool) {
	t := groundedFold(repair.Input{Text: text})
	isDigit := func(c groundedChar) bool { return groundedIsDigit(c.r) }
	for _, n := range t.numerals() {
		if values := n.values(groundedHabit{}); len(values) > 0 && !slices.ContainsFunc(t[:n.from], isDigit) && !slices.ContainsFunc(t[n.to:], isDigit) {
			return values[0], !groundedScale.MatchString(t[n.to:].String())
		}
	}
	return "", false
}

var groundedDecimal = regexp.MustCompile(`^-?(0|[1-9]\d*)\.\d+$`)

// groundedIsDecimal recognises an amount that a schema has as a string, to keep it exact.
func groundedIsDecimal(text string) bool {
	return groundedDecimal.MatchString(text) && jsonvalue.CheckNumber(text) == nil
}
