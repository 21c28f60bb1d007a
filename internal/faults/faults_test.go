//go:build linux

package faults

import (
	"context"
	"fmt"
	"maps"
	"math/rand/v2"
	"net/http"
	"os"
	"slices"
	"strconv"
	"sync"
	"sync/atomic"
	"syscall"
	"time"

	"github.com/emend/emend/consumer/wire"
	"github.com/emend/emend/repair/repairtest"
)

// A fault does its harm, and has undone it when it returns.
type fault struct {
	name string
	do   func(ctx context.Context, rng *rand.Rand)
}

// A track is faults that come one after another. Tracks run side by side.
type track struct {
	faults []fault

	// rest is the mean time between two faults.
	rest time.Duration
}

func (r *rig) tracks() []track {
	tracks := []track{r.nodeTrack(), r.providerTrack(), {[]fault{{"answered jobs sent again", r.resubmit}}, 20 * time.Second}}
	for _, w := range r.workers {
		tracks = append(tracks, w.track())
	}
	return tracks
}

// spell is a time that is as often above the ack wait as below.
func spell(rng *rand.Rand) time.Duration { return between(rng, 0, 2*ackWait) }

func (w *worker) track() track {
	restart := func(s syscall.Signal) func(context.Context, *rand.Rand) {
		return func(context.Context, *rand.Rand) {
			w.end(s)
			w.start()
		}
	}
	sever := func(state *atomic.Bool, atOnce bool) func(context.Context, *rand.Rand) {
		return func(ctx context.Context, rng *rand.Rand) {
			if state.Store(true); atOnce {
				w.link.cut()
			}
			pass(ctx, spell(rng))
			state.Store(false)
			w.link.cut()
		}
	}
	return track{rest: 5 * time.Second, faults: []fault{
		{"worker killed", restart(syscall.SIGKILL)},
		{"worker restarted", restart(syscall.SIGTERM)},
		{"worker frozen", func(ctx context.Context, rng *rand.Rand) {
			w.signal(syscall.SIGSTOP)
			pass(ctx, spell(rng))
			w.signal(syscall.SIGCONT)
		}},
		{"connection cut", sever(&w.link.down, true)},
		{"connection deaf", sever(&w.link.deaf, false)},
	}}
}

// nodeTrack takes one node down at a time, which is what three replicas can bear.
func (r *rig) nodeTrack() track {
	kill := func(find leader) func(context.Context, *rand.Rand) {
		return func(ctx context.Context, rng *rand.Rand) {
			var name string
			if until(ctx, func() bool { name = find(ctx, r); return name != "" && r.healthy(ctx) }) {
				i, _ := strconv.Atoi(name)
				r.nodes[i].end(syscall.SIGKILL)
				pass(ctx, spell(rng))
				r.nodes[i].start()
			}
		}
	}
	return track{rest: 25 * time.Second, faults: []fault{
		{"jobs leader killed", kill(streamLeader(r.store.Queue.Stream()))},
		{"outcomes leader killed", kill(streamLeader(r.store.Outcomes.Stream()))},
		{"checkpoints leader killed", kill(streamLeader(checkpointStream))},
		{"consumer leader killed", kill(consumerLeader)},
		{"meta leader killed", kill(metaLeader)},
	}}
}

func (r *rig) providerTrack() track {
	trouble := func(turn repairtest.Turn) func(context.Context, *rand.Rand) {
		return func(ctx context.Context, rng *rand.Rand) {
			r.provider.trouble.Store(&turn)
			pass(ctx, spell(rng)/2)
			r.provider.trouble.Store(nil)
		}
	}
	return track{rest: 20 * time.Second, faults: []fault{
		{"429 storm", trouble(repairtest.Turn{Status: http.StatusTooManyRequests, Header: http.Header{"Retry-After": {"1"}}})},
		{"outage", trouble(repairtest.Turn{Status: http.StatusServiceUnavailable})},
		{"replies dropped", trouble(repairtest.Turn{Drop: true})},
	}}
}

// resubmit sends jobs that have an outcome. No copy is counted, so any call for them is over budget.
func (r *rig) resubmit(ctx context.Context, rng *rand.Rand) {
	answered := min(r.messages(ctx, r.store.Outcomes.Stream()), len(r.provider.jobs))
	for range 50 {
		j := &r.provider.jobs[int(rng.Float64()*float64(max(answered, 0)))]
		if _, err := r.store.Outcomes.Current(ctx, taskName, wire.Key(j.id())); err == nil {
			r.send(context.WithoutCancel(ctx), j)
		}
	}
}

// havoc counts the faults that have been done.
type havoc struct {
	total   atomic.Int64
	journal *os.File

	mu    sync.Mutex
	kinds map[string]int
}

// wreak runs the tracks until ctx ends, and returns when all harm is undone.
func (h *havoc) wreak(ctx context.Context, r *rig, seed uint64, haste time.Duration) {
	var running sync.WaitGroup
	for i, tr := range r.tracks() {
		running.Go(func() {
			rng, rest := rand.New(rand.NewPCG(seed, uint64(i+1))), tr.rest/haste
			for ctx.Err() == nil {
				for _, k := range rng.Perm(len(tr.faults)) {
					pass(ctx, between(rng, rest/2, rest*3/2))
					h.do(ctx, r, tr.faults[k], rand.New(rand.NewPCG(rng.Uint64(), 0)))
				}
			}
		})
	}
	running.Wait()
}

func (h *havoc) do(ctx context.Context, r *rig, f fault, rng *rand.Rand) {
	if ctx.Err() != nil {
		return
	}
	began := time.Now()
	if f.do(ctx, rng); ctx.Err() != nil {
		return // one that was cut short does not count
	}
	h.mu.Lock()
	defer h.mu.Unlock()
	h.kinds[f.name]++
	fmt.Fprintf(h.journal, "%s %s for %.1f s, after %d calls\n", began.Format(time.TimeOnly), f.name, time.Since(began).Seconds(), r.provider.calls.Load())
	h.total.Add(1)
}

func (h *havoc) String() string {
	s := fmt.Sprintf("%d faults", h.total.Load())
	for _, name := range slices.Sorted(maps.Keys(h.kinds)) {
		s += fmt.Sprintf("\n%7d %s", h.kinds[name], name)
	}
	return s
}
