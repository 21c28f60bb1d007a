package pace

import (
	"slices"
	"time"
)

// report is what one worker tells the others of its endpoints.
type report struct {
	At    time.Time             `json:"at"`
	Gates map[string]gateReport `json:"gates"`
}

type gateReport struct {
	// Want is the calls a second that the worker could use.
	Want float64 `json:"want,omitzero"`

	// Requests and Tokens are the limits a second that headers have told it.
	Requests float64 `json:"requests,omitzero"`
	Tokens   float64 `json:"tokens,omitzero"`

	// CountsCap says that the output cap counts against the token limit.
	CountsCap bool `json:"counts_cap,omitzero"`

	// Got is its accepted calls a second up to the end of Pause.
	Pause pause   `json:"pause,omitzero"`
	Got   float64 `json:"got,omitzero"`

	// Healths is by task, with the endpoint's own under "".
	Healths map[string]healthReport `json:"healths"`
}

type healthReport struct {
	Flying  int       `json:"flying,omitzero"`
	Failing int       `json:"failing,omitzero"`
	Parked  int       `json:"parked,omitzero"`
	Passed  time.Time `json:"passed,omitzero"`
	Failed  time.Time `json:"failed,omitzero"`
	Outage  outage    `json:"outage,omitzero"`
}

func (r report) busy() bool {
	for _, g := range r.Gates {
		if h := g.Healths[""]; g.Want > 0 || h.Flying+h.Parked > 0 || g.Pause.Until.After(r.At) {
			return true
		}
	}
	return false
}

// demand measures how many calls a second a gate sends.
type demand struct {
	at   time.Time
	sent int     // the gate's count then
	rate float64 // over about the last second
	told float64 // the want last reported
}

func (g *gate) report(now time.Time) gateReport {
	d := &g.demand
	if span := now.Sub(d.at); span > beat/2 {
		rate := (d.rate + float64(g.sent-d.sent)/span.Seconds()) / 2
		if rate > d.rate || !g.throttle.pause.Until.After(d.at) {
			d.rate = rate // a pause does not lessen demand
		}
		if d.rate < 0.05 {
			d.rate = 0
		}
		d.at, d.sent = now, g.sent
	}
	// Wants are rounded up, since shares that add up to more than the limit bring a 429.
	d.told = 1.2 * (d.rate + float64(g.queued)/backlog.Seconds())
	r := gateReport{Want: d.told, Pause: g.throttle.pause, Got: g.throttle.accepted(), Healths: map[string]healthReport{}}
	r.Requests, r.Tokens = g.throttle.requests.firstHand(now), g.throttle.tokens.firstHand(now)
	r.CountsCap = g.throttle.scale.countsCap
	for task, h := range g.healths {
		hr := healthReport{Flying: h.flying, Failing: h.failing, Parked: h.parked, Passed: h.passed, Failed: h.failed}
		if h.firm() && !h.outage.local && !h.sent.IsZero() {
			hr.Outage = *h.outage
		}
		r.Healths[task] = hr
	}
	return r
}

// peer is another worker's report on one gate.
type peer struct {
	gateReport
	before bool // its id sorts before this worker's
}

// merge brings the gate up to date with the other workers.
func (g *gate) merge(now time.Time) {
	var peers []peer
	for id, r := range g.fleet.peers {
		gr, ok := r.Gates[g.key]
		// A busy worker that falls silent has died.
		if ok && (now.Sub(r.At) <= 3*beat || !r.busy() || g.fleet.adrift) {
			peers = append(peers, peer{gr, id < g.fleet.id})
		}
	}
	for _, p := range peers {
		g.throttle.requests.hearsay(p.Requests, now)
		g.throttle.tokens.hearsay(p.Tokens, now)
		g.throttle.scale.countsCap = g.throttle.scale.countsCap || p.CountsCap
		if p.Pause.At.After(g.endpoint.resumed) && g.throttle.adopt(p.Pause) {
			g.paused()
			g.fleet.share()
		}
	}
	g.throttle.seat = g.seat(peers, now)
	for _, h := range g.healths {
		sums, theirs := h.survey(peers)
		h.merge(sums, theirs, now)
	}
	g.dispatch(now)
}

func (g *gate) seat(peers []peer, now time.Time) seat {
	s := seat{workers: len(peers) + 1}
	heard, busy := 1.0, 1.0
	wants := make([]float64, len(peers))
	for i, p := range peers {
		wants[i] = p.Want / g.throttle.calls(now)
		if p.before {
			s.rank++
		}
		if p.Pause.overlaps(g.throttle.pause) {
			s.got += p.Got
			heard, busy = heard+1, busy+1
		} else if p.Want > 0 {
			busy++
		}
	}
	s.share, s.heard = fairShare(wants), heard/busy
	if g.throttle.paused || g.throttle.calls(now) > unlimited {
		// The rate is about to change, so wants cannot be weighed against it.
		s.share = 1 / busy
	}
	return s
}

// fairShare is the part of a limit left for a worker that wants all it can get,
// when the others want these parts. None gets more than it while it wants more.
func fairShare(wants []float64) float64 {
	slices.Sort(wants)
	left := 1.0
	for i, want := range wants {
		if even := left / float64(len(wants)-i+1); want >= even {
			return even
		}
		left -= want
	}
	return left
}

// survey sums up the peers' healths, and picks the outage that changed last.
func (h *health) survey(peers []peer) (sums peerHealth, theirs *outage) {
	for _, p := range peers {
		r := p.Healths[h.task]
		sums.flying += r.Flying
		sums.passed = latest(sums.passed, r.Passed)
		if r.Parked > 0 {
			sums.waiting++
			if p.before {
				sums.ahead++
			}
		}
		if r.Outage.Firm && (theirs == nil || r.Outage.Changed.After(theirs.Changed)) {
			theirs = &r.Outage
		}
	}
	for _, p := range peers {
		if r := p.Healths[h.task]; r.Failed.After(sums.passed) {
			sums.failing += r.Failing
			sums.failed = latest(sums.failed, r.Failed)
		}
	}
	return sums, theirs
}
