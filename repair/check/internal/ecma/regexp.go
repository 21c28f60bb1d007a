// Package ecma matches regular expressions with the meaning that ECMA-262 gives
// them under the u flag, in bounded time.
package ecma

import (
	"errors"
	"fmt"
	"regexp"
	"regexp/syntax"
	"strings"
	"time"

	"github.com/dlclark/regexp2/v2"
)

const (
	// MaxLength is the most bytes that an expression may have.
	MaxLength = 32 << 10

	// Timeout is about how long one match may take.
	Timeout = time.Second

	// maxUnrolled is how many instructions counted repeats may add to a linear
	// program, which spells x{500} as 500 copies of x.
	maxUnrolled = 1000

	// quickLength is the longest text that the linear engine gets without a clock.
	quickLength = 1 << 10

	// maxGroups bounds the backtracking engine's parser, whose time is cubic in nested groups.
	maxGroups = 300

	maxBacktrackingSlots = 4 << 20
)

// ErrTooCostly reports a match that ran out of time or memory, and so has no answer.
var ErrTooCostly = errors.New("the pattern takes too long to match")

// Regexp is a compiled expression. It is safe for concurrent use.
type Regexp struct {
	expr string

	// Exactly one engine is set.
	linear       *regexp.Regexp
	backtracking *regexp2.Regexp
}

// Compile also accepts the spellings of Python and Rust that have one reading,
// such as (?P<name>…), \A, \Z and a leading (?i).
func Compile(expr string) (*Regexp, error) {
	if len(expr) > MaxLength {
		return nil, fmt.Errorf("the pattern is longer than %d bytes", MaxLength)
	}
	strict, re2 := translate(expr)
	if tree, err := syntax.Parse(re2, syntax.Perl); err == nil && programSize(tree) <= len(expr)+maxUnrolled {
		linear, err := regexp.Compile(re2)
		return &Regexp{expr: expr, linear: linear}, err
	}
	backtracking, err := compileStrict(strict)
	if err != nil {
		cause, _, _ := strings.Cut(strings.TrimPrefix(err.Error(), "error parsing regexp: "), " in `")
		return nil, errors.New("not a valid regular expression: " + cause)
	}
	return &Regexp{expr: expr, backtracking: backtracking}, nil
}

// Valid reports whether expr is an expression by the letter of ECMA-262.
func Valid(expr string) bool {
	if len(expr) > MaxLength {
		return false
	}
	_, err := compileStrict(expr)
	return err == nil
}

func compileStrict(expr string) (*regexp2.Regexp, error) {
	if strings.Count(expr, "(") > maxGroups {
		return nil, fmt.Errorf("it has more than %d groups", maxGroups)
	}
	re, err := regexp2.Compile(expr, regexp2.ECMAScript|regexp2.Unicode,
		regexp2.OptionMaxBacktrackingStackSize(maxBacktrackingSlots))
	if err != nil {
		return nil, err
	}
	re.MatchTimeout = Timeout
	return re, nil
}

func programSize(re *syntax.Regexp) int {
	size := 0
	for _, sub := range re.Sub {
		size += programSize(sub)
	}
	if re.Op == syntax.OpRepeat {
		return size * max(re.Min, re.Max, 1)
	}
	if re.Op == syntax.OpLiteral {
		return len(re.Rune)
	}
	return size + 1
}

// String returns the expression as it was written.
func (r *Regexp) String() string { return r.expr }

// Linear reports whether matching takes time in proportion to the text.
func (r *Regexp) Linear() bool { return r.linear != nil }

// Match reports whether s contains a match. The only error is [ErrTooCostly].
func (r *Regexp) Match(s string) (bool, error) {
	if r.linear == nil {
		matched, err := r.backtracking.MatchString(s)
		if err != nil {
			return false, ErrTooCostly // the engine's own error quotes all of s
		}
		return matched, nil
	}
	if len(s) <= quickLength {
		return r.linear.MatchString(s), nil
	}
	text := timedReader{Reader: strings.NewReader(s), deadline: time.Now().Add(Timeout)}
	if matched := r.linear.MatchReader(&text); !text.late {
		return matched, nil
	}
	return false, ErrTooCostly
}

// timedReader ends its text at a deadline, the only way to stop package regexp.
type timedReader struct {
	*strings.Reader
	deadline time.Time
	reads    int
	late     bool
}

func (t *timedReader) ReadRune() (rune, int, error) {
	t.reads++
	if t.reads%quickLength == 0 && time.Now().After(t.deadline) {
		t.late = true
	}
	if t.late {
		return 0, 0, ErrTooCostly
	}
	return t.Reader.ReadRune()
}
