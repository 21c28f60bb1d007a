package check

import (
	"fmt"
	"math/big"
	"reflect"
	"strconv"

	"cel.dev/cel-go/common/operators"
	"cel.dev/cel-go/common/types"
	"cel.dev/cel-go/common/types/ref"

	"github.com/emend/emend/internal/jsonvalue"
)

const (
	// celMaxBits bounds both parts of a fraction, and so the time of one operation.
	celMaxBits = 8192

	// celPlaces is the most decimal places that a literal or a rounding has.
	celPlaces = 400

	// celShownPlaces is where a fraction that never ends, such as 1/3, is cut off in text.
	celShownPlaces = 20
)

// celNumber is an exact number that is no int. Whatever fits an int is one,
// however it was written, so CEL's own equality, indexes and `in` stay right.
type celNumber struct{ rat *big.Rat }

func celExact(r *big.Rat) ref.Val {
	switch {
	case r.IsInt() && r.Num().IsInt64():
		return types.Int(r.Num().Int64())
	case r.Num().BitLen() > celMaxBits || r.Denom().BitLen() > celMaxBits:
		return types.NewErr("a number has too many digits; round it sooner")
	}
	return celNumber{r}
}

// celParse reads a number in JSON's notation.
func celParse(text string) ref.Val {
	if n, err := strconv.ParseInt(text, 10, 64); err == nil {
		return types.Int(n)
	}
	if err := jsonvalue.CheckNumber(text); err != nil {
		return types.WrapErr(err)
	}
	r, ok := new(big.Rat).SetString(text)
	if !ok {
		return types.NewErr("%s is not a number", jsonvalue.Brief(text))
	}
	return celExact(r)
}

// celRat returns nil for what is not a number.
func celRat(v ref.Val) *big.Rat {
	switch v := v.(type) {
	case celNumber:
		return v.rat
	case types.Int:
		return new(big.Rat).SetInt64(int64(v))
	case types.Uint:
		return new(big.Rat).SetUint64(uint64(v))
	}
	return nil
}

func (n celNumber) String() string {
	places, exact := n.rat.FloatPrec()
	if !exact {
		places += celShownPlaces
	}
	return n.rat.FloatString(places)
}

func (n celNumber) Type() ref.Type { return types.DoubleType }
func (n celNumber) Value() any     { return n }

func (n celNumber) Equal(other ref.Val) ref.Val {
	r := celRat(other)
	return types.Bool(r != nil && r.Cmp(n.rat) == 0)
}

func (n celNumber) ConvertToNative(t reflect.Type) (any, error) {
	return nil, fmt.Errorf("the number %.40s is no %s", n, t)
}

func (n celNumber) ConvertToType(t ref.Type) ref.Val {
	switch t {
	case types.StringType:
		return types.String(n.String())
	case types.TypeType:
		return types.DoubleType
	}
	return types.NewErr("the number %.40s is no %s", n, t.TypeName())
}

// celOperators replace CEL's own when every operand is a number. One operand is given twice.
var celOperators = map[string]func(a, b *big.Rat) ref.Val{
	operators.Add:           func(a, b *big.Rat) ref.Val { return celExact(new(big.Rat).Add(a, b)) },
	operators.Subtract:      func(a, b *big.Rat) ref.Val { return celExact(new(big.Rat).Sub(a, b)) },
	operators.Multiply:      func(a, b *big.Rat) ref.Val { return celExact(new(big.Rat).Mul(a, b)) },
	operators.Divide:        celDivision(func(_, _, quotient *big.Rat) *big.Rat { return quotient }),
	operators.Modulo:        celDivision(celRemainder),
	operators.Negate:        func(a, _ *big.Rat) ref.Val { return celExact(new(big.Rat).Neg(a)) },
	operators.Less:          func(a, b *big.Rat) ref.Val { return types.Bool(a.Cmp(b) < 0) },
	operators.LessEquals:    func(a, b *big.Rat) ref.Val { return types.Bool(a.Cmp(b) <= 0) },
	operators.Greater:       func(a, b *big.Rat) ref.Val { return types.Bool(a.Cmp(b) > 0) },
	operators.GreaterEquals: func(a, b *big.Rat) ref.Val { return types.Bool(a.Cmp(b) >= 0) },
	"int":                   func(a, _ *big.Rat) ref.Val { return celExact(celTruncate(a)) },
	"string":                func(a, _ *big.Rat) ref.Val { return types.String(celNumber{a}.String()) },
}

func celDivision(result func(a, b, quotient *big.Rat) *big.Rat) func(a, b *big.Rat) ref.Val {
	return func(a, b *big.Rat) ref.Val {
		if b.Sign() == 0 {
			return types.NewErr("division by zero")
		}
		return celExact(result(a, b, new(big.Rat).Quo(a, b)))
	}
}

func celRemainder(a, b, quotient *big.Rat) *big.Rat {
	return quotient.Sub(a, quotient.Mul(b, celTruncate(quotient)))
}

func celTruncate(r *big.Rat) *big.Rat {
	return new(big.Rat).SetInt(new(big.Int).Quo(r.Num(), r.Denom()))
}
