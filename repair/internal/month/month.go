// Package month reads the names of months.
package month

import (
	"strconv"
	"strings"
	"time"
)

// Number returns the number of a month that is named in lower case, or "". It
// knows the English names and their first three letters, which many languages share.
func Number(name string) string { return numbers[name] }

var numbers = func() map[string]string {
	numbers := map[string]string{}
	for month := time.January; month <= time.December; month++ {
		name := strings.ToLower(month.String())
		numbers[name] = strconv.Itoa(int(month))
		numbers[name[:3]] = numbers[name]
	}
	return numbers
}()
