package rules

import (
	"cmp"
	"fmt"
	"math/big"
	"regexp"
	"slices"

	"cel.dev/cel-go/cel"
	"cel.dev/cel-go/common/functions"
	"cel.dev/cel-go/common/operators"
	"cel.dev/cel-go/common/types"
	"cel.dev/cel-go/common/types/ref"
	"cel.dev/cel-go/interpreter"
	lru "github.com/hashicorp/golang-lru/v2"
)

// The guarded functions can cost far more than their operands took to make. CEL
// charges a call once it has returned, so these are priced beforehand as well.
var guarded = []string{
	operators.Equals, operators.NotEquals, operators.In, "indexOf", "lastIndexOf", "replace", "join", "matches",
}

// decorator puts exact arithmetic and the guards in place of CEL's own calls.
func decorator(env *cel.Env) interpreter.InterpretableDecoratorV2 {
	return func(node interpreter.InterpretableV2) (interpreter.InterpretableV2, error) {
		call, ok := node.(interpreter.InterpretableCall)
		if !ok {
			return node, nil
		}
		name := call.Function()
		args := call.Args()
		exact := exactOperators[name]
		if exact == nil && !slices.Contains(guarded, name) {
			return node, nil
		}
		if pattern, ok := args[len(args)-1].(interpreter.InterpretableConst); ok && name == "matches" {
			if _, err := patternOf(pattern.Value()); err != nil {
				return nil, err
			}
		}
		standard, err := standardCall(env, name)
		if err != nil {
			return nil, err
		}
		replacement := guardedCall(name, standard)
		if exact != nil {
			replacement = exactCall(exact, standard)
		}
		return interpreter.NewCall(call.ID(), name, call.OverloadID(), args, replacement), nil
	}
}

func guardedCall(name string, standard functions.FunctionOp) functions.FunctionOp {
	return func(args ...ref.Val) ref.Val {
		if costOf(name, args) > costLimit {
			return types.WrapErr(errCost)
		}
		return standard(args...)
	}
}

// exactCall leaves to standard the calls of which no operand is a number.
func exactCall(exact func(a, b *big.Rat) ref.Val, standard functions.FunctionOp) functions.FunctionOp {
	return func(args ...ref.Val) ref.Val {
		first, last := args[0], args[len(args)-1]
		a, b := ratOf(first), ratOf(last)
		switch {
		case a != nil && b != nil:
			return exact(a, b)
		case a != nil:
			return notNumber(last)
		case b != nil:
			return notNumber(first)
		}
		return standard(args...)
	}
}

// standardCall returns what CEL itself does for a function.
func standardCall(env *cel.Env, name string) (functions.FunctionOp, error) {
	switch name {
	case operators.Equals, operators.NotEquals:
		return func(args ...ref.Val) ref.Val {
			return types.Bool((types.Equal(args[0], args[1]) == types.True) == (name == operators.Equals))
		}, nil
	case "matches":
		return matches, nil
	}
	bindings, err := env.Functions()[name].Bindings()
	i := slices.IndexFunc(bindings, func(b *functions.Overload) bool { return b.Operator == name })
	if i < 0 {
		return nil, cmp.Or(err, fmt.Errorf("%s cannot be called", name))
	}
	b := bindings[i]
	return func(args ...ref.Val) ref.Val {
		_, isNumber := args[0].(number)
		lacksTrait := b.OperandTrait != 0 && !args[0].Type().HasTrait(b.OperandTrait)
		switch {
		case isNumber && name != operators.In, lacksTrait:
			return types.NoSuchOverloadErr()
		case len(args) == 1 && b.Unary != nil:
			return b.Unary(args[0])
		case len(args) == 2 && b.Binary != nil:
			return b.Binary(args[0], args[1])
		}
		return b.Function(args...)
	}, nil
}

type pattern struct {
	*regexp.Regexp
	size uint64
}

var patterns, _ = lru.New[string, pattern](512) // fails only on a size below one

func patternOf(v ref.Val) (pattern, error) {
	text, ok := v.(types.String)
	if !ok || len(text) > maxLength {
		return pattern{}, fmt.Errorf("matches wants a pattern of up to %d bytes", maxLength)
	}
	if p, ok := patterns.Get(string(text)); ok {
		return p, nil
	}
	re, err := types.CompileRegexWithLimit(string(text), maxPatternSize)
	if err != nil {
		return pattern{}, err
	}
	size, err := types.RegexProgramSize(string(text))
	p := pattern{re, uint64(size)}
	patterns.Add(string(text), p)
	return p, err
}

func matches(args ...ref.Val) ref.Val {
	text, ok := args[0].(types.String)
	if !ok {
		return types.NoSuchOverloadErr()
	}
	p, err := patternOf(args[1])
	if err != nil {
		return types.WrapErr(err)
	}
	return types.Bool(p.MatchString(string(text)))
}
