package store

import (
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"sync"
	"time"

	"github.com/go-json-experiment/json"
	"github.com/nats-io/nats.go"

	"github.com/emend/emend/consumer/wire"
)

// ErrNotKept reports a job whose input and transcript were not kept, or are no longer.
var ErrNotKept = errors.New("nothing is kept of it")

// KeptJob is what a task with `keep` stores beside an outcome.
type KeptJob struct {
	Job        *wire.Job        `json:"job"`
	Transcript *wire.Transcript `json:"transcript"`

	// Replies has, for each attempt of the outcome's history, the index of its reply in the transcript's messages.
	Replies []int `json:"replies,omitempty"`
}

// Kept stores jobs for a time, where readers of outcomes are not sent them.
//
// They are plain messages in the stream of the object store, which every role
// may read and workers may purge, on the subjects kept.<seconds>.<task>.<key>.<random>.<part>
// below that of its chunks. No object has such a subject. The stream has no
// message TTLs, so [Kept.Expire] deletes: jobs of one lifetime expire in the
// stream's order, and a marker on keeping.<seconds> tells of each lifetime in use.
type Kept struct {
	*broker
	objects *objects

	mu sync.Mutex

	// marked is when this process last wrote each lifetime's marker.
	marked map[time.Duration]time.Time

	// due is when something may next have expired.
	due time.Time
}

const (
	// A writer renews its marker after markerRenewal, so one that is older than markerLife and marks nothing can go.
	markerRenewal = time.Minute
	markerLife    = 10 * markerRenewal

	keptPartBytes = 256 << 10
)

func seconds(life time.Duration) string { return strconv.FormatInt(int64(life/time.Second), 10) }

func (k *Kept) subject(tokens ...string) string {
	return k.objects.chunkSubject("kept." + strings.Join(tokens, "."))
}

func (k *Kept) markerSubject(seconds string) string {
	return k.objects.chunkSubject("keeping." + seconds)
}

var keptName = regexp.MustCompile(`^([0-9]+)\.([A-Z2-7]+)$`)

// partsSubject starts the subjects of a kept job's parts. An outcome can name only what is its own job's.
func (k *Kept) partsSubject(o *wire.Outcome) (string, error) {
	name := keptName.FindStringSubmatch(o.Kept.Name)
	if name == nil || wire.ValidTask(o.Task) != nil || !wire.IsKey(o.Key) {
		return "", fmt.Errorf("%w: the outcome names no kept job", ErrNotKept)
	}
	return k.subject(name[1], o.Task, o.Key, name[2], ""), nil
}

// KeptDraft is a kept job that is ready to be written, as often as it takes.
type KeptDraft struct {
	life    time.Duration
	subject string
	parts   [][]byte
	written int
}

// Draft encodes a job that is to be kept for life, and points its outcome to it.
func (k *Kept) Draft(o *wire.Outcome, job *KeptJob, life time.Duration) (*KeptDraft, error) {
	data, err := wire.Encode(job)
	if err != nil {
		return nil, err
	}
	d := &KeptDraft{life: life.Truncate(time.Second)}
	d.parts = slices.Collect(slices.Chunk(data, min(keptPartBytes, k.room(nil))))
	o.Kept = &wire.Kept{
		Name:  seconds(d.life) + "." + rand.Text()[:10],
		Parts: len(d.parts),
		Until: time.Now().Add(d.life).UTC().Truncate(time.Millisecond),
	}
	d.subject, err = k.partsSubject(o)
	return d, err
}

// Write stores the parts that are not yet stored. It must succeed before the outcome is written.
func (k *Kept) Write(ctx context.Context, d *KeptDraft) error {
	for ; d.written < len(d.parts); d.written++ {
		if err := k.mark(ctx, d.life); err != nil {
			return MarkFull(err)
		}
		part := &nats.Msg{Subject: d.subject + strconv.Itoa(d.written), Data: d.parts[d.written]}
		if _, err := k.publish(ctx, part); err != nil {
			return MarkFull(fmt.Errorf("keeping a job: %w", err))
		}
	}
	return nil
}

// mark sees to it that every worker knows of a lifetime, and that this one looks again within it.
func (k *Kept) mark(ctx context.Context, life time.Duration) error {
	k.lookBy(time.Now().Add(life))
	k.mu.Lock()
	fresh := time.Since(k.marked[life]) < markerRenewal
	k.mu.Unlock()
	if fresh {
		return nil
	}
	if _, err := k.objects.bucket(ctx); err != nil {
		return err
	}
	marker := &nats.Msg{Subject: k.markerSubject(seconds(life)), Header: nats.Header{nats.MsgRollup: {"sub"}}}
	if _, err := k.publish(ctx, marker); err != nil {
		return fmt.Errorf("keeping a job: %w", err)
	}
	k.mu.Lock()
	defer k.mu.Unlock()
	k.marked[life] = time.Now()
	return nil
}

// Get returns what is kept beside an outcome, or an [ErrNotKept] that says why there is nothing.
func (k *Kept) Get(ctx context.Context, o *wire.Outcome) (*KeptJob, error) {
	if o.Kept == nil {
		return nil, fmt.Errorf("%w: its task had no `keep` when it was answered", ErrNotKept)
	}
	if time.Now().After(o.Kept.Until) {
		return nil, fmt.Errorf("%w: its task's `keep` ran out at %s", ErrNotKept, o.Kept.Until.Format(time.RFC3339))
	}
	subject, err := k.partsSubject(o)
	if err != nil {
		return nil, err
	}
	var data []byte
	for part := range o.Kept.Parts {
		m, err := k.get(ctx, k.objects.streamName(), lastOn(subject+strconv.Itoa(part)))
		if errors.Is(err, ErrNotFound) {
			return nil, fmt.Errorf("%w: what was kept has been deleted", ErrNotKept)
		}
		if err != nil {
			return nil, err
		}
		data = append(data, m.Data...)
	}
	var job KeptJob
	if json.Unmarshal(data, &job) != nil || job.Job == nil || job.Transcript == nil {
		return nil, fmt.Errorf("%w: what was kept is damaged", ErrNotKept)
	}
	return &job, nil
}

// Drop deletes all that is kept of a job, from every time that it was done, and reports whether there was any.
func (k *Kept) Drop(ctx context.Context, task, key string) (bool, error) {
	if _, err := k.objects.bucket(ctx); err != nil {
		return false, err
	}
	all := k.subject("*", task, key, ">")
	if _, err := k.get(ctx, k.objects.streamName(), lastOn(all)); err != nil {
		return false, IgnoreMissing(err)
	}
	return true, k.objects.purge(ctx, all)
}
