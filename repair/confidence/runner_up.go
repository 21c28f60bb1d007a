package confidence

import (
	"math"
	"strings"
)

// MinRunnerUp is the least probability at which what the model nearly wrote counts. A sure model is never overruled.
const MinRunnerUp = 0.05

// Instead returns the probability that the model would have written other in place of the last chosen in its
// reply. That is known, as an upper bound, only if other begins with a token's runner-up. Otherwise it is zero.
// Doubts may be nil.
func (d *Doubts) Instead(reply, chosen, other string) float64 {
	start := strings.LastIndex(reply, chosen)
	if d == nil || start < 0 {
		return 0
	}
	end := start + len(chosen)
	otherReply := reply[:start] + other + reply[end:]

	var logProb float64 // of the tokens that both have
	for _, t := range d.Tokens {
		if t.End <= start || t.Start < 0 || t.Start > end {
			continue
		}
		turn := reply[:t.Start] + t.RunnerUp
		if strings.HasPrefix(otherReply, turn) && !strings.HasPrefix(reply, turn) {
			return round(math.Exp(logProb + float64(t.RunnerUpLogProb)))
		}
		logProb += float64(t.LogProb)
	}
	return 0
}
