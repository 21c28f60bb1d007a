package rules

import (
	"errors"
	"fmt"
	"regexp"
	"slices"
	"strings"

	"cel.dev/cel-go/cel"
	"cel.dev/cel-go/common/ast"
	"cel.dev/cel-go/common/operators"
	"cel.dev/cel-go/parser"

	"github.com/emend/emend/internal/jsonvalue"
)

const maxQuotes = 16

var quotePattern = regexp.MustCompile(`(?s)\{\{(.*?)\}\}`)

// A message is each quote in turn, and then end.
type message struct {
	quotes []quote
	end    string
}

// A quote is some text, and then the value of an expression.
type quote struct {
	before string
	value  *Expression
}

func compileMessage(env *cel.Env, source string) (message, error) {
	matches := quotePattern.FindAllStringSubmatchIndex(source, maxQuotes+1)
	if len(matches) > maxQuotes {
		return message{}, fmt.Errorf("it quotes more than %d values", maxQuotes)
	}
	var m message
	from := 0
	for _, match := range matches {
		value, err := compile(env, source[match[2]:match[3]])
		if err != nil {
			return message{}, err
		}
		m.quotes = append(m.quotes, quote{source[from:match[0]], value})
		from = match[1]
	}
	m.end = source[from:]
	if strings.Contains(m.end, "{{") {
		return message{}, errors.New("{{ has no }}")
	}
	return m, nil
}

var comparisons = []string{
	operators.Equals, operators.NotEquals,
	operators.Less, operators.LessEquals, operators.Greater, operators.GreaterEquals,
}

// messageWithOperands adds the two sides of a comparison to text, since a
// model repairs better when it sees the actual values.
func messageWithOperands(env *cel.Env, text, assert string) message {
	m := message{end: text}
	parsed, _ := env.Parse(assert) // it has compiled
	tree := parsed.NativeRep()
	call := tree.Expr().AsCall()
	if !slices.Contains(comparisons, call.FunctionName()) {
		return m
	}
	lead := text + " ("
	for _, side := range call.Args() {
		source, err := parser.Unparse(side, tree.SourceInfo())
		if err != nil || side.Kind() == ast.LiteralKind {
			continue
		}
		value, err := compile(env, source)
		if err != nil {
			continue
		}
		m.quotes = append(m.quotes, quote{fmt.Sprintf("%s%.100s is ", lead, source), value})
		m.end = ")"
		lead = "; "
	}
	return m
}

func (m message) render(s *scope) string {
	var b strings.Builder
	for _, q := range m.quotes {
		shown := "?"
		if data, err := q.value.data(s); err == nil {
			shown = jsonvalue.Brief(data)
		}
		b.WriteString(q.before + shown)
	}
	return b.String() + m.end
}
