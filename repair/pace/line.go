package pace

import (
	"context"
	"slices"
	"time"

	"github.com/emend/emend/repair/pace/internal/limiter"
)

const (
	// backlog is how long the line at a rate limit should take to serve.
	backlog = 400 * time.Millisecond

	// patience is how long a job stays in a line that is longer than that, or waits for room under a spend cap.
	patience = 2 * time.Second
)

// line has the calls that wait for an endpoint's rate limit, or for a place among its calls in flight.
type line struct {
	// turns has the tasks with waiting calls, the next to be served first. Each task's calls are oldest first.
	turns  []string
	byTask map[string][]*Permit
	length int
	timer  *time.Timer
}

func (l *line) add(p *Permit) {
	if l.byTask == nil {
		l.byTask = map[string][]*Permit{}
	}
	if len(l.byTask[p.task]) == 0 {
		l.turns = append(l.turns, p.task)
	}
	l.byTask[p.task] = append(l.byTask[p.task], p)
	l.length++
}

func (l *line) first() *Permit { return l.byTask[l.turns[0]][0] }

// advance takes the first call out, and gives the turn to the next task.
func (l *line) advance() {
	task := l.turns[0]
	l.turns = l.turns[1:]
	l.byTask[task] = l.byTask[task][1:]
	if len(l.byTask[task]) > 0 {
		l.turns = append(l.turns, task)
	}
	l.length--
}

// remove takes the matching calls out unsent, and wakes them.
func (l *line) remove(match func(*Permit) bool) {
	for task, permits := range l.byTask {
		l.byTask[task] = slices.DeleteFunc(permits, func(p *Permit) bool {
			if !match(p) {
				return false
			}
			l.length--
			close(p.leftLine)
			return true
		})
	}
	l.turns = slices.DeleteFunc(l.turns, func(task string) bool { return len(l.byTask[task]) == 0 })
}

// awaitTurn returns once the call is started, or with an error if it is not to be.
func (p *Permit) awaitTurn(ctx context.Context) error {
	e := p.route.endpoint
	p.size = limiter.Size{Input: float64(p.req.Bound()), Output: float64(p.req.MaxOutput)}
	if e.startOrEnqueue(p) {
		return nil
	}
	var impatience <-chan time.Time
	if p.impatient {
		impatience = time.Tick(patience)
	}
	for {
		select {
		case <-p.leftLine:
			if p.started.IsZero() {
				return &WaitError{Until: time.Now(), Held: true}
			}
			return nil
		case <-impatience:
			e.dismissSurplus(p)
		case <-ctx.Done():
			e.dismiss(p)
			return ctx.Err()
		}
	}
}

// startOrEnqueue reports whether the call could start at once.
func (e *endpoint) startOrEnqueue(p *Permit) bool {
	e.fleet.mu.Lock()
	defer e.fleet.mu.Unlock()
	now := time.Now()
	if e.line.length == 0 && !e.inFlight.Full() && e.wait(p, now) <= 0 {
		e.start(p, now)
		return true
	}
	p.leftLine = make(chan struct{})
	e.line.add(p)
	if e.line.length == 1 {
		e.dispatch(now)
	}
	if e.want == 0 { // the others may be using this worker's share
		e.fleet.reportSoon()
	}
	return false
}

func (e *endpoint) wait(p *Permit, now time.Time) time.Duration {
	return max(e.limiter.Wait(p.size, now), e.inFlight.Wait(now), e.waitForBill(p, now))
}

func (e *endpoint) start(p *Permit, now time.Time) {
	p.started = now
	e.lastStart = now
	p.outagesBefore = e.outages
	p.taken = e.limiter.Take(p.size, now)
	p.flight = e.inFlight.Start(e.rampGrowth(), now)
	e.demand.Sent()
}

// rampGrowth is the time in which calls in flight may grow by a factor of e. News
// of trouble is slower in a fleet, and slower still where the board or the machine lags.
func (e *endpoint) rampGrowth() time.Duration {
	const quickest, slowest = 30 * time.Millisecond, 300 * time.Millisecond
	return min(time.Duration(min(e.workers, 3))*max(quickest, 2*e.fleet.board.lag), slowest)
}

// dispatch starts every waiting call whose time has come. It runs again when a
// call ends or the wait is over.
func (e *endpoint) dispatch(now time.Time) {
	for e.line.length > 0 && !e.inFlight.Full() {
		p := e.line.first()
		if wait := e.wait(p, now); wait > 0 {
			e.dispatchAfter(min(wait, busyInterval)) // the pace can quicken meanwhile
			return
		}
		e.line.advance()
		e.start(p, now)
		close(p.leftLine)
		e.fleet.changed.raise()
	}
}

func (e *endpoint) dispatchAfter(wait time.Duration) {
	if e.line.timer != nil {
		e.line.timer.Reset(wait)
		return
	}
	e.line.timer = time.AfterFunc(wait, func() {
		e.fleet.mu.Lock()
		defer e.fleet.mu.Unlock()
		e.dispatch(time.Now())
	})
}

// dismiss takes a call out of the line, if it is still there.
func (e *endpoint) dismiss(p *Permit) {
	e.fleet.mu.Lock()
	defer e.fleet.mu.Unlock()
	e.line.remove(func(q *Permit) bool { return q == p })
	e.dispatch(time.Now())
}

// dismissSurplus takes a call out of the line if it stands further back than the line should be long.
func (e *endpoint) dismissSurplus(p *Permit) {
	e.fleet.mu.Lock()
	defer e.fleet.mu.Unlock()
	if slices.Index(e.line.byTask[p.task], p) >= e.lineShare(p.task, time.Now()) {
		e.line.remove(func(q *Permit) bool { return q == p })
	}
}

// dismissHeld takes the calls that a hold now stops out of the line.
func (e *endpoint) dismissHeld(now time.Time) {
	e.line.remove(func(p *Permit) bool { return p.isHeld(now) })
}

// lineShare is how many calls of a task should wait in the line.
func (e *endpoint) lineShare(task string, now time.Time) int {
	tasks := len(e.line.turns)
	if len(e.line.byTask[task]) == 0 {
		tasks++
	}
	soon := min(e.limiter.CallsWithin(backlog, now), e.inFlight.Max())
	return max(soon/tasks, 2)
}

// room is how many more of the task's jobs would be sent soon.
func (e *endpoint) room(task string, now time.Time) int {
	return max(e.lineShare(task, now)-len(e.line.byTask[task]), 0)
}
