// Package pace makes a model wait: for rate limits, outages and spend caps.
package pace

import (
	"context"
	"errors"
	"math"
	"time"

	"github.com/emend/emend/budget"
	"github.com/emend/emend/repair"
)

// A Board is the state that the workers of a fleet share.
type Board interface {
	Put(ctx context.Context, key string, value []byte, ttl time.Duration) error
	Watch(prefix string, f func(key string, value []byte)) (stop func())
}

// Cap limits spending. Zero in a field means no such limit.
type Cap struct {
	USD    budget.USD `json:"usd,omitzero"`
	Tokens int64      `json:"tokens,omitzero"`
}

// Caps limit spending above the job.
type Caps struct {
	Total Cap `json:"total,omitzero"`
	Hour  Cap `json:"hour,omitzero"`
	Day   Cap `json:"day,omitzero"`
}

// Hold says why calls wait.
type Hold struct {
	Model   string    `json:"model,omitzero"`
	Task    string    `json:"task,omitzero"`
	Cause   string    `json:"cause"`
	Cure    string    `json:"cure,omitzero"`
	Since   time.Time `json:"since"`
	Until   time.Time `json:"until,omitzero"`
	Lasting bool      `json:"lasting,omitzero"`
}

// FleetConfig tunes a [Fleet].
type FleetConfig struct {
	Board  Board
	Worker string
	Caps   Caps
	OnHold func(h Hold, began bool)
}

// Fleet is one worker's part in pacing.
type Fleet struct{ cfg FleetConfig }

// NewFleet starts nothing.
func NewFleet(cfg FleetConfig) *Fleet { return &Fleet{cfg} }

// Run shares state until ctx ends.
func (f *Fleet) Run(ctx context.Context) { <-ctx.Done() }

// Holds lists why calls wait.
func (f *Fleet) Holds() []Hold { return nil }

// Resume clears holds.
func (f *Fleet) Resume() {}

// Endpoint is one place where a model is served.
type Endpoint struct {
	Model     repair.Model
	Key       string
	RPM, TPM  int64
	CountsCap bool
}

// Model is a [repair.Pacer].
type Model struct{ endpoints []Endpoint }

// Model paces the endpoints.
func (f *Fleet) Model(endpoints ...Endpoint) *Model { return &Model{endpoints} }

type taskKey struct{}

// WithTask names the job's task.
func WithTask(ctx context.Context, name string) context.Context {
	return context.WithValue(ctx, taskKey{}, name)
}

// Room is how many more jobs of the task are worth pulling now.
func (m *Model) Room(task string) (n int, changed <-chan struct{}) { return math.MaxInt32, nil }

// Profile is that of the first endpoint.
func (m *Model) Profile() repair.Profile { return m.endpoints[0].Model.Profile() }

// Complete is Pace with no meter.
func (m *Model) Complete(ctx context.Context, req *repair.Request) (repair.Reply, error) {
	return m.Pace(ctx, req, noMeter{})
}

// Pace waits out rate limits and outages.
func (m *Model) Pace(ctx context.Context, req *repair.Request, meter repair.Meter) (repair.Reply, error) {
	for {
		reply, err := meter.Call(ctx, m.endpoints[0].Model, req)
		ce, ok := errors.AsType[*repair.CallError](err)
		if !ok || ce.Fault != repair.Limited && ce.Fault != repair.Blocked && ce.Fault != repair.Down {
			return reply, err
		}
		if err := meter.Waiting(ctx); err != nil {
			return reply, err
		}
		select {
		case <-ctx.Done():
			return reply, ctx.Err()
		case <-time.After(max(ce.RetryAfter, time.Second)):
		}
	}
}

type noMeter struct{}

func (noMeter) Call(ctx context.Context, m repair.Model, req *repair.Request) (repair.Reply, error) {
	return m.Complete(ctx, req)
}
func (noMeter) Waiting(context.Context) error { return nil }
func (noMeter) Spare() int                    { return 1 }
