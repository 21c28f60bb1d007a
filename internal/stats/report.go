package stats

import (
	"time"

	"github.com/emend/emend/budget"
	"github.com/emend/emend/repair"
)

// Report answers a [Query].
type Report struct {
	Totals

	Savings Savings `json:"savings"`

	// Reasons counts the fallbacks by cause.
	Reasons map[repair.Reason]int64 `json:"reasons"`

	// Attempts says what the first, second and later attempts gained and cost; Models, each model's.
	Attempts []Calls `json:"attempts"`
	Models   []Calls `json:"models"`

	// Paths are the most frequent places of failure, the worst first.
	Paths []Path `json:"failing_paths"`

	// Groups splits the totals as [Query.By] asks.
	Groups []Group `json:"groups"`

	// Series has a point for each Step, oldest first and with no gaps. It is empty when there are no outcomes.
	Series []Point       `json:"-"`
	Step   time.Duration `json:"-"`

	Advice []Advice `json:"advice"`
	Audits []Audit  `json:"audits,omitempty"`

	// Unreadable counts the messages that were left out, since they are no outcome or come from a later release.
	Unreadable int64 `json:"unreadable,omitzero"`

	// CaughtUp says that all stored outcomes have been read. If not, Trouble may say why.
	CaughtUp bool   `json:"-"`
	Trouble  string `json:"-"`
}

// Totals sums up some jobs.
type Totals struct {
	// Jobs is the sum of the four ways to end. A retried job counts again.
	Jobs     int64 `json:"jobs"`
	FirstTry int64 `json:"first_try"`
	Rescued  int64 `json:"rescued"`
	Repaired int64 `json:"repaired"`
	Fallback int64 `json:"fallback"`

	// Approved and Discarded count decisions on jobs that stay counted in Fallback.
	Approved  int64 `json:"approved"`
	Discarded int64 `json:"discarded"`

	// Reused jobs were given the answers of equal ones, which cost ReuseSaved. They are not among Jobs.
	Reused     int64 `json:"reused,omitzero"`
	ReuseSaved *Cost `json:"reuse_saved,omitzero"`

	// Escalated jobs went to a later model, since a valid value was unsure.
	Escalated int64 `json:"escalated,omitzero"`

	// ValidPercent of jobs passed their checks, and RepairRatePercent took a
	// second attempt. Of those, RepairSuccessPercent then passed.
	ValidPercent         float64 `json:"valid_percent"`
	RepairRatePercent    float64 `json:"repair_rate_percent"`
	RepairSuccessPercent float64 `json:"repair_success_percent"`

	// RepairOverheadPercent is spend on later attempts over spend on first ones.
	// OverheadBasis is "usd", or "tokens" where prices cannot tell.
	RepairOverheadPercent float64 `json:"repair_overhead_percent"`
	OverheadBasis         string  `json:"repair_overhead_basis"`

	Cost

	// USDPerValid and TokensPerValid share all spend among the jobs that passed or were reused.
	// They are nil and zero without one.
	USDPerValid    *budget.USD `json:"usd_per_valid"`
	TokensPerValid int64       `json:"tokens_per_valid"`

	// RateLimited counts 429s, which are neither attempts nor failures.
	RateLimited       int64 `json:"rate_limited"`
	UnconfirmedTokens int64 `json:"unconfirmed_tokens"`
}

// Cost is what was spent.
type Cost struct {
	InputTokens  int64 `json:"input_tokens"`
	OutputTokens int64 `json:"output_tokens"`

	// USD is nil when some tokens have no price. KnownUSD is then the cost of all but those UnpricedTokens.
	USD            *budget.USD `json:"usd"`
	KnownUSD       budget.USD  `json:"known_usd"`
	UnpricedTokens int64       `json:"unpriced_tokens"`
}

// Tokens is input plus output.
func (c Cost) Tokens() int64 { return c.InputTokens + c.OutputTokens }

// Per shares the cost among n results. Without any, there are no dollars and no tokens.
func (c Cost) Per(n int64) (usd *budget.USD, tokens int64) {
	if n == 0 {
		return nil, 0
	}
	if c.USD != nil {
		usd = new(*c.USD / budget.USD(n))
	}
	return usd, (c.Tokens() + n/2) / n
}

// Calls is the replies of one attempt, counted from 1, or of one model.
type Calls struct {
	Attempt int    `json:"attempt,omitzero"`
	Model   string `json:"model,omitzero"`

	// Made replies were judged, and Passed had no problem.
	Made          int64   `json:"calls"`
	Passed        int64   `json:"passed"`
	PassedPercent float64 `json:"passed_percent"`
	Cost
}

// Path is a place at which a task's replies fail a check.
type Path struct {
	Task string `json:"task"`

	// Path is a JSON Pointer with * for list indexes, or empty for the reply as a whole.
	Path  string `json:"path"`
	Check string `json:"check"`

	// Jobs failed there at least once, which is Percent of the task's. Fallbacks still did in the end.
	Jobs      int64   `json:"jobs"`
	Percent   float64 `json:"percent"`
	Fallbacks int64   `json:"fallbacks"`
}

// Group is the totals of the jobs that share a [Label].
type Group struct {
	Label
	Totals
}

// Label names a group. What the query does not group by is empty.
type Label struct {
	Task    string `json:"task,omitzero"`
	Version string `json:"version,omitzero"`
	Model   string `json:"model,omitzero"`
	Period  string `json:"period,omitzero"`
}

// Point is the totals of one step of time.
type Point struct {
	Start time.Time
	Totals
}

// Advice is a change that the numbers of a task's newest version call for.
type Advice struct {
	Task string `json:"task"`

	// Kind is "fewer_attempts", "more_attempts", "failing_path" or "budget".
	Kind string `json:"kind"`
	Text string `json:"text"`
}
