package store_test

import (
	"errors"
	"fmt"
	"testing"
	"time"

	"github.com/emend/emend/budget"
	"github.com/emend/emend/consumer/wire"
	"github.com/emend/emend/internal/natstest"
	"github.com/emend/emend/internal/store"
)

func originalOf(n int) store.Original {
	return store.Original{Task: "count", ReuseKey: wire.Key(fmt.Sprint("input ", n)), Key: wire.Key(fmt.Sprint(n)), Seq: 1}
}

// withOriginals returns a store with a reviewer's entry for input 0, and then workers' for the inputs 1 to n.
func withOriginals(t *testing.T, layout wire.Layout, n int) (_ *store.Store, has func(int) bool) {
	s, err := store.Open(t.Context(), natstest.Start(t).Connect(), layout)
	noError(t, err)
	noError(t, s.Prepare(t.Context()))
	s.Originals.Prefer(t.Context(), "count", originalOf(0).ReuseKey, originalOf(0).Key)
	for i := 1; i <= n; i++ {
		if !s.Originals.Offer(originalOf(i)).Accepted(t.Context()) {
			t.Fatalf("entry %d was refused", i)
		}
	}
	return s, func(i int) bool {
		_, err := s.Originals.Get(t.Context(), "count", originalOf(i).ReuseKey)
		noError(t, store.IgnoreMissing(err))
		return err == nil
	}
}

func TestAnInputHasOneOriginalAtATime(t *testing.T) {
	s, _ := withOriginals(t, wire.Layout{}, 1)
	rival := originalOf(1)
	rival.Key = wire.Key("rival")
	if s.Originals.Offer(rival).Accepted(t.Context()) {
		t.Fatal("a second offer was accepted")
	}
	first, err := s.Originals.Get(t.Context(), "count", rival.ReuseKey)
	noError(t, err)
	noError(t, s.Originals.Put(t.Context(), rival, first.Revision))
	if err := s.Originals.Put(t.Context(), originalOf(1), first.Revision); !errors.Is(err, store.ErrTaken) {
		t.Errorf("the second to replace an entry got %v", err)
	}
}

func TestWorkersEntriesExpireWithResults(t *testing.T) {
	s, has := withOriginals(t, wire.Layout{ResultTTL: budget.Duration(time.Second)}, 1)
	natstest.Eventually(t, "the entry to expire", func() bool {
		noError(t, s.Cleanup.Sweep(t.Context(), time.Now()))
		return !has(1)
	})
	if !has(0) {
		t.Error("a reviewer's entry has expired")
	}
}

func TestEntriesLeaveRoomForLargeJobs(t *testing.T) {
	const n = 400
	s, has := withOriginals(t, wire.Layout{}, n)
	js := natstest.JetStream(s)
	stream, err := js.Stream(t.Context(), "OBJ_EMEND_OBJECTS")
	noError(t, err)
	config := stream.CachedInfo().Config
	config.MaxBytes = int64(stream.CachedInfo().State.Bytes) + 1000
	stream, err = js.UpdateStream(t.Context(), config)
	noError(t, err)

	noError(t, s.Originals.Trim(t.Context()))
	info, err := stream.Info(t.Context())
	noError(t, err)
	if info.State.Bytes > uint64(config.MaxBytes)/3 || !has(0) || has(1) || !has(n) {
		t.Errorf("%d of %d bytes are used; has %t, %t, %t", info.State.Bytes, config.MaxBytes, has(0), has(1), has(n))
	}
}
