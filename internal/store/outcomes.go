package store

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"maps"
	"strconv"
	"strings"
	"time"

	"github.com/nats-io/nats.go"
	"github.com/nats-io/nats.go/jetstream"

	"github.com/emend/emend/consumer/wire"
	"github.com/emend/emend/repair"
)

// Outcomes is the stream of results, review items and discards, in which each job has one current outcome.
type Outcomes struct {
	*broker
	stream  jetstream.Stream
	objects *objects
	state   *State
}

// Stream is the name of the outcomes stream.
func (out *Outcomes) Stream() string { return out.stream.CachedInfo().Config.Name }

// Record is an outcome as it is stored. [Outcomes.Load] decodes it.
type Record struct {
	Seq     uint64
	Subject string
	Time    time.Time
	Header  nats.Header

	// Data is the outcome, or only its summary when it is large.
	Data []byte
}

// Status is the outcome's status.
func (r *Record) Status() repair.Status { return repair.Status(r.Header.Get(wire.HeaderStatus)) }

// Fingerprint is that of the job that was answered.
func (r *Record) Fingerprint() string { return r.Header.Get(wire.HeaderFingerprint) }

// TaskVersion is the outcome's, or empty if only its body says.
func (r *Record) TaskVersion() string { return r.Header.Get(wire.HeaderTaskVersion) }

// Decided reports whether the outcome holds a reviewer's decision.
func (r *Record) Decided() bool {
	return wire.IsDecided(r.Status(), r.Reason())
}

// Reason is that of a fallback.
func (r *Record) Reason() repair.Reason { return repair.Reason(r.Header.Get(wire.HeaderReason)) }

// ReuseKey says what was asked. It is empty for an outcome that equal jobs are not to be given.
func (r *Record) ReuseKey() string { return r.Header.Get(wire.HeaderReuseKey) }

// Object names the object that holds a large outcome, or is empty.
func (r *Record) Object() string { return r.Header.Get(wire.HeaderObject) }

// Key is that of the outcome's job.
func (r *Record) Key() string { return r.Subject[strings.LastIndexByte(r.Subject, '.')+1:] }

// job returns the task and the key that the record's subject ends in.
func (r *Record) job() (task, key string) {
	tokens := strings.Split(r.Subject, ".")
	return tokens[len(tokens)-2], tokens[len(tokens)-1]
}

func (m *message) record() *Record {
	return &Record{Seq: m.Seq, Subject: m.Subject, Time: m.Time, Header: m.header(), Data: m.Data}
}

// RecordOf returns a message that a consumer of the outcomes stream has delivered.
func RecordOf(m jetstream.Msg) (*Record, error) {
	meta, err := m.Metadata()
	if err != nil {
		return nil, err
	}
	return recordOf(m, meta), nil
}

func recordOf(m jetstream.Msg, meta *jetstream.MsgMetadata) *Record {
	return &Record{
		Seq:     meta.Sequence.Stream,
		Subject: m.Subject(),
		Time:    meta.Timestamp,
		Header:  m.Headers(),
		Data:    m.Data(),
	}
}

// guard matches every outcome of one job. All writers must spell it alike,
// since a cluster locks a write in flight by this text.
func (out *Outcomes) guard(task, key string) string {
	return out.layout.Outcomes(wire.AnyKind, task, key)
}

// Current returns a job's current outcome, or [ErrNotFound].
func (out *Outcomes) Current(ctx context.Context, task, key string) (*Record, error) {
	m, err := out.get(ctx, out.Stream(), lastOn(out.guard(task, key)))
	if err != nil {
		return nil, err
	}
	return m.record(), nil
}

// Find is [Outcomes.Current] for what a person typed: an id, or else a key.
func (out *Outcomes) Find(ctx context.Context, task, idOrKey string) (*Record, error) {
	if err := wire.ValidTask(task); err != nil {
		return nil, err
	}
	r, err := out.Current(ctx, task, wire.Key(idOrKey))
	if errors.Is(err, ErrNotFound) && wire.IsKey(idOrKey) {
		return out.Current(ctx, task, idOrKey)
	}
	return r, err
}

// Body returns the whole outcome as JSON, from the object store if need be.
func (out *Outcomes) Body(ctx context.Context, r *Record) ([]byte, error) {
	if r.Object() == "" {
		return r.Data, nil
	}
	summary, err := wire.DecodeOutcome(r.Data)
	if err != nil || summary.Ref == nil {
		return r.Data, err
	}
	return out.objects.read(ctx, summary.Ref)
}

// Load returns the whole outcome.
func (out *Outcomes) Load(ctx context.Context, r *Record) (*wire.Outcome, error) {
	data, err := out.Body(ctx, r)
	if err != nil {
		return nil, err
	}
	return wire.DecodeOutcome(data)
}

// Draft is an outcome that is ready to be written, as often as it takes.
type Draft struct {
	Task    string      `json:"task"`
	Key     string      `json:"key"`
	Subject string      `json:"subject"`
	Header  nats.Header `json:"header"`
	Data    []byte      `json:"data"`
}

// SetReuseKey says what the outcome answers, unless the key is empty.
func (d *Draft) SetReuseKey(key string) {
	if key != "" {
		d.Header.Set(wire.HeaderReuseKey, key)
	}
}

// ErrTooLarge reports a draft above a size limit that was set after it was made.
var ErrTooLarge = errors.New("the outcome is above the broker's size limit")

// Draft stamps and encodes an outcome. One that is too large for a message, or
// has files, or any with spill, goes to the object store.
func (out *Outcomes) Draft(ctx context.Context, o *wire.Outcome, extra nats.Header, spill bool) (*Draft, error) {
	o.Format = wire.Format
	o.Time = time.Now().UTC().Truncate(time.Millisecond)
	d := &Draft{Task: o.Task, Key: o.Key, Subject: out.layout.Outcomes(o.Kind(), o.Task, o.Key), Header: nats.Header{
		wire.HeaderStatus: {string(o.Status)}, wire.HeaderFingerprint: {o.Fingerprint},
	}}
	if o.Reason != "" {
		d.Header.Set(wire.HeaderReason, string(o.Reason))
	}
	if o.TaskVersion != "" {
		d.Header.Set(wire.HeaderTaskVersion, o.TaskVersion)
	}
	maps.Copy(d.Header, extra)
	isApproval := o.Status == wire.StatusApproved && o.Reused == ""
	if ttl := out.layout.ResultTTL; ttl > 0 && o.Kind() == wire.Results && !isApproval {
		d.Header.Set(jetstream.MsgTTLHeader, ttl.String())
	}
	var err error
	d.Data, err = wire.EncodeWhole(o)
	if err != nil {
		return nil, err
	}
	if !spill && !o.HasFiles() && len(d.Data) <= out.room(out.stream) {
		return d, nil
	}
	ref, err := out.objects.put(ctx, outcomeObject, o.Task, o.Key, d.Data)
	if err != nil {
		return nil, err
	}
	d.Header.Set(wire.HeaderObject, ref.Object)
	if o.HasFiles() && !spill { // a subscriber gets all but their data
		brief := o.WithoutFileData()
		brief.Transcript = nil
		brief.Ref = ref
		d.Data, err = wire.Encode(brief)
		if err != nil || len(d.Data) <= out.room(out.stream) {
			return d, err
		}
	}
	d.Data, err = wire.Encode(o.Summary(ref))
	return d, err
}

// LostError reports that another outcome was written first.
type LostError struct {
	// Winner is the current outcome; nil when the one to be replaced is gone.
	Winner *Record
}

// ErrLost is what every [*LostError] wraps.
var ErrLost = errors.New("another outcome was written first")

func (e *LostError) Error() string { return ErrLost.Error() }
func (e *LostError) Unwrap() error { return ErrLost }

// Write is the only way that an outcome is stored. It succeeds when the job's
// current outcome is still the one at the sequence after, or there is none and
// after is zero; otherwise it returns a [*LostError]. After any other error the
// draft may or may not be stored, and writing it again is safe.
func (out *Outcomes) Write(ctx context.Context, d *Draft, after uint64) error {
	d.Header.Set(jetstream.ExpectedLastSubjSeqHeader, strconv.FormatUint(after, 10))
	d.Header.Set(jetstream.ExpectedLastSubjSeqSubjHeader, out.guard(d.Task, d.Key))
	_, err := out.publish(ctx, &nats.Msg{Subject: d.Subject, Header: d.Header, Data: d.Data})
	switch {
	case errorCode(err) == codeTooLarge || errors.Is(err, nats.ErrMaxPayload):
		return ErrTooLarge
	case errorCode(err) != codeWrongSequence:
		return MarkFull(err) // codeWriteUnderWay too: that other write may yet fail
	}
	winner, err := out.Current(ctx, d.Task, d.Key)
	if IgnoreMissing(err) != nil {
		return err
	}
	if winner != nil && bytes.Equal(winner.Data, d.Data) {
		return nil // an earlier try of this draft did arrive
	}
	if winner == nil { // a decision may have deleted the item to make room
		winner, err = out.Deferred(ctx, d.Task, d.Key)
		if IgnoreMissing(err) != nil {
			return err
		}
	}
	return &LostError{Winner: winner}
}

// Abandon deletes the object of a draft that will never be written.
func (out *Outcomes) Abandon(ctx context.Context, d *Draft) error {
	return out.objects.drop(ctx, d.Header.Get(wire.HeaderObject))
}

// CloseReview deletes the message at seq if it is a review item that a later
// outcome has replaced. Left there, it would be counted as open.
func (out *Outcomes) CloseReview(ctx context.Context, task, key string, seq uint64) error {
	m, err := out.get(ctx, out.Stream(), atSeq(seq))
	if err != nil || m.Subject != out.layout.Outcomes(wire.Review, task, key) {
		return IgnoreMissing(err)
	}
	current, err := out.Current(ctx, task, key)
	if err != nil || current.Seq == seq {
		return IgnoreMissing(err)
	}
	return out.drop(ctx, m.record(), false)
}

// Drop deletes an outcome and its object. The job is then answered by an earlier outcome, or not at all.
func (out *Outcomes) Drop(ctx context.Context, r *Record) error { return out.drop(ctx, r, false) }

func (out *Outcomes) drop(ctx context.Context, r *Record, erase bool) error {
	if err := out.remove(ctx, out.stream, r.Seq, erase); err != nil {
		return fmt.Errorf("deleting outcome %d: %w", r.Seq, err)
	}
	return out.objects.drop(ctx, r.Object())
}
