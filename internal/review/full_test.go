package review_test

import (
	"encoding/json"
	"errors"
	"strings"
	"testing"

	"github.com/emend/emend/consumer/wire"
	"github.com/emend/emend/internal/natstest"
	"github.com/emend/emend/internal/review"
	"github.com/emend/emend/internal/review/reviewtest"
	"github.com/emend/emend/internal/store"
)

// leaveRoom limits the outcomes stream to that many bytes more than it holds.
func leaveRoom(r *reviewtest.Rig, bytes int64) {
	r.Helper()
	stream, err := natstest.JetStream(r.Store).Stream(r.Context(), r.Store.Outcomes.Stream())
	r.Must(err)
	info := stream.CachedInfo()
	info.Config.MaxBytes = int64(info.State.Bytes) + bytes
	_, err = natstest.JetStream(r.Store).UpdateStream(r.Context(), info.Config)
	r.Must(err)
}

func TestAFullStreamStillTakesADecision(t *testing.T) {
	r := start(t)
	it := r.Fallback("order", "1", document, wrong)
	leaveRoom(r, 0)
	_, err := r.Desk.Discard(t.Context(), it, "desk-1", "")
	if r.Must(err); r.Outcome("order", "1").Status != wire.StatusDiscarded {
		t.Error("the discard is not stored")
	}
}

func TestADecisionThatWaitsForRoomStands(t *testing.T) {
	r := start(t)
	it, release := retryInFlight(r)

	// The item's room is too little for the approval, but enough for the retry's result.
	leaveRoom(r, 0)
	long := json.RawMessage(`{"shop":"Corner Shop","total":1,"note":"` + strings.Repeat("x", 10_000) + `"}`)
	if _, err := r.Desk.Approve(t.Context(), it, "desk-2", long, ""); !errors.Is(err, store.ErrDeferred) {
		t.Fatalf("got %v, want the approval to wait", err)
	}
	close(release)
	r.Drain()

	_, discardErr := r.Desk.Discard(t.Context(), it, "desk-3", "")
	_, retryErr := r.Desk.Retry(t.Context(), it, "desk-3", review.Changes{})
	_, findErr := r.Desk.Find(t.Context(), "order", "1")
	_, openErr := r.Desk.Open(t.Context(), "order", it.Key, it.Seq)
	for _, err := range []error{discardErr, retryErr, findErr, openErr} {
		wantError(t, err, "already approved by desk-2")
	}

	leaveRoom(r, 1<<20)
	r.Drain()
	natstest.Eventually(t, "a worker to publish it", func() bool {
		_, err := r.Store.Outcomes.Current(t.Context(), "order", it.Key)
		return err == nil
	})
	if o := r.Outcome("order", "1"); o.Status != wire.StatusApproved || string(o.Value) != string(long) {
		t.Errorf("got %s %.50s", o.Status, o.Value)
	}
}
