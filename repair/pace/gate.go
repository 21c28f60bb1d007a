package pace

import (
	"cmp"
	"slices"
	"time"

	"github.com/emend/emend/repair"
)

const (
	// backlog is how long the line at a rate limit should take to serve.
	backlog = 400 * time.Millisecond

	// longPause is where a rate limit becomes a hold.
	longPause = 5 * time.Second
)

// gate stands before one endpoint key, and lets calls through at its pace.
type gate struct {
	fleet      *Fleet
	key, model string
	throttle   throttle

	endpoint *health
	healths  map[string]*health // by task; the endpoint's own is under ""

	lines  []*line // tasks with waiters, next to be served first
	queued int
	timer  *time.Timer
	ramp   ramp
	sent   int
	demand demand
}

// line is one task's waiters, oldest first.
type line struct {
	task    string
	tickets []*ticket
}

type ticket struct {
	call  *call
	ready chan struct{}
}

func (t *ticket) called() bool {
	select {
	case <-t.ready:
		return true
	default:
		return false
	}
}

func newGate(f *Fleet, key, model string) *gate {
	g := &gate{fleet: f, key: key, model: model, healths: map[string]*health{}}
	g.throttle.seat = seat{share: 1, workers: 1}
	g.endpoint = g.health("")
	return g
}

func (g *gate) health(task string) *health {
	h := g.healths[task]
	if h == nil {
		h = &health{gate: g, task: task}
		g.healths[task] = h
	}
	return h
}

func (g *gate) healthsOf(task string) [2]*health {
	if task == "" {
		return [2]*health{g.endpoint}
	}
	return [2]*health{g.endpoint, g.health(task)}
}

// holding returns the health that holds all of the task's jobs, if any.
func (g *gate) holding(task string) *health {
	for _, h := range g.healthsOf(task) {
		if h != nil && h.firm() {
			return h
		}
	}
	return nil
}

// enter sends c now and returns nil, or gives it a place in its task's line.
func (g *gate) enter(c *call, task string, now time.Time) *ticket {
	if g.queued == 0 && g.wait(c, now) <= 0 {
		g.send(c, now)
		return nil
	}
	l := g.line(task)
	if l == nil {
		l = &line{task: task}
		g.lines = append(g.lines, l)
	}
	t := &ticket{c, make(chan struct{})}
	l.tickets = append(l.tickets, t)
	g.queued++
	if g.queued == 1 {
		g.dispatch(now)
	}
	if g.demand.told == 0 {
		g.fleet.share()
	}
	return t
}

func (g *gate) line(task string) *line {
	if i := slices.IndexFunc(g.lines, func(l *line) bool { return l.task == task }); i >= 0 {
		return g.lines[i]
	}
	return nil
}

func (g *gate) wait(c *call, now time.Time) time.Duration {
	return max(g.throttle.wait(c, now), g.ramp.wait(now))
}

func (g *gate) send(c *call, now time.Time) {
	g.sent++
	c.sent, c.seq, c.era = now, g.sent, g.ramp.era
	g.ramp.take(rampTime(g.throttle.workers, g.fleet.lag), now)
	g.throttle.take(c, now)
	for _, h := range c.healths {
		if h != nil {
			h.flying++
			h.sent = now
		}
	}
}

// land undoes the counts of send.
func (g *gate) land(c *call) {
	if c.era == g.ramp.era {
		g.ramp.flying--
	}
	for _, h := range c.healths {
		if h != nil {
			h.flying--
		}
	}
}

// dispatch sends every waiter whose time has come, one task after another.
func (g *gate) dispatch(now time.Time) {
	for g.queued > 0 {
		l := g.lines[0]
		t := l.tickets[0]
		if d := g.wait(t.call, now); d > 0 {
			g.arm(min(d, beat)) // the pace can quicken meanwhile
			return
		}
		g.lines, l.tickets = g.lines[1:], l.tickets[1:]
		if len(l.tickets) > 0 {
			g.lines = append(g.lines, l)
		}
		g.queued--
		g.send(t.call, now)
		close(t.ready)
		g.fleet.room.fire()
	}
}

func (g *gate) arm(d time.Duration) {
	if g.timer != nil {
		g.timer.Reset(d)
		return
	}
	g.timer = time.AfterFunc(d, func() {
		g.dispatch(g.fleet.lock())
		g.fleet.unlock()
	})
}

// turnAway takes the matching waiters out of line, unsent.
func (g *gate) turnAway(match func(*ticket) bool) {
	g.lines = slices.DeleteFunc(g.lines, func(l *line) bool {
		l.tickets = slices.DeleteFunc(l.tickets, func(t *ticket) bool {
			if !match(t) {
				return false
			}
			g.queued--
			close(t.ready)
			return true
		})
		return len(l.tickets) == 0
	})
	g.fleet.room.fire()
}

// leave gives up a ticket, whether or not it has been called.
func (g *gate) leave(t *ticket, now time.Time) {
	if !t.called() {
		g.turnAway(func(u *ticket) bool { return u == t })
	} else if !t.call.sent.IsZero() {
		g.land(t.call)
	}
	g.dispatch(now)
}

// room is how many more of the task's jobs would be sent soon.
func (g *gate) room(task string, now time.Time) int {
	n := g.throttle.soon(now)
	if l := g.line(task); l != nil {
		return max(max(n/len(g.lines), 2)-len(l.tickets), 0)
	}
	return max(n/(len(g.lines)+1), 2)
}

// paused has calls resume by the ramp after a new pause, unless a stated limit spaces them.
func (g *gate) paused() {
	if g.throttle.stated() == 0 {
		g.ramp.restart()
	}
}

// refused handles a 429: the fleet pauses, unless only this job is refused.
func (g *gate) refused(j *job, c *call, e *repair.CallError, now time.Time) {
	g.throttle.refund(c)
	g.throttle.scale.refused(c.size, e.Quota)
	if g.endpoint.singleOut(j, c, e, now) {
		return
	}
	if g.throttle.refuse(c, e, now) {
		g.paused()
	}
	g.fleet.share()
	p := g.throttle.pause
	if since := g.throttle.stalled(); p.Until.Sub(since) >= longPause {
		hold := Hold{
			Cause: e.Cause, Cure: cmp.Or(e.Cure, "wait, or ask the provider for a higher limit"),
			Since: since, Lasting: e.RetryAfter > lastingWait,
		}
		g.endpoint.hold(outage{Hold: hold, Firm: true, Shown: true}, e.RetryAfter, now)
		g.endpoint.outage.Next = p.Until
	}
}
