package consumer

import (
	"context"
	"fmt"

	"github.com/emend/emend/consumer/wire"
	"github.com/emend/emend/repair"
)

// A worker that goes silent at work on a job counts as a crash of that job,
// until it is heard from again. From soloCrashes on the job is run alone, so
// that the crashes that condemn it are its own.
const (
	soloCrashes = 2
	maxCrashes  = 4

	// maxSurvived ends a job that stalls each of its workers without killing any.
	maxSurvived = 8
)

func (c *checkpoint) isSuspect() bool { return c.Crashes >= soloCrashes }

func (c *checkpoint) isCondemned() bool { return c.Crashes >= maxCrashes }

// countCrash holds the silence of the checkpoint's last writer against the job.
func (c *checkpoint) countCrash(ctx context.Context) error {
	if err := c.discountSurvivors(ctx); err != nil {
		return err
	}
	worker := c.Writer[:min(len(c.Writer), workerIDLength)]
	report, err := c.w.lastReportOf(ctx, worker)
	if err != nil {
		return err
	}
	if c.Silent == nil {
		c.Silent = map[string]uint64{}
	}
	c.Silent[worker] = report
	c.Crashes++
	return nil
}

// discountSurvivors takes back the crashes of workers that have reported since. They were only frozen or cut off.
func (c *checkpoint) discountSurvivors(ctx context.Context) error {
	for worker, before := range c.Silent {
		report, err := c.w.lastReportOf(ctx, worker)
		if err != nil {
			return err
		}
		if report > before && c.Survived < maxSurvived {
			delete(c.Silent, worker)
			c.Survived++
			c.Crashes--
		}
	}
	return nil
}

func (w *Worker) lastReportOf(ctx context.Context, worker string) (report uint64, err error) {
	err = w.persist(ctx, "reading a worker's report", func() (err error) {
		report, err = w.store.Fleet.LastReport(ctx, worker)
		return err
	})
	return report, err
}

// runAloneIfSuspect takes all of the worker's slots for a job that may be killing workers.
func (j *job) runAloneIfSuspect() error {
	c := &j.checkpoint
	if !c.isSuspect() || c.isCondemned() || c.Answer != nil {
		return nil
	}
	if err := c.save(j.waits, true); err != nil {
		return err
	}
	j.w.bytes.release(j.msg.feed.Task, j.bytes) // for which a job with a slot may be waiting
	j.bytes = 0
	if err := j.takeSlots(int64(j.w.cfg.Concurrency)); err != nil {
		return err
	}
	return c.save(j.waits, false)
}

func (j *job) giveUpAsCrashed() *repair.Outcome {
	const detail = "%d workers died or went silent at work on this job, the last ones with no other job running"
	return j.giveUp(wire.ReasonCrashed, fmt.Sprintf(detail, j.checkpoint.Crashes+j.checkpoint.Survived))
}
