package rules

import (
	"strings"

	"cel.dev/cel-go/common/operators"
	"cel.dev/cel-go/common/types"
	"cel.dev/cel-go/common/types/ref"
	"cel.dev/cel-go/common/types/traits"
)

const (
	// costLimit is in steps, each about one operation on a small value or on bytesPerStep of text.
	costLimit    = 10_000_000
	bytesPerStep = 16

	maxPatternSize = 5000
)

// costEstimator prices calls by their real operands. CEL's own prices go by static
// types, of which JSON values have none.
type costEstimator struct{}

func (costEstimator) CallCost(function, _ string, args []ref.Val, _ ref.Val) *uint64 {
	return new(1 + costOf(function, args))
}

func costOf(function string, args []ref.Val) (cost uint64) {
	switch function {
	case operators.Equals, operators.NotEquals:
		return 2 * weightOf(args[1], weightOf(args[0], costLimit))
	case operators.In:
		if _, isMap := args[1].(traits.Mapper); isMap {
			return lengthOf(args[0]) / bytesPerStep
		}
		return weightOf(args[1], costLimit)
	case "sum", "min", "max", "optional.unwrap", "unwrapOpt":
		for _, arg := range args {
			cost += weightOf(arg, costLimit)
		}
		return cost
	case "contains":
		return (lengthOf(args[0]) + lengthOf(args[1])) / (16 * bytesPerStep)
	case "startsWith", "endsWith":
		return lengthOf(args[1]) / bytesPerStep
	case "indexOf", "lastIndexOf":
		return lengthOf(args[0]) * (1 + lengthOf(args[1])/bytesPerStep) / bytesPerStep
	case "number":
		return lengthOf(args[0])
	case "split":
		return occurrences(args[0], args[1]) + lengthOf(args[0])/bytesPerStep
	case "replace":
		return (lengthOf(args[0]) + occurrences(args[0], args[1])*lengthOf(args[2])) / bytesPerStep
	case "join":
		separator, _ := args[len(args)-1].(types.String)
		return weightOf(args[0], costLimit) + lengthOf(args[0])*uint64(len(separator))/bytesPerStep
	case "matches":
		if p, err := patternOf(args[1]); err == nil {
			return (bytesPerStep + lengthOf(args[0])) * p.size / bytesPerStep
		}
		return lengthOf(args[1])
	}
	for _, arg := range args {
		switch arg.(type) {
		case traits.MutableLister, traits.Mapper: // the first is what a macro appends to
		case traits.Lister:
			if function == operators.Add {
				cost += lengthOf(arg)
			}
		default:
			cost += weightOf(arg, costLimit)
		}
	}
	return cost
}

// lengthOf is the bytes of a text or the entries of a list or map.
func lengthOf(v ref.Val) uint64 {
	switch v := v.(type) {
	case types.String:
		return uint64(len(v))
	case traits.Sizer:
		n, _ := v.Size().(types.Int)
		return uint64(n)
	}
	return 0
}

func occurrences(text, part ref.Val) uint64 {
	t, _ := text.(types.String)
	p, _ := part.(types.String)
	return uint64(strings.Count(string(t), string(p)))
}

// weightOf is the steps that a walk through v takes. It gives up soon after limit.
func weightOf(v ref.Val, limit uint64) uint64 {
	weight := uint64(1)
	switch v := v.(type) {
	case number:
		words := uint64(len(v.rat.Num().Bits()) + len(v.rat.Denom().Bits()))
		return words * (2 + words/32)
	case *types.Optional:
		if v.HasValue() {
			return weightOf(v.GetValue(), limit)
		}
	case traits.Iterable:
		members, isMap := v.(traits.Mapper)
		for it := v.Iterator(); weight <= limit && it.HasNext() == types.True; {
			item := it.Next()
			if isMap {
				weight += lengthOf(item) / bytesPerStep
				item = members.Get(item)
			}
			weight += weightOf(item, limit-min(weight, limit))
		}
	default:
		weight += lengthOf(v) / bytesPerStep
	}
	return weight
}
