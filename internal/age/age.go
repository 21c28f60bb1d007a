// Package age reads spans of time that may be as long as days.
package age

import (
	"strconv"
	"strings"
	"time"
)

// Day is the unit "d".
const Day = 24 * time.Hour

// Parse reads a duration such as "90m", or a number of days such as "7d". It must be above zero.
func Parse(text string) (age time.Duration, ok bool) {
	if number, inDays := strings.CutSuffix(text, "d"); inDays {
		days, err := strconv.ParseUint(number, 10, 16)
		return time.Duration(days) * Day, err == nil && days > 0
	}
	age, err := time.ParseDuration(text)
	return age, err == nil && age > 0
}
