package ground

import (
	"regexp"
	"strings"
	"unicode"
)

// tokenize marks where the tokens of t begin and end, and appends its numbers to numerals.
//
// A token is a run of letters and digits, with the runs that a connector ties
// to it: INV-10-B, jo.smith@example.com, 14/03/2021.
func (t text) tokenize(numerals []numeral) []numeral {
	t.markLineEndHyphens()
	t.splitOffDates()
	numerals = t.appendNumerals(numerals)
	t.joinConnected()
	return t.withoutCodes(numerals)
}

// markLineEndHyphens finds the hyphens that may break a word: those between two
// letters that are soft, or end a line.
func (t text) markLineEndHyphens() {
	for i := range t {
		c := &t[i]
		if c.r != '-' || c.is(dash) {
			continue
		}
		next := t.skipSpace(i + 1)
		isBetweenLetters := t.at(t.skipBack(i, space)-1).is(letter) && t.at(next).is(letter)
		startsLine := t[t.skipBack(i, space):i].contains('\n')
		if !isBetweenLetters || startsLine {
			c.flags &^= wordBreak
		} else if t[i:next].contains('\n') {
			c.flags |= wordBreak
		}
	}
}

const (
	dateOrTime    = `(\d{4}[-/]\d\d?[-/]\d\d?|\d\d?[-/](\d\d?|[a-z]{3})[-/]\d\d(\d\d)?|\d\d?(:\d\d){1,2})`
	maxDateLength = len("14-mar-2021")
)

var (
	beginsWithDate = regexp.MustCompile(`^` + dateOrTime + `($|[^-/\d]|-\d\d:)`)
	endsWithDate   = regexp.MustCompile(`(^|[^-/\d])` + dateOrTime + `$`)
)

// dateWindow is enough characters to hold a date, and to see whether it goes on.
const dateWindow = maxDateLength + len("-05:")

func (t text) dateBeginsAt(i int) bool {
	hasMark := t.at(i).is(digit) && isOneOf(t.at(t.skip(i, digit)).r, "-/:")
	return hasMark && beginsWithDate.MatchString(t.clip(i, i+dateWindow).String())
}

func (t text) dateEndsAt(i int) bool {
	hasMark := t.at(i-1).is(digit) && isOneOf(t.at(t.skipBack(i, digit)-1).r, "-/:")
	return hasMark && endsWithDate.MatchString(t.clip(i-dateWindow, i).String())
}

// splitOffDates parts a date or a time from letters that touch it, as in 2024-06-02T10:15.
func (t text) splitOffDates() {
	for i := 1; i < len(t); i++ {
		isEdge := (t[i-1].flags|t[i].flags)&alphanumeric == alphanumeric
		if isEdge && (t.dateBeginsAt(i) || t.dateEndsAt(i)) {
			t.splitAt(i)
		}
	}
}

// joinConnected joins the runs on both sides of each connector.
func (t text) joinConnected() {
	wordEnd := 0
	isAddress := false
	for i := 1; i < len(t); i++ {
		c := t[i]
		if c.is(alphanumeric|space|dash) || !t[i-1].is(alphanumeric) {
			continue
		}
		if c.is(wordBreak) {
			if next := t.skipSpace(i + 1); next == i+1 || !t[next].is(capital) {
				t.join(i-1, next+1)
			}
			continue
		}
		if !t.at(i + 1).is(alphanumeric) {
			t.join(i-1, t.gradeEnd(i))
			continue
		}
		if i >= wordEnd {
			wordEnd, isAddress = t.addressAround(i)
		}
		if isAddress && isOneOf(c.r, addressMarks) || t.connects(i) {
			t.join(i-1, i+2)
		}
	}
}

// gradeEnd returns the end of the signs that are part of a name such as A+, AB- or C++, if they start at i; or else i.
func (t text) gradeEnd(i int) int {
	name := t[t.skipBack(i, alphanumeric):i]
	if len(name) > len("AB") || t.skipBack(i, capital) > i-len(name) {
		return i
	}
	end := i
	for end < i+len("++") && isOneOf(t.at(end).r, "+-#") {
		end++
	}
	if t.at(end).is(space) && t.at(end+1).is(digit) { // a caption, as in PO# 12
		return i
	}
	return end
}

// addressMarks are all connectors in an email address or a URL.
const addressMarks = ".-_+@/%?=&#~'"

// addressAround returns the end of the word that holds character i, and whether it is an email address or a URL.
func (t text) addressAround(i int) (end int, isAddress bool) {
	belongs := func(c char) bool { return c.is(alphanumeric) || !c.is(dash) && isOneOf(c.r, addressMarks) }
	if !belongs(t[i]) {
		return i, false
	}
	start, end := i, i
	for belongs(t.at(start - 1)) {
		start--
	}
	for belongs(t.at(end)) {
		end++
	}
	word := t[start:end]
	head := word.clip(0, len("www.")).String()
	return end, word.contains('@') || head == "www." || strings.HasPrefix(head, "//")
}

// connects reports whether the mark at i makes one token of the letters or digits on its sides.
func (t text) connects(i int) bool {
	before, after := t[i-1], t[i+1]
	if before.is(letter) && t.dateBeginsAt(i+1) || after.is(letter) && t.dateEndsAt(i) {
		return false
	}
	switch t[i].r {
	case '_', '&':
		return true
	case '-':
		return !t.partsRange(i)
	case '/':
		return (before.is(digit) || after.is(digit)) && !t.partsRange(i)
	case ':':
		return before.is(digit) && after.is(digit)
	case '.': // example.com, but not Mr.Smith or No.53
		return after.is(letter) && !after.is(capital)
	case '\'': // O'Brien, but not ACME'S or d'Acme
		isPossessive := after.r == 's' && !t.at(i+2).is(letter)
		return before.is(capital) && after.is(capital) && !isPossessive
	}
	return false
}

// partsRange reports whether the mark at i stands between two dates, times or
// amounts, as in 09:00-17:00. Both then have one other mark inside them.
func (t text) partsRange(i int) bool {
	left := t.skipBack(i, digit) - 1
	right := t.skip(i+1, digit)
	mark := t.at(left).r
	isInside := t.at(left-1).is(digit) && t.at(right+1).is(digit)
	return isInside && mark == t.at(right).r && mark != t[i].r && isOneOf(mark, ".,:/-")
}

// withoutCodes drops the whole numbers of a token that begins with a letter, such as INV-10.
// Scripts without case are spared, as Hebrew writes a preposition onto a number with a hyphen.
func (t text) withoutCodes(numerals []numeral) []numeral {
	kept := numerals[:0]
	previous, tokenStart := 0, 0
	for _, n := range numerals {
		start := n.from
		for start > previous && !t.splits(start) {
			start--
		}
		if t.splits(start) { // otherwise it is in the token of the previous one
			tokenStart = start
		}
		previous = n.from
		isCode := unicode.IsLower(t[tokenStart].r) && !n.negative && !t[n.from:n.to].hasDecimalMark()
		if !isCode {
			kept = append(kept, n)
		}
	}
	return kept
}
