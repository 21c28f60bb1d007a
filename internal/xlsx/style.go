package xlsx

import (
	"fmt"
	"math"
	"strconv"
	"strings"
	"time"
	"unicode"

	"github.com/emend/emend/internal/office"
)

// A numberFormat is what a cell's format says about the meaning of its number.
type numberFormat struct {
	date, clock, elapsed bool
	width                int // of a format that is all zeros
	unit                 string
}

func (w *Workbook) formatOf(style string) numberFormat {
	i, _ := strconv.Atoi(style)
	if i < 0 || i >= len(w.formats) {
		return numberFormat{}
	}
	return w.formats[i]
}

func (w *Workbook) readStyles(part string) error {
	if part == "" {
		return nil
	}
	custom := map[int]numberFormat{}
	return w.archive.Walk(part, func(e *office.Element) error {
		id, _ := strconv.Atoi(e.Attr("numFmtId"))
		switch e.Name {
		case "cellStyleXfs", "dxfs":
			return e.Skip()
		case "numFmt":
			custom[id] = parseFormat(e.Attr("formatCode"))
		case "xf":
			format, ok := custom[id]
			if !ok {
				format = builtInFormat(id)
			}
			w.formats = append(w.formats, format)
		}
		return nil
	})
}

// builtInFormat follows ECMA-376, part 1, 18.8.30.
func builtInFormat(id int) numberFormat {
	within := func(first, last int) bool { return first <= id && id <= last }
	switch {
	case within(9, 10):
		return numberFormat{unit: "%"}
	case within(18, 21), within(32, 33), id == 45, id == 47:
		return numberFormat{clock: true}
	case id == 46:
		return numberFormat{elapsed: true}
	case within(14, 22), within(27, 36), within(50, 58):
		return numberFormat{date: true}
	}
	return numberFormat{}
}

// parseFormat reads the section of a format code that applies to positive numbers.
func parseFormat(code string) numberFormat {
	var f numberFormat
	var symbols, literal strings.Builder
	for rest := []rune(code); len(rest) > 0 && rest[0] != ';'; {
		token, length := nextToken(rest)
		switch first := rest[0]; {
		case first == '"', first == '\\':
			literal.WriteString(token)
		case first == '[' && strings.HasPrefix(token, "$"): // a currency and a locale: [$€-407]
			currency, _, _ := strings.Cut(token[1:], "-")
			literal.WriteString(currency)
		case first == '[':
			f.elapsed = f.elapsed || (token != "" && strings.Trim(token, "hmsHMS") == "")
		case unicode.Is(unicode.Sc, first):
			literal.WriteRune(first)
		case first != '_' && first != '*': // these two pad
			symbols.WriteRune(unicode.ToLower(first))
		}
		rest = rest[length:]
	}
	s := symbols.String()
	hasDigits := strings.ContainsAny(s, "#?") || strings.HasPrefix(s, "0")
	if !hasDigits {
		f.clock = strings.ContainsAny(s, "hs")
		f.date = strings.ContainsAny(s, "yd") || (strings.Contains(s, "m") && !f.clock)
	}
	if strings.Trim(s, "0-") == "" {
		f.width = strings.Count(s, "0")
	}
	f.unit = strings.TrimFunc(literal.String(), func(r rune) bool { return !isUnit(r) })
	switch {
	case strings.Contains(s, "%"):
		f.unit = "%"
	case strings.Contains(literal.String(), "%"): // shown as it is stored, unlike a true percentage
		f.unit = "percent"
	}
	return f
}

func isUnit(r rune) bool { return unicode.IsLetter(r) || unicode.Is(unicode.Sc, r) }

// nextToken returns the first token of a format code without its marks, and its length with them.
func nextToken(code []rune) (string, int) {
	closing := '"'
	switch code[0] {
	case '\\', '_', '*':
		length := min(2, len(code))
		return string(code[1:length]), length
	case '[':
		closing = ']'
	case '"':
	default:
		return string(code[0]), 1
	}
	for i := 1; i < len(code); i++ {
		if code[i] == closing {
			return string(code[1:i]), i + 1
		}
	}
	return string(code[1:]), len(code)
}

// dateOf writes a number of days as a date or time, if the format makes it one.
func (f numberFormat) dateOf(days float64, from1904 bool) (string, bool) {
	const day, year10000 = 24 * 60 * 60, 2958466
	if !f.date && !f.clock && !f.elapsed || days < 0 || days >= year10000 {
		return "", false
	}
	seconds := int64(math.Round(days * day))
	if f.elapsed || (!f.date && seconds < day) {
		return fmt.Sprintf("%02d:%02d:%02d", seconds/3600, seconds/60%60, seconds%60), true
	}
	epoch := time.Date(1899, 12, 30, 0, 0, 0, 0, time.UTC)
	switch {
	case from1904:
		epoch = time.Date(1904, 1, 1, 0, 0, 0, 0, time.UTC)
	case days < 60: // Excel counts a 29 February 1900
		epoch = epoch.AddDate(0, 0, 1)
	}
	moment := time.Unix(epoch.Unix()+seconds, 0).UTC()
	if seconds%day == 0 {
		return moment.Format(time.DateOnly), true
	}
	return moment.Format("2006-01-02T15:04:05"), true
}
