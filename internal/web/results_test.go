package web

import (
	"fmt"
	"testing"
	"time"

	"github.com/chromedp/chromedp/kb"

	"github.com/emend/emend/budget"
	"github.com/emend/emend/consumer/wire"
	"github.com/emend/emend/internal/stats"
	"github.com/emend/emend/repair"
)

const keptTask = `{name: parcel, keep: 1d, schema: {type: object, required: [to], properties: {to: {type: string}}}}`

func TestAResultIsFoundReadAndReopenedAndCountsOnce(t *testing.T) {
	b := newBrowser(t, keptTask)
	for id, to := range map[string]string{"P-1": "Graz", "P-2": "Linz"} {
		b.Answer("for "+to, answer(`{"to":"`+to+`"}`))
		b.Send("parcel", fmt.Sprintf(`{"id":%q,"input":"for %s"}`, id, to))
	}
	b.Send("order", `{"id":"unkept","input":`+right+`}`)
	b.enter()
	b.visit("/dashboard")
	b.see(".lead", "3 of 3 jobs")
	b.visit("/results?q=UNKEPT")
	b.click(".row")
	b.has("[data-dialog=reopen]:disabled")

	b.visit("/results")
	b.press("/graz " + kb.Enter)
	b.until(`[...document.querySelectorAll(".row strong")].map((id) => id.textContent).join() === "P-1"`)
	b.click(".row")
	b.see(".pair", "for Graz")
	b.call(200, "GET /transcript/parcel/"+wire.Key("P-1"), "", "for Graz")
	b.click("[data-dialog=reopen]")
	b.press("disputed" + kb.Enter)
	b.at("P-1")
	b.see(".note", "reopened by support: disputed")
	b.press("a")
	b.wantValue("parcel", "P-1", `{"to":"Graz"}`)
	b.see("h1", "Nothing to review")

	b.call(200, "POST /api/results/parcel/"+wire.Key("P-1")+"/reopen", "", `"id":"P-1"`)
	b.visit("/dashboard")
	b.see(".lead", "2 of 3 jobs")
	b.see(".tiles:not(.lead)", "0 approved")
	read, err := stats.Read(t.Context(), b.Store, stats.Query{})
	if err != nil || read.Jobs != 3 {
		t.Errorf("stats count %d jobs: %v", read.Jobs, err)
	}
	b.see(".tiles:not(.lead)", dollars(read.KnownUSD))
}

func TestResultsArePagedNewestFirst(t *testing.T) {
	t.Parallel()
	s := newSite(t)
	for i := range 300 {
		s.write(&wire.Outcome{ID: fmt.Sprint("r-", i), Outcome: repair.Outcome{Status: repair.FirstTry, Value: []byte(right)}})
	}
	s.call(200, "GET /results", "", "before=251")
	s.call(200, "GET /results?before=251", "", ">r-249<")
	s.call(200, "GET /results?q=R-0&task=order&before=200", "", ">r-0<")
	s.call(200, "GET /results?q=12.5&before=2", "", ">r-0<")
	s.call(200, "GET /results?q=total&before=200", "", "No result was found.")
}

// write stores an outcome of the task order, at its own time if it has one.
func (s *site) write(o *wire.Outcome) {
	o.Task, o.Key = "order", wire.Key(o.ID)
	at := o.Time
	draft, err := s.Store.Outcomes.Draft(s.Context(), o, nil, false)
	s.Must(err)
	if !at.IsZero() {
		o.Time = at
		draft.Data, err = wire.Encode(o)
		s.Must(err)
	}
	s.Must(s.Store.Outcomes.Write(s.Context(), draft, 0))
}

func TestTheDashboardLeadsWithWhatIsAnsweredFor(t *testing.T) {
	b := newBrowser(t)
	now := time.Now()
	cent := budget.Usage{InputTokens: 100, USD: new(budget.Dollar / 100)}
	result := func(id string, ago time.Duration, usage budget.Usage) {
		b.write(&wire.Outcome{ID: id, Time: now.Add(-ago), Outcome: repair.Outcome{Status: repair.FirstTry, Value: []byte(right), Usage: usage}})
	}
	b.write(&wire.Outcome{ID: "open", Time: now.Add(-20 * time.Hour), Outcome: repair.Outcome{Status: repair.Fallback, Reason: repair.ReasonAttempts, Usage: cent}})
	b.enter()
	b.visit("/dashboard")
	b.see(".lead", "0 of 1 job")
	b.see(".lead", "Cost per result –")
	b.see(".lead", "Not known")

	result("too old", 24*time.Hour+2*time.Minute, cent)
	for i, candidate := range []string{right, right, right, wrong} {
		at := now.Add(-10 * time.Hour)
		audited := wire.Earlier{Reason: repair.ReasonFlagged, Usage: cent, Time: at, Audit: &repair.Audit{}, Candidate: []byte(candidate), Seq: uint64(1000 + i)}
		b.write(&wire.Outcome{
			ID: fmt.Sprint("audit-", i), Fingerprint: fmt.Sprint(i), Time: at, Earlier: []wire.Earlier{audited},
			Outcome: repair.Outcome{Status: wire.StatusApproved, Value: []byte(right)},
		})
	}
	for i := range 14 {
		result(fmt.Sprint("priced-", i), 5*time.Hour, cent)
	}
	result("unpriced", 5*time.Hour, budget.Usage{InputTokens: 190})
	b.visit("/dashboard")
	b.see(".lead", "75.0%15 of 20 jobs")
	b.see(".lead", "25.0%")
	b.see(".lead", "with 95% confidence · 1 of 4 audited in the task order")
	b.see(".lead", dollars(budget.Dollar/100)+"and 10 tokens whose price is unknown")
	b.see(".tiles:not(.lead)", dollars(19*budget.Dollar/100)+"and 190 tokens whose price is unknown")
	b.until(`[...document.querySelectorAll(".trend td:is(:nth-child(2), :nth-child(3))")].map((cell) => cell.textContent.trim()).join() === "4,0.0%,4,100.0%"`)
	b.look("lead")
}
