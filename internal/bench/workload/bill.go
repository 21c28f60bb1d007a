package workload

import "time"

// Bill is what the provider has served. A token is four bytes of a request's
// messages, tools and response format, or of a reply's text.
type Bill struct {
	// First is each job's first call, Repair all later ones, and Second the first of those.
	First, Repair, Second Usage

	// Batched is the part of First and Repair that came in batches.
	Batched Usage

	// Limited counts the requests refused with a 429.
	Limited int

	// Began is when the first request came.
	Began time.Time
}

// The list price of a small hosted model, in dollars for a million tokens. A batch costs half.
const (
	InputPrice  = 0.15
	OutputPrice = 0.60
)

// Dollars is what all the calls cost.
func (b Bill) Dollars() float64 {
	return b.First.listPrice() + b.Repair.listPrice() - b.Batched.listPrice()/2
}

// Usage is a number of calls and their tokens.
type Usage struct{ Calls, Input, Output int }

// Tokens is input and output together.
func (u Usage) Tokens() int { return u.Input + u.Output }

func (u Usage) listPrice() float64 {
	return (float64(u.Input)*InputPrice + float64(u.Output)*OutputPrice) / 1e6
}

// Add counts one call.
func (u *Usage) Add(input, output int) {
	u.Calls++
	u.Input += input
	u.Output += output
}
