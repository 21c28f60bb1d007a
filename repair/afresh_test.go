package repair_test

import (
	"fmt"
	"math/rand/v2"
	"slices"
	"strings"
	"testing"

	"github.com/emend/emend/budget"
	"github.com/emend/emend/repair"
	"github.com/emend/emend/repair/check"
	"github.com/emend/emend/repair/repairtest"
)

func showsReply(c repairtest.Call) bool {
	return slices.ContainsFunc(c.Messages, func(m repair.Message) bool { return m.Role == repair.Assistant })
}

func lastText(c repairtest.Call) string { return c.Messages[len(c.Messages)-1].Text }

func TestARepeatIsAskedAfresh(t *testing.T) {
	for _, kind := range []repair.Feedback{"", repair.FeedbackLast, repair.FeedbackHistory} {
		model := says(`{"n":-41}`, "```json\n{\"n\": -41, \"day\": \"2026-01-02\"}\n```", `{"n":7,"day":"2026-01-02"}`)
		task := newTask(t, countSchema, model)
		task.Feedback = kind
		expect(t, run(t, task, repair.Job{}), `repaired 3 {"n":7,"day":"2026-01-02"}`)

		calls := model.Calls()
		third := calls[2]
		if !showsReply(calls[1]) || showsReply(third) || strings.Contains(third.Text(), "41") {
			t.Errorf("%q: the second call should show the reply, and not the third:\n%s", kind, third.Text())
		}
		if !strings.HasPrefix(third.Text(), calls[0].Text()) || third.Input() != sheep.Text || *third.Temperature != 0 {
			t.Errorf("%q: the third call does not go on from the first:\n%s", kind, third.Text())
		}
		contains(t, lastText(third), "- /n: expected", "0")
	}
}

func TestAnotherValueThatBreaksTheSameRuleIsNoRepeat(t *testing.T) {
	rule, err := check.Rule{Assert: "output.n in [7]", Message: "count again"}.Compile()
	if err != nil {
		t.Fatal(err)
	}
	for second, shown := range map[string]bool{`{"n":2}`: true, `{"n": 1.0}`: false} {
		model := says(`{"n":1}`, second, `{"n":7}`)
		task := newTask(t, countSchema, model)
		task.Checks = []repair.Check{check.Rules{rule}}
		run(t, task, repair.Job{})
		third := model.Calls()[2]
		if showsReply(third) != shown {
			t.Errorf("after %s:\n%s", second, third.Text())
		}
		contains(t, lastText(third), "count again")
	}
}

const saleSchema = `{"type":"object","required":["shop"],"properties":{"shop":{"type":"string"},"date":{"type":"string"}}}`

var sale = repair.Job{Input: repair.Input{Text: "KESTREL TOOLS LTD\nSold 25/12/2018 08:13"}}

func saleTask(t *testing.T, model repair.Model) *repair.Task {
	task := newTask(t, saleSchema, model)
	task.Checks = []repair.Check{check.Grounded{{}}}
	return task
}

const (
	rightSale = `{"shop":"Kestrel Tools Ltd","date":"25/12/2018"}`
	isoSale   = `{"shop":"Kestrel Tools Ltd","date":"2018-12-25"}`
)

func TestWhatGroundingRefusesIsAskedAfreshAtOnce(t *testing.T) {
	for kind, shown := range map[repair.Feedback]bool{"": false, repair.FeedbackAuto: false, repair.FeedbackLast: true} {
		model := says(isoSale, rightSale)
		task := saleTask(t, model)
		task.Feedback = kind
		expect(t, run(t, task, sale), "repaired 2 "+rightSale)
		second := model.Calls()[1]
		if strings.Contains(second.Text(), "2018-12-25") != shown {
			t.Errorf("%q:\n%s", kind, second.Text())
		}
		contains(t, lastText(second), "/date: ", `the closest passage is "25/12/2018"`)
	}
}

func TestAskingAfreshKeepsWhatCuredAnEarlierMistake(t *testing.T) {
	model := says(`{"shop":"Kestrel Tools Ltd.","date":"2018-12-25"}`, `{"shop":"Kestrel Tools Ltd.","date":"25/12/2018"}`, rightSale)
	expect(t, run(t, saleTask(t, model), sale), "repaired 3 "+rightSale)
	contains(t, lastText(model.Calls()[2]), `"25/12/2018"`, `"KESTREL TOOLS LTD"`)
}

func TestAskingAfreshLeavesGroundedValuesAsTheyWere(t *testing.T) {
	const second = `{"shop":"Sold","date":"25/12/2018"}`
	expect(t, run(t, saleTask(t, says(isoSale, second)), sale), "repaired 2 "+rightSale)

	// A model that has seen its reply changes a value on purpose.
	shown := saleTask(t, says(isoSale, second))
	shown.Feedback = repair.FeedbackLast
	expect(t, run(t, shown, sale), "repaired 2 "+second)

	const reordered = `{"shop":"Kestrel","words":["Tools","Sold"]}`
	lists := saleTask(t, says(`{"shop":"Kestrel","words":["Sold","Tools."]}`, reordered))
	expect(t, run(t, lists, sale), "repaired 2 "+reordered)
}

func TestAReplyAskedAfreshNeedGiveOnlyWhatTheNoteNames(t *testing.T) {
	const onlyDate = `{"date":"25/12/2018"}`
	model := repairtest.Script(
		repairtest.Doubting(isoSale, map[string]float64{"Kestrel": 0.5}),
		repairtest.Doubting(onlyDate, map[string]float64{"25": 0.9}),
	)
	task := saleTask(t, model)
	task.Confidence = &repair.Confidence{}
	out := run(t, task, sale)
	expect(t, out, `repaired 2 {"date":"25/12/2018","shop":"Kestrel Tools Ltd"}`)
	expectScore(t, out, 0.5, scores{"/shop": 0.5, "/date": 0.855})

	// A value that was refused is not put back.
	refused := saleTask(t, says(`{"shop":"Falcon","date":"25/12/2018"}`, onlyDate, rightSale))
	out = run(t, refused, sale)
	expect(t, out, "repaired 3 "+rightSale)
	if problem := out.History[1].Problems[0]; problem.Path != "/shop" || problem.Check != repair.CheckSchema {
		t.Errorf("the second reply has the problem %+v", problem)
	}
}

func TestAReplyAskedAfreshMayNotLoseValues(t *testing.T) {
	model := says(isoSale, `{"shop":"Kestrel Tools Ltd"}`)
	expect(t, run(t, saleTask(t, model), sale), "fallback 3 flagged")
}

func TestAskingAfreshReservesTheInputOnce(t *testing.T) {
	model := says(isoSale, rightSale)
	job := sale
	job.Input.Text += strings.Repeat("\nThank you for your custom", 2000)
	job.Budget.Tokens = int64(len(job.Input.Text)) * 2 / 3 // two calls, at a token for four bytes, but not three
	expect(t, run(t, saleTask(t, model), job), "repaired 2 "+rightSale)
}

func TestNoOrderOfMistakesBringsARequestBack(t *testing.T) {
	replies := []string{
		isoSale, " " + isoSale, `{"shop":"Kestrel Tools Ltd","date":"2018.12.25"}`, `{"shop":"Kestrel Tools Ltd."}`,
		`{"shop":7}`, `{"shop":[]}`, `{}`, "", " ", "I cannot.", `{"/date":"2018-12-25"}`, `{"shop":`,
	}
	random := rand.New(rand.NewPCG(3, 4))
	for range 300 {
		var turns []turn
		for range 8 {
			turns = append(turns, turn{Text: replies[random.IntN(len(replies))], Cut: random.IntN(10) == 0})
		}
		model := repairtest.Script(turns...)
		task := saleTask(t, model)
		task.Feedback = []repair.Feedback{"", repair.FeedbackLast, repair.FeedbackHistory}[random.IntN(3)]
		task.Patch = []repair.Patch{"", repair.PatchAlways}[random.IntN(2)]
		run(t, task, repair.Job{Input: sale.Input, Budget: budget.Limits{Attempts: 8}})
		seen := map[string]bool{}
		for _, c := range model.Calls() {
			request := fmt.Sprint(c.Messages)
			if seen[request] {
				t.Fatalf("%q, %q: call %d repeats an earlier one, after %+v", task.Feedback, task.Patch, c.N, turns)
			}
			seen[request] = true
		}
	}
}
