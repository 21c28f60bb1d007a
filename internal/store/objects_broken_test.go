package store_test

import (
	"strings"
	"testing"
	"time"

	"github.com/nats-io/nats.go"

	"github.com/emend/emend/consumer/wire"
	"github.com/emend/emend/internal/natstest"
)

func TestSweepDeletesTheChunksOfAWriteThatWasCutShort(t *testing.T) {
	s, ctx := natstest.Start(t).Store(), t.Context()
	noError(t, s.Queue.Enqueue(ctx, "t", &wire.Job{ID: "whole", Input: wire.Text(strings.Repeat("x", 2<<20))}))
	stored := func() uint64 {
		stream, err := natstest.JetStream(s).Stream(ctx, "OBJ_EMEND_OBJECTS")
		noError(t, err)
		return stream.CachedInfo().State.Msgs
	}
	whole := stored()
	_, err := natstest.JetStream(s).Publish(ctx, "$O.EMEND_OBJECTS.C.cutshort", []byte("the start of a document"))
	noError(t, err)

	if noError(t, s.Cleanup.Sweep(ctx, time.Now().Add(-time.Minute))); stored() != whole+1 {
		t.Error("the sweep has deleted a chunk of a write that may be under way")
	}
	if noError(t, s.Cleanup.Sweep(ctx, time.Now().Add(time.Minute))); stored() != whole {
		t.Errorf("%d messages are left, want the %d of the whole object", stored(), whole)
	}
}

// For a moment nothing answers the chunks, as during an election.
func TestAnObjectIsStoredWholeOrNotAtAll(t *testing.T) {
	s, ctx := natstest.Start(t).Store(), t.Context()
	noError(t, s.Prepare(ctx))
	stream, err := natstest.JetStream(s).Stream(ctx, "OBJ_EMEND_OBJECTS")
	noError(t, err)
	back := stream.CachedInfo().Config
	away := back
	away.Subjects = []string{"$O.EMEND_OBJECTS.M.>"}
	_, err = natstest.JetStream(s).UpdateStream(ctx, away)
	noError(t, err)
	job := &wire.Job{ID: "1", Input: wire.Text(strings.Repeat("seven, ", 160_000))}
	time.AfterFunc(200*time.Millisecond, func() { _, _ = natstest.JetStream(s).UpdateStream(ctx, back) }) // or else no try succeeds

	var msg *nats.Msg
	natstest.Eventually(t, "the job to be stored", func() bool {
		msg, err = s.Queue.Message(ctx, "t", job)
		return err == nil
	})
	stub, err := wire.DecodeJob(msg.Data)
	noError(t, err)
	_, err = s.Queue.Fetch(ctx, "t", stub)
	noError(t, err)
}
