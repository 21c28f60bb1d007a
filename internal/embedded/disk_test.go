//go:build unix

package embedded_test

import (
	"context"
	"errors"
	"fmt"
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/emend/emend/internal/natstest"
	"github.com/emend/emend/internal/store"
	"github.com/emend/emend/repair"
)

// limitFiles keeps this process from writing files above a size, until it is lifted.
func limitFiles(t *testing.T) (lift func()) {
	var old syscall.Rlimit
	noError(t, syscall.Getrlimit(syscall.RLIMIT_FSIZE, &old))
	noError(t, syscall.Setrlimit(syscall.RLIMIT_FSIZE, &syscall.Rlimit{Cur: 1 << 20, Max: old.Max}))
	lift = func() { noError(t, syscall.Setrlimit(syscall.RLIMIT_FSIZE, &old)) }
	t.Cleanup(lift)
	return lift
}

func TestAFailedWriteIsAHoldUntilThereIsRoomAndLosesNothing(t *testing.T) {
	dir, ctx := t.TempDir(), t.Context()
	r := start(t, dir)
	noError(t, r.Prepare(ctx))
	lift := limitFiles(t)
	text := strings.Repeat("x", 100_000)
	const fit = 10
	for i := range fit {
		r.write(fmt.Sprint(i), repair.FirstTry, text)
	}
	refused, err := r.Outcomes.Draft(ctx, outcome("refused", repair.FirstTry, text), nil, false)
	noError(t, err)
	brief, cancel := context.WithTimeout(ctx, 200*time.Millisecond)
	defer cancel()
	if r.Outcomes.Write(brief, refused, 0) == nil {
		t.Fatal("a write past the limit was acknowledged")
	}
	natstest.Eventually(t, "the hold", func() bool { return r.Embedded.DiskHold(ctx) != nil })

	holds, err := r.Fleet.Holds(ctx, "t")
	if err != nil || len(holds) != 1 || holds[0].Cause != store.CauseDisk || !strings.Contains(holds[0].Cure, dir) {
		t.Errorf("holds: %v, %v", holds, err)
	}
	if _, err := r.Outcomes.Find(ctx, "t", "refused"); !errors.Is(err, store.ErrNotFound) {
		t.Errorf("an outcome that is not on the disk is served, so its job would be acknowledged: %v", err)
	}
	_, err = r.Outcomes.Find(ctx, "t", "0")
	noError(t, err)

	lift()
	natstest.Eventually(t, "the write", func() bool {
		brief, cancel := context.WithTimeout(ctx, 200*time.Millisecond)
		defer cancel()
		return r.Outcomes.Write(brief, refused, 0) == nil && r.Embedded.DiskHold(ctx) == nil
	})
	r.server.Close()
	r = start(t, dir)
	if n, err := r.Outcomes.Count(ctx, "emend.results.>"); n != fit+1 || r.log.String() != "" {
		t.Errorf("%d outcomes (%v), want %d; log: %s", n, err, fit+1, r.log)
	}
}
