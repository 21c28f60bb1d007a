package store_test

import (
	"strings"
	"testing"
	"time"

	"github.com/emend/emend/consumer/wire"
	"github.com/emend/emend/internal/natstest"
)

func TestSweepDeletesTheChunksOfAWriteThatWasCutShort(t *testing.T) {
	s, ctx := natstest.Start(t).Store(), t.Context()
	noError(t, s.Enqueue(ctx, "t", &wire.Job{ID: "whole", Input: wire.Text(strings.Repeat("x", 2<<20))}))
	stored := func() uint64 {
		stream, err := s.JS.Stream(ctx, "OBJ_EMEND_OBJECTS")
		noError(t, err)
		return stream.CachedInfo().State.Msgs
	}
	whole := stored()
	_, err := s.JS.Publish(ctx, "$O.EMEND_OBJECTS.C.cutshort", []byte("the start of a document"))
	noError(t, err)

	if noError(t, s.Sweep(ctx, time.Now().Add(-time.Minute))); stored() != whole+1 {
		t.Error("the sweep has deleted a chunk of a write that may be under way")
	}
	if noError(t, s.Sweep(ctx, time.Now().Add(time.Minute))); stored() != whole {
		t.Errorf("%d messages are left, want the %d of the whole object", stored(), whole)
	}
}
