package review

import (
	"context"
	"fmt"
	"slices"
	"strings"
	"sync"
	"time"
	"unique"

	"github.com/emend/emend/consumer/wire"
	"github.com/emend/emend/internal/store"
	"github.com/emend/emend/repair"
)

// headlineRunes is as much of a message as a list can show.
const headlineRunes = 140

// Index holds what lists need of all open items, in memory and in step with the
// stream. It is safe for concurrent use.
type Index struct {
	desk *Desk

	// loaded is closed once all that was stored at the start has been read.
	loaded chan struct{}

	mu sync.Mutex

	// entries are in order of sequence, with closed ones left in until they are many.
	entries []*entry
	open    map[entryKey]*entry
	causes  map[string]*cause

	// hidden has the sequences of the items that no list or count is to have for now.
	hidden map[entryKey]uint64
}

type entryKey struct {
	task unique.Handle[string]
	key  [32]byte
}

func keyOf(task, key string) (k entryKey) {
	k.task = unique.Make(task)
	copy(k.key[:], key)
	return k
}

type entry struct {
	entryKey
	seq           uint64
	millis        int64
	id            string
	cause         *cause
	path, message unique.Handle[string]
	attempts      int32
	closed        bool

	// shownAgain is when the item last came back from being hidden, in Unix nanoseconds.
	shownAgain int64
}

func (e *entry) summary() Summary {
	s := Summary{
		ID: e.id, Key: string(e.key[:]), Task: e.cause.task, Status: repair.Fallback, Reason: e.cause.reason,
		Attempts: int(e.attempts), Time: time.UnixMilli(e.millis).UTC(), Seq: e.seq,
	}
	if len(e.cause.fields) > 0 {
		s.Problems = []repair.Problem{{Path: e.path.Value(), Message: e.message.Value()}}
	} else {
		s.Detail = e.message.Value()
	}
	return s
}

// NewIndex returns an index that is empty until it is run.
func NewIndex(d *Desk) *Index {
	return &Index{
		desk: d, loaded: make(chan struct{}),
		open: map[entryKey]*entry{}, causes: map[string]*cause{}, hidden: map[entryKey]uint64{},
	}
}

// Loaded is closed once the index has read all that was stored when it started.
func (x *Index) Loaded() <-chan struct{} { return x.loaded }

// Run fills the index and keeps it current, until ctx ends or the stream cannot
// be read. After an error, start over with a new index.
func (x *Index) Run(ctx context.Context) error {
	s := x.desk.Store
	last, err := s.Outcomes.LastSeq(ctx)
	if err != nil {
		return err
	}
	err = x.desk.scan(ctx, "", func(item Summary) error {
		if item.Seq > last {
			return store.ErrStop
		}
		x.add(item)
		return nil
	})
	if err != nil {
		return err
	}
	// Most new outcomes are results, whose bodies are of no use here.
	caughtUp := sync.OnceFunc(func() { close(x.loaded) })
	follow := store.Scan{From: last + 1, HeadersOnly: true, Follow: true, CaughtUp: caughtUp}
	return s.Outcomes.Scan(ctx, follow, func(r *store.Record) error {
		task, key := taskAndKey(r.Subject)
		x.Close(task, key, r.Seq)
		if r.Status() != repair.Fallback {
			return nil
		}
		whole, err := s.Outcomes.At(ctx, r.Seq)
		if err != nil {
			return store.IgnoreMissing(err)
		}
		item, err := x.desk.summarize(ctx, whole)
		if err == nil {
			x.add(item)
		}
		return err
	})
}

func (x *Index) add(s Summary) {
	c := s.cause()
	headline := s.Headline()
	name := c.task + "\x00" + string(c.reason) + "\x00" + strings.Join(c.fields, "\x00")
	e := &entry{
		entryKey: keyOf(s.Task, s.Key), seq: s.Seq, millis: s.Time.UnixMilli(), id: s.ID, attempts: int32(s.Attempts),
		path: unique.Make(headline.Path), message: unique.Make(fmt.Sprintf("%.*s", headlineRunes, headline.Message)),
	}
	x.Close(s.Task, s.Key, s.Seq)

	x.mu.Lock()
	defer x.mu.Unlock()
	if x.causes[name] == nil {
		x.causes[name] = &c
	}
	e.cause = x.causes[name]
	x.entries = append(x.entries, e)
	x.open[e.entryKey] = e
}

// Close drops a job's item, unless it is newer than seq. The index finds out by
// itself in a moment; whoever has just decided an item need not wait for that.
func (x *Index) Close(task, key string, seq uint64) {
	x.mu.Lock()
	defer x.mu.Unlock()
	e := x.open[keyOf(task, key)]
	if e == nil || e.seq > seq {
		return
	}
	e.closed = true
	delete(x.open, e.entryKey)
	if len(x.entries) > 2*len(x.open) {
		x.entries = slices.DeleteFunc(x.entries, func(e *entry) bool { return e.closed })
	}
	if len(x.open) == 0 {
		clear(x.causes)
	}
}

// Hide leaves an item out of all lists and counts, until show is called.
func (x *Index) Hide(task, key string, seq uint64) (show func()) {
	x.mu.Lock()
	defer x.mu.Unlock()
	x.hidden[keyOf(task, key)] = seq
	return func() {
		x.mu.Lock()
		defer x.mu.Unlock()
		delete(x.hidden, keyOf(task, key))
		if e := x.open[keyOf(task, key)]; e != nil {
			e.shownAgain = time.Now().UnixNano()
		}
	}
}

func (x *Index) lists(e *entry) bool { return !e.closed && x.hidden[e.entryKey] != e.seq }

// Len is the number of open items.
func (x *Index) Len() int {
	x.mu.Lock()
	defer x.mu.Unlock()
	n := len(x.open)
	for key, seq := range x.hidden {
		if e := x.open[key]; e != nil && e.seq == seq {
			n--
		}
	}
	return n
}

// DropErased drops the items that have been erased, which leaves no trace for the index to follow.
// It reads the headers of all items, but only if the stream has fewer than the index.
func (x *Index) DropErased(ctx context.Context) error {
	s := x.desk.Store
	subject := s.Layout.Outcomes(wire.Review, "*", "*")
	before := x.Len()
	if before == 0 {
		return nil
	}
	stored, err := s.Outcomes.Count(ctx, subject)
	if err != nil || stored >= uint64(min(before, x.Len())) {
		return err
	}
	x.mu.Lock()
	erased := make(map[uint64]*entry, len(x.open))
	for _, e := range x.open {
		erased[e.seq] = e
	}
	x.mu.Unlock()
	err = s.Outcomes.Scan(ctx, store.Scan{Subjects: []string{subject}, HeadersOnly: true}, func(r *store.Record) error {
		delete(erased, r.Seq)
		return nil
	})
	if err != nil {
		return err
	}
	for _, e := range erased {
		x.Close(e.cause.task, string(e.key[:]), e.seq)
	}
	return nil
}
