package repair_test

import (
	"errors"
	"math/rand/v2"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"github.com/emend/emend/budget"
	"github.com/emend/emend/repair"
	"github.com/emend/emend/repair/repairtest"
)

var price = &budget.Price{Input: budget.Dollar / 2, Output: budget.Dollar * 3 / 2}

func TestUsageAddsUpExactly(t *testing.T) {
	model := repairtest.Script(turn{Text: `{}`, Input: 300, Output: 60}, turn{Text: `[]`, Input: 430, Output: 60}, turn{Text: `{"n":7}`, Input: 560, Output: 60})
	model.Price = price
	if u := run(t, newTask(t, countSchema, model), repair.Job{}).Usage; u.InputTokens != 1290 || u.OutputTokens != 180 || u.USD.String() != "0.000915" || u.Estimated {
		t.Errorf("usage %+v, $%v", u, u.USD)
	}
}

func TestMissingUsageIsEstimatedAndSaidToBe(t *testing.T) {
	u := run(t, newTask(t, countSchema, repairtest.Script(turn{Text: `{"n":7}`, Input: -1})), repair.Job{}).Usage
	if !u.Estimated || u.InputTokens < 50 || u.InputTokens > 300 || u.OutputTokens < 2 || u.OutputTokens > 7 {
		t.Errorf("usage %+v", u)
	}
}

func TestAModestBudgetStillGetsItsCall(t *testing.T) {
	model := says(`{"n":7}`)
	input := repair.Input{Text: strings.Repeat("Seven sheep stand in the field. ", 50)} // 1,600 bytes
	expect(t, run(t, newTask(t, countSchema, model), repair.Job{Input: input, Budget: budget.Limits{Tokens: 800}}), `first_try 1 {"n":7}`)
	if got := model.Calls()[0].MaxOutput; got > 400 {
		t.Errorf("cap %d, want what is left of 800", got)
	}
	expect(t, run(t, newTask(t, countSchema, model), repair.Job{Input: input, Budget: budget.Limits{Tokens: 300}}), "fallback 0 tokens")
	if len(model.Calls()) != 1 {
		t.Error("a call was made that the budget could not cover")
	}
}

func TestAMoneyLimitNeedsAPrice(t *testing.T) {
	_, err := repair.Run(t.Context(), newTask(t, countSchema, says("")), repair.Job{Input: sheep, Budget: budget.Limits{USD: budget.Dollar}})
	if !errors.Is(err, repair.ErrJob) || !errors.Is(err, budget.ErrNoPrice) {
		t.Errorf("got %v", err)
	}
}

func TestAModelThatWritesAllItMayNeverOverruns(t *testing.T) {
	rnd := rand.New(rand.NewPCG(3, 4))
	words := []string{"sheep ", "1,2,", "TOTAL 12.50\n", "羊", "aaaaaaaa", "    "}
	calls := 0
	for range 300 {
		model := says(strings.Repeat("baa ", 1+rnd.IntN(40_000)))
		model.Price = price
		limits := budget.Limits{Attempts: 1 + rnd.IntN(10), Tokens: 1 + rnd.Int64N(30_000), USD: budget.USD(1 + rnd.Int64N(3e10))}
		input := repair.Input{Text: strings.Repeat(words[rnd.IntN(len(words))], 1+rnd.IntN(1500)) + "."}
		out := run(t, newTask(t, countSchema, model), repair.Job{Input: input, Budget: limits})
		if out.Usage.Tokens() > limits.Tokens || out.Usage.Cost() > limits.USD || len(model.Calls()) > limits.Attempts {
			t.Fatalf("spent %+v ($%v) in %d calls, of %+v", out.Usage, out.Usage.Cost(), len(model.Calls()), limits)
		}
		calls += len(model.Calls())
	}
	if calls < 300 {
		t.Errorf("only %d calls were made", calls)
	}
}

func TestTheCapRisesAfterACutReply(t *testing.T) {
	model := says(`{"n":7,"note":"` + strings.Repeat("baa ", 150) + `"}`)
	task := newTask(t, countSchema, model)
	task.MaxOutput = 100
	out := run(t, task, repair.Job{})
	if out.Status != repair.Repaired || !out.History[0].Cut || model.Calls()[1].MaxOutput != 200 {
		t.Errorf("got %s with a second cap of %d", summary(out), model.Calls()[1].MaxOutput)
	}
}

func TestTimeLimitsCancelACallInFlight(t *testing.T) {
	for _, reason := range []string{"timeout", "deadline"} {
		synctest.Test(t, func(t *testing.T) {
			began := time.Now()
			limits := budget.Limits{Timeout: 10 * time.Second}
			if reason == "deadline" {
				limits = budget.Limits{Deadline: began.Add(10 * time.Second)}
			}
			model := repairtest.Script(turn{Text: `{}`, Delay: 4 * time.Second}, turn{Text: `{"n":7}`, Delay: time.Hour})
			out := run(t, newTask(t, countSchema, paced(model)), repair.Job{Budget: limits})
			expect(t, out, "fallback 1 "+reason)
			if time.Since(began) != 10*time.Second || out.Usage.UnconfirmedTokens == 0 {
				t.Errorf("ended after %v with usage %+v", time.Since(began), out.Usage)
			}
		})
	}
}

func TestTheDeadlineEndsAWait(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		began := time.Now()
		model := repairtest.Script(turn{Status: 429, Header: map[string][]string{"Retry-After": {"50"}}})
		expect(t, run(t, newTask(t, countSchema, paced(model)), repair.Job{Budget: budget.Limits{Deadline: began.Add(5 * time.Second)}}), "fallback 0 deadline")
		if time.Since(began) != 5*time.Second {
			t.Errorf("ended after %v", time.Since(began))
		}
	})
}

func TestASmallVocabularyDoesNotOverrunNearTheLimit(t *testing.T) {
	finnish := repair.Input{Text: strings.Repeat("Seitsemän lammasta seisoo pellolla ja odottaa kärsivällisesti paimentaan. ", 100)}
	model := repairtest.Func(func(c repairtest.Call) turn {
		return turn{Text: "baa", Input: int64(len(c.Text())) * 2 / 5, Output: c.MaxOutput}
	})
	out := run(t, newTask(t, countSchema, model), repair.Job{Input: finnish, Budget: budget.Limits{Attempts: 1, Tokens: 5500}})
	if out.Attempts != 1 || out.Usage.Tokens() > 5500 {
		t.Errorf("%d attempts used %d tokens", out.Attempts, out.Usage.Tokens())
	}
}
