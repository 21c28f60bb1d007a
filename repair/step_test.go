package repair_test

import (
	"encoding/json"
	"strings"
	"testing"

	"github.com/emend/emend/budget"
	"github.com/emend/emend/repair"
	"github.com/emend/emend/repair/repairtest"
)

func nextCall(t *testing.T, task *repair.Task, job repair.Job) repair.Call {
	t.Helper()
	calls, out, err := task.Next(t.Context(), job)
	if len(calls) != 1 || out != nil || err != nil {
		t.Fatalf("got %d calls, outcome %+v, error %v", len(calls), out, err)
	}
	return calls[0]
}

func reloaded(t *testing.T, s *repair.State) (state repair.State) {
	t.Helper()
	saved, err := json.Marshal(s)
	if err == nil {
		err = json.Unmarshal(saved, &state)
	}
	if err != nil {
		t.Fatal(err)
	}
	return state
}

func TestAReplyCanBeReceivedByAnotherProcess(t *testing.T) {
	model := says("never asked")
	model.Price = price
	task := newTask(t, countSchema, model)
	job := repair.Job{Input: sheep, State: new(repair.State)}
	call := nextCall(t, task, job)
	job.State.Send(call.ID)

	job.State = new(reloaded(t, job.State))
	if calls, out, err := task.Next(t.Context(), job); calls != nil || out != nil || err != nil {
		t.Fatalf("while the call is out: %v, %v, %v", calls, out, err)
	}
	for range 2 {
		job.State.Receive(call.ID, repair.Reply{Text: `{"n":7}`, Usage: budget.Usage{InputTokens: 300, OutputTokens: 60}}, nil)
	}
	_, out, err := task.Next(t.Context(), job)
	if err != nil {
		t.Fatal(err)
	}
	expect(t, *out, `first_try 1 {"n":7}`)
	if out.Usage.USD.String() != "0.00024" || out.Usage.UnconfirmedTokens != 0 || len(model.Calls()) != 0 {
		t.Errorf("usage %+v after %d calls", out.Usage, len(model.Calls()))
	}
}

func TestALostCallIsReportedInTokensAndMoney(t *testing.T) {
	model := says(`{"n":7}`)
	model.Price = price
	task := newTask(t, countSchema, model)
	job := repair.Job{Input: sheep, State: new(repair.State)}
	call := nextCall(t, task, job)
	job.State.Send(call.ID)
	for name, state := range map[string]repair.State{"planned": reloaded(t, job.State), "not yet planned": repair.Started()} {
		u := run(t, task, repair.Job{State: &state}).Usage
		if worst := call.Reserved.Worst; u.UnconfirmedTokens != worst.Tokens || u.UnconfirmedUSD != worst.USD || worst.USD == 0 {
			t.Errorf("%s: usage %+v, want %+v unconfirmed", name, u, worst)
		}
	}
}

func TestAChangedTaskJudgesTheSavedRepliesAnew(t *testing.T) {
	stopAfterOneAttempt := func() *repair.State {
		old := newTask(t, countSchema, says(`{"n":-1}`))
		old.Version = "old"
		job := repair.Job{Input: sheep, State: new(repair.State)}
		call := nextCall(t, old, job)
		job.State.Receive(call.ID, repair.Reply{Text: `{"n":-1}`, Usage: budget.Usage{InputTokens: 90, OutputTokens: 10}}, nil)
		nextCall(t, old, job)
		return job.State
	}

	model := repairtest.Script(turn{Text: `{"n":-2}`, Input: 190, Output: 10})
	looser := newTask(t, strings.Replace(countSchema, `,"minimum":0`, "", 1), model)
	expect(t, run(t, looser, repair.Job{State: stopAfterOneAttempt()}), `first_try 1 {"n":-1}`)

	other := newTask(t, strings.Replace(countSchema, `"minimum":0`, `"multipleOf":2`, 1), model)
	out := run(t, other, repair.Job{State: stopAfterOneAttempt()})
	expect(t, out, `repaired 2 {"n":-2}`)
	messages := model.Calls()[0].Messages
	feedback := messages[len(messages)-1].Text
	if !strings.Contains(feedback, "multiple") || strings.Contains(feedback, "at least") || out.Usage.Tokens() != 300 {
		t.Errorf("%d tokens, with the feedback %q", out.Usage.Tokens(), feedback)
	}
}

// billing is a model that says what it has learnt of its provider's bills.
type billing struct {
	repair.Model
	profile repair.Profile
}

func (m billing) Profile() repair.Profile { return m.profile }

func TestWhatAModelIsKnownToBillIsReserved(t *testing.T) {
	const limit = 6000
	input := repair.Input{Text: strings.Repeat("Seven sheep stand in the field. ", 190)}
	for name, profile := range map[string]repair.Profile{
		"reasoning outside the cap": {ExtraOutput: 1000, TokensPerByte: 0.3},
		"a coarse vocabulary":       {TokensPerByte: 0.7},
	} {
		model := repairtest.Func(func(c repairtest.Call) turn {
			return turn{Text: "baa", Input: int64(float64(len(c.Text())) * profile.TokensPerByte), Output: c.MaxOutput}
		})
		task := newTask(t, countSchema, billing{model, profile})
		out := run(t, task, repair.Job{Input: input, Budget: budget.Limits{Attempts: 1, Tokens: limit}})
		if billed := out.Usage.Tokens() + profile.ExtraOutput; out.Attempts != 1 || billed > limit {
			t.Errorf("%s: %d attempts were billed %d tokens", name, out.Attempts, billed)
		}
	}
}

func TestAJobLosesAtMostEightCalls(t *testing.T) {
	task := newTask(t, countSchema, says(""))
	job := repair.Job{Input: sheep, State: new(repair.State)}
	for range 8 {
		cut := &repair.CallError{Fault: repair.Down, Unconfirmed: true, Blame: repair.BlameProvider}
		job.State.Receive(nextCall(t, task, job).ID, repair.Reply{}, cut)
	}
	expect(t, run(t, task, job), "fallback 0 provider")
}
