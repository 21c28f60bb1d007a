package consumer

import (
	"time"

	"github.com/emend/emend/consumer/wire"
	"github.com/emend/emend/internal/store"
	"github.com/emend/emend/repair"
)

// keep is how long the task of a job keeps it, or zero.
func (a *assignment) keep(job *wire.Job) time.Duration {
	t, err := a.taskOf(job)
	if err != nil {
		return 0
	}
	return time.Duration(t.Definition.Keep)
}

// draftKept prepares what the task keeps beside o, if anything. It is stored
// first, so that no crash leaves an outcome without it.
func (ow *outcomeWriter) draftKept(job *wire.Job, o *wire.Outcome) (err error) {
	life := ow.keep
	if life == 0 {
		return nil
	}
	if ttl := time.Duration(ow.w.store.Layout.ResultTTL); ttl > 0 {
		life = min(life, ttl)
	}
	kept := &store.KeptJob{Job: job.ToKeep(o.ID, ow.msg.sent.Redo), Transcript: &ow.checkpoint.Transcript}
	document := job.Document().Text
	for _, attempt := range ow.checkpoint.State.WholeHistory() {
		reply := repair.Message{Role: repair.Assistant, Text: attempt.Reply}
		kept.Replies = append(kept.Replies, kept.Transcript.Add(reply, document))
	}
	ow.kept, err = ow.w.store.Kept.Draft(o, kept, life)
	return err
}
