package engine

import (
	"context"
	"errors"
	"time"

	"github.com/nats-io/nats.go"

	"github.com/emend/emend/internal/store"
)

const (
	// lookEvery is how often [TellHolds] asks. Workers report a new hold at once.
	lookEvery = time.Second

	// tellAgainAfter keeps a hold that comes and goes, as a rate limit does, from filling the screen.
	tellAgainAfter = time.Minute
)

// holds says, by task, why a running engine's work waits.
func (e *Engine) holds(ctx context.Context) map[string][]store.Hold {
	holds := e.worker.Holds()
	if disk := e.store.Embedded.DiskHold(ctx); disk != nil {
		for _, t := range e.Tasks() {
			holds[t.Name] = append([]store.Hold{*disk}, holds[t.Name]...)
		}
	}
	return holds
}

// TellHolds says why a task's jobs wait in other processes, until ctx ends.
// It falls silent if the connection has no right to know.
func TellHolds(ctx context.Context, s *store.Store, task string, say func(format string, args ...any)) {
	type subject struct{ cause, model string }
	lastSeen := map[subject]time.Time{}
	for {
		select {
		case <-ctx.Done():
			return
		case <-time.After(lookEvery):
		}
		holds, err := s.Fleet.Holds(ctx, task)
		if err != nil && errors.Is(s.Conn().LastError(), nats.ErrPermissionViolation) {
			return
		}
		for _, h := range holds {
			key := subject{h.Cause, h.Model}
			if time.Since(lastSeen[key]) > tellAgainAfter {
				say("Waiting: %s", h)
			}
			lastSeen[key] = time.Now()
		}
	}
}
