package consumer

import (
	"cmp"
	"errors"
	"fmt"
	"strconv"
	"strings"
	"time"

	"github.com/nats-io/nats.go"

	"github.com/emend/emend/consumer/wire"
	"github.com/emend/emend/internal/store"
)

// message is one delivery, and the job that it names.
type message struct {
	store.Delivery
	feed store.Feed

	// pulled is no later than the time of delivery.
	pulled  time.Time
	ackWait time.Duration

	// After decode either sent and id are set, or bad says why the message is no job.
	// Sent may only point to a large job.
	sent *wire.Job
	id   store.CheckpointID
	bad  error

	// badID is the id of a source's message that made no job, if it could be read.
	badID string

	// letGo is made for equal jobs that wait for this one. The lane's lock guards it.
	letGo chan struct{}
}

func badJob(err error) error { return fmt.Errorf("%w: %w", store.ErrBadJob, err) }

func (m *message) fromSource() bool { return m.feed.Stream != "" }

// isLargeResult reports whether the message is only the summary of another task's outcome.
func (m *message) isLargeResult(s *store.Store) bool {
	return m.feed.Stream == s.Outcomes.Stream() && m.Record().Object() != ""
}

// decode reads the job from the message's body, and names it.
func (m *message) decode(a *assignment, body []byte) {
	sent, err := m.read(a, body)
	if err == nil && sent.Ref != nil && !wire.IsKey(sent.Ref.Fingerprint) {
		err = errors.New("its ref needs the job's fingerprint")
	}
	if err != nil {
		m.bad = badJob(err)
		return
	}
	m.sent = sent
	m.id = store.CheckpointID{
		Task: m.feed.Task, Key: wire.Key(m.jobID()), Fingerprint: sent.Fingerprint(), After: sent.Replaces(),
	}
}

func (m *message) read(a *assignment, body []byte) (*wire.Job, error) {
	if m.fromSource() {
		id, input, err := a.task.Source.Extract(m.Subject, m.Header, body)
		if len(id) <= wire.MaxIDBytes {
			m.badID = id
		}
		job := &wire.Job{ID: wire.ID(id), Input: input}
		if err != nil {
			return nil, err
		}
		return job, job.Validate()
	}
	job, err := wire.DecodeJob(body)
	if err != nil {
		return nil, err
	}
	job.Redo, err = wire.DecodeRedo(m.Header)
	return job, err
}

// jobID is the job's own id, or else one that is the same on every redelivery.
func (m *message) jobID() string {
	if m.sent != nil && m.sent.ID != "" {
		return string(m.sent.ID)
	}
	return cmp.Or(m.badID, m.place())
}

// place tells the message from all others, even those of an earlier stream of the same name.
func (m *message) place() string {
	seq := strconv.FormatUint(m.Meta.Sequence.Stream, 10)
	return m.Meta.Stream + "-" + seq + "-" + strconv.FormatInt(m.Meta.Timestamp.UnixNano(), 36)
}

// key is that of a bad job or a conflict. The body of a source's message need
// not have its id, so equal bodies there may be different jobs.
func (m *message) key() string {
	if m.fromSource() {
		return wire.MessageKey([]byte(m.place() + " " + m.Subject))
	}
	return wire.MessageKey(m.Data)
}

func (m *message) redelivered() bool { return m.Meta.NumDelivered > 1 }

// overdue reports whether the message has been here so long that, had
// heartbeats been lost, the broker might have given it to another worker.
func (m *message) overdue() bool { return time.Since(m.pulled) > m.ackWait*3/4 }

// traceHeader carries the producer's trace on.
func (m *message) traceHeader() nats.Header {
	for name, values := range m.Header {
		if strings.EqualFold(name, "traceparent") && len(values) == 1 && len(values[0]) <= 128 {
			return nats.Header{"traceparent": values}
		}
	}
	return nil
}
