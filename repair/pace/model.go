package pace

import (
	"cmp"
	"context"
	"math"

	"github.com/emend/emend/budget"
	"github.com/emend/emend/repair"
)

// Endpoint is one place where a model is served.
type Endpoint struct {
	Model repair.Model

	// Key names the limit: endpoints with one key share a pace and an outage,
	// on every worker. It goes on the board, so it must hold no secret. Empty
	// means the model's name.
	Key string

	// RPM and TPM are the fleet's requests and tokens a minute. Zero means
	// whatever the provider allows.
	RPM, TPM int64

	// CountsCap says that the provider counts the output cap against its token
	// limit. Rate-limit headers can correct it either way.
	CountsCap bool
}

// route is an endpoint with the state that its key shares.
type route struct {
	Endpoint
	gate *gate
}

// Model is a [repair.Pacer] over one or more endpoints.
type Model struct {
	fleet  *Fleet
	routes []route
}

// Model paces calls to the first endpoint, and uses the others, in order, while
// it is held. It panics without an endpoint.
func (f *Fleet) Model(endpoints ...Endpoint) *Model {
	if len(endpoints) == 0 {
		panic("pace: a model needs an endpoint")
	}
	m := &Model{fleet: f}
	for _, e := range endpoints {
		name := e.Model.Profile().Name
		key := cmp.Or(e.Key, name)
		now := f.lock()
		if f.gates[key] == nil {
			f.gates[key] = newGate(f, key, name)
		}
		g := f.gates[key]
		g.throttle.configure(e)
		g.merge(now)
		f.unlock()
		m.routes = append(m.routes, route{e, g})
	}
	return m
}

type taskKey struct{}

// WithTask names the task of the job that runs under ctx. Tasks take turns at
// a rate limit, and a task whose jobs are all rejected is held by itself.
func WithTask(ctx context.Context, name string) context.Context {
	return context.WithValue(ctx, taskKey{}, name)
}

// Profile is that of the first endpoint, made safe for any of them: a budget
// must hold whichever one answers.
func (m *Model) Profile() repair.Profile {
	p := m.routes[0].Model.Profile()
	for _, r := range m.routes[1:] {
		q := r.Model.Profile()
		p.Price = dearer(p.Price, q.Price)
		p.MaxOutput = lower(p.MaxOutput, q.MaxOutput)
		p.Framing = max(p.Framing, q.Framing)
		p.SchemaTwice = p.SchemaTwice || q.SchemaTwice
	}
	return p
}

func dearer(a, b *budget.Price) *budget.Price {
	if a == nil || b == nil {
		return nil
	}
	return &budget.Price{Input: max(a.DearestInput(), b.DearestInput()), Output: max(a.Output, b.Output)}
}

// unlimited is the room of a model that nothing slows.
const unlimited = math.MaxInt32

// Room is how many more jobs of the task are worth pulling now. When it is
// zero, changed is closed once that may no longer be so.
func (m *Model) Room(task string) (n int, changed <-chan struct{}) {
	f := m.fleet
	now := f.lock()
	defer f.unlock()
	if f.purse.waiting == 0 {
		for _, r := range m.routes {
			h := r.gate.holding(task)
			if h == nil {
				n = r.gate.room(task, now)
				break
			}
			if h.wantsJob() {
				n = 1
			}
		}
	}
	return n, f.room.listen()
}

// Holds lists what stops the task's calls: a spend cap, and each endpoint up to the first that takes them.
func (m *Model) Holds(task string) (holds []Hold) {
	f := m.fleet
	f.mu.Lock()
	defer f.mu.Unlock()
	if f.purse.shown != nil {
		holds = append(holds, *f.purse.shown)
	}
	for _, r := range m.routes {
		before := len(holds)
		for _, h := range r.gate.healthsOf(task) {
			if h != nil && h.shown != nil {
				hold := *h.shown
				hold.Model = r.Model.Profile().Name // several models can share an endpoint
				holds = append(holds, hold)
			}
		}
		if len(holds) == before {
			break
		}
	}
	return holds
}

// Complete is [Model.Pace] for a caller with no account to keep. Only the end
// of ctx limits its wait.
func (m *Model) Complete(ctx context.Context, req *repair.Request) (repair.Reply, error) {
	return m.Pace(ctx, req, noMeter{})
}

type noMeter struct{}

func (noMeter) Call(ctx context.Context, m repair.Model, req *repair.Request) (repair.Reply, error) {
	return m.Complete(ctx, req)
}

func (noMeter) Waiting(context.Context) error { return nil }
func (noMeter) Spare() int                    { return unlimited }
