package check

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"regexp"
	"slices"
	"strings"
	"sync"

	"cel.dev/cel-go/cel"
	"cel.dev/cel-go/common/ast"
	"cel.dev/cel-go/common/operators"
	"cel.dev/cel-go/common/types"
	"cel.dev/cel-go/common/types/ref"
	"cel.dev/cel-go/parser"
	"github.com/go-json-experiment/json/jsontext"

	"github.com/emend/emend/internal/jsonvalue"
	"github.com/emend/emend/repair"
)

const ruleMaxQuotes = 16

var (
	ruleEnv   = sync.OnceValues(func() (*cel.Env, error) { return celEnv("output", "input") })
	ruleQuote = regexp.MustCompile(`(?s)\{\{(.*?)\}\}`)

	ruleComparisons = []string{
		operators.Equals, operators.NotEquals, operators.Less, operators.LessEquals, operators.Greater, operators.GreaterEquals,
	}
)

// Rule is a condition on a reply.
type Rule struct {
	// Assert is CEL over `output` and `input` that must be true.
	Assert string `json:"assert"`

	// Message is the problem when it is not. Each {{expression}} in it is
	// replaced by its value. Empty means the text of Assert.
	Message string `json:"message,omitzero"`

	// Path is the JSON Pointer that the problem is reported at.
	Path string `json:"path,omitzero"`
}

// CompiledRule is a [Rule] that is ready to be one of some [Rules].
type CompiledRule struct {
	assert      *Expression
	title, path string
	negated     bool

	// The message is each quote in turn, and then end.
	quotes []ruleQuotation
	end    string
}

type ruleQuotation struct {
	before string
	value  *Expression
}

// Compile reports what is wrong with the rule's expressions or path.
func (r Rule) Compile() (*CompiledRule, error) {
	env, err := ruleEnv()
	switch {
	case err != nil:
		return nil, err
	case strings.TrimSpace(r.Assert) == "":
		return nil, errors.New("a rule needs assert, the condition that must hold")
	case !jsontext.Pointer(r.Path).IsValid():
		return nil, fmt.Errorf("path %.80q must be a JSON Pointer, such as /total", r.Path)
	}
	c := &CompiledRule{title: fmt.Sprintf("%.200s", strings.Join(strings.Fields(r.Assert), " ")), path: r.Path}
	if c.assert, err = celCompile(env, r.Assert); err != nil {
		return nil, err
	}
	if kind := c.assert.result.Kind(); kind != types.BoolKind && kind != types.DynKind {
		return nil, fmt.Errorf("the condition must be true or false, but is of type %s", c.assert.result)
	}
	if err := c.compileMessage(env, strings.TrimSpace(r.Message)); err != nil {
		return nil, fmt.Errorf("message: %w", err)
	}
	if len(c.quotes) == 0 {
		c.end = cmp.Or(c.end, "must satisfy "+c.title)
		c.quoteOperands(env, r.Assert)
	}
	return c, nil
}

// Not returns the rule that fails where c holds, with the same message.
func (c *CompiledRule) Not() *CompiledRule {
	not := *c
	not.negated = !c.negated
	return &not
}

func (c *CompiledRule) compileMessage(env *cel.Env, message string) error {
	from := 0
	for i, m := range ruleQuote.FindAllStringSubmatchIndex(message, ruleMaxQuotes+1) {
		if i == ruleMaxQuotes {
			return fmt.Errorf("it quotes more than %d values", ruleMaxQuotes)
		}
		value, err := celCompile(env, message[m[2]:m[3]])
		if err != nil {
			return err
		}
		c.quotes, from = append(c.quotes, ruleQuotation{message[from:m[0]], value}), m[1]
	}
	if c.end = message[from:]; strings.Contains(c.end, "{{") {
		return errors.New("{{ has no }}")
	}
	return nil
}

// quoteOperands adds the two sides of a comparison to a message that quotes
// nothing, since a model repairs better when it sees the actual values.
func (c *CompiledRule) quoteOperands(env *cel.Env, assert string) {
	parsed, _ := env.Parse(assert) // it has compiled
	tree := parsed.NativeRep()
	if !slices.Contains(ruleComparisons, tree.Expr().AsCall().FunctionName()) {
		return
	}
	lead := c.end + " ("
	for _, side := range tree.Expr().AsCall().Args() {
		text, err := parser.Unparse(side, tree.SourceInfo())
		if err != nil || side.Kind() == ast.LiteralKind {
			continue
		}
		if value, err := celCompile(env, text); err == nil {
			c.quotes = append(c.quotes, ruleQuotation{fmt.Sprintf("%s%.100s is ", lead, text), value})
			lead, c.end = "; ", ")"
		}
	}
}

func (c *CompiledRule) holds(scope *celScope) (bool, error) {
	value, err := c.assert.eval(scope)
	if err != nil {
		return false, err
	}
	if value.Type() != types.BoolType {
		return false, fmt.Errorf("it is of type %s, not true or false", value.Type().TypeName())
	}
	return (value == types.True) != c.negated, nil
}

func (c *CompiledRule) message(scope *celScope) string {
	var b strings.Builder
	for _, quote := range c.quotes {
		shown := "?"
		if data, err := quote.value.data(scope); err == nil {
			shown = jsonvalue.Brief(data)
		}
		b.WriteString(quote.before + shown)
	}
	return b.String() + c.end
}

// Rules is a [repair.Check] of rules that share one cost limit.
type Rules []*CompiledRule

// Check reports each rule that is false. A rule that cannot be evaluated is a
// problem too, unless the value breaks the schema, which is then the cause.
func (rules Rules) Check(ctx context.Context, s *repair.Subject) (found repair.Findings, err error) {
	malformed := slices.ContainsFunc(s.Problems, func(p repair.Problem) bool { return p.Check == repair.CheckSchema })
	scope := &celScope{values: map[string]any{
		"output": celValue(s.Output.Data),
		"input":  sync.OnceValue(func() ref.Val { return ruleInput(s.Input) }),
	}}
	for _, rule := range rules {
		if err := ctx.Err(); err != nil {
			return repair.Findings{}, err
		}
		problem := repair.Problem{Path: rule.path, Check: repair.CheckRule}
		ok, err := rule.holds(scope)
		switch {
		case ok, err != nil && malformed:
			continue
		case err != nil:
			problem.Message = fmt.Sprintf("cannot evaluate %s: %v", rule.title, err)
		default:
			problem.Message = rule.message(scope)
		}
		if found.Problems = append(found.Problems, problem); errors.Is(err, errCELCost) {
			break
		}
	}
	return found, nil
}

func ruleInput(in repair.Input) ref.Val {
	if !in.IsJSON {
		return types.String(in.Text)
	}
	_, data, err := jsonvalue.Parse(in.Text)
	if err != nil {
		return types.NewErr("input: %v", err)
	}
	return celValue(data)
}
