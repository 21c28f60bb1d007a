package pace

import (
	"cmp"
	"time"
)

const (
	// Probes are a third of the outage's age apart, within these bounds, so
	// that a blip ends quickly and a long outage costs few calls.
	shortestGap = 200 * time.Millisecond
	longestGap  = 28 * time.Second

	// longestWait caps a Retry-After, and one above lastingWait is a lasting hold.
	longestWait = 58 * time.Second
	lastingWait = 10 * time.Minute

	// turn is how much later each worker in line may probe, so that it hears
	// of the one before.
	turn = 100 * time.Millisecond

	// taskProbes is how many probes must be rejected before a task's hold is shown.
	taskProbes = 5
)

// outage is a hold and the state of its probes. The latest change wins.
type outage struct {
	Hold    Hold      `json:"hold"`
	Began   time.Time `json:"began"`
	Changed time.Time `json:"changed"`
	Next    time.Time `json:"next"`
	Failed  int       `json:"failed"` // probes

	// Firm holds every job. Otherwise too few have failed to be sure, and
	// only those wait.
	Firm bool `json:"firm"`

	// Shown says that users should know without a failed probe.
	Shown bool `json:"shown,omitzero"`

	// local says that other workers' calls pass, so the cause may lie with this one.
	local bool
}

// count adds a job to those that wait on the outage, or takes it away.
func (h *health) count(j *job, n int) {
	h.parked += n
	if j.troubles[h] == nil && !j.spent() {
		h.fresh += n
	}
	if n > 0 && h.parked == 1 {
		h.gate.fleet.share()
	}
}

// wantsJob says whether the next probe needs a job from the queue. A job that
// has failed before proves little by failing again.
func (h *health) wantsJob() bool {
	const mostProbes = 32
	return h.fresh == 0 && (h.parked == 0 || h.outage.Failed < mostProbes || h.outage.Failed%8 == 0)
}

// hold begins an outage, or brings the present one up to date.
func (h *health) hold(o outage, hint time.Duration, now time.Time) {
	o.Hold.Model, o.Hold.Task, o.Began, o.Changed = h.gate.model, h.task, now, now
	if h.task != "" {
		o.Hold.Cure = cmp.Or(o.Hold.Cure, "the provider rejects every job of this task: check its schema and settings")
	}
	o.Hold.Cure = cmp.Or(o.Hold.Cure, "the provider is failing; work goes on by itself when it answers again")
	if hint > 0 {
		o.Hold.Until = now.Add(hint)
	}
	if old := h.outage; old != nil {
		o.Hold.Since, o.Failed, o.local = old.Hold.Since, old.Failed, old.local
		o.Hold.Lasting = o.Hold.Lasting || old.Hold.Lasting
		o.Shown = o.Shown || old.Shown
		if old.Firm {
			o.Firm, o.Began, o.Next = true, old.Began, old.Next
		}
	}
	o.Next = cmp.Or(o.Next, o.after(now))
	h.set(o)
}

// after is when the next probe is due, following a failure at now.
func (o *outage) after(now time.Time) time.Time {
	gap := min(max(now.Sub(o.Hold.Since)/3, shortestGap), longestGap)
	if o.Hold.Lasting {
		gap = max(gap, time.Second)
	}
	return now.Add(max(gap, min(o.Hold.Until.Sub(now), longestWait)))
}

// set installs an outage, and tells all whom it concerns.
func (h *health) set(o outage) {
	if o.Firm && !h.firm() {
		h.gate.turnAway(func(t *ticket) bool { return t.call.healths[0] == h || t.call.healths[1] == h })
	}
	h.outage = &o
	if h.task != "" {
		o.Shown, o.Hold.Lasting = o.Failed >= taskProbes, o.Failed >= taskProbes
	} else if o.Failed > 0 {
		o.Shown = true
	}
	if o.Shown {
		h.gate.fleet.show(&h.shown, new(o.Hold))
	}
	h.gate.fleet.wake()
	h.gate.fleet.share()
}

// probe takes the fleet's turn. A probe that hangs keeps it no longer than the longest gap.
func (h *health) probe(now time.Time) {
	o := h.outage
	o.Next, o.Changed = now.Add(longestGap), now
	h.gate.fleet.room.fire()
	h.gate.fleet.share()
}

// probed gives the turn back, after a probe that did not end the outage.
func (h *health) probed(now time.Time) {
	if h.outage == nil {
		return
	}
	o := *h.outage
	due := o.Next // the longest gap after the probe was sent
	if o.Next, o.Changed = o.after(now), now; o.Next.After(due) && !o.Hold.Until.After(due) {
		o.Next = due
	}
	o.Failed++
	if p := h.gate.throttle.pause; p.Until.After(now) {
		o.Next = p.Until
	}
	h.set(o)
}

// end clears any outage. Calls resume by the ramp.
func (h *health) end(now time.Time) {
	h.newRun()
	if h.firm() {
		h.gate.ramp.restart()
		if h.outage.Failed > 0 || h.outage.Shown {
			h.revived = now
		}
	}
	h.outage = nil
	h.gate.fleet.show(&h.shown, nil)
	h.gate.fleet.wake()
	h.gate.fleet.share()
}

// merge takes in what the other workers know: their sums, and the latest of their outages.
func (h *health) merge(peers peerHealth, theirs *outage, now time.Time) {
	if peers != h.peers && (h.outage != nil || h.failed.After(h.passed)) {
		h.gate.fleet.changed.fire()
	}
	h.peers = peers
	if o := h.outage; o != nil && o.Firm && !o.local && peers.passed.After(o.Began) {
		if h.failing == 0 {
			h.end(now)
		} else {
			o.local, o.Next = true, now
			h.gate.fleet.wake()
		}
	}
	if theirs == nil && h.firm() && h.sent.IsZero() {
		h.end(now) // it was only heard of, from a worker that has gone
	}
	if theirs == nil || !theirs.Began.After(latest(latest(h.passed, h.resumed), peers.passed)) {
		return
	}
	if o := h.outage; o == nil || !o.Firm || !o.local && theirs.Changed.After(o.Changed) {
		h.set(*theirs)
	}
}
