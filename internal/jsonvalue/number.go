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
	if _, exponent := splitExponent(number); exponent > maxExponent || exponent < -maxExponent {
		return fmt.Errorf("a number has an exponent beyond ±%d", maxExponent)
	}
	return nil
}

func splitExponent(number string) (mantissa string, exponent int64) {
	for i := range len(number) {
		if number[i]|0x20 == 'e' {
			exponent, _ = strconv.ParseInt(number[i+1:], 10, 32) // out of range gives the nearest limit
			return number[:i], exponent
		}
	}
	return number, 0
}

// decimal is digits × 10^exponent, in the one form that each value has.
type decimal struct {
	sign, digits string
	exponent     int64
}

func toDecimal(number string) decimal {
	mantissa, exponent := splitExponent(number)
	unsigned := strings.TrimPrefix(mantissa, "-")
	whole, fraction, _ := strings.Cut(unsigned, ".")
	padded := strings.TrimLeft(whole+fraction, "0")
	digits := strings.TrimRight(padded, "0")
	if digits == "" {
		return decimal{}
	}
	return decimal{mantissa[:len(mantissa)-len(unsigned)], digits, exponent + int64(len(padded)-len(digits)-len(fraction))}
}

// Integer spells a whole number with digits alone, such as 3 for 3.0 and 1200
// for 1.2e3. It reports false for any other number.
func Integer(number string) (string, bool) {
	d := toDecimal(number)
	if d.digits == "" {
		return "0", true
	}
	if d.exponent < 0 || int64(len(d.sign)+len(d.digits))+d.exponent > maxNumberLength {
		return "", false
	}
	return d.sign + d.digits + strings.Repeat("0", int(d.exponent)), true
}
