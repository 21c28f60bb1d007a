package rules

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
	"github.com/emend/emend/repair/check/internal/ground"
)

func notNumber(v ref.Val) ref.Val {
	shown := "a value of type " + v.Type().TypeName()
	switch v := v.(type) {
	case types.Null:
		shown = "null"
	case types.String:
		shown = jsonvalue.Brief(string(v))
	}
	return types.NewErr("a number is needed, got %s", shown)
}

// unaryFunction declares a function of one number.
func unaryFunction(name string, f func(*big.Rat) *big.Rat) cel.EnvOption {
	apply := func(v ref.Val) ref.Val {
		if r := ratOf(v); r != nil {
			return exactValue(f(r))
		}
		return notNumber(v)
	}
	return cel.Function(name, cel.Overload(name, []*cel.Type{cel.DynType}, cel.DynType, cel.UnaryBinding(apply)))
}

func abs(r *big.Rat) *big.Rat   { return new(big.Rat).Abs(r) }
func floor(r *big.Rat) *big.Rat { return new(big.Rat).SetInt(new(big.Int).Div(r.Num(), r.Denom())) }
func ceil(r *big.Rat) *big.Rat  { return new(big.Rat).Neg(floor(new(big.Rat).Neg(r))) }

// foldFunction declares name(list), list.name() and name(a, b), which combine numbers two at a time.
func foldFunction(name string, ofNone ref.Val, combine func(a, b *big.Rat) ref.Val) cel.EnvOption {
	fold := func(list ref.Val) ref.Val {
		var total ref.Val
		for it := list.(traits.Lister).Iterator(); it.HasNext() == types.True && !types.IsError(total); {
			item := it.Next()
			switch r := ratOf(item); {
			case r == nil:
				return notNumber(item)
			case total == nil:
				total = exactValue(r)
			default:
				total = combine(ratOf(total), r)
			}
		}
		if total == nil && ofNone == nil {
			return types.NewErr("%s wants at least one number", name)
		}
		return cmp.Or(total, ofNone)
	}
	dyn := cel.DynType
	list := []*cel.Type{cel.ListType(dyn)}
	return cel.Function(name,
		cel.Overload(name+"_list", list, dyn, cel.UnaryBinding(fold)),
		cel.MemberOverload("list_"+name, list, dyn, cel.UnaryBinding(fold)),
		cel.Overload(name+"_pair", []*cel.Type{dyn, dyn}, dyn, cel.FunctionBinding(func(pair ...ref.Val) ref.Val {
			return fold(types.NewRefValList(types.DefaultTypeAdapter, pair))
		})))
}

func smaller(a, b *big.Rat) ref.Val {
	return exactValue(slices.MinFunc([]*big.Rat{a, b}, (*big.Rat).Cmp))
}
func larger(a, b *big.Rat) ref.Val {
	return exactValue(slices.MaxFunc([]*big.Rat{a, b}, (*big.Rat).Cmp))
}

// round rounds halves away from zero.
func round(v, places ref.Val) ref.Val {
	r := ratOf(v)
	n, ok := places.(types.Int)
	switch {
	case r == nil:
		return notNumber(v)
	case !ok || n < 0 || n > maxPlaces:
		return types.NewErr("round wants from 0 to %d places", maxPlaces)
	}
	rounded, _ := new(big.Rat).SetString(r.FloatString(int(n)))
	return exactValue(rounded)
}

// toNumber reads the one number in a text such as "RM 1,234.50".
func toNumber(v ref.Val) ref.Val {
	s, ok := v.(types.String)
	if !ok {
		if r := ratOf(v); r != nil {
			return exactValue(r)
		}
		return notNumber(v)
	}
	text := strings.TrimSpace(string(s))
	if text != "" && decimalLiteral.FindString(text) == text {
		return parseNumber(text)
	}
	if value, ok := ground.OnlyNumber(text); ok {
		return parseNumber(value)
	}
	return types.NewErr("%s is not one number", jsonvalue.Brief(text))
}
