// Package rules evaluates CEL over JSON values, with exact numbers and bounded work.
package rules

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"
	"sync"

	"cel.dev/cel-go/cel"
	"cel.dev/cel-go/common/types"
	"cel.dev/cel-go/common/types/ref"
	"github.com/go-json-experiment/json/jsontext"

	"github.com/emend/emend/internal/jsonvalue"
	"github.com/emend/emend/repair"
)

// The variables of a rule.
const (
	outputVariable = "output"
	inputVariable  = "input"
)

var ruleEnv = sync.OnceValues(func() (*cel.Env, error) { return newEnv(outputVariable, inputVariable) })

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

// Compiled is a [Rule] that is ready to be one of some [Rules].
type Compiled struct {
	assert  *Expression
	message message
	title   string
	path    string
	negated bool
}

// Compile reports what is wrong with the rule's expressions or path.
func (r Rule) Compile() (*Compiled, error) {
	if strings.TrimSpace(r.Assert) == "" {
		return nil, errors.New("a rule needs assert, the condition that must hold")
	}
	if !jsontext.Pointer(r.Path).IsValid() {
		return nil, fmt.Errorf("path %.80q must be a JSON Pointer, such as /total", r.Path)
	}
	env, err := ruleEnv()
	if err != nil {
		return nil, err
	}
	assert, err := compile(env, r.Assert)
	if err != nil {
		return nil, err
	}
	if kind := assert.result.Kind(); kind != types.BoolKind && kind != types.DynKind {
		return nil, fmt.Errorf("the condition must be true or false, but is of type %s", assert.result)
	}
	title := fmt.Sprintf("%.200s", strings.Join(strings.Fields(r.Assert), " "))
	m, err := compileMessage(env, strings.TrimSpace(r.Message))
	if err != nil {
		return nil, fmt.Errorf("message: %w", err)
	}
	if len(m.quotes) == 0 {
		m = messageWithOperands(env, cmp.Or(m.end, "must satisfy "+title), r.Assert)
	}
	return &Compiled{assert: assert, message: m, title: title, path: r.Path}, nil
}

// Not returns the rule that fails where c holds, with the same message.
func (c *Compiled) Not() *Compiled {
	not := *c
	not.negated = !c.negated
	return &not
}

// OutputPaths returns the parts of a reply that the rule names, in its
// condition, message or path. Each is a list of keys, indexes and "*".
func (c *Compiled) OutputPaths() [][]string {
	paths := slices.Clone(c.assert.outputPaths)
	for _, q := range c.message.quotes {
		paths = append(paths, q.value.outputPaths...)
	}
	return append(paths, jsonvalue.Tokens(c.path))
}

// Holds evaluates the rule's condition alone.
func (c *Compiled) Holds(subject *repair.Subject) (bool, error) { return c.holds(scopeOf(subject)) }

func (c *Compiled) holds(s *scope) (bool, error) {
	value, err := c.assert.eval(s)
	if err != nil {
		return false, err
	}
	if value.Type() != types.BoolType {
		return false, fmt.Errorf("it is of type %s, not true or false", value.Type().TypeName())
	}
	return (value == types.True) != c.negated, nil
}

// Rules is a [repair.Check] of rules that share one cost limit.
type Rules []*Compiled

// Check reports each rule that is false. A rule that cannot be evaluated is a
// problem too, unless the value breaks the schema, which is then the cause.
func (rules Rules) Check(ctx context.Context, subject *repair.Subject) (repair.Findings, error) {
	isSchemaProblem := func(p repair.Problem) bool { return p.Check == repair.CheckSchema }
	breaksSchema := slices.ContainsFunc(subject.Problems, isSchemaProblem)
	s := scopeOf(subject)
	var found repair.Findings
	for _, rule := range rules {
		if err := ctx.Err(); err != nil {
			return repair.Findings{}, err
		}
		holds, err := rule.holds(s)
		if holds || err != nil && breaksSchema {
			continue
		}
		problem := repair.Problem{Path: rule.path, Check: repair.CheckRule}
		if err != nil {
			problem.Message = fmt.Sprintf("cannot evaluate %s: %v", rule.title, err)
		} else {
			problem.Message = rule.message.render(s)
		}
		found.Problems = append(found.Problems, problem)
		if errors.Is(err, errCost) {
			break
		}
	}
	return found, nil
}

func scopeOf(subject *repair.Subject) *scope {
	return &scope{values: map[string]any{
		outputVariable: fromJSON(subject.Output.Data),
		inputVariable:  sync.OnceValue(func() ref.Val { return inputValue(subject.Input) }),
	}}
}

func inputValue(in repair.Input) ref.Val {
	if !in.IsJSON {
		return types.String(in.Text)
	}
	_, data, err := jsonvalue.Parse(in.Text)
	if err != nil {
		return types.NewErr("input: %v", err)
	}
	return fromJSON(data)
}
