package web

import (
	"time"

	"github.com/emend/emend/internal/stats"
)

// stretches is the most parts that the trend cuts a period into.
const stretches = 6

// figures are what a team's lead answers for.
type figures struct {
	// Of the Answered jobs, Unseen were published with no review.
	Answered, Unseen int64
	UnseenPercent    float64

	// Audit is the latest sample of the task whose audits went worst. It is nil if there is none.
	Audit *stats.Audit

	// PerResult shares all spend among the results, approved ones too.
	PerResult price
}

func figuresOf(r stats.Report) figures {
	f := figures{Answered: r.Jobs + r.Reused}
	f.Unseen = f.Answered - r.Fallback
	f.UnseenPercent = stats.Percent(f.Unseen, f.Answered)
	f.PerResult = priceOf(r.Cost, f.Unseen+r.Approved)
	for i, a := range r.Audits {
		isLatest := i+1 == len(r.Audits) || r.Audits[i+1].Task != a.Task
		if isLatest && (f.Audit == nil || a.WrongPercent > f.Audit.WrongPercent) {
			f.Audit = &a
		}
	}
	return f
}

// stretch is a part of the period.
type stretch struct {
	figures
	From string

	// Reviews counts the approvals and discards of all time, up to the stretch's end.
	Reviews int64
}

// trend cuts a report's period into stretches that have about the same number of jobs.
func trend(numbers *stats.Live, q stats.Query, r stats.Report) []stretch {
	var starts []time.Time
	var jobs int64
	for _, p := range r.Series {
		isDue := jobs*stretches >= int64(len(starts))*r.Jobs
		if p.Jobs > 0 && isDue {
			starts = append(starts, p.Start)
		}
		jobs += p.Jobs
	}
	all := make([]stretch, len(starts))
	ever := numbers.Report(stats.Query{Task: q.Task})
	reviews := ever.Approved + ever.Discarded
	part := q
	for i := len(starts) - 1; i >= 0; i-- {
		part.Since = starts[i]
		if part.Since.Before(q.Since) {
			part.Since = q.Since
		}
		own := numbers.Report(part)
		all[i] = stretch{figuresOf(own), stamp(starts[i], r.Step), reviews}
		reviews -= own.Approved + own.Discarded
		part.Until = starts[i]
	}
	return all
}
