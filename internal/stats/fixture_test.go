package stats

import (
	"strconv"
	"testing"
	"time"

	"github.com/emend/emend/budget"
	"github.com/emend/emend/consumer/wire"
	"github.com/emend/emend/repair"
)

var noon = time.Date(2031, 5, 4, 12, 0, 0, 0, time.UTC)

// ended is a job that failed at each of the paths in turn and then, unless it fell back, passed.
// Its attempts cost 0.000240, 0.000305 and 0.000370 dollars, and so on.
func ended(status repair.Status, failedAt ...string) *wire.Outcome {
	o := &wire.Outcome{Task: "invoice", TaskVersion: "v1", Time: noon, Format: wire.Format}
	for _, path := range failedAt {
		o.History = append(o.History, repair.Attempt{Problems: []repair.Problem{{Path: path, Message: "is wrong", Check: repair.CheckSchema}}})
	}
	if o.Status = status; status == repair.Fallback {
		o.Reason = repair.ReasonAttempts
	} else {
		o.History, o.Value = append(o.History, repair.Attempt{}), []byte(`{"vendor":"Acme Tools","total":120.5}`)
	}
	for i := range o.History {
		a := &o.History[i]
		a.Model, a.Usage = "fast", budget.Usage{InputTokens: int64(400 + 100*i), OutputTokens: 100, USD: new(budget.USD(240+65*i) * 1e6)}
		o.Attempts, o.Usage = i+1, o.Usage.Plus(a.Usage)
	}
	return o
}

func with(o *wire.Outcome, change func(*wire.Outcome)) *wire.Outcome {
	change(o)
	return o
}

func named(o *wire.Outcome, n int) *wire.Outcome {
	o.ID = strconv.Itoa(n)
	o.Key = wire.Key(o.ID)
	return o
}

// unpriced takes the price from the attempts from the given index on.
func unpriced(o *wire.Outcome, from int) *wire.Outcome {
	o.Usage.USD = nil
	for i := from; i < len(o.History); i++ {
		o.History[i].Usage.USD = nil
	}
	return o
}

// mix says how often each outcome occurs.
type mix map[*wire.Outcome]int

func (m mix) tally(t *testing.T) *tally {
	t.Helper()
	sum := newTally(noon)
	var seq uint64
	for o, n := range m {
		body := encode(t, o)
		for range n {
			seq++
			sum.add(seq, body)
		}
	}
	return sum
}

func encode(t testing.TB, v any) []byte {
	t.Helper()
	data, err := wire.Encode(v)
	if err != nil {
		t.Fatal(err)
	}
	return data
}
