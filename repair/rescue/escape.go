package rescue

import (
	"errors"
	"strconv"
	"strings"
	"unicode/utf16"
	"unicode/utf8"
)

var (
	errBackslash = errors.New(`a backslash has two readings; write a literal one as \\ and a line break as \n`)
	errUnicode   = errors.New(`a \u escape is incomplete or half of a surrogate pair`)
)

// escape is what a backslash in a string can mean, judged by what follows it.
type escape uint8

const (
	escapeSure     escape = 1 << iota // \" or \u00e9: an escape whatever surrounds it
	escapeControl                     // \t or \\: an escape, unless the string is written verbatim
	escapeLaTeX                       // \frac: valid JSON by accident
	escapeShort                       // \ne: LaTeX or a line break
	escapeLiteral                     // \d or \U: shows that the string is written verbatim
	escapeNeedless                    // \_ or \$: Markdown's escape, unless verbatim
	escapeSymbol                      // \. or \(: means something only verbatim
	escapeForeign                     // \x41, C:\temp or a line continuation: two readings
)

// classify judges the backslash at text[i], which is not the last byte.
func classify(text string, i int) escape {
	after := text[i+1:]
	switch c := after[0]; c {
	case '"', '\'', '/':
		return escapeSure
	case '\\':
		return escapeControl
	case 'b', 'f', 'n', 'r', 't':
		return classifyLetter(text[:i], after)
	case 'u':
		if isHex(after[1:], 2) || len(after) == 1 {
			return escapeSure
		}
	case 'x', 'U':
		if c == 'x' && isHex(after[1:], 2) || isHex(after[1:], 8) {
			return escapeForeign
		}
	case '0', '\r', '\n':
		return escapeForeign
	case '_', '*', '$', '&', '%', '#', '!', '`', '~', '<', '>', '@', '-', ':':
		if !endsInDrive(text[:i]) {
			return escapeNeedless
		}
	case '.', '+', '?', '^', '|', '(', ')', '[', ']', '{', '}', ' ', ',', ';', '=':
		if !strings.HasPrefix(after, "( ") && !strings.HasPrefix(after, "[ ") {
			return escapeSymbol
		}
	}
	return escapeLiteral
}

// classifyLetter tells the escapes \b, \f, \n, \r and \t from the LaTeX commands
// and Windows paths that start the same way.
func classifyLetter(before, after string) escape {
	end := 1
	for end < len(after) && 'a' <= after[end] && after[end] <= 'z' {
		end++
	}
	word, rest := after[:end], after[end:]
	switch word {
	case "frac", "forall", "flat", "times", "theta", "tfrac", "tilde", "triangle", "therefore",
		"beta", "boxed", "begin", "binom", "bar", "bmod", "bullet", "bigcup", "bigcap",
		"boldsymbol", "bot", "right", "rightarrow", "rangle", "rceil", "rfloor", "rho", "nabla", "notin":
		return escapeLaTeX
	case "ne", "neq", "neg", "nu", "to", "tau", "tan", "tanh", "top":
		if rest != "" && strings.IndexByte(` $(^_\`, rest[0]) >= 0 {
			return escapeShort
		}
	case "n":
		return escapeSure
	}
	switch {
	case end == 1:
	case strings.HasPrefix(rest, "{") && (word[0] != 'n' && word[0] != 't' || strings.HasPrefix(word, "text")):
		return escapeLaTeX
	case endsInDrive(before) && (word[0] != 'n' || len(before) == len("C:") || before[len(before)-3] == '"'):
		return escapeForeign
	}
	return escapeControl
}

func endsInDrive(text string) bool {
	start := len(text) - len("C:")
	return (strings.HasSuffix(text, "C:") || strings.HasSuffix(text, "D:")) && (start == 0 || !isLetter(rune(text[start-1])))
}

func isHex(text string, digits int) bool {
	return len(text) >= digits && strings.Trim(text[:digits], "0123456789abcdefABCDEF") == ""
}

// escapesIn returns the set of escapes in a string's body, or in a whole JSON text.
func escapesIn(text string) (set escape) {
	for i := 0; ; i += 2 {
		ahead := strings.IndexByte(text[i:], '\\')
		if i += ahead; ahead < 0 || i+1 == len(text) {
			return set
		}
		set |= classify(text, i)
	}
}

// keptEscapes decides which backslashes of a string are content. Either its
// writer was escaping or was not: signs of both leave two readings.
func keptEscapes(body string, set escape) (escape, error) {
	verbatim := set&(escapeLiteral|escapeLaTeX) != 0
	switch {
	case set&escapeForeign != 0,
		set&escapeShort != 0 && (verbatim || strings.Count(body, "$") > 1),
		verbatim && set&escapeControl != 0,
		!verbatim && set&escapeSymbol != 0,
		!verbatim && set&escapeNeedless != 0 && containsAny(body, "^", "]+", "]*", "]{", ".*"): // perhaps a regular expression
		return 0, errBackslash
	case verbatim:
		return escapeLiteral | escapeLaTeX | escapeNeedless | escapeSymbol, nil
	}
	return 0, nil
}

// unescape decodes the body of a string.
func unescape(body string, log *fixes) (string, error) {
	set := escapesIn(body)
	kept, err := keptEscapes(body, set)
	if err != nil {
		return "", err
	}
	if set&escapeLaTeX != 0 {
		log.add(FixLaTeX)
	}
	if set&(escapeLiteral|escapeNeedless|escapeSymbol) != 0 {
		log.add(FixEscape)
	}
	out := make([]byte, 0, len(body))
	for i := 0; i < len(body); i++ {
		switch {
		case body[i] != '\\', kept != 0 && classify(body, i)&kept != 0:
			out = append(out, body[i])
		case body[i+1] == 'u':
			r, size := unicodeEscape(body[i:])
			if size == 0 {
				return "", errUnicode
			}
			out = utf8.AppendRune(out, r)
			i += size - 1
		default:
			if i++; body[i] == '\'' {
				log.add(FixEscape)
			}
			out = append(out, unescaped(body[i]))
		}
	}
	return string(out), nil
}

func unescaped(c byte) byte {
	if i := strings.IndexByte("bfnrt", c); i >= 0 {
		return "\b\f\n\r\t"[i]
	}
	return c
}

// unicodeEscape decodes \uXXXX or a surrogate pair. The size is zero if it is neither.
func unicodeEscape(text string) (r rune, size int) {
	const width = len(`\uXXXX`)
	unit := func(text string) (rune, bool) {
		if len(text) < width || !strings.HasPrefix(text, `\u`) {
			return 0, false
		}
		value, err := strconv.ParseUint(text[2:width], 16, 16)
		return rune(value), err == nil
	}
	r, ok := unit(text)
	if !ok {
		return 0, 0
	}
	if !utf16.IsSurrogate(r) {
		return r, width
	}
	low, _ := unit(text[width:])
	if r = utf16.DecodeRune(r, low); r == utf8.RuneError {
		return 0, 0
	}
	return r, 2 * width
}
