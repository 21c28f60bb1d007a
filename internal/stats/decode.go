package stats

import (
	"math"
	"slices"
	"strconv"
	"time"

	"github.com/emend/emend/budget"
	"github.com/emend/emend/consumer/wire"
	"github.com/emend/emend/repair"
)

// outcome is the part of a wire.Outcome that is counted. Values, inputs and replies are skipped unread.
type outcome struct {
	Task string `json:"task"`
	run
	Decision struct {
		Action string `json:"action"`
	} `json:"decision"`
	Rechecked bool  `json:"rechecked"`
	Earlier   []run `json:"earlier"`
	Format    int   `json:"format"`
}

// refiled reports whether this is only the marker of an item that was retried as a job of its own.
func (o *outcome) refiled() bool {
	return o.Status == wire.StatusDiscarded && o.Decision.Action == wire.ActionRetry
}

// repeats reports whether this is only a result or a discard that has been counted, written again after a recheck.
func (o *outcome) repeats() bool { return o.Rechecked && o.Status != repair.Fallback }

// run is one pass through the repair loop: an outcome's own, or a wire.Earlier.
type run struct {
	Status      repair.Status `json:"status"`
	Reason      repair.Reason `json:"reason"`
	RateLimited int64         `json:"rate_limited"`
	Usage       usage         `json:"usage"`
	History     []attempt     `json:"history"`
	Votes       []attempt     `json:"votes"`
	Pages       []attempt     `json:"transcriptions"`
	Escalated   bool          `json:"escalated"`
	TaskVersion string        `json:"task_version"`
	Time        time.Time     `json:"time"`
	Seq         uint64        `json:"seq"`
	Audit       *struct{}     `json:"audit"`

	// Original is set where no run was needed, since an equal job's answer was reused.
	Original *original `json:"original"`
}

type original struct {
	Model string `json:"model"`
	Usage usage  `json:"usage"`
}

// reopensApproval reports whether this is only the item that has taken an approval's place. Its job has been counted.
func (r *run) reopensApproval() bool {
	return r.Reason == wire.ReasonReopened && len(r.History) == 0 && r.Original == nil
}

// passed reports whether attempt i passed the checks, be its value published, flagged or unsure.
func (r *run) passed(i int) bool {
	a := r.History[i]
	if a.Confidence != nil || a.Part > 0 && len(a.Problems) == 0 {
		return true
	}
	endedValid := r.Status != repair.Fallback || r.Reason == repair.ReasonFlagged
	return endedValid && i == len(r.History)-1 && len(a.Problems) == 0
}

type attempt struct {
	Part       int      `json:"part"`
	Model      string   `json:"model"`
	Problems   []site   `json:"problems"`
	Confidence *float64 `json:"confidence"`
	Usage      usage    `json:"usage"`
}

type usage struct {
	Input       int64  `json:"input_tokens"`
	Output      int64  `json:"output_tokens"`
	Unconfirmed int64  `json:"unconfirmed_tokens"`
	USD         amount `json:"usd"`
	Cached      int64  `json:"cached_tokens"`
	Written     int64  `json:"cache_write_tokens"`
	Saved       struct {
		Tier  amount `json:"tier_usd"`
		Cache amount `json:"cache_usd"`
	} `json:"saved"`
}

func (u usage) spend() spend {
	s := spend{input: u.Input, output: u.Output, usd: u.USD.value}
	if !u.USD.known {
		s.unpriced = s.tokens()
	}
	return s
}

// spend is the run's whole usage. Where only some of its models have a price, it keeps what they cost.
func (r *run) spend() spend {
	s := r.Usage.spend()
	if r.Usage.USD.known {
		return s
	}
	for _, a := range slices.Concat(r.History, r.Votes, r.Pages) {
		if a.Usage.USD.known {
			s.usd = s.usd.Plus(a.Usage.USD.value)
			s.unpriced -= a.Usage.spend().tokens()
		}
	}
	return s
}

// amount is an optional budget.USD that is quick to read.
type amount struct {
	value budget.USD
	known bool
}

func (a *amount) UnmarshalJSON(text []byte) error {
	a.known = true
	// Below 1,000 dollars an amount has 15 digits at most, which a float64 holds exactly.
	if f, err := strconv.ParseFloat(string(text), 64); err == nil && f >= 0 && f < 1000 {
		a.value = budget.USD(math.Round(f * float64(budget.Dollar)))
		return nil
	}
	return a.value.UnmarshalJSON(text)
}
