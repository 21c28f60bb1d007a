package store_test

import (
	"context"
	"errors"
	"fmt"
	"testing"
	"time"

	"github.com/emend/emend/consumer/wire"
	"github.com/emend/emend/internal/natstest"
	"github.com/emend/emend/internal/review"
	"github.com/emend/emend/internal/stats"
	"github.com/emend/emend/internal/store"
	"github.com/emend/emend/repair/repairtest"
)

func TestAReviewerHasTheRightsForBulkAndForReports(t *testing.T) {
	const jobs = 300 // a list of that many makes a scan
	url := serveRoles(t)
	worker := storeAs(t, url, "worker")
	stop := work(t, worker, repairtest.Func(func(repairtest.Call) repairtest.Turn { return repairtest.Turn{Text: "many"} }))
	ctx, cancel := context.WithTimeout(t.Context(), time.Minute)
	defer cancel()
	s := storeAs(t, url, "reviewer")
	for i := range jobs {
		noError(t, s.Queue.Enqueue(ctx, "count", &wire.Job{ID: wire.ID(fmt.Sprint(i)), Input: wire.Text("x"), Deadline: time.Unix(1, 0)}))
	}
	noError(t, s.Queue.Enqueue(ctx, "count", &wire.Job{ID: "0", Input: wire.Text("another")}))
	natstest.Eventually(t, "an empty queue", func() bool {
		queued, err := s.Queue.Counts(ctx)
		return err == nil && len(queued) == 0
	})
	stop()

	desk := review.NewDesk(s, review.Config{})
	var items []review.Summary
	noError(t, desk.List(ctx, review.Filter{}, 0, func(item review.Summary) error {
		if !item.NeedsID() {
			items = append(items, item)
			return nil
		}
		conflict, err := desk.Open(ctx, "count", item.Key, item.Seq)
		noError(t, err)
		_, err = desk.Retry(ctx, conflict, "test", review.Changes{ID: "anew"})
		return err
	}))
	retried, retryErr := desk.RetryAll(ctx, items[:10], "test", review.Changes{})
	discarded, discardErr := desk.DiscardAll(ctx, items[10:20], "test", "")
	report, statsErr := stats.Read(ctx, s, stats.Query{})
	noError(t, errors.Join(retryErr, discardErr, statsErr, desk.Export(ctx, "count", nil), s.State.Drop(ctx, store.DecisionKey+"count."+items[0].Key)))
	if retried.Done != 10 || discarded.Done != 10 || report.Fallback != jobs+1 || report.Discarded != 10 {
		t.Errorf("retried %+v, discarded %+v, stats %+v", retried, discarded, report.Totals)
	}
}
