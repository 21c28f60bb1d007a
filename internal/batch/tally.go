package batch

import (
	"cmp"
	"fmt"
	"iter"
	"strings"

	"github.com/emend/emend/budget"
	"github.com/emend/emend/client"
	"github.com/emend/emend/consumer/wire"
	"github.com/emend/emend/repair"
)

// Tally counts rows. The zero value is ready to use.
type Tally struct {
	Rows, Bad int
	Standings map[client.Standing]int

	// Statuses leaves out the bad rows.
	Statuses map[repair.Status]int

	// Decided counts outcomes that follow a reviewer's decision.
	Decided int

	// Spent is the usage of the jobs that this batch queued, and Used that of all rows.
	Spent, Used budget.Usage
}

// Add counts a row.
func (t *Tally) Add(row *Row) {
	if t.Rows == 0 {
		t.Standings = map[client.Standing]int{}
		t.Statuses = map[repair.Status]int{}
	}
	t.Rows++
	if row.Err != nil {
		t.Bad++
		return
	}
	t.Standings[row.Standing]++
	o := row.Outcome
	if o == nil {
		return
	}
	t.Statuses[o.Status]++
	if o.Decision != nil {
		t.Decided++
	}
	t.Used = t.Used.Plus(o.Usage)
	if row.Standing != client.Answered && row.Standing != client.Repeated {
		t.Spent = t.Spent.Plus(o.Usage)
	}
}

var statuses = []repair.Status{
	repair.FirstTry, repair.Rescued, repair.Repaired, wire.StatusApproved, wire.StatusDiscarded, repair.Fallback,
}

// Outcomes lists the rows by status, as in "7 first_try, 1 fallback".
func (t *Tally) Outcomes() string {
	var parts []string
	for _, status := range statuses {
		if n := t.Statuses[status]; n > 0 {
			parts = append(parts, fmt.Sprint(n, " ", status))
		}
	}
	if t.Bad > 0 {
		parts = append(parts, fmt.Sprint(t.Bad, " bad"))
	}
	return strings.Join(parts, ", ")
}

// Forecast is what the first attempts at some rows would use.
type Forecast struct {
	Rows int `json:"rows"`
	Bad  int `json:"bad_rows"`

	// InputTokens is an estimate, and MaxOutputTokens what the replies' caps allow.
	InputTokens     int64 `json:"input_tokens"`
	MaxOutputTokens int64 `json:"max_output_tokens"`

	// InputUSD is for the input alone, and MaxUSD with replies as long as they may be. Both are nil without a price.
	InputUSD *budget.USD `json:"input_usd,omitzero"`
	MaxUSD   *budget.USD `json:"max_usd,omitzero"`
}

// Foresee counts tokens, and makes no call.
func Foresee(t *repair.Task, records iter.Seq2[Record, error]) (f Forecast, err error) {
	for r, err := range records {
		if err != nil {
			return f, err
		}
		var tokens int64
		if f.Rows++; r.Err == nil {
			tokens, r.Err = t.Forecast(r.Job.Document())
		}
		if f.InputTokens += tokens; r.Err != nil {
			f.Bad++
		}
	}
	var profile repair.Profile
	if len(t.Steps) > 0 {
		profile = t.Steps[0].Model.Profile()
	}
	f.MaxOutputTokens = int64(f.Rows-f.Bad) * cmp.Or(t.MaxOutput, profile.OutputCap, repair.DefaultOutputCap)
	if price := profile.Price; price != nil {
		f.InputUSD = new(price.Cost(budget.Usage{InputTokens: f.InputTokens}))
		f.MaxUSD = new(price.Worst(f.InputTokens, f.MaxOutputTokens))
	}
	return f, nil
}
