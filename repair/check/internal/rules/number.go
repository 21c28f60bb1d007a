package rules

import (
	"fmt"
	"math/big"
	"reflect"
	"strconv"
	"strings"

	"cel.dev/cel-go/common/operators"
	"cel.dev/cel-go/common/types"
	"cel.dev/cel-go/common/types/ref"

	"github.com/emend/emend/internal/jsonvalue"
)

const (
	// maxBits bounds both parts of a fraction, and so the time of one operation.
	maxBits = 8192

	// maxPlaces is the most decimal places that a literal or a rounding has.
	maxPlaces = 400

	// shownPlaces is where a fraction that never ends, such as 1/3, is cut off in text.
	shownPlaces = 20
)

// number is an exact number that is no int. Whatever fits an int is one,
// however it was written, so CEL's own equality, indexes and `in` stay right.
type number struct{ rat *big.Rat }

func exactValue(r *big.Rat) ref.Val {
	switch {
	case r.IsInt() && r.Num().IsInt64():
		return types.Int(r.Num().Int64())
	case r.Num().BitLen() > maxBits || r.Denom().BitLen() > maxBits:
		return types.NewErr("a number has too many digits; round it sooner")
	}
	return number{r}
}

// parseNumber reads a number in JSON's notation.
func parseNumber(text string) ref.Val {
	if v, ok := parseShort(text); ok {
		return v
	}
	if err := jsonvalue.CheckNumber(text); err != nil {
		return types.WrapErr(err)
	}
	r, ok := new(big.Rat).SetString(text)
	if !ok {
		return types.NewErr("%s is not a number", jsonvalue.Brief(text))
	}
	return exactValue(r)
}

// parseShort reads the usual number, which has no exponent and fits an int64
// without its point, several times faster than [big.Rat.SetString].
func parseShort(text string) (ref.Val, bool) {
	const maxDigits = 18
	whole, fraction, _ := strings.Cut(text, ".")
	if len(fraction) > maxDigits {
		return nil, false
	}
	numerator, err := strconv.ParseInt(whole+fraction, 10, 64)
	if err != nil {
		return nil, false
	}
	// The denominator has each of these factors once for each place, less those that cancel.
	denominator := int64(1)
	for range len(fraction) {
		for _, factor := range []int64{2, 5} {
			if numerator%factor == 0 {
				numerator /= factor
			} else {
				denominator *= factor
			}
		}
	}
	if denominator == 1 {
		return types.Int(numerator), true
	}
	r := new(big.Rat).SetInt64(numerator)
	r.Denom().SetInt64(denominator)
	return number{r}, true
}

// ratOf returns nil for what is not a number.
func ratOf(v ref.Val) *big.Rat {
	switch v := v.(type) {
	case number:
		return v.rat
	case types.Int:
		return new(big.Rat).SetInt64(int64(v))
	case types.Uint:
		return new(big.Rat).SetUint64(uint64(v))
	}
	return nil
}

func (n number) String() string {
	places, exact := n.rat.FloatPrec()
	if !exact {
		places += shownPlaces
	}
	return n.rat.FloatString(places)
}

func (n number) Type() ref.Type { return types.DoubleType }
func (n number) Value() any     { return n }

func (n number) Equal(other ref.Val) ref.Val {
	r := ratOf(other) // in lowest terms, as is n
	return types.Bool(r != nil && r.Num().Cmp(n.rat.Num()) == 0 && r.Denom().Cmp(n.rat.Denom()) == 0)
}

func (n number) ConvertToNative(t reflect.Type) (any, error) {
	return nil, fmt.Errorf("the number %.40s is no %s", n, t)
}

func (n number) ConvertToType(t ref.Type) ref.Val {
	switch t {
	case types.StringType:
		return types.String(n.String())
	case types.TypeType:
		return types.DoubleType
	}
	return types.NewErr("the number %.40s is no %s", n, t.TypeName())
}

// exactOperators replace CEL's own when every operand is a number. One operand is given twice.
var exactOperators = map[string]func(a, b *big.Rat) ref.Val{
	operators.Add:           func(a, b *big.Rat) ref.Val { return exactValue(new(big.Rat).Add(a, b)) },
	operators.Subtract:      func(a, b *big.Rat) ref.Val { return exactValue(new(big.Rat).Sub(a, b)) },
	operators.Multiply:      func(a, b *big.Rat) ref.Val { return exactValue(new(big.Rat).Mul(a, b)) },
	operators.Divide:        division(func(_, _, quotient *big.Rat) *big.Rat { return quotient }),
	operators.Modulo:        division(remainder),
	operators.Negate:        func(a, _ *big.Rat) ref.Val { return exactValue(new(big.Rat).Neg(a)) },
	operators.Less:          func(a, b *big.Rat) ref.Val { return types.Bool(a.Cmp(b) < 0) },
	operators.LessEquals:    func(a, b *big.Rat) ref.Val { return types.Bool(a.Cmp(b) <= 0) },
	operators.Greater:       func(a, b *big.Rat) ref.Val { return types.Bool(a.Cmp(b) > 0) },
	operators.GreaterEquals: func(a, b *big.Rat) ref.Val { return types.Bool(a.Cmp(b) >= 0) },
	"int":                   func(a, _ *big.Rat) ref.Val { return exactValue(truncate(a)) },
	"string":                func(a, _ *big.Rat) ref.Val { return types.String(number{a}.String()) },
}

func division(result func(a, b, quotient *big.Rat) *big.Rat) func(a, b *big.Rat) ref.Val {
	return func(a, b *big.Rat) ref.Val {
		if b.Sign() == 0 {
			return types.NewErr("division by zero")
		}
		return exactValue(result(a, b, new(big.Rat).Quo(a, b)))
	}
}

func remainder(a, b, quotient *big.Rat) *big.Rat {
	return quotient.Sub(a, quotient.Mul(b, truncate(quotient)))
}

func truncate(r *big.Rat) *big.Rat {
	return new(big.Rat).SetInt(new(big.Int).Quo(r.Num(), r.Denom()))
}
