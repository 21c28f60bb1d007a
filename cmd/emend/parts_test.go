package main

import (
	"encoding/json"
	"fmt"
	"regexp"
	"strings"
	"sync/atomic"
	"syscall"
	"testing"

	"github.com/emend/emend/consumer/wire"
	"github.com/emend/emend/internal/natstest"
	"github.com/emend/emend/repair/repairtest"
)

const ledgerTask = "name: ledger\nsplit: {tokens: 500}\nbudget: {tokens: 1000000}\nschema: {type: array, items: {type: string}}\n"

var ledgerRow = regexp.MustCompile(`row \d+ of the ledger`)

func ledgerJob(rows int) (job, value string) {
	var text strings.Builder
	for i := range rows {
		fmt.Fprintf(&text, "row %d of the ledger\n", i)
	}
	return fmt.Sprintf(`{"id":"1","input":%q}`, text.String()), readLedger(text.String())
}

func readLedger(text string) string {
	return `["` + strings.Join(ledgerRow.FindAllString(text, -1), `","`) + `"]`
}

func TestAWorkerThatIsKilledRepeatsNoFinishedPart(t *testing.T) {
	t.Parallel()
	// The first worker makes one call at a time, so when one hangs, the replies before it have been saved.
	const answered = 50
	var calls atomic.Int32
	hangs, never := make(chan struct{}), make(chan struct{})
	model := repairtest.Func(func(c repairtest.Call) repairtest.Turn {
		if c.IsCanary() {
			return repairtest.Turn{Text: "OK"}
		}
		if calls.Add(1) == answered+1 {
			close(hangs)
			return repairtest.Turn{Wait: never}
		}
		return repairtest.Turn{Text: readLedger(c.Input())}
	})
	s := newSite(t, "NATS_URL="+natstest.Start(t).URL, "OPENAI_BASE_URL="+serveModel(t, model))
	t.Cleanup(func() { close(never) })
	job, value := ledgerJob(4000)
	s.write("ledger.yaml", ledgerTask)
	s.write("emend.yaml", "nats: {ack_wait: 3s}")
	s.write("jobs.jsonl", job)

	first := s.start("worker", "--concurrency", "1", "--task", "ledger.yaml", "--model", "m")
	s.run(0, "submit", "--task", "ledger", "jobs.jsonl")
	<-hangs
	first.signal(syscall.SIGKILL)
	first.wait()
	s.start("worker", "--task", "ledger.yaml", "--model", "m")

	var o wire.Outcome
	if err := json.Unmarshal([]byte(s.run(0, "submit", "--task", "ledger", "--wait", "jobs.jsonl").stdout.String()), &o); err != nil {
		t.Fatal(err)
	}
	if string(o.Value) != value || len(o.History) != o.Parts || o.Usage.UnconfirmedTokens == 0 {
		t.Errorf("%s %s: %d replies for %d parts, usage %+v", o.Status, o.Detail, len(o.History), o.Parts, o.Usage)
	}
	if int(calls.Load()) != o.Parts+1 {
		t.Errorf("%d calls for %d parts, of which one was in flight", calls.Load(), o.Parts)
	}
}

func TestAForecastCountsEveryPart(t *testing.T) {
	t.Parallel()
	s := newSite(t)
	job, _ := ledgerJob(4000)
	s.write("jobs.jsonl", job)
	forecast := func(task string) (tokens int64) {
		s.write("ledger.yaml", task)
		var f struct {
			Input int64 `json:"input_tokens"`
		}
		said := s.run(0, "run", "--task", "ledger.yaml", "--forecast", "--json", "jobs.jsonl").stdout.String()
		if err := json.Unmarshal([]byte(said), &f); err != nil {
			t.Fatal(err, said)
		}
		return f.Input
	}
	whole, inParts := forecast(strings.Replace(ledgerTask, "{tokens: 500}", "never", 1)), forecast(ledgerTask)
	if inParts < whole*5/4 || inParts > 2*whole {
		t.Errorf("%d tokens whole, and %d in parts", whole, inParts)
	}
}
