package consumer

import (
	"context"
	"fmt"

	"github.com/emend/emend/consumer/wire"
	"github.com/emend/emend/repair"
)

// A worker that goes silent at work on a job counts as a crash of that job,
// until it says that it has survived. From soloCrashes on the job is run
// alone, so that the crashes that condemn it are its own.
const (
	soloCrashes = 2
	maxCrashes  = 4

	// maxSurvived ends a job that stalls each of its workers without killing any.
	maxSurvived = 8
)

func (c *checkpoint) isSuspect() bool { return c.Crashes >= soloCrashes }

func (c *checkpoint) isCondemned() bool { return c.Crashes >= maxCrashes }

// countCrash holds the silence of the checkpoint's last writer against the job.
func (c *checkpoint) countCrash() {
	c.Crashes++
	c.Silent = append(c.Silent, c.Writer)
	c.foundAtWork = true
}

// noteSurvival tells the job's next workers that this one, from which the job was taken, did not die of it.
func (c *checkpoint) noteSurvival(ctx context.Context) {
	ctx, cancel := context.WithTimeout(context.WithoutCancel(ctx), lastWriteTime)
	defer cancel()
	_ = c.w.persist(ctx, "noting a takeover", func() error { return c.w.store.Fleet.NoteSurvival(ctx, c.Writer) })
}

// discountSurvivors takes back the crashes of workers that were only frozen or cut off.
func (c *checkpoint) discountSurvivors(ctx context.Context) error {
	var stillSilent []string
	for _, writer := range c.Silent {
		var survived bool
		err := c.w.persist(ctx, "looking for a lost worker", func() (err error) {
			survived, err = c.w.store.Fleet.HasSurvived(ctx, writer)
			return err
		})
		if err != nil {
			return err
		}
		if survived && c.Survived < maxSurvived {
			c.Survived++
			c.Crashes--
		} else {
			stillSilent = append(stillSilent, writer)
		}
	}
	c.Silent = stillSilent
	return nil
}

// runAloneIfSuspect takes all of the worker's slots for a job that may be killing workers.
func (j *job) runAloneIfSuspect() error {
	c := &j.checkpoint
	if !c.isSuspect() || c.isCondemned() || c.Answer != nil {
		return nil
	}
	if err := c.saveIdle(j.waitCtx); err != nil {
		return err
	}
	j.w.bytes.release(j.msg.feed.Task, j.bytes) // for which a job with a slot may be waiting
	j.bytes = 0
	if err := j.takeSlots(int64(j.w.cfg.Concurrency)); err != nil {
		return err
	}
	return c.saveAtWork(j.waitCtx)
}

// giveUpAsCrashed ends a condemned job. A worker that has only just gone silent first gets time to come back.
func (j *job) giveUpAsCrashed() (*repair.Outcome, error) {
	if j.checkpoint.foundAtWork {
		return nil, &wait{delay: 2 * j.msg.ackWait}
	}
	const detail = "%d workers died or went silent at work on this job, the last ones with no other job running"
	return j.giveUp(wire.ReasonCrashed, fmt.Sprintf(detail, j.checkpoint.Crashes+j.checkpoint.Survived)), nil
}
