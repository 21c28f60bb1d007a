package audit

import (
	"testing"

	"github.com/emend/emend/consumer/wire"
	"github.com/emend/emend/repair"
)

func item(input string, audit *repair.Audit) *wire.Outcome {
	return &wire.Outcome{Task: "t", TaskVersion: "v", Fingerprint: input, Outcome: repair.Outcome{
		Status: repair.Fallback, Candidate: []byte(`{"a":1.50,"b":"x"}`), Audit: audit,
		Score: repair.Score{Confidence: new(0.9)},
	}}
}

func decided(prior *wire.Outcome, seq uint64, status repair.Status, value string) *wire.Outcome {
	o := &wire.Outcome{Task: "t", Fingerprint: prior.Fingerprint}
	o.Status = status
	o.Value = []byte(value)
	o.Follow(prior, seq)
	return o
}

func TestOnlyAValueApprovedAsItStoodIsRight(t *testing.T) {
	picked := &repair.Audit{Models: []string{"m"}}
	var l Ledger
	for _, step := range []struct {
		name           string
		outcome        *wire.Outcome
		audited, wrong int
	}{
		{"respelt", decided(item("1", picked), 1, wire.StatusApproved, `{"b":"x","a":1.5}`), 1, 0},
		{"corrected", decided(item("2", picked), 2, wire.StatusApproved, `{"a":1.5,"b":"y"}`), 2, 1},
		{"discarded", decided(item("3", picked), 3, wire.StatusDiscarded, ""), 3, 2},
		{"not picked at random", decided(item("4", nil), 4, wire.StatusDiscarded, ""), 3, 2},
		{"retried and open", decided(item("5", picked), 5, repair.Fallback, ""), 3, 2},
		{"a copy of an input", decided(item("3", picked), 6, wire.StatusDiscarded, ""), 3, 2},
		{"decided anew", decided(item("2", picked), 2, wire.StatusApproved, `{"a":1.5,"b":"x"}`), 3, 1},
	} {
		l.Add(step.outcome)
		if s := l.Samples()[0]; len(s.Verdicts) != step.audited || s.Wrong() != step.wrong {
			t.Errorf("%s: %d of %d are wrong", step.name, s.Wrong(), len(s.Verdicts))
		}
	}
	l.Add(decided(item("1", &repair.Audit{Models: []string{"m"}, Threshold: 0.5}), 7, wire.StatusDiscarded, ""))
	if samples := l.Samples(); len(samples) != 2 || samples[1].Threshold != 0.5 {
		t.Error("audits under another threshold are not a sample of their own")
	}
}

func TestADiscardKeepsNoAuditedValue(t *testing.T) {
	retried := decided(item("1", &repair.Audit{}), 1, repair.Fallback, "")
	if e := decided(retried, 2, wire.StatusDiscarded, "").Earlier[0]; e.Audit == nil || e.Candidate != nil {
		t.Errorf("%+v", e)
	}
}

func TestAuditsSayNothingOfAnswersThatNobodyJudged(t *testing.T) {
	for _, tt := range []struct {
		name             string
		models           []string
		votes            int
		threshold, score float64
	}{
		{"one model", []string{"m"}, 1, 0.5, 0.9},
		{"a ladder", []string{"m", "strong"}, 1, 0.5, 0.5},
		{"votes that stop early", []string{"m"}, 3, 0.5, 0.5},
		{"all votes", []string{"m"}, 3, 0, 0.9},
	} {
		var l Ledger
		l.Add(decided(item("1", &repair.Audit{Models: tt.models, Threshold: tt.threshold}), 1, wire.StatusDiscarded, ""))
		if got := l.Samples()[0].Cases(tt.votes)[0][0]; got.Confidence != tt.score || !got.Wrong {
			t.Errorf("%s: %+v", tt.name, got)
		}
	}
}
