package pace_test

import (
	"context"
	"fmt"
	"sync/atomic"
	"testing"
	"time"

	"github.com/emend/emend/repair"
	"github.com/emend/emend/repair/pace"
)

// localServer answers so many calls at a time. It queues the others, or with busy turns them away.
type localServer struct {
	slots   chan struct{}
	latency time.Duration
	busy    bool

	failures, inFlight, most atomic.Int64
}

func (s *localServer) Profile() repair.Profile { return repair.Profile{Name: "local"} }

func (s *localServer) Complete(ctx context.Context, _ *repair.Request) (repair.Reply, error) {
	n := s.inFlight.Add(1)
	defer s.inFlight.Add(-1)
	s.most.Store(max(s.most.Load(), n))
	if s.busy && int(n) > cap(s.slots) {
		s.failures.Add(1)
		return repair.Reply{}, &repair.CallError{Fault: repair.Busy, Cause: "busy", Status: 500}
	}
	select {
	case s.slots <- struct{}{}:
		defer func() { <-s.slots }()
		select {
		case <-time.After(s.latency):
			return okReply, nil
		case <-ctx.Done():
		}
	case <-ctx.Done():
	}
	s.failures.Add(1)
	return repair.Reply{}, errHang
}

func TestCallsInFlightAdaptToALocalServer(t *testing.T) {
	for _, busy := range []bool{false, true} {
		for _, slots := range []int{1, 4} {
			for _, latency := range []time.Duration{time.Second, 7 * time.Second} {
				bubble(t, fmt.Sprint(busy, slots, latency), func(t *testing.T, w *world) {
					const jobs = 200
					s := &localServer{slots: make(chan struct{}, slots), latency: latency, busy: busy}
					w.submit("t", jobs)
					w.workers(1, 64, pace.Endpoint{Model: s})
					w.expect(t, jobs*latency/time.Duration(slots)*3/2+jobTimeout, jobs, 0)
					w.expectHolds(t)
					if n := s.failures.Load(); n > 80 {
						t.Errorf("%d calls failed", n)
					}
				})
			}
		}
	}
}

func TestASlowProviderThatDoesNotQueueGetsEveryCall(t *testing.T) {
	bubble(t, "", func(t *testing.T, w *world) {
		w.submit("t", 1280)
		w.workers(1, 64, pace.Endpoint{Model: healthy(10 * time.Second)})
		w.expect(t, 220*time.Second, 1280, 0)
	})
}

func TestConfiguredConcurrencyIsNeverPassed(t *testing.T) {
	bubble(t, "", func(t *testing.T, w *world) {
		s := &localServer{slots: make(chan struct{}, 100), latency: time.Second}
		w.submit("t", 40)
		w.workers(1, 64, pace.Endpoint{Model: s, Concurrency: 4})
		w.expect(t, 11*time.Second, 40, 0)
		if most := s.most.Load(); most != 4 {
			t.Errorf("%d calls were in flight", most)
		}
	})
}
