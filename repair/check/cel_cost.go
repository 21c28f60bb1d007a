package check

import (
	"cmp"
	"fmt"
	"regexp"
	"slices"
	"strings"

	"cel.dev/cel-go/cel"
	"cel.dev/cel-go/common/functions"
	"cel.dev/cel-go/common/operators"
	"cel.dev/cel-go/common/types"
	"cel.dev/cel-go/common/types/ref"
	"cel.dev/cel-go/common/types/traits"
	"cel.dev/cel-go/interpreter"
	lru "github.com/hashicorp/golang-lru/v2"
)

const (
	// celCostLimit is in steps, each about one operation on a small value or on celStepBytes of text.
	celCostLimit = 10_000_000
	celStepBytes = 16

	celMaxPatternSize = 5000
)

// celCosts prices calls by their real operands. CEL's own prices go by static
// types, of which JSON values have none.
type celCosts struct{}

func (celCosts) CallCost(function, _ string, args []ref.Val, _ ref.Val) *uint64 {
	return new(1 + celCost(function, args))
}

func celCost(function string, args []ref.Val) (cost uint64) {
	switch function {
	case operators.Equals, operators.NotEquals:
		return 2 * celWeight(args[1], celWeight(args[0], celCostLimit))
	case operators.In:
		if _, isMap := args[1].(traits.Mapper); isMap {
			return celLength(args[0]) / celStepBytes
		}
		return celWeight(args[1], celCostLimit)
	case "sum", "min", "max", "optional.unwrap", "unwrapOpt":
		for _, arg := range args {
			cost += celWeight(arg, celCostLimit)
		}
		return cost
	case "contains":
		return (celLength(args[0]) + celLength(args[1])) / (16 * celStepBytes)
	case "startsWith", "endsWith":
		return celLength(args[1]) / celStepBytes
	case "indexOf", "lastIndexOf":
		return celLength(args[0]) * (1 + celLength(args[1])/celStepBytes) / celStepBytes
	case "number":
		return celLength(args[0])
	case "split":
		return celCount(args[0], args[1]) + celLength(args[0])/celStepBytes
	case "replace":
		return (celLength(args[0]) + celCount(args[0], args[1])*celLength(args[2])) / celStepBytes
	case "join":
		separator, _ := args[len(args)-1].(types.String)
		return celWeight(args[0], celCostLimit) + celLength(args[0])*uint64(len(separator))/celStepBytes
	case "matches":
		if p, err := celPatternOf(args[1]); err == nil {
			return (celStepBytes + celLength(args[0])) * p.size / celStepBytes
		}
		return celLength(args[1])
	}
	for _, arg := range args {
		switch arg.(type) {
		case traits.MutableLister, traits.Mapper: // the first is what a macro appends to
		case traits.Lister:
			if function == operators.Add {
				cost += celLength(arg)
			}
		default:
			cost += celWeight(arg, celCostLimit)
		}
	}
	return cost
}

// celLength is the bytes of a text or the entries of a list or map.
func celLength(v ref.Val) uint64 {
	switch v := v.(type) {
	case types.String:
		return uint64(len(v))
	case traits.Sizer:
		n, _ := v.Size().(types.Int)
		return uint64(n)
	}
	return 0
}

func celCount(text, part ref.Val) uint64 {
	t, _ := text.(types.String)
	p, _ := part.(types.String)
	return uint64(strings.Count(string(t), string(p)))
}

// celWeight is the steps that a walk through v takes. It gives up soon after limit.
func celWeight(v ref.Val, limit uint64) uint64 {
	weight := uint64(1)
	switch v := v.(type) {
	case celNumber:
		words := uint64(len(v.rat.Num().Bits()) + len(v.rat.Denom().Bits()))
		return words * (2 + words/32)
	case *types.Optional:
		if v.HasValue() {
			return celWeight(v.GetValue(), limit)
		}
	case traits.Iterable:
		members, isMap := v.(traits.Mapper)
		for it := v.Iterator(); weight <= limit && it.HasNext() == types.True; {
			item := it.Next()
			if isMap {
				weight += celLength(item) / celStepBytes
				item = members.Get(item)
			}
			weight += celWeight(item, limit-min(weight, limit))
		}
	default:
		weight += celLength(v) / celStepBytes
	}
	return weight
}

// celGuarded can cost far more than their operands took to make. CEL charges a
// call once it has returned, so these are priced beforehand as well.
var celGuarded = []string{
	operators.Equals, operators.NotEquals, operators.In, "indexOf", "lastIndexOf", "replace", "join", "matches",
}

// celDecorator puts exact arithmetic and the guards in place of CEL's own calls.
func celDecorator(env *cel.Env) interpreter.InterpretableDecoratorV2 {
	return func(node interpreter.InterpretableV2) (interpreter.InterpretableV2, error) {
		call, ok := node.(interpreter.InterpretableCall)
		if !ok {
			return node, nil
		}
		name, args := call.Function(), call.Args()
		exact := celOperators[name]
		if exact == nil && !slices.Contains(celGuarded, name) {
			return node, nil
		}
		if pattern, ok := args[len(args)-1].(interpreter.InterpretableConst); ok && name == "matches" {
			if _, err := celPatternOf(pattern.Value()); err != nil {
				return nil, err
			}
		}
		usual, err := celUsual(env, name)
		return interpreter.NewCall(call.ID(), name, call.OverloadID(), args, func(args ...ref.Val) ref.Val {
			if exact == nil {
				if celCost(name, args) > celCostLimit {
					return types.WrapErr(errCELCost)
				}
				return usual(args...)
			}
			first, last := args[0], args[len(args)-1]
			switch a, b := celRat(first), celRat(last); {
			case a != nil && b != nil:
				return exact(a, b)
			case a != nil:
				return celNotNumber(last)
			case b != nil:
				return celNotNumber(first)
			}
			return usual(args...)
		}), err
	}
}

// celUsual returns what CEL itself does for a function.
func celUsual(env *cel.Env, name string) (functions.FunctionOp, error) {
	switch name {
	case operators.Equals, operators.NotEquals:
		return func(args ...ref.Val) ref.Val {
			return types.Bool((types.Equal(args[0], args[1]) == types.True) == (name == operators.Equals))
		}, nil
	case "matches":
		return celMatches, nil
	}
	bindings, err := env.Functions()[name].Bindings()
	i := slices.IndexFunc(bindings, func(b *functions.Overload) bool { return b.Operator == name })
	if i < 0 {
		return nil, cmp.Or(err, fmt.Errorf("%s cannot be called", name))
	}
	b := bindings[i]
	return func(args ...ref.Val) ref.Val {
		_, isNumber := args[0].(celNumber)
		switch {
		case isNumber && name != operators.In, b.OperandTrait != 0 && !args[0].Type().HasTrait(b.OperandTrait):
			return types.NoSuchOverloadErr()
		case len(args) == 1 && b.Unary != nil:
			return b.Unary(args[0])
		case len(args) == 2 && b.Binary != nil:
			return b.Binary(args[0], args[1])
		}
		return b.Function(args...)
	}, nil
}

type celPattern struct {
	*regexp.Regexp
	size uint64
}

var celPatterns, _ = lru.New[string, celPattern](512) // fails only on a size below one

func celPatternOf(v ref.Val) (celPattern, error) {
	text, ok := v.(types.String)
	if !ok || len(text) > celMaxLength {
		return celPattern{}, fmt.Errorf("matches wants a pattern of up to %d bytes", celMaxLength)
	}
	if p, ok := celPatterns.Get(string(text)); ok {
		return p, nil
	}
	re, err := types.CompileRegexWithLimit(string(text), celMaxPatternSize)
	if err != nil {
		return celPattern{}, err
	}
	size, err := types.RegexProgramSize(string(text))
	p := celPattern{re, uint64(size)}
	celPatterns.Add(string(text), p)
	return p, err
}

func celMatches(args ...ref.Val) ref.Val {
	text, ok := args[0].(types.String)
	if !ok {
		return types.NoSuchOverloadErr()
	}
	p, err := celPatternOf(args[1])
	if err != nil {
		return types.WrapErr(err)
	}
	return types.Bool(p.MatchString(string(text)))
}
