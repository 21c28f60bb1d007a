package store

import (
	"context"
	"errors"

	"github.com/nats-io/nats.go"
	"github.com/nats-io/nats.go/jetstream"
)

// Restore creates the streams and buckets that have been deleted since they were opened, and returns their names.
func (s *Store) Restore(ctx context.Context) (made []string, _ error) {
	jobs, outcomes := s.jobsConfig(), s.outcomesConfig()
	jobs.Name = s.Queue.Stream()
	outcomes.Name = s.Outcomes.Stream()
	for name, create := range map[string]func() (any, error){
		s.Queue.Stream():              func() (any, error) { return s.ensureStream(ctx, jobs) },
		s.Outcomes.Stream():           func() (any, error) { return s.ensureStream(ctx, outcomes) },
		"KV_" + s.name("CHECKPOINTS"): func() (any, error) { return s.keyValue(ctx, "CHECKPOINTS") },
		"KV_" + s.name("STATE"):       func() (any, error) { return s.keyValue(ctx, "STATE") },
		s.objects.streamName():        func() (any, error) { return s.objects.open(ctx) },
	} {
		_, err := s.js.Stream(ctx, name)
		if errors.Is(err, jetstream.ErrStreamNotFound) {
			if _, err = create(); err == nil {
				made = append(made, name)
			}
		}
		if err != nil {
			return made, err
		}
	}
	return made, nil
}

// Unsettled reports whether err is what a server gives while it restarts, or
// while its cluster gathers and elects. A request that is not permitted times out too.
func Unsettled(nc *nats.Conn, err error) bool {
	if code := errorCode(err); code == codeUnavailable || code == codeNoClusterPeers {
		return true
	}
	return errors.Is(err, context.DeadlineExceeded) && !errors.Is(nc.LastError(), nats.ErrPermissionViolation)
}
