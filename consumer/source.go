package consumer

import (
	"errors"

	"github.com/emend/emend/consumer/wire"
	"github.com/emend/emend/internal/store"
)

// extract makes a job of a message from someone else's stream.
func (d *delivery) extract() (*wire.Job, error) {
	body, err := d.sourceBody()
	if err != nil {
		return nil, err
	}
	id, input, err := d.duty.task.Source.Extract(d.msg.Subject, d.msg.Header, body)
	job := &wire.Job{ID: wire.ID(id), Input: input}
	if err == nil {
		err = job.Validate()
	}
	if err != nil {
		if len(id) <= wire.MaxIDBytes {
			d.salvagedID = id
		}
		return nil, badJob(err)
	}
	return job, nil
}

// sourceBody is the message's body or, if that is the summary of another task's outcome, the whole outcome.
func (d *delivery) sourceBody() (body []byte, err error) {
	record := d.msg.Record()
	if d.feed.Stream != d.w.store.Outcomes.Stream() || record.Object() == "" {
		return d.msg.Data, nil
	}
	if summary, err := wire.DecodeOutcome(record.Data); err == nil && summary.Ref != nil {
		if err := d.takeBytes(summary.Ref.Bytes); err != nil {
			return nil, err
		}
	}
	err = d.w.persist(d.shift, "reading a large result", func() (err error) {
		body, err = d.w.store.Outcomes.Body(d.shift, record)
		return err
	}, store.ErrNotFound)
	if errors.Is(err, store.ErrNotFound) {
		err = badJob(err)
	}
	return body, err
}
