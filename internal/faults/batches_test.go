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
// Some jobs with a near deadline make ordinary calls, before the others wait and beside them.
func TestJobsThatWaitForBatchesTakeNoMemory(t *testing.T) {
	if os.Getenv(runEnv) != "memory" {
		t.Skip("set " + runEnv + " to memory")
	}
	const waiting, ordinary, mostMiB = 100_000, 2000, 150
	jobs := newJobs(*seed, waiting+2*ordinary)
	for i := range jobs {
		jobs[i].large = false
		jobs[i].needs = 1
		if i >= waiting {
			jobs[i].deadline = time.Now().Add(time.Hour)
		}
	}
	finish := make(chan struct{})
	hold := func(repairtest.Batch) repairtest.BatchPlan { return repairtest.BatchPlan{Wait: finish} }
	r := newRig(t, 1, newBatchProvider(jobs, ", batch: {gather: 1m, poll: 5s}", hold), false)
	ctx, cancel := within(t.Context(), 25*time.Minute)
	defer cancel()
	hasOutcomes := func(n int) func() bool {
		return func() bool { return r.messages(ctx, r.store.Outcomes.Stream()) == n }
	}
	feed := func(jobs []job) func() { return func() { r.feed(ctx, jobs, func(*job) {}) } }
	allSent := func() bool {
		lines := 0
		for _, b := range r.provider.batches.All() {
			lines += b.Lines
		}
		return lines == waiting
	}

	r.measure(ctx, "ordinary jobs alone", feed(jobs[waiting:waiting+ordinary]), hasOutcomes(ordinary))
	r.measure(ctx, "sending", feed(jobs[:waiting]), allSent)
	t.Logf("%d jobs wait in %d batches", waiting, len(r.provider.batches.All()))
	r.measure(ctx, "waiting", func() { pass(ctx, 20*time.Second) }, allSent)
	r.measure(ctx, "ordinary jobs beside them", feed(jobs[waiting+ordinary:]), hasOutcomes(2*ordinary))
	r.measure(ctx, "collecting", func() { close(finish) }, hasOutcomes(len(jobs)))

	if peak, calls := r.workers[0].peakMemory(), int(r.provider.calls.Load()); peak > mostMiB || calls != len(jobs) {
		t.Errorf("got %.1f MiB and %d calls, want at most %d MiB and %d calls", peak, calls, mostMiB, len(jobs))
	}
}

// measure logs what a step takes of a rig with one node and one worker.
func (r *rig) measure(ctx context.Context, step string, begin func(), isDone func() bool) {
	worker, node := r.workers[0], r.nodes[0]
	began, workerCPU, nodeCPU := time.Now(), worker.cpuTime(), node.cpuTime()
	begin()
	if !until(ctx, isDone) {
		r.t.Fatalf("%s: gave up after %v", step, time.Since(began))
	}
	r.t.Logf("%s: %v; worker: %v of CPU, at most %.1f MiB resident; server: %v, %.1f MiB",
		step, time.Since(began).Round(10*time.Millisecond),
		worker.cpuTime()-workerCPU, worker.peakMemory(), node.cpuTime()-nodeCPU, node.peakMemory())
}
