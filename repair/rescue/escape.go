package rescue

import (
	"errors"
	"slices"
	"strings"

	"github.com/go-json-experiment/json/jsontext"

	"github.com/emend/emend/repair/internal/lazy"
)

var (
	errBackslash = errors.New(`a backslash has two readings; write one as \\, a line break as \n and a tab as \u0009`)
	errUnicode   = errors.New(`a \u escape is incomplete or half of a surrogate pair`)
)

// escape is what a backslash in a string can mean, judged by what follows it.
type escape uint8

const (
	escapeSure     escape = 1 << iota // \" or \u00e9: an escape whatever surrounds it
	escapeControl                     // \t or \\: an escape, unless the string is written verbatim
	escapeLaTeX                       // \frac: valid JSON by accident
	escapeShort                       // \ne: LaTeX or a line break
	escapeLiteral                     // \d, \U or \(: shows that the string is written verbatim
	escapeNeedless                    // \_ or \$: Markdown's escape, unless verbatim
	escapeSymbol                      // \. or \+: means something only verbatim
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
	case '.', '+', '?', '^', '|', ')', '[', ']', '{', '}', ' ', ',', ';', '=':
		if !strings.HasPrefix(after, "[ ") {
			return escapeSymbol
		}
	}
	return escapeLiteral
}

// latexCommands start with an escape's letter, and what follows that letter is no word.
var latexCommands = strings.Fields(`frac forall flat fbox frown bf beta boxed begin binom bar bmod bullet
	big bigl bigr bigcup bigcap backslash boldsymbol bot rm right rightarrow rangle rceil rfloor rho nabla notin
	newline nleq ngeq nmid times theta tfrac tilde triangle therefore tanh textbf textit textrm textstyle textdegree`)

// shortCommands are also a line break or a tab before a short word.
var shortCommands = strings.Fields(`ne neq neg not nu ni to tau tan top`)

// classifyLetter tells the escapes \b, \f, \n, \r and \t from the LaTeX commands
// and Windows paths that start the same way.
func classifyLetter(before, after string) escape {
	rest := strings.TrimLeft(after, "abcdefghijklmnopqrstuvwxyz")
	word := after[:len(after)-len(rest)]
	isSpacing := startsWithAny(word, "nt")
	takesArgument := strings.HasPrefix(rest, "{") && (!isSpacing || strings.HasPrefix(word, "text"))
	switch {
	case word == "n":
		return escapeSure
	case len(word) == 1:
		return escapeControl
	case slices.Contains(latexCommands, word), takesArgument, word == "not" && startsWithAny(rest, `=\`):
		return escapeLaTeX
	case startsPath(before, word), startsCommand(before, word):
		return escapeForeign
	case slices.Contains(shortCommands, word) && startsWithAny(rest, ` $(^_\=`):
		if endsWithAny(before, " ") {
			return escapeForeign
		}
		return escapeShort
	}
	return escapeControl
}

// startsCommand says whether a backslash stands where a formula has a command and text has no control character.
// Lines do end in a space or a bracket, so a line break is allowed there. A tab is too rare to outweigh a command.
func startsCommand(before, word string) bool {
	if word[0] == 'n' {
		return endsWithAny(before, "$^") || word == "neq"
	}
	return endsWithAny(before, " $^_({=") || slices.Contains(shortCommands, word)
}

// startsPath says whether a backslash follows a drive. "Plan C:\nnext" has a line break, unless the drive comes first.
func startsPath(before, word string) bool {
	beforeDrive := before[:max(0, len(before)-len("C:"))]
	return endsInDrive(before) && (word[0] != 'n' || beforeDrive == "" || strings.HasSuffix(beforeDrive, `"`))
}

func endsInDrive(text string) bool {
	start := len(text) - len("C:")
	isDrive := strings.HasSuffix(text, "C:") || strings.HasSuffix(text, "D:")
	return isDrive && (start == 0 || !isLetter(rune(text[start-1])))
}

func isHex(text string, digits int) bool {
	return len(text) >= digits && strings.Trim(text[:digits], "0123456789abcdefABCDEF") == ""
}

// escapesIn returns the set of escapes in a string's body, or in a whole JSON text.
func escapesIn(text string) (set escape) {
	for i := 0; ; i += 2 {
		ahead := strings.IndexByte(text[i:], '\\')
		i += ahead
		if ahead < 0 || i+1 == len(text) {
			return set
		}
		set |= classify(text, i)
	}
}

// regexpSyntax shows that a string may be a regular expression, in which \$ is not $.
var regexpSyntax = lazy.Regexp(`\^|\][+*{]|\.\*`)

// keptEscapes decides which backslashes of a string are content. Either its
// writer was escaping or was not: signs of both leave two readings.
func keptEscapes(body string, set escape) (escape, error) {
	verbatim := set&(escapeLiteral|escapeLaTeX) != 0
	switch {
	case set&escapeForeign != 0,
		set&escapeShort != 0 && (verbatim || strings.Count(body, "$") > 1),
		verbatim && set&escapeControl != 0,
		!verbatim && set&escapeSymbol != 0,
		!verbatim && set&escapeNeedless != 0 && regexpSyntax().MatchString(body):
		return 0, errBackslash
	case verbatim:
		return escapeLiteral | escapeLaTeX | escapeNeedless | escapeSymbol, nil
	}
	return 0, nil
}

// unicodeEscapes matches a run of \uXXXX, so that surrogate pairs stay together.
var unicodeEscapes = lazy.Regexp(`^(?:\\u[[:xdigit:]]{4})+`)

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
			run := unicodeEscapes().FindString(body[i:])
			out, err = jsontext.AppendUnquote(out, `"`+run+`"`)
			if run == "" || err != nil {
				return "", errUnicode
			}
			i += len(run) - 1
		default:
			i++
			if body[i] == '\'' {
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
