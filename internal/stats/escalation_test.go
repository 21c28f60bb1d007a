package stats

import (
	"testing"
	"time"
)

func TestAnEscalationIsNoRepairAndVotesCostTheirModel(t *testing.T) {
	counts := newTally(time.Now())
	counts.add(1, []byte(`{"task":"t","status":"first_try","escalated":true,"usage":{"input_tokens":30},
		"history":[{"model":"a","confidence":0.2,"usage":{"input_tokens":10}},
			{"model":"b","confidence":0.9,"usage":{"input_tokens":10}}],
		"votes":[{"model":"a","usage":{"input_tokens":10}}]}`))
	r := counts.report(Query{})
	if r.Escalated != 1 || r.RepairRatePercent != 0 || r.RepairOverheadPercent != 0 {
		t.Errorf("%+v", r.Totals)
	}
	if a := r.Models[0]; a.Made != 1 || a.Passed != 1 || a.Tokens() != 20 {
		t.Errorf("%+v", a)
	}
}
