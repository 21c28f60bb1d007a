package store_test

import (
	"fmt"
	"testing"

	"golang.org/x/sync/errgroup"

	"github.com/emend/emend/consumer/wire"
	"github.com/emend/emend/internal/natstest"
	"github.com/emend/emend/internal/store"
)

func TestBatchesThatFailTogetherShareTheirScans(t *testing.T) {
	const jobs, batches, running = 1000, 50, 0
	s := natstest.Start(t).Store()
	idOf := func(job int) store.CheckpointID {
		return store.CheckpointID{Task: "t", Key: wire.Key(fmt.Sprint(job))}
	}
	for job := range jobs {
		batched := &store.Batched{Lines: []store.Line{{Batch: fmt.Sprint(job % batches)}}}
		noError(t, s.Checkpoints.Save(t.Context(), idOf(job), &store.Checkpoint{Idle: true, Batched: batched}))
	}

	before := s.Conn().Stats().OutMsgs
	var g errgroup.Group
	for batch := running + 1; batch < batches; batch++ {
		g.Go(func() error {
			record := store.Batch{Task: "t", Name: fmt.Sprint(batch)}
			return s.Batches.DeliverRest(t.Context(), record, store.LineEnd{Status: batch})
		})
	}
	noError(t, g.Wait())
	requests := s.Conn().Stats().OutMsgs - before
	if requests > 10*jobs {
		t.Errorf("%d requests for %d jobs", requests, jobs)
	}

	for job := range jobs {
		c, err := s.Checkpoints.Get(t.Context(), idOf(job))
		noError(t, err)
		batch := job % batches
		end := c.Batched.Lines[0].End
		if (end == nil) != (batch == running) || end != nil && end.Status != batch {
			t.Fatalf("a line of batch %d has the end %+v", batch, end)
		}
	}
}
