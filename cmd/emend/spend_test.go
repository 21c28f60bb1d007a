package main

import (
	"fmt"
	"net/http"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"github.com/emend/emend/consumer/wire"
	"github.com/emend/emend/repair/repairtest"
)

// At these prices a billed call costs a cent.
const (
	billedTokens = 1000
	pricedModel  = "models: [{model: m, price: {input: 0, output: 10}}]\n"
	cappedTask   = "{name: n, schema: {type: integer}, max_output_tokens: 1000}"
)

func billed(c repairtest.Call) repairtest.Turn {
	turn := echo(c)
	turn.Output = billedTokens
	return turn
}

// numberRows is a table of n different jobs.
func numberRows(from, n int) string {
	rows := "id,input\n"
	for i := from; i < from+n; i++ {
		rows += fmt.Sprintf("%d,%[1]d\n", i)
	}
	return rows
}

func TestADailyCapHoldsAcrossRunsOneAfterAnotherAndSideBySide(t *testing.T) {
	s := newRunSite(t, billed)
	s.write("n.yaml", cappedTask)
	s.write("emend.yaml", pricedModel+"spend: {day: {usd: 0.20}}")
	start := func(i int) *process {
		file := fmt.Sprintf("%d.csv", i)
		s.write(file, numberRows(100*i, 8))
		return s.start("run", "--task", "n.yaml", file)
	}
	if status := start(0).wait(); status != 0 {
		t.Fatalf("exit status %d under the cap", status)
	}
	for _, p := range []*process{start(1), start(2), start(3)} {
		p.wait()
	}
	last := start(4)
	last.await("spend cap of $0.2")
	if n := len(s.model.Calls()); n > 20 || n < 19 || last.wait() == 0 {
		t.Errorf("%d calls of a cent were made, and the last run ended with status %d", n, last.wait())
	}
}

func TestCallsThatAGatewayLosesCountAgainstTheCap(t *testing.T) {
	var calls atomic.Int64
	s := newRunSite(t, func(c repairtest.Call) repairtest.Turn {
		if c.IsCanary() {
			return repairtest.Turn{Text: "OK"}
		}
		if calls.Add(1)%2 == 1 {
			return repairtest.Turn{Status: http.StatusGatewayTimeout}
		}
		return billed(c)
	})
	s.write("n.yaml", cappedTask)
	s.write("emend.yaml", pricedModel)
	s.write("in.csv", numberRows(0, 100))
	s.run(exitFailed, runArgs("--max-usd", "0.50")...).await("spend cap")
	if n := calls.Load(); n > 50 || n < 45 {
		t.Errorf("%d calls of a cent were made", n)
	}
}

func TestEveryCallThatAKilledRunLosesIsReported(t *testing.T) {
	const rows = 20
	never := make(chan struct{})
	s := newRunSite(t, func(c repairtest.Call) repairtest.Turn {
		if c.N <= rows {
			return repairtest.Turn{Wait: never}
		}
		return echo(c)
	})
	s.write("in.csv", numberRows(0, rows))
	killed := s.start(runArgs()...)
	s.awaitCalls(rows)
	if err := killed.Process.Kill(); err != nil {
		t.Fatal(err)
	}
	killed.wait()

	again := s.run(0, runArgs()...)
	again.await("never answered")
	reported := 0
	for line := range strings.Lines(again.stdout.String()) {
		if o, err := wire.DecodeOutcome([]byte(line)); err == nil && o.Usage.UnconfirmedTokens > 0 {
			reported++
		}
	}
	if reported != rows {
		t.Errorf("%d of %d lost calls are reported", reported, rows)
	}
}

func TestAReloadedSpendCapLetsHeldJobsGoOn(t *testing.T) {
	models := modelConfig(t, repairtest.Func(echo))
	w := startReloadingWorker(t, models+"spend: {day: {tokens: 10}}", anyInteger)
	submit := w.start("submit", "--task", "n", "--wait", "in.csv")
	submit.await("spend_cap")
	w.reload("emend.yaml", models+"spend: {day: {tokens: 100000}}")
	if status := submit.wait(); status != 0 {
		t.Errorf("exit status %d", status)
	}
}

func TestAModelsConcurrencyBoundsItsCallsInFlight(t *testing.T) {
	var inFlight, tooMany atomic.Int64
	s := newRunSite(t, func(c repairtest.Call) repairtest.Turn {
		if inFlight.Add(1) > 2 {
			tooMany.Add(1)
		}
		defer inFlight.Add(-1)
		time.Sleep(10 * time.Millisecond) // the model's work
		return echo(c)
	})
	s.write("emend.yaml", "models: [{model: m, concurrency: 2}]")
	s.write("in.csv", numberRows(0, 30))
	s.run(0, runArgs()...)
	if n := tooMany.Load(); n > 0 {
		t.Errorf("%d calls came while two were in flight", n)
	}
}
