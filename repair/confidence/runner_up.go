package confidence

import (
	"math"
	"strings"

	"github.com/emend/emend/repair/rescue"
)

// MinRunnerUp is the least probability at which what the model nearly wrote counts. A sure model is never overruled.
const MinRunnerUp = 0.05

// Instead returns the probability that the model would have written other in place of the label chosen in its
// reply. That is known, as an upper bound, only if other begins with a token's runner-up. Otherwise it is zero.
// Doubts may be nil.
func (d *Doubts) Instead(reply, chosen, other string) float64 {
	start := labelStart(reply, chosen)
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

// labelStart returns where the answer in a reply has a label, or -1. A place
// in quotes comes first, since a short label's letters may be in a key too.
func labelStart(reply, label string) int {
	answer, err := rescue.Answer(reply)
	offset := strings.LastIndex(reply, answer)
	start := strings.LastIndex(answer, label)
	if err != nil || offset < 0 || start < 0 {
		return -1
	}
	if quote := strings.LastIndex(answer, `"`+label+`"`); quote >= 0 {
		return offset + quote + 1
	}
	return offset + start
}
