package workload

import "time"

// Bill is what the provider has served. A token is four bytes of a request's
// messages, tools and response format, or of a reply's text.
type Bill struct {
	// First is each job's first call, Repair all later ones, and Second the first of those.
	First, Repair, Second Usage

	// Limited counts the requests refused with a 429.
	Limited int

	// Began is when the first request came.
	Began time.Time
}

// Usage is a number of calls and their tokens.
type Usage struct{ Calls, Input, Output int }

// Tokens is input and output together.
func (u Usage) Tokens() int { return u.Input + u.Output }

// Add counts one call.
func (u *Usage) Add(input, output int) {
	u.Calls++
	u.Input += input
	u.Output += output
}
