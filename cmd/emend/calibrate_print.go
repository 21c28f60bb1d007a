package main

import (
	"fmt"

	"github.com/emend/emend/internal/eval"
	"github.com/emend/emend/repair/task"
)

// calibrationReport has no threshold if none keeps the promise.
type calibrationReport struct {
	task.Calibration
	Curve []eval.TradeOff `json:"curve"`

	// MoreCases estimates how many more would back the promise. It is zero if they would not help.
	MoreCases int `json:"more_cases_needed,omitzero"`
}

func (r calibrationReport) promise() string {
	return fmt.Sprintf("under %.6g%% of published results are wrong", 100*r.MaxWrong)
}

func (r calibrationReport) failure(unit string) error {
	cure := "wrong values are too frequent at every threshold, so improve the task or raise --max-wrong"
	switch {
	case r.MoreCases > 0:
		cure = fmt.Sprintf("it needs about %s like these, %d in all",
			plural(r.MoreCases, "more "+unit), r.Cases+r.MoreCases)
	case r.Curve == nil:
		cure = "none of them gave a valid value, and `emend eval --misses` says why"
	}
	return fmt.Errorf("%s cannot show that %s: %s", plural(r.Cases, unit), r.promise(), cure)
}

func (c *calibration) printCalibration(r calibrationReport, unit string) error {
	switch {
	case c.asJSON:
		return c.printJSON(r)
	case r.Curve == nil:
		return nil
	case r.Threshold == nil:
		return c.printTables(curveRows("THRESHOLD", r.Curve))
	}
	rows := curveRows("THRESHOLD", r.Curve)
	for i, t := range r.Curve {
		if t.Threshold == *r.Threshold {
			rows[i+1] = append(rows[i+1], "<- chosen")
		}
	}
	summary := [][]any{
		{fmt.Sprintf("Threshold %v publishes %d of %s, with %d wrong.",
			*r.Threshold, r.Published, plural(r.Cases, unit), r.Wrong)},
		{fmt.Sprintf("With 95%% confidence, %s.", r.promise())},
	}
	if c.output != "" {
		summary = append(summary, []any{"Name " + c.output + " in the task, as confidence.calibration."})
	}
	return c.printTables(rows, summary)
}
