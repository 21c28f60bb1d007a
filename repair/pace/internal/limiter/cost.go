package limiter

import (
	"cmp"

	"github.com/emend/emend/budget"
	"github.com/emend/emend/repair"
)

// Size is a request's input bound and output cap.
type Size struct{ Input, Output float64 }

// costs learns what a call counts against a token limit.
type costs struct {
	countsCap bool

	// These are moving averages: input tokens for each unit of the bound, a reply's tokens, and a call's cost.
	perByte, reply, usual float64

	// countedPart is the least part of input plus cap that headers have shown as used after a call, or zero.
	countedPart float64
}

func (c *costs) estimate(size Size) float64 {
	return c.of(size, size.Input*cmp.Or(c.perByte, 0.25), min(c.reply, size.Output))
}

// of is the cost of a call that uses so many tokens.
func (c *costs) of(size Size, input, output float64) float64 {
	if !c.countsCap {
		return input + output
	}
	return max(input+output, cmp.Or(c.countedPart, 1)*(input+size.Output))
}

// learn takes in a call's usage and headers, and returns what the call really cost.
func (c *costs) learn(call Call, u budget.Usage, a repair.Allowance) float64 {
	input, output := float64(u.InputTokens), float64(u.OutputTokens)
	c.perByte = blend(c.perByte, input/call.size.Input)
	c.reply = blend(c.reply, output)
	if rate := perSecond(a); rate > 0 && a.Remaining >= 0 {
		// Either figure covers at least this call, unless it means something else.
		for _, used := range []float64{float64(a.Limit - a.Remaining), rate * a.Reset.Seconds()} {
			if used > input/2 {
				c.countedPart = min(cmp.Or(c.countedPart, 1), used/(input+call.size.Output))
			}
		}
	}
	actual := c.of(call.size, input, output)
	if farOff := call.cost > 2*actual || actual > 2*call.cost; farOff {
		c.usual = actual
	}
	return actual
}

// learnFromRefusal finds that the cap counts, from a 429 that left room for all
// else. Nothing less is taken as proof, since a cost that is too high is never refused.
func (c *costs) learnFromRefusal(size Size, q repair.Quota) {
	left := float64(q.Tokens.Remaining)
	requestsLeft := q.Requests.Limit == 0 || q.Requests.Remaining != 0
	roomWithoutCap := left > max(2*c.estimate(size), size.Output/4)
	roomWithCap := left >= size.Input+size.Output
	if q.Tokens.Limit > 0 && requestsLeft && roomWithoutCap && !roomWithCap {
		c.countsCap = true
	}
}
