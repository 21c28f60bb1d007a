package check

import (
	"cmp"
	"math/big"
	"slices"
	"strings"

	"cel.dev/cel-go/cel"
	"cel.dev/cel-go/common/types"
	"cel.dev/cel-go/common/types/ref"
	"cel.dev/cel-go/common/types/traits"

	"github.com/emend/emend/internal/jsonvalue"
)

func celNotNumber(v ref.Val) ref.Val {
	shown := "a value of type " + v.Type().TypeName()
	switch v := v.(type) {
	case types.Null:
		shown = "null"
	case types.String:
		shown = jsonvalue.Brief(string(v))
	}
	return types.NewErr("a number is needed, got %s", shown)
}

// celUnary declares a function of one number.
func celUnary(name string, f func(*big.Rat) *big.Rat) cel.EnvOption {
	return cel.Function(name, cel.Overload(name, []*cel.Type{cel.DynType}, cel.DynType, cel.UnaryBinding(func(v ref.Val) ref.Val {
		if r := celRat(v); r != nil {
			return celExact(f(r))
		}
		return celNotNumber(v)
	})))
}

func celAbs(r *big.Rat) *big.Rat   { return new(big.Rat).Abs(r) }
func celFloor(r *big.Rat) *big.Rat { return new(big.Rat).SetInt(new(big.Int).Div(r.Num(), r.Denom())) }
func celCeil(r *big.Rat) *big.Rat  { return new(big.Rat).Neg(celFloor(new(big.Rat).Neg(r))) }

// celFold declares name(list), list.name() and name(a, b), which combine numbers two at a time.
func celFold(name string, ofNone ref.Val, combine func(a, b *big.Rat) ref.Val) cel.EnvOption {
	fold := func(list ref.Val) ref.Val {
		var total ref.Val
		for it := list.(traits.Lister).Iterator(); it.HasNext() == types.True && !types.IsError(total); {
			item := it.Next()
			switch r := celRat(item); {
			case r == nil:
				return celNotNumber(item)
			case total == nil:
				total = celExact(r)
			default:
				total = combine(celRat(total), r)
			}
		}
		return cmp.Or(total, ofNone, types.NewErr("%s wants at least one number", name))
	}
	dyn, list := cel.DynType, []*cel.Type{cel.ListType(cel.DynType)}
	return cel.Function(name,
		cel.Overload(name+"_list", list, dyn, cel.UnaryBinding(fold)),
		cel.MemberOverload("list_"+name, list, dyn, cel.UnaryBinding(fold)),
		cel.Overload(name+"_pair", []*cel.Type{dyn, dyn}, dyn, cel.FunctionBinding(func(pair ...ref.Val) ref.Val {
			return fold(types.NewRefValList(types.DefaultTypeAdapter, pair))
		})))
}

func celMin(a, b *big.Rat) ref.Val { return celExact(slices.MinFunc([]*big.Rat{a, b}, (*big.Rat).Cmp)) }
func celMax(a, b *big.Rat) ref.Val { return celExact(slices.MaxFunc([]*big.Rat{a, b}, (*big.Rat).Cmp)) }

// celRound rounds halves away from zero.
func celRound(v, places ref.Val) ref.Val {
	r := celRat(v)
	n, ok := places.(types.Int)
	switch {
	case r == nil:
		return celNotNumber(v)
	case !ok || n < 0 || n > celPlaces:
		return types.NewErr("round wants from 0 to %d places", celPlaces)
	}
	rounded, _ := new(big.Rat).SetString(r.FloatString(int(n)))
	return celExact(rounded)
}

// celToNumber reads the one number in a text such as "RM 1,234.50".
func celToNumber(v ref.Val) ref.Val {
	s, ok := v.(types.String)
	if !ok {
		if r := celRat(v); r != nil {
			return celExact(r)
		}
		return celNotNumber(v)
	}
	text := strings.TrimSpace(string(s))
	if text != "" && celDecimalLiteral.FindString(text) == text {
		return celParse(text)
	}
	if value, ok := groundedOnlyNumber(text); ok {
		return celParse(value)
	}
	return types.NewErr("%s is not one number", jsonvalue.Brief(text))
}
