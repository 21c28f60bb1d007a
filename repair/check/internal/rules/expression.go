package rules

import (
	"encoding/json"
	"errors"
	"fmt"
	"regexp"
	"strconv"
	"sync"

	"cel.dev/cel-go/cel"
	"cel.dev/cel-go/common/ast"
	"cel.dev/cel-go/common/operators"
	"cel.dev/cel-go/common/types"
	"cel.dev/cel-go/common/types/ref"
	"cel.dev/cel-go/ext"
	"cel.dev/cel-go/interpreter"
)

// maxLength is the most characters that an expression may have.
const maxLength = 10_000

var errCost = errors.New("it needs more work than the cost limit allows")

var baseEnv = sync.OnceValues(func() (*cel.Env, error) {
	dyn := cel.DynType
	roundWhole := func(v ref.Val) ref.Val { return round(v, types.IntZero) }
	return cel.NewEnv(
		ext.Strings(ext.StringsVersion(0)),
		cel.OptionalTypes(),
		cel.EnableMacroCallTracking(),
		cel.CrossTypeNumericComparisons(true),
		cel.ParserExpressionSizeLimit(maxLength),
		cel.Function("number", cel.Overload("number", []*cel.Type{dyn}, dyn, cel.UnaryBinding(toNumber))),
		unaryFunction("abs", abs),
		unaryFunction("floor", floor),
		unaryFunction("ceil", ceil),
		foldFunction("sum", types.IntZero, exactOperators[operators.Add]),
		foldFunction("min", nil, smaller),
		foldFunction("max", nil, larger),
		cel.Function("round",
			cel.Overload("round_whole", []*cel.Type{dyn}, dyn, cel.UnaryBinding(roundWhole)),
			cel.Overload("round_places", []*cel.Type{dyn, cel.IntType}, dyn, cel.BinaryBinding(round))),
	)
})

// Expression is a CEL expression over JSON values, with exact arithmetic and a
// limit on its cost. It is safe for concurrent use.
type Expression struct {
	program cel.Program
	result  *cel.Type

	// outputPaths are the parts of the variable `output` that it names.
	outputPaths [][]string
}

// CompileExpression compiles source, which may use the named variables.
func CompileExpression(source string, variables ...string) (*Expression, error) {
	env, err := newEnv(variables...)
	if err != nil {
		return nil, err
	}
	return compile(env, source)
}

// Eval returns the expression's value, given each variable as in [repair.Value.Data].
func (e *Expression) Eval(variables map[string]any) (json.RawMessage, error) {
	values := make(map[string]any, len(variables))
	for name, data := range variables {
		values[name] = func() ref.Val { return fromJSON(data) }
	}
	data, err := e.data(&scope{values: values})
	if err != nil {
		return nil, err
	}
	return marshal(data)
}

func newEnv(variables ...string) (*cel.Env, error) {
	base, err := baseEnv()
	if err != nil {
		return nil, err
	}
	var options []cel.EnvOption
	for _, name := range variables {
		options = append(options, cel.Variable(name, cel.DynType))
	}
	return base.Extend(options...)
}

func compile(env *cel.Env, source string) (*Expression, error) {
	tree, issues := env.Parse(source)
	if issues.Err() != nil {
		return nil, explain(issues.Errors()[0], source)
	}
	paths := outputPaths(tree.NativeRep())
	makeExact(tree.NativeRep(), []rune(source))
	tree, issues = env.Check(tree)
	if issues.Err() != nil {
		return nil, explain(issues.Errors()[0], source)
	}
	program, err := env.Program(tree, cel.CustomDecoratorV2(decorator(env)),
		cel.CostTracking(costEstimator{}), cel.CostLimit(costLimit))
	if err != nil {
		return nil, err
	}
	return &Expression{program: program, result: tree.OutputType(), outputPaths: paths}, nil
}

var undeclared = regexp.MustCompile(`^undeclared reference to '([^']*)'.*`)

func explain(issue *cel.Error, source string) error {
	message := fmt.Sprintf("%.200s", undeclared.ReplaceAllString(issue.Message, "unknown name '$1'"))
	var unknown string
	if match := undeclared.FindStringSubmatch(issue.Message); match != nil {
		unknown = match[1]
	}
	if cure := suggest(source, unknown); cure != "" {
		message += "; " + cure
	}
	return errors.New(message)
}

var decimalLiteral = regexp.MustCompile(`^-?\d*\.?\d+([eE][-+]?\d+)?`)

// makeExact makes every double an exact number, before types are checked.
func makeExact(tree *ast.AST, source []rune) {
	factory := ast.NewExprFactory()
	id := ast.MaxID(tree)
	ast.PostOrderVisit(tree.Expr(), ast.NewExprVisitor(func(e ast.Expr) {
		id++
		switch e.Kind() {
		case ast.LiteralKind:
			if rounded, ok := e.AsLiteral().(types.Double); ok {
				place, _ := tree.SourceInfo().GetOffsetRange(e.ID())
				text := spellingOf(float64(rounded), source[place.Start:])
				e.SetKindCase(factory.NewCall(e.ID(), "number", factory.NewLiteral(id, types.String(text))))
			}
		case ast.CallKind:
			if call := e.AsCall(); call.FunctionName() == "double" && !call.IsMemberFunction() {
				e.SetKindCase(factory.NewCall(e.ID(), "number", call.Args()...))
			}
		case ast.MapKind:
			// Left typed, each {x: x} in a chain would double the size of the type to be checked.
			e.SetKindCase(factory.NewCall(e.ID(), "dyn", factory.NewMap(id, e.AsMap().Entries())))
		}
	}))
}

// spellingOf recovers the digits of a literal that the parser has rounded.
func spellingOf(rounded float64, source []rune) string {
	text := decimalLiteral.FindString(string(source[:min(len(source), maxPlaces)]))
	for _, signed := range []string{text, "-" + text} {
		if f, err := strconv.ParseFloat(signed, 64); err == nil && f == rounded {
			return signed
		}
	}
	return strconv.FormatFloat(rounded, 'g', -1, 64)
}

// scope is the variables of some evaluations, and what those have cost together.
type scope struct {
	values map[string]any
	spent  uint64
}

func (e *Expression) eval(s *scope) (ref.Val, error) {
	if s.spent > costLimit {
		return nil, errCost
	}
	value, details, err := e.program.Eval(s.values)
	if cost := details.ActualCost(); cost != nil {
		s.spent += *cost
	}
	if isOverCost(err) {
		s.spent += costLimit
		return nil, errCost
	}
	if err != nil {
		return nil, fmt.Errorf("%.200w", err)
	}
	return value, nil
}

func isOverCost(err error) bool {
	_, cancelled := errors.AsType[interpreter.EvalCancelledError](err)
	return cancelled || errors.Is(err, errCost)
}

// data evaluates to the form of [repair.Value.Data].
func (e *Expression) data(s *scope) (any, error) {
	value, err := e.eval(s)
	if err != nil {
		return nil, err
	}
	s.spent += weightOf(value, costLimit)
	if s.spent > costLimit {
		return nil, errCost
	}
	return toJSON(value)
}
