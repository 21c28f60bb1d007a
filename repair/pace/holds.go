package pace

import (
	"cmp"
	"slices"
	"strings"
	"time"
	"unicode"

	"github.com/emend/emend/budget/spend"
	"github.com/emend/emend/repair"
	"github.com/emend/emend/repair/pace/internal/breaker"
)

// Hold says why calls have stopped.
type Hold struct {
	// Model is empty when a spend cap holds every model.
	Model string `json:"model,omitzero"`

	// Task is set when only that task is held.
	Task string `json:"task,omitzero"`

	// Cause is a word from a small fixed set, and Cure tells an operator what to do.
	Cause string `json:"cause"`
	Cure  string `json:"cure,omitzero"`

	// Detail is the provider's own words, without key or document.
	Detail string `json:"detail,omitzero"`

	Since time.Time `json:"since"`

	// Until is when the hold should end, or zero when nobody has said.
	Until time.Time `json:"until,omitzero"`

	// Lasting says that the hold will not clear by itself soon.
	Lasting bool `json:"lasting,omitzero"`
}

const (
	causeSpendCap  = "spend_cap"
	causeRateLimit = "rate_limit"

	// lastingWait is the Retry-After from which a hold is a lasting one.
	lastingWait = 10 * time.Minute

	// lastingProbes is how many probes the provider must turn down before a task's hold is a lasting one.
	lastingProbes = 5

	// lapse ends the showing of a hold that no job has come to try for so long, since it then stops nobody.
	lapse = 5 * time.Second
)

// Holds lists what stops the task's calls: a spend cap, and each endpoint up to the first that takes them.
func (m *Model) Holds(task string) []Hold {
	f := m.fleet
	f.mu.Lock()
	defer f.mu.Unlock()
	now := time.Now()
	holds := f.capHold.shown(now)
	for _, r := range m.routes {
		own := append(r.endpoint.holds(now), r.endpoint.taskHolds(task, now)...)
		if len(own) == 0 {
			break
		}
		for _, h := range own {
			h.Model = r.model.Profile().Name // several models can share an endpoint
			holds = append(holds, h)
		}
	}
	return holds
}

// holds returns what users should know of the endpoint as a whole.
func (e *endpoint) holds(now time.Time) []Hold {
	var holds []Hold
	pause := e.limiter.Pause()
	if since, long := e.refusingSince(); long && now.Before(pause.Until.Add(lapse)) {
		holds = append(holds, Hold{
			Model: e.model, Cause: causeRateLimit, Cure: "wait, or ask the provider for a higher limit",
			Since: since, Until: pause.Asked, Lasting: pause.Asked.Sub(pause.At) > lastingWait,
		})
	}
	if b := &e.outage; inUse(b, now) {
		h := e.holdOf(b, "the provider is failing; wait until it answers again")
		h.Lasting = b.Cause.Fault == repair.Blocked || b.Cause.RetryAfter > lastingWait
		if mayBeBlip := b.FailedProbes == 0 && b.Cause.Fault != repair.Hung; h.Lasting || !mayBeBlip {
			holds = append(holds, h)
		}
	}
	return holds
}

// taskHolds returns what users should know of one task's jobs at the endpoint.
func (e *endpoint) taskHolds(task string, now time.Time) []Hold {
	b := &e.task(task).Breaker
	if !inUse(b, now) || b.FailedProbes == 0 {
		return nil
	}
	h := e.holdOf(b, "every job of this task fails, though the provider answers: check the task and its inputs")
	h.Task = task
	passing := b.Cause.Fault == repair.Down || b.Cause.Fault == repair.Hung
	h.Lasting = !passing && b.FailedProbes >= lastingProbes
	return []Hold{h}
}

// inUse reports whether the breaker stops calls that some job wants to make.
func inUse(b *breaker.Breaker, now time.Time) bool {
	return b.State == breaker.HalfOpen || (b.State == breaker.Open && now.Before(b.NextProbe.Add(lapse)))
}

func (e *endpoint) holdOf(b *breaker.Breaker, cure string) Hold {
	failure := b.Cause
	h := Hold{Model: e.model, Cause: failure.Cause, Cure: cmp.Or(failure.Cure, cure), Detail: failure.Detail}
	h.Since = b.Since
	if failure.RetryAfter > 0 {
		h.Until = b.NextProbe
	}
	return h
}

// capHold is the spend cap that last stopped a call, until a call passes. The caps are asked again from next.
type capHold struct {
	Hold
	next time.Time
}

func (c *capHold) shown(now time.Time) []Hold {
	if c.next.IsZero() || now.After(c.next.Add(lapse)) {
		return nil
	}
	return []Hold{c.Hold}
}

func (f *Fleet) holdForCap(reached *spend.ReachedError) error {
	const askEvery = 5 * time.Second // other workers may give back what they have leased
	f.mu.Lock()
	defer f.mu.Unlock()
	now := time.Now()
	since := cmp.Or(f.capHold.Since, now)
	f.capHold.Hold = Hold{Cause: causeSpendCap, Cure: reached.Error(), Since: since, Until: reached.Until, Lasting: true}
	f.capHold.next = now.Add(askEvery)
	if !reached.Until.IsZero() && reached.Until.Before(f.capHold.next) {
		f.capHold.next = reached.Until
	}
	f.holdsChanged(now)
	return &WaitError{Until: f.capHold.next, Held: true}
}

// holdKey is what makes two holds the same, whatever their wording.
type holdKey struct{ model, task, cause string }

// holdsChanged wakes those who wait, and tells [FleetConfig.OnHold] of the holds that have ended or begun.
func (f *Fleet) holdsChanged(now time.Time) {
	f.changed.raise()
	if f.cfg.OnHold == nil {
		return
	}
	holds := f.capHold.shown(now)
	for _, e := range f.endpoints {
		holds = append(holds, e.holds(now)...)
		for task := range e.tasks {
			holds = append(holds, e.taskHolds(task, now)...)
		}
	}
	current := make(map[holdKey]Hold, len(holds))
	for _, h := range holds {
		current[holdKey{h.Model, h.Task, h.Cause}] = h
	}
	for key, h := range f.announced {
		if _, still := current[key]; !still {
			f.cfg.OnHold(h, false)
		}
	}
	for key, h := range current {
		if _, known := f.announced[key]; !known {
			f.cfg.OnHold(h, true)
		}
	}
	f.announced = current
}

// withoutDocument blanks each word of a provider's message that may be quoted
// from the request's document or replies. Short words in lower case tell nothing, and stay.
func withoutDocument(detail string, req *repair.Request) string {
	var private strings.Builder
	for _, m := range req.Messages {
		if m.Role != repair.System {
			private.WriteString(strings.ToLower(m.Text) + "\n")
		}
	}
	isSeparator := func(r rune) bool { return !unicode.IsLetter(r) && !unicode.IsDigit(r) }
	isPrivate := func(part string) bool {
		harmless := len(part) <= 3 && strings.Trim(part, "abcdefghijklmnopqrstuvwxyz") == ""
		return !harmless && strings.Contains(private.String(), strings.ToLower(part))
	}
	var kept []string
	for word := range strings.FieldsSeq(detail) {
		hasEscape := strings.Contains(word, `\`) // which would hide a quotation
		if hasEscape || slices.ContainsFunc(strings.FieldsFunc(word, isSeparator), isPrivate) {
			word = "…"
		}
		kept = append(kept, word)
	}
	return strings.Join(slices.Compact(kept), " ")
}
