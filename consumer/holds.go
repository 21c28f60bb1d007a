package consumer

import (
	"slices"
	"sync"
	"sync/atomic"
	"time"
)

var (
	fullHold = Hold{
		Cause: "outcomes_full", Lasting: true,
		Cure: "the outcomes stream is full, so no call is made: raise its limits, or delete results that have been read" +
			"; where a task has `keep`, it may be the object store that is full",
	}
	stallHold = Hold{
		Cause: "check_down",
		Cure:  "a check does not answer: start its validator; the replies are kept meanwhile",
	}
	brokerHold = Hold{
		Cause: "broker_failing",
		Cure:  "the broker is connected but fails requests: check its log and its disk",
	}
)

// condition is a hold that lasts while any job waits in it.
type condition struct{ jobs, since atomic.Int64 }

// enter reports whether the job is the first.
func (c *condition) enter() bool {
	first := c.jobs.Add(1) == 1
	if first {
		c.since.Store(time.Now().UnixNano())
	}
	return first
}

func (c *condition) leave() { c.jobs.Add(-1) }

func (c *condition) active() bool { return c.jobs.Load() > 0 }

// as returns the condition in the words of h, if it is active.
func (c *condition) as(h Hold) []Hold {
	if !c.active() {
		return nil
	}
	h.Since = time.Unix(0, c.since.Load())
	return []Hold{h}
}

// stall is the hold of a lane whose jobs wait for a check. It ends when a reply
// is judged, or when no job has come back to try for a while.
type stall struct {
	mu           sync.Mutex
	since, until time.Time
}

const longestStallDelay = 5 * time.Second

// extend returns how long the stall has lasted.
func (s *stall) extend() time.Duration {
	s.mu.Lock()
	defer s.mu.Unlock()
	now := time.Now()
	if now.After(s.until) {
		s.since = now
	}
	s.until = now.Add(6 * longestStallDelay)
	return now.Sub(s.since)
}

func (s *stall) end() {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.until = time.Time{}
}

func (s *stall) holds() []Hold {
	s.mu.Lock()
	defer s.mu.Unlock()
	if time.Now().After(s.until) {
		return nil
	}
	h := stallHold
	h.Since = s.since
	return []Hold{h}
}

// stalled returns the wait of a job whose check cannot judge now. The longer that has lasted, the later it tries again.
func (l *lane) stalled(deadline time.Time) error {
	age := l.stall.extend()
	if age == 0 { // the check's own error is left out, since it can quote the document
		l.w.log.Warn().Str("task", l.feed.Task).Str("cause", stallHold.Cause).Msg("holding work: " + stallHold.Cure)
		l.w.report.raise()
	}
	delay := min(max(age/3, 100*time.Millisecond), longestStallDelay)
	if !deadline.IsZero() {
		delay = min(delay, time.Until(deadline))
	}
	return &wait{delay: delay, held: true}
}

// Holds says, by task, why work waits in this worker.
func (w *Worker) Holds() map[string][]Hold {
	holds := map[string][]Hold{}
	for _, l := range w.laneList() {
		for _, h := range l.holds() {
			if task := l.feed.Task; !slices.Contains(holds[task], h) {
				holds[task] = append(holds[task], h)
			}
		}
	}
	return holds
}

func (l *lane) holds() []Hold {
	var holds []Hold
	a := l.assignment.Load()
	if p := l.w.state.pause(l.feed.Task, a.version()); p != nil {
		holds = append(holds, p.Hold)
	}
	holds = slices.Concat(holds, l.w.outcomesFull.as(fullHold), l.w.brokerFailing.as(brokerHold), l.stall.holds())
	for _, m := range a.models {
		if m.Batches() != nil {
			holds = append(holds, l.w.batcher.Holds(m.Profile().Name)...)
		}
		for _, h := range m.Holds(l.feed.Task) {
			holds = append(holds, Hold{
				Cause: h.Cause, Cure: h.Cure, Detail: h.Detail, Model: h.Model,
				Since: h.Since, Until: h.Until, Lasting: h.Lasting,
			})
		}
	}
	return holds
}

// handBackAll hands back a task's jobs, except those in a call.
func (w *Worker) handBackAll(task string) {
	for _, l := range w.laneList() {
		if l.feed.Task == task {
			l.handBackAll()
		}
	}
}

func (w *Worker) pauseChanged(task string) {
	for _, l := range w.laneList() {
		if l.feed.Task != task {
			continue
		}
		p := w.state.pause(task, l.assignment.Load().version())
		l.failures.reset()
		if p != nil {
			l.handBackAll()
		}
		if l.feed.Stream == "" {
			w.logPause(task, p)
		}
	}
	w.wakeLanes()
}

func (w *Worker) wakeLanes() {
	for _, l := range w.laneList() {
		l.changed.raise()
	}
	w.report.raise()
}
