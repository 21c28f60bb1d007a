package remote

import (
	"context"
	"sync"
)

// Probes has the last request that each check got a verdict on. That holds a job's document,
// so all are dropped whenever any job is erased. It is safe for concurrent use.
type Probes struct {
	readErasure func(context.Context) (string, error)

	mu       sync.Mutex
	requests map[*check][]byte
	erasure  string
}

// NewProbes takes a function that asks the broker for the mark of the latest erasure.
func NewProbes(readErasure func(context.Context) (string, error)) *Probes {
	return &Probes{readErasure: readErasure, requests: map[*check][]byte{}}
}

type probesKey struct{}

// WithProbes lets the checks that run under ctx use p. Other checks keep no request, and give no [*UnjudgedError].
func WithProbes(ctx context.Context, p *Probes) context.Context {
	return context.WithValue(ctx, probesKey{}, p)
}

// probesOf may return nil.
func probesOf(ctx context.Context) *Probes {
	p, _ := ctx.Value(probesKey{}).(*Probes)
	return p
}

// Clear drops all requests.
func (p *Probes) Clear() {
	p.mu.Lock()
	defer p.mu.Unlock()
	clear(p.requests)
}

// NoteErasure drops all requests if the mark of the latest erasure has changed.
func (p *Probes) NoteErasure(mark string) {
	p.mu.Lock()
	defer p.mu.Unlock()
	if mark != p.erasure {
		p.erasure = mark
		clear(p.requests)
	}
}

func (p *Probes) keep(c *check, request []byte) {
	if p == nil {
		return
	}
	p.mu.Lock()
	defer p.mu.Unlock()
	p.requests[c] = request
}

// toSend returns a request that may be sent again, or nil. It asks the broker first, since news of an erasure can lag.
func (p *Probes) toSend(ctx context.Context, c *check) []byte {
	if p == nil {
		return nil
	}
	mark, err := p.readErasure(ctx)
	if err != nil {
		return nil
	}
	p.NoteErasure(mark)
	p.mu.Lock()
	defer p.mu.Unlock()
	return p.requests[c]
}
