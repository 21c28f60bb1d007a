package budget

import (
	"errors"
	"fmt"
	"math"
	"math/big"
	"math/bits"
	"regexp"
	"strconv"
	"strings"
)

// USD is an exact amount of US dollars, counted in 10⁻¹² dollars. In JSON and
// YAML it is a plain number of dollars.
type USD int64

// Dollar is one dollar.
const Dollar USD = 1e12

// The exponent is kept short, since big.Rat expands it.
var decimalSyntax = regexp.MustCompile(`^-?(\d{1,40}(\.\d{0,40})?|\.\d{1,40})([eE][-+]?\d{1,2})?$`)

// ParseUSD reads a decimal number of dollars. Digits past the twelfth decimal
// place, which a producer's floating point can leave, are dropped, so a limit
// is never read as more than was written.
func ParseUSD(s string) (USD, error) {
	if !decimalSyntax.MatchString(s) {
		return 0, errors.New("want a number of dollars, such as 0.05")
	}
	r, _ := new(big.Rat).SetString(s)
	n := new(big.Int).Mul(r.Num(), big.NewInt(int64(Dollar)))
	n.Quo(n, r.Denom())
	if !n.IsInt64() {
		return 0, fmt.Errorf("%s dollars is more than the 9 million that can be counted", s)
	}
	return USD(n.Int64()), nil
}

// String returns the dollars as a decimal with no trailing zeros.
func (u USD) String() string {
	sign := ""
	n := uint64(u)
	if u < 0 {
		sign = "-"
		n = -n
	}
	whole, frac := n/uint64(Dollar), n%uint64(Dollar)
	s := sign + strconv.FormatUint(whole, 10)
	if frac == 0 {
		return s
	}
	return s + "." + strings.TrimRight(strconv.FormatUint(frac+uint64(Dollar), 10)[1:], "0")
}

// Float returns the dollars for a chart or a metric, where rounding is harmless.
func (u USD) Float() float64 { return float64(u) / float64(Dollar) }

// Rounded writes dollars for people to read: cents, or three significant digits of a smaller amount.
func Rounded(dollars float64) string {
	if dollars >= 1 {
		return fmt.Sprintf("$%.2f", dollars)
	}
	rounded, _ := strconv.ParseFloat(fmt.Sprintf("%.3g", dollars), 64)
	return "$" + strconv.FormatFloat(rounded, 'f', -1, 64)
}

// Plus adds two amounts that are not negative, stopping at the largest USD.
func (u USD) Plus(v USD) USD { return min(u, math.MaxInt64-v) + v }

func (u USD) times(factor float64) USD {
	return USD(min(math.Round(float64(u)*factor), math.MaxInt64/2))
}

// MarshalJSON writes the dollars as a number.
func (u USD) MarshalJSON() ([]byte, error) { return []byte(u.String()), nil }

// UnmarshalJSON reads a number of dollars.
func (u *USD) UnmarshalJSON(b []byte) (err error) {
	*u, err = ParseUSD(string(b))
	return err
}

const million = 1_000_000

// perMillion is exact for rates of up to six decimal places, and rounds up beyond.
func perMillion(rate USD, tokens int64) USD {
	hi, lo := bits.Mul64(uint64(max(rate, 0)), uint64(max(tokens, 0)))
	if hi >= million/2 {
		return math.MaxInt64
	}
	q, rem := bits.Div64(hi, lo, million)
	return USD(q).Plus(USD(min(rem, 1)))
}
