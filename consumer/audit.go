package consumer

import (
	"context"
	"fmt"
	"time"

	"github.com/emend/emend/internal/audit"
	"github.com/emend/emend/internal/clock"
	"github.com/emend/emend/internal/store"
	"github.com/emend/emend/repair/task"
)

// watchAudits follows the audits of those tasks that make a promise, and of no others. The caller holds w.changing.
func (w *Worker) watchAudits(tasks []*task.Task) {
	if w.stopAudits != nil {
		w.stopAudits()
	}
	var ctx context.Context
	ctx, w.stopAudits = context.WithCancel(w.pulling)
	for _, t := range tasks {
		if t.MakesPromise() {
			a := &auditor{w: w, task: t}
			w.running.Go(func() { a.run(ctx) })
		}
	}
}

// auditor pauses a task on every worker when its audits show that its promise is broken.
type auditor struct {
	w      *Worker
	task   *task.Task
	ledger audit.Ledger

	// suspect says that a wrong value has been found since the promise was last tested.
	suspect bool
}

func (a *auditor) run(ctx context.Context) {
	scan := audit.Scan(a.w.store, a.task.Name)
	scan.Follow = true
	scan.CaughtUp = func() { a.testPromise(ctx) }
	for {
		err := a.w.store.Outcomes.Scan(ctx, scan, func(r *store.Record) error {
			foundWrong, err := a.ledger.Visit(ctx, a.w.store, r)
			if err == nil {
				a.suspect = a.suspect || foundWrong
				scan.From = r.Seq + 1
			}
			return err
		})
		clock.Sleep(ctx, time.Second)
		if ctx.Err() != nil {
			return
		}
		a.w.warnTrouble("reading the audits", err)
	}
}

func (a *auditor) testPromise(ctx context.Context) {
	if !a.suspect {
		return
	}
	a.suspect = false
	t := a.task
	for _, s := range a.ledger.Samples() {
		isInForce := s.IsOf(t.Task) && s.Threshold == t.Confidence.Min && s.MaxWrong == t.Confidence.MaxWrong
		if isInForce && s.Broken() && a.w.state.pause(t.Name, t.Version) == nil {
			a.pause(ctx, s)
		}
	}
}

func (a *auditor) pause(ctx context.Context, s *audit.Sample) {
	cure := fmt.Sprintf("reviewers found %d of %d audited values wrong, and its calibration promises under %.6g%%: "+
		"run `emend calibrate` on recent cases, reload, then run `emend resume %s`",
		s.Wrong(), len(s.Verdicts), 100*s.MaxWrong, s.Task)
	hold := Hold{Cause: "promise_broken", Since: time.Now(), Lasting: true, Cure: cure}
	_ = a.w.persist(ctx, "pausing a task whose promise is broken", func() error { // it fails only as the worker stops
		return a.w.store.Fleet.Pause(ctx, s.Task, store.Pause{Version: s.Version, Hold: hold})
	})
}
