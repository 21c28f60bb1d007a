package consumer_test

import (
	"testing"

	"github.com/emend/emend/repair/repairtest"
)

func TestVotesAndAnEscalationSurviveACrash(t *testing.T) {
	const ladder = `{name: count, schema: {type: object}, models: [cheap, strong], budget: {attempts: 1},
  confidence: {votes: 3, min: 0.9}}`
	never, _ := gate(t)
	r := newRig(t, func(call) turn { return turn{Text: "OK"} })
	cheap := r.addModel("cheap", func(c call) turn {
		replies := []turn{{Text: `{"n":1}`}, {Text: `{"n":1}`}, {Wait: never}, {Text: `{"n":2}`}}
		return replies[min(c.N, len(replies))-1]
	})
	strong := r.addModel("strong", func(c call) turn {
		if c.N == 1 {
			return turn{Wait: never}
		}
		return repairtest.Doubting(`{"n":3}`, map[string]float64{"3": 0.95})
	})
	w := r.start(quick, ladder)
	r.send("count", job("1", "sheep"))
	r.eventually("the second vote", func() bool { return len(cheap.Calls()) == 3 })
	w.kill()
	w = r.start(quick, ladder)
	r.eventually("the escalation", func() bool { return len(strong.Calls()) == 1 })
	w.kill()
	r.start(quick, ladder)

	o := r.expect("1", `first_try 1 {"n":3}`)
	if !o.Escalated || *o.Confidence != 0.95 || len(o.Votes) != 2 || o.Usage.UnconfirmedTokens == 0 {
		t.Errorf("got %+v", o.Outcome)
	}
	if len(cheap.Calls()) != 4 || len(strong.Calls()) != 2 {
		t.Errorf("%d and %d calls; want only the two that were lost made again", len(cheap.Calls()), len(strong.Calls()))
	}
}
