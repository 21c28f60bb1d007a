package pace_test

import (
	"testing"
	"time"

	"github.com/emend/emend/repair"
	"github.com/emend/emend/repair/pace"
)

var errNoCapacity = &repair.CallError{Fault: repair.NoCapacity, Cause: "no_capacity", Status: 429}

func TestNoCapacity(t *testing.T) {
	bubble(t, "now and then holds and slows nothing", func(t *testing.T, w *world) {
		refused := map[string]bool{}
		flex := failing(errNoCapacity, time.Minute, func(job string) bool {
			first := !refused[job]
			refused[job] = true
			return first
		})
		flex.profile.Deferred = true
		w.submit("t", 200)
		w.worker(200, "t", pace.Endpoint{Model: flex})
		w.expect(t, 4*time.Minute, 200, 0)
		w.expectHolds(t)
	})
	bubble(t, "is never the fault of a job", func(t *testing.T, w *world) {
		during := between(0, time.Hour)
		flex := failing(errNoCapacity, time.Second, func(job string) bool { return job == "t0" && during(job) })
		w.submit("t", 10)
		w.worker(8, "t", pace.Endpoint{Model: flex})
		w.expect(t, 59*time.Minute, 9, 0)
		w.expect(t, 62*time.Minute, 10, 0)
		if n := flex.count(failed); n > 130 {
			t.Errorf("the job asked %d times in an hour", n)
		}
	})
	bubble(t, "for long lets a stand-in take over", func(t *testing.T, w *world) {
		flex := failing(errNoCapacity, time.Second, between(0, time.Hour))
		standard := failing(nil, time.Second, among())
		w.submit("t", 50)
		w.worker(8, "t", pace.Endpoint{Model: flex, Key: "flex"}, pace.Endpoint{Model: standard})
		w.expect(t, 2*time.Minute, 50, 0)
	})
}
