package api_test

import (
	"errors"
	"fmt"
	"strings"
	"testing"

	"github.com/emend/emend/internal/natstest"
	"github.com/emend/emend/internal/review"
)

const (
	pass    = `{"problems": []}`
	tooLow  = `{"problems": [{"path": "/n", "message": "n must be even"}]}`
	waitURL = "/api/jobs/count?wait=1m"
)

// wantEven is a validator. It goes by the value, since a worker may ask about one twice.
func wantEven(check answer) string {
	if string(check.Output) == `{"n":2}` {
		return pass
	}
	return tooLow
}

func passAll(answer) string { return pass }

// judge is a job's caller until it has its outcome. Its verdicts go through another process than the one that asks.
func (r *rig) judge(a answer, verdict func(check answer) string) answer {
	r.t.Helper()
	other := r.another(nil)
	for a.code == 202 {
		if a.Check != nil {
			other.post(204, "/api/verdicts/"+a.Check.ID, verdict(*a.Check))
		}
		a = r.send("GET", a.header.Get("Location")+"&wait=1m", nil)
	}
	return r.want(200, a)
}

func TestTheCallersValidatorDrivesTheRepair(t *testing.T) {
	r := newRig(t)
	asked := r.post(202, waitURL, `{"id": "a", "input": "x", "validator": {}}`)
	equal(t, "output", string(asked.Check.Output), `{"n":1}`)
	equal(t, "results before the verdict", len(r.get(200, "/api/results/count").Results), 0)
	o := r.judge(asked, wantEven)
	equal(t, "outcome", o.Status+string(o.Value), `repaired{"n":2}`)
	if feedback := r.model.Calls()[1].Text(); !strings.Contains(feedback, "n must be even") {
		t.Errorf("the model was not told:\n%s", feedback)
	}
}

func TestAnEqualInputIsJudgedByItsOwnCaller(t *testing.T) {
	r := newRig(t)
	r.post(200, waitURL, `{"id": "lax", "input": "x"}`)
	o := r.judge(r.post(202, waitURL, `{"id": "strict", "input": "x", "validator": {}}`), wantEven)
	equal(t, "value", string(o.Value), `{"n":2}`)
}

func TestAReviewerCannotPassWhatTheCallerRejected(t *testing.T) {
	r := newRig(t)
	o := r.judge(r.post(202, waitURL, `{"id": "a", "input": "x", "validator": {}, "budget": {"attempts": 1}}`), wantEven)
	equal(t, "reason", o.Reason, "attempts")
	desk := review.NewDesk(r.store, review.Config{})
	item, err := desk.Find(t.Context(), "count", "a")
	must(t, err)
	if _, err := desk.Approve(t.Context(), item, "reviewer", nil, "it looks right"); !errors.Is(err, review.ErrRefused) {
		t.Errorf("got %v, want a refusal", err)
	}
}

func TestJobsWhoseCallersHaveGoneCostNothingAndHoldNothingUp(t *testing.T) {
	r := newRig(t)
	var orphans []string
	for i := range 40 { // more than a worker lets wait for a hold
		orphans = append(orphans, fmt.Sprintf(`{"id": %d, "input": "job %[1]d", "validator": {"patience": "1h"}}`, i))
	}
	r.post(202, "/api/bulk/count", `{"jobs": [`+strings.Join(orphans, ",")+`]}`)
	r.post(202, "/api/bulk/count", `{"jobs": [{"id": "a", "input": "x", "validator": {"patience": "1ms"}}]}`)
	equal(t, "reason", r.get(200, "/api/jobs/count/a?wait=1m").Reason, "abandoned")
	equal(t, "calls", len(r.model.Calls()), 0)
	equal(t, "holds", len(r.worker.Holds()["count"]), 0)
	equal(t, "an equal job", r.post(200, waitURL, `{"input": "job 1"}`).Status, "first_try")

	for _, back := range []string{`{"id": "a", "input": "x", "validator": {}}`, orphans[0]} {
		equal(t, "status", r.judge(r.post(202, waitURL, back), passAll).Status, "first_try")
	}
}

func TestATasksValidatorAnswersOverHTTP(t *testing.T) {
	r := newRig(t)
	other := r.another(nil)
	asValidator := []string{"Authorization", "Bearer " + validatorToken}
	r.get(404, "/api/checks/count", asValidator...)
	r.get(400, "/api/checks/checked?subject=emend.jobs.count", asValidator...)
	r.get(204, "/api/checks/checked", asValidator...) // from now on it polls only the other process
	r.post(202, "/api/jobs/checked", `{"id": "a", "input": {"row": 1}}`)
	natstest.Eventually(t, "the outcome", func() bool {
		if check := other.send("GET", "/api/checks/checked?wait=100ms", nil, asValidator...); check.code == 200 {
			equal(t, "input", string(check.Input), `{"row":1}`)
			r.post(204, "/api/verdicts/"+check.ID, wantEven(check))
		}
		return r.send("GET", "/api/jobs/checked/a", nil).code == 200
	})
	equal(t, "value", string(r.get(200, "/api/jobs/checked/a?wait=1m").Value), `{"n":2}`)
}
