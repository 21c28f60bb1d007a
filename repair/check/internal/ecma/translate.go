package ecma

import (
	"fmt"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"unicode"
	"unicode/utf16"
)

var (
	token = regexp.MustCompile(`(?s)` +
		`\\u[dD][89abAB][[:xdigit:]]{2}\\u[dD][c-fC-F][[:xdigit:]]{2}|\\u[[:xdigit:]]{4}|\\u\{[[:xdigit:]]{1,6}\}|` +
		`\\[pP]\{[\w=]+\}|\\.|\{\d+,?\d*\}|\[:\^?[a-z]+:\]|\[\^?\]?|\(\?P<|\(\?:\(\?[ims]+\)|.`)
	leadingFlags = regexp.MustCompile(`^\(\?[ims]+\)`)
	lineFlags    = regexp.MustCompile(`\(\?[a-z-]*[msU][a-z-]*[:)]`)
)

// The members of \s and \S. Each begins and ends with a class, so that a hyphen
// beside it makes no range.
const (
	spaces    = `\s\v\x{2028}\x{2029}\x{feff}\p{Zs}\s`
	nonSpaces = `\d\x00-\x08\x0e-\x1f!-\x{9f}\x{a1}-\x{167f}\x{1681}-\x{1fff}\x{200b}-\x{2027}\x{202a}-\x{202e}` +
		`\x{2030}-\x{205e}\x{2060}-\x{2fff}\x{3001}-\x{fefe}\x{ff00}-\x{10ffff}\d`
)

var classEscapes = []string{`\d`, `\D`, `\s`, `\S`, `\w`, `\W`}

// refused is an escape that neither engine compiles. It stands for whatever an
// engine would read with another meaning.
const refused = `\y`

// A spelling is one token in strict ECMA-262 and in RE2.
type spelling struct{ strict, re2 string }

var outsideClass = map[string]spelling{
	`.`:    {`.`, `[^\n\r\x{2028}\x{2029}]`},
	`\s`:   {`\s`, `[` + spaces + `]`},
	`\S`:   {`\S`, `[^` + spaces + `]`},
	`[]`:   {`[]`, `[^\s\S]`},
	`[^]`:  {`[^]`, `[\s\S]`},
	`\A`:   {`(?<![^])`, `\A`},
	`\Z`:   {`(?![^])`, `\z`},
	`\z`:   {`(?![^])`, `\z`},
	`(?P<`: {`(?<`, `(?<`},
	`{`:    {`\{`, `\{`},
	`}`:    {`\}`, `\}`},
	`]`:    {`\]`, `\]`},
}

var insideClass = map[string]spelling{
	`\s`: {`\s`, spaces},
	`\S`: {`\S`, nonSpaces},
	`\b`: {`\b`, `\x08`},
}

// translate spells expr for both engines. If RE2 cannot say the same, re2 does not compile.
func translate(expr string) (strict, re2 string) {
	if leadingFlags.MatchString(expr) {
		expr = "(?:" + expr + ")"
	}
	var strictOut, re2Out strings.Builder
	inClass := false
	previous := ""
	for _, text := range token.FindAllString(expr, -1) {
		s := spell(text, previous, inClass)
		strictOut.WriteString(s.strict)
		re2Out.WriteString(s.re2)
		switch text {
		case "[", "[^":
			inClass = true
		case "]", "[]", "[^]":
			inClass = false
		}
		previous = text
	}
	if lineFlags.MatchString(expr) { // the engines differ on what ends a line
		return strictOut.String(), refused
	}
	return strictOut.String(), re2Out.String()
}

func spell(text, previous string, inClass bool) spelling {
	table := outsideClass
	if inClass {
		table = insideClass
	}
	if s, ok := table[text]; ok {
		return s
	}
	switch {
	case text[0] == '\\' && len(text) > 1:
		return spellEscape(text)
	case !inClass && strings.HasPrefix(text, "(?:("): // flags that open a group hold for all of it
		group := text[len("(?:"):len(text)-1] + ":"
		return spelling{group, group}
	case inClass && strings.HasPrefix(text, "[:"): // a POSIX class
		return spelling{refused, text}
	case inClass && text == "-" && slices.Contains(classEscapes, previous):
		return spelling{`\-`, `\-`}
	case inClass && text[0] == '[':
		return spelling{`\` + text, `\` + text}
	}
	return spelling{text, text}
}

func spellEscape(text string) spelling {
	switch r := []rune(text)[1]; {
	case r == 'u' && len(text) > 2:
		return spelling{text, fmt.Sprintf(`\x{%x}`, codePoint(text))}
	case r > unicode.MaxASCII || !unicode.IsLetter(r) && !unicode.IsDigit(r):
		return spelling{fmt.Sprintf(`\u{%x}`, r), fmt.Sprintf(`\x{%x}`, r)}
	case strings.ContainsRune("bBdDwWfnrtvxpP", r):
		return spelling{text, text}
	}
	return spelling{text, refused}
}

// codePoint reads \uXXXX, \u{X} or a surrogate pair.
func codePoint(text string) rune {
	hex := func(s string) rune {
		n, _ := strconv.ParseInt(strings.Trim(s, "{}"), 16, 32)
		return rune(n)
	}
	if high, low, isPair := strings.Cut(text[2:], `\u`); isPair {
		return utf16.DecodeRune(hex(high), hex(low))
	}
	return hex(text[2:])
}
