//go:build linux

package faults

import (
	"context"
	"math/rand/v2"
	"net/http"
	"net/http/httptest"
	"os"
	"strings"
	"testing"
	"time"

	"github.com/emend/emend/repair/repairtest"
)

var batchPlans = map[string]plan{
	"batches":      {jobs: 1000, faults: 15, haste: 2, limit: 2 * time.Minute},
	"batches-long": {jobs: 20_000, faults: 100, haste: 1, limit: 8 * time.Minute},
}

// newBatchProvider has its jobs answered in batches, each by the plan that it is given.
func newBatchProvider(jobs []job, settings string, plan func(repairtest.Batch) repairtest.BatchPlan) *provider {
	for i := range jobs {
		jobs[i].delay = 0
	}
	p := &provider{jobs: jobs, settings: ", tier: batch" + settings}
	p.batches = repairtest.NewBatches(http.HandlerFunc(p.serveChat))
	p.batches.Plan = plan
	p.batches.PageSize = 20
	return p
}

// serveBatches meets the provider's trouble on every route. A request whose answer is dropped has its effect.
func (p *provider) serveBatches(w http.ResponseWriter, r *http.Request) {
	trouble := p.trouble.Load()
	switch {
	case trouble == nil || strings.HasSuffix(r.URL.Path, "/completions"):
		p.batches.ServeHTTP(w, r)
	case trouble.Drop:
		p.batches.ServeHTTP(httptest.NewRecorder(), r)
		panic(http.ErrAbortHandler)
	default:
		w.WriteHeader(trouble.Status)
	}
}

// mishandle has about every third batch meet one of the providers' traps.
func mishandle(b repairtest.Batch) repairtest.BatchPlan {
	rng := rand.New(rand.NewPCG(*seed, uint64(b.N)))
	plan := repairtest.BatchPlan{Delay: spell(rng) / 2, Ahead: rng.IntN(b.Lines + 1)}
	switch rng.IntN(12) {
	case 0:
		plan.Expire = true
	case 1:
		plan.Fail = "server_error"
	case 2:
		plan.Drop = true
		plan.Unlisted = 2
	case 3:
		plan.Status = http.StatusBadGateway
		plan.CreateAnyway = true
	}
	return plan
}

// In batches even a crash is no excuse: a job is billed just what its outcome has used.
func TestNoLineOfABatchIsPaidForTwiceUnderFaults(t *testing.T) {
	p, ok := batchPlans[os.Getenv(runEnv)]
	if !ok {
		t.Skip("set " + runEnv + " to batches or batches-long")
	}
	r := newRig(t, 3, newBatchProvider(newJobs(*seed, p.jobs), ", batch: {gather: 1s, poll: 500ms}", mishandle), false)
	outcomes := r.runAndCheck(p)
	for i := range r.provider.jobs {
		j := &r.provider.jobs[i]
		if found := outcomes[j.id()]; len(found) > 0 && found[0].Usage.Tokens() != j.billed.Load() {
			t.Errorf("paid for twice: %s", describe(j, found))
		}
	}
	endings := map[string]int{}
	for _, b := range r.provider.batches.All() {
		endings[b.Status]++
	}
	t.Log("batches:", endings)
	if files := r.provider.batches.Files(); len(files) > 0 {
		t.Errorf("left at the provider: %v", files)
	}
}

func (r *rig) hasNoBatches(ctx context.Context) bool {
	batches, err := r.store.Batches.List(ctx, taskName)
	return err == nil && len(batches) == 0
}

// One node, one worker, and a provider that keeps all batches until every job is in one.
func TestJobsThatWaitForBatchesTakeNoMemory(t *testing.T) {
	if os.Getenv(runEnv) != "memory" {
		t.Skip("set " + runEnv + " to memory")
	}
	const waiting, mostMiB = 100_000, 150
	jobs := newJobs(*seed, waiting)
	for i := range jobs {
		jobs[i].large = false
		jobs[i].needs = 1
	}
	finish := make(chan struct{})
	hold := func(repairtest.Batch) repairtest.BatchPlan { return repairtest.BatchPlan{Wait: finish} }
	r := newRig(t, 1, newBatchProvider(jobs, ", batch: {gather: 1m, poll: 5s}", hold), false)
	ctx, cancel := within(t.Context(), 25*time.Minute)
	defer cancel()
	worker := r.workers[0]

	r.feed(ctx, jobs, func(*job) {})
	allSent := until(ctx, func() bool {
		lines := 0
		for _, b := range r.provider.batches.All() {
			lines += b.Lines
		}
		return lines == waiting
	})
	if !allSent {
		t.Fatal("gave up waiting for the batches")
	}
	sending := worker.cpuTime()
	t.Logf("%d jobs wait in %d batches: at most %.1f MiB resident, after %v of CPU",
		waiting, len(r.provider.batches.All()), worker.peakMemory(), sending)
	pass(ctx, 20*time.Second)
	t.Logf("20 s of waiting took %v of CPU", worker.cpuTime()-sending)

	close(finish)
	if !until(ctx, func() bool { return r.messages(ctx, r.store.Outcomes.Stream()) == waiting }) {
		t.Fatal("gave up waiting for the outcomes")
	}
	t.Logf("all are answered: at most %.1f MiB resident, after %v of CPU", worker.peakMemory(), worker.cpuTime())
	if worker.peakMemory() > mostMiB || r.provider.calls.Load() != waiting {
		t.Errorf("want at most %d MiB, and %d calls, not %d", mostMiB, waiting, r.provider.calls.Load())
	}
}
