package jsonvalue

import (
	"fmt"
	"strconv"
	"strings"
)

// Exact arithmetic on a number costs more than its length, so both its length
// and its exponent are limited. Every float64 is well within them.
const (
	maxNumberLength = 400
	maxExponent     = 400
)

// CheckNumber refuses a JSON number that is too long or too far from 1 to
// compute with exactly and quickly.
func CheckNumber(number string) error {
	if len(number) > maxNumberLength {
		return fmt.Errorf("a number is longer than %d characters", maxNumberLength)
	}
	_, exponent := splitExponent(number)
	if exponent > maxExponent || exponent < -maxExponent {
		return fmt.Errorf("a number has an exponent beyond ±%d", maxExponent)
	}
	return nil
}

func splitExponent(number string) (mantissa string, exponent int64) {
	for i := range len(number) {
		if number[i] == 'e' || number[i] == 'E' {
			exponent, _ = strconv.ParseInt(number[i+1:], 10, 32) // out of range gives the nearest limit
			return number[:i], exponent
		}
	}
	return number, 0
}

// Decimal is Digits × 10^Exponent, in the one form that each value has: Digits
// neither begins nor ends with 0. So == compares by value. The zero value is 0.
type Decimal struct {
	Negative bool
	Digits   string
	Exponent int64
}

// ToDecimal reads a number in JSON's notation, which may have leading zeros.
func ToDecimal(number string) Decimal {
	mantissa, exponent := splitExponent(number)
	unsigned, negative := strings.CutPrefix(mantissa, "-")
	whole, fraction, _ := strings.Cut(unsigned, ".")
	padded := strings.TrimLeft(whole+fraction, "0")
	digits := strings.TrimRight(padded, "0")
	if digits == "" {
		return Decimal{}
	}
	trailingZeros := len(padded) - len(digits)
	return Decimal{Negative: negative, Digits: digits, Exponent: exponent + int64(trailingZeros-len(fraction))}
}

// Integer spells a whole number with digits alone, such as 3 for 3.0 and 1200
// for 1.2e3. It reports false for any other number.
func Integer(number string) (string, bool) {
	d := ToDecimal(number)
	if d.Digits == "" {
		return "0", true
	}
	signed := d.Digits
	if d.Negative {
		signed = "-" + signed
	}
	if d.Exponent < 0 || int64(len(signed))+d.Exponent > maxNumberLength {
		return "", false
	}
	return signed + strings.Repeat("0", int(d.Exponent)), true
}
