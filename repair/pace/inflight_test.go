package pace_test

import (
	"context"
	"errors"
	"fmt"
	"math/rand/v2"
	"slices"
	"sync"
	"sync/atomic"
	"testing"
	"testing/synctest"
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

// queueingServer answers one call at a time, which next picks. It works on those that were given up too.
type queueingServer struct {
	next    func(waiting int) int
	latency time.Duration
	timeout time.Duration // of its client
	hangsOn string        // a job

	mu        sync.Mutex
	waiting   []chan struct{}
	abandoned int
	hung      int
}

func (s *queueingServer) Profile() repair.Profile { return repair.Profile{Name: "local"} }

func (s *queueingServer) serve(ctx context.Context) {
	for ctx.Err() == nil {
		time.Sleep(s.latency)
		s.mu.Lock()
		if len(s.waiting) > 0 {
			i := s.next(len(s.waiting))
			close(s.waiting[i])
			s.waiting = slices.Delete(s.waiting, i, i+1)
		}
		s.mu.Unlock()
	}
}

func (s *queueingServer) Complete(ctx context.Context, req *repair.Request) (repair.Reply, error) {
	ctx, cancel := req.WithTimeout(ctx, s.timeout)
	defer cancel()
	answered := make(chan struct{})
	s.mu.Lock()
	if req.Messages[0].Text != s.hangsOn {
		s.waiting = append(s.waiting, answered)
	}
	s.mu.Unlock()
	select {
	case <-answered:
		return okReply, nil
	case <-ctx.Done():
		s.mu.Lock()
		defer s.mu.Unlock()
		s.abandoned++
		if req.Messages[0].Text == s.hangsOn {
			s.hung++
			return repair.Reply{}, errHang
		}
		return repair.Reply{}, &repair.CallError{Fault: repair.Down, Cause: "timeout", Unconfirmed: true}
	}
}

// pickers are the orders in which a server may take the calls that wait.
func pickers() map[string]func(waiting int) int {
	all := map[string]func(int) int{
		"oldest": func(int) int { return 0 },
		"newest": func(n int) int { return n - 1 },
	}
	for seed := range uint64(4) {
		all[fmt.Sprintf("any%d ", seed)] = rand.New(rand.NewPCG(seed, 2)).IntN
	}
	return all
}

func TestCallsInAServersQueueAreNotGivenUp(t *testing.T) {
	for order := range pickers() {
		for _, latency := range []time.Duration{time.Second, 3 * time.Second, 7 * time.Second} {
			for _, timeout := range []time.Duration{jobTimeout * 3 / 4, time.Hour} {
				bubble(t, fmt.Sprint(order, latency, timeout), func(t *testing.T, w *world) {
					const jobs = 150
					s := &queueingServer{next: pickers()[order], latency: latency, timeout: timeout}
					w.wg.Go(func() { s.serve(w.ctx) })
					w.submit("t", jobs)
					w.workers(1, 64, pace.Endpoint{Model: s})
					w.expect(t, jobs*latency*11/10, jobs, 0)
					w.expectHolds(t)
					s.mu.Lock()
					defer s.mu.Unlock()
					if s.abandoned > 0 && order == "oldest" || s.abandoned > jobs/10 {
						t.Errorf("%d calls were given up", s.abandoned)
					}
				})
			}
		}
	}
}

func TestACallThatHangsAtASlowServerIsExcusedOnlyOnce(t *testing.T) {
	for order := range pickers() {
		for _, latency := range []time.Duration{time.Second, 3 * time.Second, 7 * time.Second} {
			bubble(t, fmt.Sprint(order, latency), func(t *testing.T, w *world) {
				const jobs = 300
				s := &queueingServer{next: pickers()[order], latency: latency, timeout: time.Hour, hangsOn: "t100"}
				w.wg.Go(func() { s.serve(w.ctx) })
				w.submit("t", jobs)
				w.workers(1, 64, pace.Endpoint{Model: s})
				isInOrder := order == "oldest"
				serving := jobs * latency
				if !isInOrder { // such a server also works on calls that were given up
					serving += serving / 10
				}
				w.expect(t, serving+4*jobTimeout, jobs-1, 1)
				s.mu.Lock()
				defer s.mu.Unlock()
				if s.hung > 2 {
					t.Errorf("the call was sent %d times", s.hung)
				}
				if isInOrder && s.abandoned > 2 {
					t.Errorf("%d calls were given up", s.abandoned)
				}
			})
		}
	}
}

func TestWorkersShareAServerThatQueues(t *testing.T) {
	tests := []struct {
		workers, concurrency int
		latency              time.Duration
	}{
		{workers: 2, latency: jobTimeout / 8 / 2},
		{workers: 4, latency: jobTimeout / 8 / 4},
		{workers: 2, concurrency: 1, latency: jobTimeout * 9 / 10 / 2},
		{workers: 8, concurrency: 1, latency: jobTimeout * 9 / 10 / 8},
	}
	for _, tt := range tests {
		bubble(t, fmt.Sprint(tt), func(t *testing.T, w *world) {
			const jobs = 600
			s := &queueingServer{next: pickers()["oldest"], latency: tt.latency, timeout: time.Hour}
			w.wg.Go(func() { s.serve(w.ctx) })
			w.submit("t", jobs)
			w.workers(tt.workers, 64, pace.Endpoint{Model: s, Concurrency: tt.concurrency})
			w.expect(t, jobs*tt.latency*11/10, jobs, 0)
			w.expectHolds(t)
		})
	}
}

func TestAModelThatPanicsStopsNoLaterCall(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		script := []error{nil, err500, nil, err500, err500, nil} // nil panics: in a call, its canary and a probe
		model := pace.NewFleet(pace.FleetConfig{}).Model(pace.Endpoint{Concurrency: 1, Model: modelFunc(func() error {
			if len(script) == 0 {
				return nil
			}
			err := script[0]
			script = script[1:]
			if err == nil {
				panic("a bug")
			}
			return err
		})})
		complete := func() (err error) {
			defer func() {
				if recover() != nil {
					err = errors.New("panicked")
				}
			}()
			ctx, cancel := context.WithTimeout(t.Context(), time.Minute)
			defer cancel()
			_, err = model.Complete(ctx, request("job"))
			return err
		}
		got := fmt.Sprint(complete(), complete(), complete(), complete())
		if got != "panicked panicked panicked <nil>" {
			t.Error(got)
		}
	})
}

type modelFunc func() error

func (modelFunc) Profile() repair.Profile { return repair.Profile{} }

func (f modelFunc) Complete(context.Context, *repair.Request) (repair.Reply, error) {
	return okReply, f()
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
