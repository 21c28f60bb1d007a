// Package lazy keeps a program from paying, at its start and in memory, for patterns that it never uses.
package lazy

import (
	"regexp"
	"sync"
)

// Regexp is [regexp.MustCompile] on first use.
func Regexp(expr string) func() *regexp.Regexp {
	return sync.OnceValue(func() *regexp.Regexp { return regexp.MustCompile(expr) })
}
