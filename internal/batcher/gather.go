package batcher

import (
	"bytes"
	"context"
	"crypto/rand"
	"errors"
	"strings"
	"sync"
	"time"

	"github.com/emend/emend/budget"
	"github.com/emend/emend/budget/spend"
	"github.com/emend/emend/internal/store"
	"github.com/emend/emend/repair"
	"github.com/emend/emend/repair/openai"
)

const (
	// maxLines is the lowest of the providers' limits.
	maxLines = 50_000

	// maxBytes is far below any provider's limit, since a batch is gathered in memory. A larger line goes alone.
	maxBytes = 8 << 20

	// maxLineBytes is below the lowest of the providers' limits on a file.
	maxLineBytes = 96_000_000

	// maxBuffered bounds the lines that wait for their upload, over all batches.
	maxBuffered = 3 * maxBytes

	// quiet is how long no job must have moved before a worker that has all its jobs stops gathering.
	quiet = 500 * time.Millisecond
)

// ErrUnfit says that no batch can take a call.
var ErrUnfit = errors.New("the call is too large for a batch")

// WaitError says that a call cannot be added to a batch now.
type WaitError struct{ Delay time.Duration }

func (*WaitError) Error() string { return "the call has to wait for a batch" }

// batch is one of this worker's batches. Its goroutine alone uses record.
type batch struct {
	*Batcher
	provider *openai.Batches
	model    *modelState
	name     string
	record   store.Batch

	// recorded is closed once the record is stored, and full once no more lines are taken.
	recorded, full chan struct{}

	// unsaved counts the places whose jobs have yet to say whether their checkpoints name the batch.
	unsaved sync.WaitGroup

	cancelled    chan struct{}
	noticeCancel func()

	// These are guarded by the batcher's lock. QueuedTokens counts against the model's limit, which was limitAtStart.
	lines        [][]byte
	size         int
	reserved     budget.Amount
	queuedTokens int64
	limitAtStart int64

	// mayHaveUpload says that the provider may have an input file that the record does not name.
	mayHaveUpload bool

	// sentLines counts the lines that this worker has uploaded.
	sentLines int

	following
}

// newBatch is called under the lock.
func (b *Batcher) newBatch(record store.Batch, provider *openai.Batches) *batch {
	t := &batch{
		Batcher: b, provider: provider, model: b.modelOf(provider), name: record.Name, record: record,
		recorded: make(chan struct{}), full: make(chan struct{}), cancelled: make(chan struct{}),
	}
	t.noticeCancel = sync.OnceFunc(func() { close(t.cancelled) })
	t.limitAtStart = t.model.tokenLimit
	b.owned[record.Name] = t
	return t
}

func (t *batch) spending() spend.Batch { return spend.Batch{Name: t.name, Sent: t.record.Since} }

// Place is a call's place in a batch. The batch is not sent until [Place.Close] is called.
type Place struct {
	// Line is for the job's checkpoint, and Sent is [repair.Reply.Sent].
	Line store.Line
	Sent []repair.Message

	batch *batch
	index int
}

// Close says whether the job's checkpoint surely has the line. If not, the line is taken out again.
func (p *Place) Close(saved bool) {
	if !saved {
		p.batch.mu.Lock()
		p.batch.lines[p.index] = nil
		p.batch.mu.Unlock()
	}
	p.batch.unsaved.Done()
}

// Add reserves a call's worst case under the spend caps, and gives it a place in the batch that is gathering.
// Form is that of [store.Batched]. It fails with a [*WaitError], [ErrUnfit], or the [*repair.CallError] of a
// request that the model cannot take.
func (b *Batcher) Add(ctx context.Context, id store.CheckpointID, call repair.Call, form []byte) (*Place, error) {
	to := destination{id.Task, call.Model.(*openai.Batches)}
	reserved, err := b.reserve(ctx, to, call.Request)
	if err != nil {
		return nil, err
	}
	req := *call.Request
	req.MaxOutput = reserved.Output
	line, err := to.provider.Line(store.LineID(id, call.ID), &req, form)
	var place *Place
	if err == nil {
		const bytesPerToken = 3 // fewer than is usual, since a batch above the limit fails as a whole
		tokens := min(int64(len(line.Data)/bytesPerToken), call.Reserved.Input)
		place, err = b.place(to, line.Data, tokens, reserved.Worst())
	}
	if err != nil {
		b.Spend.Release(reserved.Worst())
		return nil, err
	}
	place.Sent = line.Sent
	place.Line = store.Line{Batch: place.batch.name, Call: call, Form: line.Form}
	if reserved.Output < call.Request.MaxOutput {
		place.Line.CappedAt = reserved.Output
	}
	select {
	case <-place.batch.recorded:
		return place, nil
	case <-ctx.Done():
		place.Close(false)
		return nil, ctx.Err()
	}
}

// leasePatience is how long a call waits in the worker for the fleet to grant its share of a spend cap.
const leasePatience = 500 * time.Millisecond

func (b *Batcher) reserve(ctx context.Context, to destination, req *repair.Request) (budget.Call, error) {
	reserved, err := b.Spend.Reserve(ctx, to.provider.Profile().Worst(req), leasePatience)
	reached, isReached := errors.AsType[*spend.ReachedError](err)
	b.mu.Lock()
	defer b.mu.Unlock()
	model := b.modelOf(to.provider)
	model.noteCap(reached)
	if !isReached && !errors.Is(err, spend.ErrNoRoomYet) {
		return reserved, err
	}
	b.closeOpen(to) // only the end of a batch can make room
	return reserved, &WaitError{model.waitForRoom()}
}

func (b *Batcher) place(to destination, line []byte, tokens int64, worst budget.Amount) (*Place, error) {
	b.mu.Lock()
	defer b.mu.Unlock()
	model := b.modelOf(to.provider)
	if err := b.makeRoom(to, model, len(line), tokens); err != nil {
		return nil, err
	}
	t := b.open[to]
	if t == nil {
		t = b.newBatch(store.Batch{
			Name: strings.ToLower(rand.Text()[:16]), Task: to.task, Model: model.name,
			Endpoint: to.provider.Endpoint(),
			Stage:    store.Gathering, Owner: b.WorkerID, Since: time.Now(),
		}, to.provider)
		b.open[to] = t
		b.running.Go(t.run)
	}
	t.lines = append(t.lines, line)
	t.size += len(line) + 1
	t.queuedTokens += tokens
	t.reserved = t.reserved.Plus(worst)
	t.unsaved.Add(1)
	b.buffered += len(line) + 1
	b.lastMoved = time.Now()
	return &Place{batch: t, index: len(t.lines) - 1}, nil
}

// makeRoom closes a batch that cannot take the line, and says why no batch can, if that is so.
func (b *Batcher) makeRoom(to destination, model *modelState, size int, tokens int64) error {
	if model.neverFits(size, tokens) {
		return ErrUnfit
	}
	if pause := time.Until(model.pausedUntil); pause > 0 || b.stopped {
		return &WaitError{min(pause, model.waitForRoom())}
	}
	if model.tokenLimit > 0 {
		if queued := b.queuedTokensOf(model); queued > 0 && queued+tokens > model.tokenLimit {
			b.closeOpen(to)
			return &WaitError{model.waitForRoom()}
		}
	}
	if t := b.open[to]; t != nil && (len(t.lines) >= maxLines || t.size+size >= model.maxBytes) {
		b.closeOpen(to)
	}
	if b.buffered > 0 && b.buffered+size > maxBuffered {
		for other := range b.open {
			b.closeOpen(other)
		}
		return &WaitError{time.Second}
	}
	return nil
}

// Unsent counts a task's lines in the batches that are gathering.
func (b *Batcher) Unsent(task string) (lines int) {
	b.mu.Lock()
	defer b.mu.Unlock()
	for to, t := range b.open {
		if to.task == task {
			lines += len(t.lines)
		}
	}
	return lines
}

// closeOpen ends the gathering for a destination. It is called under the lock.
func (b *Batcher) closeOpen(to destination) {
	if t := b.open[to]; t != nil {
		delete(b.open, to)
		close(t.full)
	}
}

// run is the life of a batch that this worker has begun.
func (t *batch) run() {
	err := t.Worker.Persist(t.Waits, "recording a batch", func() error {
		return t.Store.Batches.Create(t.Waits, t.record)
	})
	if err == nil {
		close(t.recorded)
		t.gather()
	}
	t.mu.Lock()
	if to := (destination{t.record.Task, t.provider}); t.open[to] == t {
		t.closeOpen(to)
	}
	t.mu.Unlock()
	t.unsaved.Wait()
	t.send()
	t.follow()
}

// gather returns when the batch is to take no more lines.
func (t *batch) gather() {
	timeUp := time.After(time.Duration(t.provider.Config().Gather))
	for !t.hasAllLines() {
		select {
		case <-time.After(quiet / 5):
			continue
		case <-timeUp:
		case <-t.full:
		case <-t.cancelled:
		case <-t.Waits.Done():
		}
		return
	}
}

func (t *batch) hasAllLines() bool {
	t.mu.Lock()
	isQuiet := time.Since(t.lastMoved) > quiet
	t.mu.Unlock()
	return isQuiet && t.Worker.HasAllJobs(t.record.Task)
}

// send uploads the lines, records the intent to create the batch, and creates it. It
// leaves the batch running, or creating if that is unknown, or else in its first stage.
func (t *batch) send() {
	file, lines, err := t.upload()
	if err != nil {
		t.noteNotSent(err)
		t.Spend.Release(t.reserved)
		return
	}
	t.record.InputFile = file
	t.record.Since = time.Now()
	if err := t.recordIntent(lines); err != nil {
		return
	}
	created, err := t.provider.Create(t.Steps, t.name, file)
	t.noteNotSent(err)
	if isRefusal(err) {
		_ = t.abandon() // or else it is looked for, and not found
	} else if err == nil {
		_ = t.noteCreated(created) // or else it is looked for
	}
}

// isRefusal reports whether a request has surely had no effect.
func isRefusal(err error) bool {
	failure, named := errors.AsType[*repair.CallError](err)
	return named && !failure.Unconfirmed
}

// errUnwanted stops a batch that has no lines, or whose calls are no longer to be made.
var errUnwanted = errors.New("the batch is not to be sent")

func (t *batch) upload() (file string, lines int, _ error) {
	t.uploading.Lock()
	defer t.uploading.Unlock()
	input, lines := t.takeLines()
	defer func() {
		t.mu.Lock()
		defer t.mu.Unlock()
		t.buffered -= t.size
	}()
	// The record is read again, since a document that has been forgotten must not go out.
	if err := t.update(func(*store.Batch) {}); err != nil {
		return "", 0, err
	}
	isStopped := t.record.Cancel || t.Waits.Err() != nil || t.Worker.IsPaused(t.record.Task)
	if lines == 0 || isStopped {
		return "", 0, errUnwanted
	}
	t.sentLines = lines
	file, err := t.provider.Upload(t.Waits, t.name, input)
	t.mayHaveUpload = file != "" || !isRefusal(err)
	return file, lines, err
}

func (t *batch) takeLines() (input []byte, count int) {
	joined := bytes.NewBuffer(make([]byte, 0, t.size))
	for _, line := range t.lines {
		if line == nil {
			t.hasStrays = true
			continue
		}
		joined.Write(line)
		joined.WriteByte('\n')
		count++
	}
	t.lines = nil
	return joined.Bytes(), count
}

// recordIntent stores all that another worker needs to find the batch, and to count it against the spend caps.
func (t *batch) recordIntent(lines int) error {
	file, since := t.record.InputFile, t.record.Since
	err := t.update(func(b *store.Batch) {
		b.InputFile = file
		b.Since = since
		b.Lines = lines
		b.Tokens = t.queuedTokens
		b.Worst = t.reserved
	})
	if err == nil {
		err = t.Worker.Persist(t.Steps, "reserving for a batch", func() error {
			return t.Spend.Transfer(t.Steps, t.spending(), t.reserved)
		})
	}
	if err != nil {
		t.Spend.Release(t.reserved)
		return err
	}
	err = t.update(func(b *store.Batch) {
		if !b.Cancel {
			b.Stage = store.Creating
		}
	})
	if err == nil && t.record.Stage != store.Creating {
		return errUnwanted
	}
	return err
}

// update changes the stored record, and fails with [errNotOwner] if the batch is no longer this worker's.
func (t *batch) update(change func(*store.Batch)) error {
	err := t.Worker.Persist(t.Steps, "recording a batch", func() (err error) {
		t.record, err = t.Store.Batches.Update(t.Steps, t.record, func(stored *store.Batch) error {
			if stored.Owner != t.WorkerID {
				return errNotOwner
			}
			change(stored)
			return nil
		})
		return err
	}, errNotOwner, store.ErrNotFound)
	if errors.Is(err, store.ErrNotFound) {
		return errNotOwner
	}
	return err
}
