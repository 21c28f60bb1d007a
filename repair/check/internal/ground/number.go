package ground

import (
	"cmp"
	"regexp"
	"slices"
	"strings"

	"github.com/emend/emend/internal/jsonvalue"
	"github.com/emend/emend/repair"
)

// A numeral is a number as a document prints it: t[from:to], its sign and scale included.
type numeral struct {
	from, to int

	// point and comma are its value, unsigned and in JSON's notation, where that
	// is the decimal mark. One is empty if the numeral cannot be read that way.
	point, comma string

	// positive and negative are both true of forms such as (12.50) and 12.50-.
	positive, negative bool

	// scale is the power of ten that a suffix stands for: 6 in 2.5M.
	scale int64
}

func (n numeral) isReadable() bool { return n.point != "" || n.comma != "" }

func (n numeral) hasFraction() bool {
	return strings.Contains(n.point, ".") || strings.Contains(n.comma, ".")
}

func (t text) hasDecimalMark() bool { return t.contains('.') || t.contains(',') }

// appendNumerals finds the numbers of t, and makes each one token.
func (t text) appendNumerals(found []numeral) []numeral {
	groupedEnd := 0
	for i := 0; i < len(t); i++ {
		if !t[i].is(digit) {
			continue
		}
		end := t.digitsEnd(i, ".,'"+string(thinSpace))
		if n := t.withCents(t.readNumeral(i, end)); n.isReadable() {
			end = n.to
			found = t.appendIfWhole(found, n)
		} else { // perhaps cells of a row, such as 2,9.99
			for from := i; from < end; from = n.to + 1 {
				n = t.readNumeral(from, t.digitsEnd(from, ".'"))
				found = t.appendIfWhole(found, n)
			}
		}
		// A plain space may group digits, or part two numbers.
		if to := t.spacedEnd(i); to > max(end, groupedEnd) {
			n, isComplete := t.withScale(t.withCents(t.readNumeral(i, to)))
			n = t.withSign(n)
			if isComplete && t.splits(n.from) && n.isReadable() {
				found = append(found, n)
				groupedEnd = to
			}
		}
		i = end
	}
	return found
}

// digitsEnd returns the end of the digits at i and of those that follow single separators.
func (t text) digitsEnd(i int, separators string) int {
	i = t.skip(i, digit)
	for t.at(i+1).is(digit) && isOneOf(t.at(i).r, separators) {
		i = t.skip(i+1, digit)
	}
	return i
}

// spacedEnd returns the end of a numeral such as 1 234 567,89 at i.
func (t text) spacedEnd(i int) int {
	const maxGroups, groupLength = 5, len(" 234")
	end := t.skip(i, digit)
	for range maxGroups {
		if t.at(end).r != ' ' || t.skip(end+1, digit) != end+groupLength {
			break
		}
		end += groupLength
	}
	return t.digitsEnd(end, ".,")
}

// readNumeral reads the digits and separators of t[from:to].
func (t text) readNumeral(from, to int) numeral {
	digits := t[from:to].String()
	if t.at(from-1).r == '.' && mayPrecedePoint(t.at(from-2)) {
		if point := readWithMark("0."+digits, "."); point != "" {
			return numeral{from: from - 1, to: to, point: point}
		}
	}
	hasOneReading := t.skip(from, digit) == to || t[from].is(bare)
	if hasOneReading {
		return numeral{from: from, to: to, point: digits, comma: digits}
	}
	return numeral{from: from, to: to, point: readWithMark(digits, "."), comma: readWithMark(digits, ",")}
}

// mayPrecedePoint tells the point of .50 from that of No.50, given the character before it.
func mayPrecedePoint(c char) bool {
	return c.is(space) || c.r == barrier || isOneOf(c.r, "-(=") || isCurrencySign(c)
}

// groupedDigits are in threes, or in twos and a three as in India.
var groupedDigits = regexp.MustCompile(`^[1-9]\d{0,2}((\D\d{3})+|(\D\d\d)+\D\d{3})$`)

// readWithMark returns a numeral in JSON's notation, or "" if mark cannot be its decimal mark.
func readWithMark(digits, mark string) string {
	isSeparator := func(r rune) bool { return r < '0' || r > '9' }
	whole, fraction, _ := strings.Cut(digits, mark)
	if strings.ContainsFunc(fraction, isSeparator) {
		return ""
	}
	if strings.ContainsFunc(whole, isSeparator) {
		mayEndInThree := strings.LastIndexFunc(whole, isSeparator) <= len(whole)-len(",234")
		if !mayEndInThree || !groupedDigits.MatchString(whole) {
			return ""
		}
		digits = strings.Join(strings.FieldsFunc(whole, isSeparator), "") + digits[len(whole):]
	}
	return strings.Replace(digits, mark, ".", 1)
}

// appendIfWhole makes n one token, and adds it to found unless it is part of a code such as A12.
func (t text) appendIfWhole(found []numeral, n numeral) []numeral {
	isAmount := t[n.from:n.to].hasDecimalMark()
	if word := t.skipBack(n.from, letter); word < n.from && (isAmount || t[word:n.from].isUnit()) {
		t.splitAt(n.from)
	}
	n, isComplete := t.withScale(t.withExponent(n))
	word := t.skip(n.to, letter)
	hasUnit := t[n.to:word].isUnit() || t[n.to:word].isSuffix() && !t.at(word).is(digit)
	if word > n.to && (isAmount || t.splits(n.from) && hasUnit) {
		t.splitAt(n.to)
	}
	isWhole := isComplete && t.splits(n.from) && t.splits(n.to)

	unsigned := n.from
	n = t.withSign(n)
	if unsigned-n.from > 1 { // a currency between sign and digits stays a word
		t.join(unsigned, n.to)
	} else {
		t.join(n.from, n.to)
	}
	if !isWhole {
		return found
	}
	return append(found, n)
}

// withExponent extends n over the end of a numeral such as 1.5e-7.
func (t text) withExponent(n numeral) numeral {
	const maxDigits = 3
	if t.at(n.to).r != 'e' || n.point == "" {
		return n
	}
	start := n.to + 1
	if isOneOf(t.at(start).r, "+-") {
		start++
	}
	end := t.skip(start, digit)
	endsThere := t.splits(end) && t.digitsEnd(start, ".,") == end
	if end == start || end-start > maxDigits || !endsThere {
		return n
	}
	return numeral{from: n.from, to: end, point: n.point + t[n.to:end].String()}
}

// decimalMarks are those that a document is seen to use.
type decimalMarks struct{ points, commas bool }

func decimalMarksOf(numerals []numeral) decimalMarks {
	var marks decimalMarks
	for _, n := range numerals {
		marks.points = marks.points || n.point != "" && n.comma == ""
		marks.commas = marks.commas || n.comma != "" && n.point == ""
	}
	return marks
}

// appendValues adds what n can mean, the likeliest first.
func (n numeral) appendValues(values []jsonvalue.Decimal, marks decimalMarks) []jsonvalue.Decimal {
	for _, reading := range n.readings(marks) {
		if reading == "" {
			continue
		}
		value := jsonvalue.ToDecimal(reading)
		if value.Digits == "" { // zero has no sign or scale
			values = append(values, value)
			continue
		}
		value.Exponent += n.scale
		if n.negative {
			values = append(values, jsonvalue.Decimal{Negative: true, Digits: value.Digits, Exponent: value.Exponent})
		}
		if n.positive {
			values = append(values, value)
		}
	}
	return values
}

// readings returns the unsigned values of n, of which either may be empty. Of
// 1,234 and 1.234 the reading with a decimal comma needs support from the rest of the document.
func (n numeral) readings(marks decimalMarks) [2]string {
	mayGroupByPoints := !marks.points && !strings.Contains(n.comma, ".") && n.scale == 0
	if n.comma != n.point && (n.point == "" || marks.commas || mayGroupByPoints) {
		return [2]string{n.point, n.comma}
	}
	return [2]string{n.point}
}

// mayChangeValue follows a numeral that may have a scale or a sign after all: 5m, and 5 CR for a credit.
var mayChangeValue = regexp.MustCompile(`^[\s\pZ]*(k|m|mm|b|cr|dr|[a-z]+illions?)\b`)

// OnlyNumber returns, in JSON's notation, the value of a text that holds one number, no other digits and no scale.
func OnlyNumber(s string) (string, bool) {
	t := fold(nil, repair.Input{Text: s})
	isDigit := func(c char) bool { return c.is(digit) }
	for _, n := range t.appendNumerals(nil) {
		hasOtherDigits := slices.ContainsFunc(t[:n.from], isDigit) || slices.ContainsFunc(t[n.to:], isDigit)
		if hasOtherDigits || !n.isReadable() {
			continue
		}
		value := cmp.Or(n.point, n.comma)
		if n.negative {
			value = "-" + value
		}
		return value, n.scale == 0 && !mayChangeValue.MatchString(t[n.to:].String())
	}
	return "", false
}
