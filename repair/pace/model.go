package pace

import (
	"cmp"
	"context"
	"errors"
	"time"

	"github.com/emend/emend/budget"
	"github.com/emend/emend/repair"
)

// Endpoint is one place where a model is served.
type Endpoint struct {
	Model repair.Model

	// Key names the limit: endpoints with one key share a pace, on every worker.
	// It goes on the board, so it must hold no secret. Empty means the model's name.
	Key string

	// RPM and TPM are the fleet's requests and tokens a minute. Zero means
	// whatever the provider allows.
	RPM, TPM int64

	// Concurrency is the most calls in flight from this worker. Zero means what the server can take.
	Concurrency int

	// CountsCap says that the provider counts the output cap against its token
	// limit. Rate-limit headers can correct it either way.
	CountsCap bool

	// Batches, unless nil, stands for the model in its provider's batches, and UsesBatches has a worker call it there.
	Batches     repair.Model
	UsesBatches bool
}

// Model is a [repair.Model] that paces its calls, and fails over while its first endpoint is held.
type Model struct {
	fleet  *Fleet
	routes []route

	batches     repair.Model
	usesBatches bool
}

// route is a model with the state that it shares with others of its key.
type route struct {
	model    repair.Model
	endpoint *endpoint
}

// Model paces calls to the first endpoint, and uses the others, in order, while
// it is held. It panics without an endpoint. An endpoint with the key and model
// name of an earlier one replaces that one's limits.
func (f *Fleet) Model(endpoints ...Endpoint) *Model {
	if len(endpoints) == 0 {
		panic("pace: a model needs an endpoint")
	}
	f.mu.Lock()
	defer f.mu.Unlock()
	m := &Model{fleet: f, batches: endpoints[0].Batches, usesBatches: endpoints[0].UsesBatches}
	for _, config := range endpoints {
		name := config.Model.Profile().Name
		key := cmp.Or(config.Key, name)
		if f.endpoints[key] == nil {
			f.endpoints[key] = newEndpoint(f, key, name)
		}
		e := f.endpoints[key]
		e.configure(name, config)
		e.merge(time.Now())
		m.routes = append(m.routes, route{config.Model, e})
	}
	return m
}

// Profile is that of the first endpoint, made safe for any of them: a budget
// must suffice whichever one answers.
func (m *Model) Profile() repair.Profile {
	p := m.routes[0].model.Profile()
	p.Paced = true
	for _, r := range m.routes[1:] {
		q := r.model.Profile()
		p.Price = dearer(p.Price, q.Price)
		p.MaxOutput = lower(p.MaxOutput, q.MaxOutput)
		p.ContextTokens = lower(p.ContextTokens, q.ContextTokens)
		p.Framing = max(p.Framing, q.Framing)
		p.ExtraOutput = max(p.ExtraOutput, q.ExtraOutput)
		p.TokensPerByte = max(p.TokensPerByte, q.TokensPerByte)
		p.SchemaTwice = p.SchemaTwice || q.SchemaTwice
		p.ChoiceTwice = p.ChoiceTwice || q.ChoiceTwice
		p = p.WithImagesOf(q)
	}
	return p
}

func dearer(a, b *budget.Price) *budget.Price {
	if a == nil || b == nil {
		return nil
	}
	return new(a.Dearer(*b))
}

// lower is the lower of two limits, where zero is none.
func lower[T int | int64](a, b T) T { return min(cmp.Or(a, b), cmp.Or(b, a)) }

// WaitError says that a call cannot be made soon. Nothing was sent.
type WaitError struct {
	// Until is when it is worth asking again. A hold can end sooner.
	Until time.Time

	// Held says that the wait is everybody's, for a hold or a long line, and not this job's own pause between tries.
	Held bool
}

func (e *WaitError) Error() string { return "the call has to wait" }

// Acquire waits for the call's turn at the first endpoint that is not held. It
// does not wait long: for a hold, a pause of the job's own or a long line it
// returns a [*WaitError], so that the job can make room for others.
func (m *Model) Acquire(ctx context.Context, task string, req *repair.Request) (*Permit, error) {
	return m.acquire(ctx, &Permit{task: task, req: req, impatient: true})
}

func (m *Model) acquire(ctx context.Context, p *Permit) (*Permit, error) {
	if retryAt := p.failures().RetryAt; time.Now().Before(retryAt) {
		return nil, &WaitError{Until: retryAt}
	}
	var soonest time.Time
	for _, r := range m.routes {
		p.route = r
		err := p.admit(ctx)
		wait, mustWait := errors.AsType[*WaitError](err)
		if !mustWait {
			return p, err
		}
		if soonest.IsZero() || wait.Until.Before(soonest) {
			soonest = wait.Until
		}
		if !m.fleet.isHeld(r.endpoint, p.task) { // a long line or a spend cap is no reason to fail over
			break
		}
	}
	return nil, &WaitError{Until: soonest, Held: true}
}

// Complete waits as long as it takes for a reply or a failure that is the job's
// own. If the request has [repair.Request.Failures], it returns any failure.
func (m *Model) Complete(ctx context.Context, req *repair.Request) (repair.Reply, error) {
	if req.Failures != nil {
		return m.try(ctx, req)
	}
	own := *req
	own.Failures = new(repair.Failures)
	for {
		reply, err := m.try(ctx, &own)
		failure, failed := errors.AsType[*repair.CallError](err)
		if !failed || failure.Blame == repair.BlameJob {
			return reply, err
		}
		own.Failures.Add(failure)
	}
}

// try waits until the call can be made, and makes it.
func (m *Model) try(ctx context.Context, req *repair.Request) (repair.Reply, error) {
	for ctx.Err() == nil {
		var reply repair.Reply
		permit, err := m.acquire(ctx, &Permit{req: req})
		if err == nil {
			reply, err = permit.Call(ctx)
		}
		wait, mustWait := errors.AsType[*WaitError](err)
		if !mustWait {
			return reply, err
		}
		// A hold can end at any moment, so it is looked at again soon.
		select {
		case <-time.After(min(max(time.Until(wait.Until), time.Millisecond), 200*time.Millisecond)):
		case <-ctx.Done():
		}
	}
	return repair.Reply{}, ctx.Err()
}

// Room is how many more jobs of the task are worth pulling now. When it is
// zero, ask again once changed is closed, and at least every tenth of a second.
func (m *Model) Room(task string) (n int, changed <-chan struct{}) {
	f := m.fleet
	f.mu.Lock()
	defer f.mu.Unlock()
	now := time.Now()
	changed = f.changed.listen()
	if now.Before(f.capHold.next) {
		return 0, changed
	}
	for _, r := range m.routes {
		if !r.endpoint.held(task, now) {
			return r.endpoint.room(task, now), changed
		}
		if r.endpoint.wantsProbe(task, now) {
			n = 1
		}
	}
	return n, changed
}
