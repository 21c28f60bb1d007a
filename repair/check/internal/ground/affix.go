package ground

import (
	"cmp"
	"regexp"
	"slices"
	"strings"
	"unicode"
	"unicode/utf8"

	"golang.org/x/text/currency"

	"github.com/emend/emend/repair"
)

// currencyNames are the usual short names that are no ISO code.
var currencyNames = wordSet(`rm rs rp kr r`)

// units may be written onto a whole number without making it part of a word, as may a currency.
var units = wordSet(`x pc pcs ea g kg mg oz lb lbs l ml cl m cm mm km h hr hrs min ms
	kb mb gb tb w kw kwh v st nd rd th am pm`)

func wordSet(words string) map[string]bool {
	set := map[string]bool{}
	for word := range strings.FieldsSeq(words) {
		set[word] = true
	}
	return set
}

func (t text) isIn(set map[string]bool) bool {
	const longest = 3
	var buffer [longest]byte
	return len(t) <= longest && set[string(t.appendTo(buffer[:0]))]
}

func (t text) isUnit() bool { return t.isIn(units) || t.isCurrency() }

// isSuffix reports whether letters after a whole number read as its unit. Those of a code are capitals, or just one.
func (t text) isSuffix() bool {
	return len(t) > 1 && slices.ContainsFunc(t, func(c char) bool { return !c.is(capital) })
}

func (t text) isCurrency() bool { return t.isIn(currencyNames) || t.isCurrencyCode() }

func (t text) isCurrencyCode() bool {
	if len(t) != len("usd") {
		return false
	}
	_, err := currency.ParseISO(t.String())
	return err == nil
}

func isCurrencySign(c char) bool { return c.r == '$' || c.r >= '¢' && unicode.Is(unicode.Sc, c.r) }

func isGap(c char) bool { return c.r == ' ' || c.r == thinSpace }

// currencyEnd returns the end of the currency that follows an amount ending at end, as in (5.00 €), or else end.
func (t text) currencyEnd(end int) int {
	start := end
	if isGap(t.at(start)) {
		start++
	}
	if isCurrencySign(t.at(start)) {
		return start + 1
	}
	if word := t.skip(start, letter); t.at(start).is(capital) && t.clip(start, word).isCurrencyCode() {
		return word
	}
	return end
}

// currencyStart returns the start of the currency or unit before an amount that begins at from, or else from.
func (t text) currencyStart(from int) int {
	end := from
	if end > 0 && isGap(t[end-1]) {
		end--
	}
	if isCurrencySign(t.at(end - 1)) {
		return t.skipBack(end-1, letter)
	}
	if word := t.skipBack(end, letter); word < end && t[word:end].isUnit() {
		return word
	}
	return from
}

// isTriangle is true of the minus signs of Japanese accounts.
func isTriangle(r rune) bool { return r == '△' || r == '▲' }

// withSign finds the sign of n, which may stand before a currency, as in -$5.
func (t text) withSign(n numeral) numeral {
	sign := t.currencyStart(n.from) - 1
	isSpaced := isGap(t.at(sign))
	if isSpaced {
		sign--
	}
	mark := t.at(sign).r
	switch {
	case isTriangle(mark), mark == '-' && !isSpaced && t.isMinus(sign, n):
		n.from = sign
		n.negative = true
	case mark == '-' && (isSpaced || t.mayBeMinus(sign, n)), mark == '▽', mark == '▼', t.isMarkedAfter(sign, n):
		n.positive = true
		n.negative = true
	default:
		n.positive = true
	}
	return n
}

// isMinus tells -5 and RM-5.00 from INV-5, 10-12, 5%-7% and a ruled line, given the place of the dash.
func (t text) isMinus(i int, n numeral) bool {
	before := t.at(i - 1)
	if before.is(alphanumeric) {
		return n.hasFraction() && t[t.skipBack(i, letter):i].isUnit()
	}
	return before.r != '-' && before.r != '%'
}

// mayBeMinus is true of the dash in Tea-5.00 and EUR-5.
func (t text) mayBeMinus(i int, n numeral) bool {
	return !t.at(i-1).is(digit) && (n.hasFraction() || t[t.skipBack(i, letter):i].isCurrencyCode())
}

// isMarkedAfter is true of (5.00) and 5.00-, given the place of what precedes the amount.
func (t text) isMarkedAfter(before int, n numeral) bool {
	end := t.currencyEnd(n.to)
	switch t.at(end).r {
	case ')':
		return t.at(before).r == '('
	case '-':
		return !t.at(end + 1).is(alphanumeric)
	}
	return false
}

// scaleWords multiply the number before them by a power of ten.
//
//nolint:misspell // the words are of many languages
var scaleWords = func() map[string]int64 {
	powers := map[string]int64{}
	for power, words := range map[int64]string{
		2: "hundred hundreds 百",
		3: `thousand thousands tausend tsd mil mila mille duizend tusen tys ribu nghìn ngàn
			тыс тысяча тысячи тысяч ألف آلاف هزار हज़ार हजार 千 천`,
		4: "万 萬 만",
		5: "lakh lakhs लाख",
		6: `million millions millionen millón millones milhão milhões milione milioni miljoen miljon miljoner millioner
			milion miliony milionów milyon juta triệu mio mn mln млн миллион миллиона миллионов مليون ملايين میلیون`,
		7: "crore crores करोड़",
		8: "億 亿 억",
		9: `billion billions bilhão bilhões milliarde milliarden milliard milliards miliardo miliardi miljard miljarder
			milyar miliar tỷ mrd mld bn bln млрд миллиард миллиарда миллиардов مليار`,
		12: "trillion trillions tn 兆",
	} {
		for word := range strings.FieldsSeq(words) {
			powers[fold(nil, repair.Input{Text: word}).String()] = power
		}
	}
	return powers
}()

// scaleLetters are also units, sizes and tax codes, so they count only as [text.scaleAt] says.
var scaleLetters = map[string]int64{"k": 3, "m": 6, "mm": 6, "b": 9, "bil": 9, "md": 9, "t": 12, "tr": 12, "trn": 12}

// currencyWords follow an amount in prose.
var currencyWords = wordSet(`dollar dollars euro euros pound pounds franc francs yen yuan rupees pesos usd eur gbp`)

// continuation matches what makes a number part of a power or a fraction, or of one with underscores for separators.
var continuation = regexp.MustCompile(`^(?: ?[x×*] ?10)?(?:[⁰¹²³⁴⁵⁶⁷⁸⁹⁻]|\^[-\d{])|^ [¼-¾⅐-⅞]|^_\d{3}\b`)

// goesOn reports whether the digits that end at i are only the start of a number.
func (t text) goesOn(i int) bool {
	next := t.at(i)
	if next.r == ' ' {
		next = t.at(i + 1)
	}
	mayGoOn := next.r >= utf8.RuneSelf || isOneOf(next.r, "x*^_")
	return mayGoOn && continuation.MatchString(t.clip(i, i+len(" x 10^-1")).String())
}

// isInFraction reports whether n is the numerator, the denominator or the whole part of a number such as 1 1/2.
func (t text) isInFraction(n numeral) bool {
	isWholePart := isGap(t.at(n.to)) && !n.hasFraction() && t.fractionBeginsAt(n.to+1)
	return isWholePart || t.fractionBeginsAt(n.from) || t.fractionBeginsAt(n.from-len("1/"))
}

// commonFraction is in lowest terms, and of the parts that things are measured in. A score such as 4/5 is none.
var commonFraction = regexp.MustCompile(`^(?:1[/⁄]2|[12][/⁄]3|[13][/⁄]4|[1357][/⁄]8|[13579][/⁄](?:16|32))$`)

// fractionBeginsAt is false within a date or any longer run of numbers.
func (t text) fractionBeginsAt(i int) bool {
	const separators = "/⁄.,"
	if !t.at(i).is(digit) || !isOneOf(t.at(i+1).r, "/⁄") {
		return false
	}
	isInside := t.at(i-1).is(digit) || t.at(i-2).is(digit) && isOneOf(t.at(i-1).r, separators)
	return !isInside && commonFraction.MatchString(t[i:t.digitsEnd(i, separators)].String())
}

// withCents extends n over the end of an amount whose currency sign is its decimal mark, as in 12€50.
func (t text) withCents(n numeral) numeral {
	end := n.to + len("$50")
	if !isCurrencySign(t.at(n.to)) || !t.at(n.to+1).is(digit) || t.digitsEnd(n.to+1, ".,") != end {
		return n
	}
	for _, whole := range []string{n.point, n.comma} {
		if whole != "" && !strings.Contains(whole, ".") {
			amount := whole + "." + t[n.to+1:end].String()
			return numeral{from: n.from, to: end, point: amount, comma: amount}
		}
	}
	return n
}

// hangulScaleEndsAt is true before the 5000 of 3만5000. A syllable is folded to three letters.
func (t text) hangulScaleEndsAt(i int) bool {
	return unicode.Is(unicode.Hangul, t.at(i-1).r) && t.at(i-4).is(digit) && scaleWords[t.clip(i-3, i).String()] > 0
}

// withScale extends n over a suffix such as the M of 2.5M. It reports false if
// n is only a part of some longer form, as in 3万5000, 2 hundred thousand or 10².
func (t text) withScale(n numeral) (scaled numeral, isComplete bool) {
	previous := t.at(n.from - 1)
	endsAnother := isOneOf(previous.r, "百千万萬億亿兆^") || t.hangulScaleEndsAt(n.from)
	if t.goesOn(n.to) || t.isInFraction(n) || endsAnother {
		return n, false
	}
	n.scale, n.to = t.scaleAt(n)
	if n.scale == 0 {
		return n, true
	}
	further, _ := t.scaleAt(n)
	return n, further == 0 && !t.at(n.to).is(digit)
}

// scaleAt returns the power of ten that follows n and its end, or else 0 and the end of n.
func (t text) scaleAt(n numeral) (power int64, end int) {
	const longest = len("milliarden") + 1
	start := n.to
	if t.at(start).is(space) || t.at(start).r == '-' && t.skip(start+1, letter)-start > len("mio") {
		start++
	}
	end = max(t.skip(start, letter), start+1)
	for end < len(t) && t[end].start == t[start].start { // the letters of one Korean syllable
		end++
	}
	if t.at(start).is(space|digit) || end-start > longest {
		return 0, n.to
	}
	var buffer [2 * longest]byte
	word := t[start:end].appendTo(buffer[:0])
	if power, ok := scaleWords[string(word)]; ok {
		return power, end
	}
	power, ok := scaleLetters[string(word)]
	if !ok || t.at(end).is(digit) || t.at(n.to).r == '\n' {
		return 0, n.to
	}
	if t.isScale(n, start, end) {
		return power, end
	}
	return 0, n.to
}

// isScale reports whether t[start:end], which is among the scaleLetters, multiplies n.
func (t text) isScale(n numeral, start, end int) bool {
	first := t[start]
	isMoney := t.hasCurrencyAfter(end) || t.hasCurrencyBefore(n.from)
	_, decimals, _ := strings.Cut(cmp.Or(n.point, n.comma), ".")
	switch {
	case end-start > 1:
		return isMoney
	case first.r == 't': // also tonnes, a T-shirt, and the mark of a taxed price
		return isMoney && first.is(capital) && len(decimals) != len("99") && t.at(end).r != '-'
	case isMoney:
		return true
	case start == n.to:
		return first.r == 'k' || first.is(capital)
	}
	// "Sales: 2.5 M" is a rounded figure. A price has two decimals.
	// A measure is followed by what it measures, or follows a till's capitals.
	isRounded := len(decimals) == 1 && first.is(capital) && first.r != 'k'
	isFollowed := isGap(t.at(end)) && t.at(end+1).is(alphanumeric)
	isInCapitals := t.at(t.skipBack(n.from, space) - 1).is(capital)
	return isRounded && !isFollowed && !isInCapitals
}

func (t text) hasCurrencyAfter(end int) bool {
	return t.currencyEnd(end) > end || isGap(t.at(end)) && currencyWords[t.clip(end+1, t.skip(end+1, letter)).String()]
}

func (t text) hasCurrencyBefore(from int) bool {
	prefix := t[t.currencyStart(from):from].trim()
	return slices.ContainsFunc(prefix, isCurrencySign) || prefix.at(0).is(capital) && prefix.isCurrency()
}
