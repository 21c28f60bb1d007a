package telemetry

import (
	"context"
	"fmt"
	"io/fs"
	"math"
	"net"
	"os"
	"path/filepath"
	"regexp"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/nats-io/nats.go"

	"github.com/emend/emend/budget"
	"github.com/emend/emend/consumer"
	"github.com/emend/emend/consumer/wire"
	"github.com/emend/emend/internal/natstest"
	"github.com/emend/emend/internal/store"
	"github.com/emend/emend/repair"
)

func wantSeries(t *testing.T, got, want map[string]float64) {
	t.Helper()
	for name, value := range want {
		if have, ok := got[name]; !ok || math.Abs(have-value) > 1e-9 {
			t.Errorf("%s = %v (present: %t), want %v", name, have, ok, value)
		}
	}
}

func TestMetricsCountWhatHappened(t *testing.T) {
	m := NewMetrics("test")
	r := startRig(t, m, nil, right, limited, wrong, right, wrong)
	before := scrape(m)
	for _, id := range []string{"first try", "repaired", "fallback", "first try"} {
		r.answer(id, nil)
	}
	natstest.Eventually(t, "an empty queue", func() bool {
		s := scrape(m)
		return s[`emend_review_items{task="mood"}`] == 1 && s[`emend_backlog_jobs{state="running",task="mood"}`]+s[`emend_backlog_jobs{state="queued",task="mood"}`] == 0
	})
	r.stop()

	after, want := scrape(m), map[string]float64{
		`emend_jobs_total{status="first_try",task="mood"}`:      1,
		`emend_jobs_total{status="rescued",task="mood"}`:        0,
		`emend_jobs_total{status="repaired",task="mood"}`:       1,
		`emend_jobs_total{status="fallback",task="mood"}`:       1,
		`emend_fallbacks_total{reason="attempts",task="mood"}`:  1,
		`emend_attempts_total{task="mood"}`:                     5,
		`emend_tokens_total{kind="input",task="mood"}`:          500,
		`emend_tokens_total{kind="output",task="mood"}`:         50,
		`emend_cost_usd_total{task="mood"}`:                     0.5,
		`emend_repair_cost_usd_total{task="mood"}`:              0.2,
		`emend_job_duration_seconds_count{task="mood"}`:         3,
		`emend_calls_total{model="fast",result="ok"}`:           5,
		`emend_calls_total{model="fast",result="rate_limited"}`: 1,
		`emend_call_duration_seconds_count{model="fast"}`:       5,
		`emend_calls_in_flight{model="fast"}`:                   0,
		`emend_review_items{task="mood"}`:                       1,
	}
	wantSeries(t, after, want)
	if age := after[`emend_review_oldest_age_seconds{task="mood"}`]; age <= 0 || age > 600 {
		t.Errorf("the review item is %v s old", age)
	}
	for name := range want {
		want[name] = 0
	}
	wantSeries(t, before, want)
}

func TestMetricsCountTheLinesOfBatches(t *testing.T) {
	m := NewMetrics("test")
	r := startRigAt(t, budget.Batch, m, nil, limited, wrong, right)
	r.answer("repaired", nil)
	r.stop()
	wantSeries(t, scrape(m), map[string]float64{
		`emend_calls_total{model="fast",result="ok"}`:           2,
		`emend_calls_total{model="fast",result="rate_limited"}`: 1,
		`emend_call_duration_seconds_count{model="fast"}`:       0,
		`emend_tokens_total{kind="input",task="mood"}`:          200,
		`emend_tokens_total{kind="output",task="mood"}`:         20,
		`emend_cost_usd_total{task="mood"}`:                     0.1,
		`emend_repair_cost_usd_total{task="mood"}`:              0.05,
	})
}

func TestMadeUpTasksShareOneLabel(t *testing.T) {
	m := NewMetrics("test")
	r := startRig(t, m, nil, right)
	for i := range 30 {
		_, err := natstest.JetStream(r.store).Publish(t.Context(), fmt.Sprintf("emend.jobs.%s%d", []string{"made-up", "MADE/UP"}[i%2], i), []byte("{}"))
		must(t, err)
	}
	series := scrape(m)
	natstest.Eventually(t, "the backlog", func() bool {
		series = scrape(m)
		return series[`emend_backlog_jobs{state="queued",task="(unknown)"}`] == 30
	})
	for name := range series {
		if strings.Contains(strings.ToLower(name), "made") {
			t.Errorf("a producer made the series %s", name)
		}
	}
}

func TestHoldsThatDifferInNoLabelAreOneSeries(t *testing.T) {
	m := NewMetrics("test")
	m.AddTask("a")
	m.AddTask("b")
	m.WatchHolds(func() map[string][]consumer.Hold {
		return map[string][]consumer.Hold{"a": {{Cause: "paused", Cure: "one"}, {Cause: "paused", Cure: "two"}}}
	})
	wantSeries(t, scrape(m), map[string]float64{
		`emend_held{task="a"}`: 1, `emend_held{task="b"}`: 0, `emend_holds{cause="paused",lasting="false",model="",task="a"}`: 1,
	})
}

// mutedConn stops sending once it is muted, as a link does that has died unnoticed.
type mutedConn struct {
	net.Conn
	muted context.Context
}

func (c *mutedConn) Dial(network, address string) (_ net.Conn, err error) {
	c.Conn, err = net.Dial(network, address)
	return c, err
}

func (c *mutedConn) Write(p []byte) (int, error) {
	if c.muted.Err() != nil {
		return len(p), nil
	}
	return c.Conn.Write(p)
}

func TestScrapesDoNotWaitForASilentBroker(t *testing.T) {
	muted, mute := context.WithCancel(t.Context())
	defer mute()
	nc, err := nats.Connect(natstest.Start(t).URL, nats.SetCustomDialer(&mutedConn{muted: muted}))
	must(t, err)
	defer nc.Close()
	s, err := store.Open(t.Context(), nc, wire.Layout{})
	must(t, err)
	must(t, s.Prepare(t.Context()))
	m := NewMetrics("test")
	m.WatchQueue(s)

	mute()
	sent := nc.Stats().OutMsgs
	var scrapes sync.WaitGroup
	for range 4 {
		scrapes.Go(func() { wantSeries(t, scrape(m), map[string]float64{"emend_queue_read": 0}) })
	}
	scrapes.Wait()
	if n := nc.Stats().OutMsgs - sent; n != 1 {
		t.Errorf("four scrapes sent %d requests, want 1", n)
	}
}

func TestABrokersClockAheadIsNoNegativeTime(t *testing.T) {
	m := NewMetrics("test")
	m.End(t.Context(), &wire.Outcome{Task: "a", Outcome: repair.Outcome{Status: repair.FirstTry}}, time.Now().Add(time.Hour))
	wantSeries(t, scrape(m), map[string]float64{`emend_job_duration_seconds_sum{task="a"}`: 0})
}

// escalated is an outcome whose second call was an escalation, and no repair.
func escalated() *wire.Outcome {
	paid := repair.Attempt{Confidence: new(0.5), Usage: budget.Usage{USD: new(budget.Dollar)}}
	return &wire.Outcome{Task: "scored", Outcome: repair.Outcome{
		Status: repair.Fallback, Reason: repair.ReasonUnsure, Score: repair.Score{Confidence: new(0.5)}, Escalated: true,
		History: []repair.Attempt{paid, paid}, Votes: make([]repair.Attempt, 2),
	}}
}

func TestMetricsCountScoresVotesAndEscalations(t *testing.T) {
	m := NewMetrics("test")
	m.End(t.Context(), escalated(), time.Now())
	wantSeries(t, scrape(m), map[string]float64{
		`emend_fallbacks_total{reason="unsure",task="scored"}`: 1,
		`emend_confidence_sum{task="scored"}`:                  0.5,
		`emend_escalations_total{task="scored"}`:               1,
		`emend_votes_total{task="scored"}`:                     2,
		`emend_repair_cost_usd_total{task="scored"}`:           0,
	})
}

func TestDeployAndDocsNameRealMetrics(t *testing.T) {
	m := NewMetrics("test")
	m.End(t.Context(), escalated(), time.Now())
	r := startRig(t, m, nil, right)
	must(t, r.store.Fleet.Pause(t.Context(), "mood", store.Pause{Hold: store.Hold{Cause: "paused"}}))
	exposed := map[string]bool{}
	natstest.Eventually(t, "all gauges", func() bool {
		for series := range scrape(m) {
			name, _, _ := strings.Cut(series, "{")
			exposed[name], exposed[strings.TrimSuffix(name, "_bucket")] = true, true
		}
		return exposed["emend_holds"] && exposed["emend_review_items"]
	})

	files := []string{"../../docs/operations.md", "../../docs/deploy.md"}
	must(t, filepath.WalkDir("../../deploy", func(path string, _ fs.DirEntry, err error) error {
		if ext := filepath.Ext(path); ext == ".yaml" || ext == ".json" {
			files = append(files, path)
		}
		return err
	}))
	documented := map[string]bool{}
	for i, file := range files {
		text, err := os.ReadFile(file)
		must(t, err)
		for _, name := range regexp.MustCompile(`\bemend_[a-z_]+`).FindAllString(string(text), -1) {
			if documented[name] = documented[name] || i == 0; !exposed[name] {
				t.Errorf("%s names %s, which no worker exposes", file, name)
			}
		}
	}
	families, err := m.registry.Gather()
	must(t, err)
	for _, f := range families {
		if strings.HasPrefix(f.GetName(), "emend_") && !documented[f.GetName()] {
			t.Errorf("%s lacks %s", files[0], f.GetName())
		}
	}
}

func TestARecheckCountsOnlyIfItEndsInReview(t *testing.T) {
	m := NewMetrics("test")
	for _, o := range []repair.Outcome{
		{Status: wire.StatusApproved}, {Status: wire.StatusDiscarded}, {Status: repair.FirstTry},
		{Status: repair.Fallback, Reason: wire.ReasonOutdated},
	} {
		m.End(t.Context(), &wire.Outcome{Task: "mood", Outcome: o, Rechecked: true}, time.Now())
	}
	wantSeries(t, scrape(m), map[string]float64{
		`emend_jobs_total{status="first_try",task="mood"}`:     0,
		`emend_fallbacks_total{reason="outdated",task="mood"}`: 1,
	})
}

func TestACopyOfAnApprovalIsCounted(t *testing.T) {
	m := NewMetrics("test")
	approval := &wire.Outcome{Task: "mood", Key: wire.Key("a"), Outcome: repair.Outcome{Status: wire.StatusApproved}}
	m.End(t.Context(), approval.Copy(), time.Now())
	wantSeries(t, scrape(m), map[string]float64{`emend_jobs_total{status="approved",task="mood"}`: 1})
}
