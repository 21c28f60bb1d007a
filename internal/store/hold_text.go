package store

import (
	"cmp"
	"fmt"
	"time"
)

// String says in one line what holds the work, for how long, and what to do.
// The provider's words are quoted, so that they cannot pass for emend's own.
func (h Hold) String() string {
	s := h.Cause
	if h.Model != "" {
		s += " on model " + h.Model
	}
	if age := time.Since(h.Since).Round(time.Second); age > 0 {
		s += fmt.Sprintf(", for %v", age)
	}
	if left := time.Until(h.Until).Round(time.Second); !h.Until.IsZero() && left > 0 {
		s += fmt.Sprintf(", %v to go", left)
	}
	s += ": " + cmp.Or(h.Cure, "work goes on by itself when it clears")
	if h.Detail != "" {
		s += fmt.Sprintf(" (the provider says: %q)", h.Detail)
	}
	return s
}
