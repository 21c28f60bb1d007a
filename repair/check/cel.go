package check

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

// celMaxLength is the most characters that an expression may have.
const celMaxLength = 10_000

var errCELCost = errors.New("it needs more work than the cost limit allows")

var celBase = sync.OnceValues(func() (*cel.Env, error) {
	dyn := cel.DynType
	return cel.NewEnv(
		ext.Strings(ext.StringsVersion(0)), cel.OptionalTypes(), cel.EnableMacroCallTracking(),
		cel.CrossTypeNumericComparisons(true), cel.ParserExpressionSizeLimit(celMaxLength),
		cel.Function("number", cel.Overload("number", []*cel.Type{dyn}, dyn, cel.UnaryBinding(celToNumber))),
		celUnary("abs", celAbs), celUnary("floor", celFloor), celUnary("ceil", celCeil),
		celFold("sum", types.IntZero, celOperators[operators.Add]), celFold("min", nil, celMin), celFold("max", nil, celMax),
		cel.Function("round",
			cel.Overload("round_whole", []*cel.Type{dyn}, dyn, cel.UnaryBinding(func(v ref.Val) ref.Val { return celRound(v, types.IntZero) })),
			cel.Overload("round_places", []*cel.Type{dyn, cel.IntType}, dyn, cel.BinaryBinding(celRound))),
	)
})

// Expression is a CEL expression over JSON values, with exact arithmetic and a
// limit on its cost. It is safe for concurrent use.
type Expression struct {
	program cel.Program
	result  *cel.Type
}

// CompileExpression compiles source, which may use the named variables.
func CompileExpression(source string, variables ...string) (*Expression, error) {
	env, err := celEnv(variables...)
	if err != nil {
		return nil, err
	}
	return celCompile(env, source)
}

// Eval returns the expression's value, given each variable as in [repair.Value.Data].
func (e *Expression) Eval(variables map[string]any) (json.RawMessage, error) {
	values := make(map[string]any, len(variables))
	for name, data := range variables {
		values[name] = func() ref.Val { return celValue(data) }
	}
	data, err := e.data(&celScope{values: values})
	if err != nil {
		return nil, err
	}
	return celMarshal(data)
}

func celEnv(variables ...string) (*cel.Env, error) {
	base, err := celBase()
	if err != nil {
		return nil, err
	}
	var options []cel.EnvOption
	for _, name := range variables {
		options = append(options, cel.Variable(name, cel.DynType))
	}
	return base.Extend(options...)
}

func celCompile(env *cel.Env, source string) (*Expression, error) {
	tree, issues := env.Parse(source)
	if issues.Err() == nil {
		celRewrite(tree.NativeRep(), []rune(source))
		tree, issues = env.Check(tree)
	}
	if issues.Err() != nil {
		return nil, celExplain(issues.Errors()[0])
	}
	program, err := env.Program(tree, cel.CustomDecoratorV2(celDecorator(env)),
		cel.CostTracking(celCosts{}), cel.CostLimit(celCostLimit))
	if err != nil {
		return nil, err
	}
	return &Expression{program, tree.OutputType()}, nil
}

var celUndeclared = regexp.MustCompile(`^undeclared reference to ('[^']*').*`)

func celExplain(issue *cel.Error) error {
	return fmt.Errorf("%.200s", celUndeclared.ReplaceAllString(issue.Message, "unknown name $1"))
}

var celDecimalLiteral = regexp.MustCompile(`^-?\d*\.?\d+([eE][-+]?\d+)?`)

// celRewrite makes every double an exact number, before types are checked.
func celRewrite(tree *ast.AST, source []rune) {
	factory, id := ast.NewExprFactory(), ast.MaxID(tree)
	ast.PostOrderVisit(tree.Expr(), ast.NewExprVisitor(func(e ast.Expr) {
		id++
		switch e.Kind() {
		case ast.LiteralKind:
			if rounded, ok := e.AsLiteral().(types.Double); ok {
				place, _ := tree.SourceInfo().GetOffsetRange(e.ID())
				text := celSpelling(float64(rounded), source[place.Start:])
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

// celSpelling recovers the digits of a literal that the parser has rounded.
func celSpelling(rounded float64, source []rune) string {
	text := celDecimalLiteral.FindString(string(source[:min(len(source), celPlaces)]))
	for _, signed := range []string{text, "-" + text} {
		if f, err := strconv.ParseFloat(signed, 64); err == nil && f == rounded {
			return signed
		}
	}
	return strconv.FormatFloat(rounded, 'g', -1, 64)
}

// celScope is the variables of some evaluations, and what those have cost together.
type celScope struct {
	values map[string]any
	spent  uint64
}

func (e *Expression) eval(scope *celScope) (ref.Val, error) {
	if scope.spent > celCostLimit {
		return nil, errCELCost
	}
	value, details, err := e.program.Eval(scope.values)
	if cost := details.ActualCost(); cost != nil {
		scope.spent += *cost
	}
	if errors.As(err, new(interpreter.EvalCancelledError)) || errors.Is(err, errCELCost) {
		scope.spent += celCostLimit
		return nil, errCELCost
	} else if err != nil {
		return nil, fmt.Errorf("%.200w", err)
	}
	return value, nil
}

// data evaluates to the form of [repair.Value.Data].
func (e *Expression) data(scope *celScope) (any, error) {
	value, err := e.eval(scope)
	if err != nil {
		return nil, err
	}
	if scope.spent += celWeight(value, celCostLimit); scope.spent > celCostLimit {
		return nil, errCELCost
	}
	return celData(value)
}
