package batcher

import (
	"cmp"
	"errors"
	"time"

	"golang.org/x/sync/errgroup"

	"github.com/emend/emend/budget"
	"github.com/emend/emend/internal/store"
	"github.com/emend/emend/repair"
	"github.com/emend/emend/repair/openai"
)

const (
	// LongestWait is how long a line can take: the provider's window, and the time to gather and to cancel.
	LongestWait = openai.BatchWindow + 2*time.Hour

	// overdue is the age at which a batch is cancelled, since some providers never let one expire.
	overdue = openai.BatchWindow + time.Hour

	// hopeless is the age at which a batch that will not even be cancelled is given up.
	hopeless = 2 * openai.BatchWindow

	// leastListLag is the least time that a batch is given to show up in the provider's list.
	leastListLag = 10 * time.Second

	// maxRereads is how often a batch's results are read again when they are fewer than the provider has counted.
	maxRereads = 3

	// maxDeleteTries bounds the tries to delete a batch's files with a key that may not.
	maxDeleteTries = 5

	// deliveries is how many results are written to checkpoints at a time.
	deliveries = 16
)

// errNotYet says that a step is to be repeated after a while.
var errNotYet = errors.New("the batch is under way")

// following is what an owner remembers between steps. Another owner starts afresh, which only takes longer.
type following struct {
	// hasStrays says that a checkpoint may name the batch for a line that is not in it.
	hasStrays bool

	// inputDeleted says that the batch can no longer be created.
	inputDeleted bool

	// accepted says that the provider has passed it, and settled that its cost has been counted.
	accepted, settled bool

	rereads, deleteTries int
}

// follow takes the batch from its present stage to its end, unless the worker stops or another takes it over.
func (t *batch) follow() {
	defer t.release()
	for done := false; !done; {
		var err error
		switch t.record.Stage {
		case store.Gathering:
			err = t.abandon()
		case store.Creating:
			err = t.find()
		case store.Running:
			err = t.poll()
		case store.Abandoned:
			err = t.returnLines()
		default:
			err = t.cleanUp()
			done = err == nil
		}
		if errors.Is(err, errNotOwner) {
			t.disown()
			return
		}
		t.noteUnreachable(err)
		if err != nil && !t.pause() {
			return
		}
	}
}

// pause waits until the next question is due, and reports false if the worker stops first.
// A young batch is asked after more often, since a small one can end, and a bad one fail, in seconds.
func (t *batch) pause() bool {
	cancelled := t.cancelled
	if t.record.Cancel {
		cancelled = nil
	}
	due := min(time.Duration(t.provider.Config().Poll), max(time.Since(t.record.Since)/2, time.Second))
	select {
	case <-time.After(due):
	case <-cancelled:
		_ = t.update(func(*store.Batch) {}) // the next step meets the same error
	case <-t.Waits.Done():
	}
	return t.Waits.Err() == nil
}

func (t *batch) release() {
	t.Spend.Leave(t.spending())
	t.mu.Lock()
	defer t.mu.Unlock()
	delete(t.owned, t.name)
}

// disown follows a takeover. The new owner knows nothing of what was added to an unsent batch since.
func (t *batch) disown() {
	if t.record.Stage == store.Gathering {
		_ = t.returnLines()                                   // or else the jobs find out when they next look
		_ = t.provider.Delete(t.Steps, t.knownInputFile()...) // or else the provider does, in time
	}
}

func (t *batch) knownInputFile() []string {
	if t.record.InputFile == "" {
		return nil
	}
	return []string{t.record.InputFile}
}

func (t *batch) abandon() error {
	return t.update(func(b *store.Batch) { b.Stage = store.Abandoned })
}

func (t *batch) noteCreated(created openai.Batch) error {
	t.Log.Info().Str("task", t.record.Task).Str("batch", created.ID).Int("lines", t.record.Lines).Msg("batch sent")
	return t.update(func(b *store.Batch) {
		b.Stage = store.Running
		b.ID = created.ID
		b.Status = created.Status
	})
}

// find settles whether a batch was created. The request may yet be on its way, and the list may lag.
// So after a while the input is deleted, which no later request survives, and only then does a miss count.
func (t *batch) find() error {
	found, err := t.provider.Find(t.Waits, t.name, t.record.InputFile, t.record.Since)
	switch {
	case t.isGivenUp(err):
		return t.finishAsLost()
	case err != nil:
		return err
	case found.ID != "":
		return t.noteCreated(found)
	case t.inputDeleted:
		return t.abandon()
	case time.Since(t.record.Since) < max(3*time.Duration(t.provider.Config().Poll), leastListLag):
		return errNotYet
	}
	if err := t.update(func(*store.Batch) {}); err != nil { // only its owner may delete a batch's input
		return err
	}
	if err := t.provider.Delete(t.Waits, t.record.InputFile); err != nil {
		return err
	}
	t.inputDeleted = true
	return errNotYet
}

// poll asks after a running batch, and delivers its results once it has ended.
func (t *batch) poll() error {
	state, err := t.provider.Get(t.Waits, t.record.ID)
	if t.isGivenUp(err) {
		return t.finishAsLost()
	}
	if err != nil {
		return err
	}
	if state.Accepted() {
		t.noteAccepted()
	}
	err = t.update(func(b *store.Batch) {
		b.Status = state.Status
		b.Done = state.Answered + state.Failed
	})
	if err != nil {
		return err
	}
	if state.Ended() {
		return t.collect(state)
	}
	if time.Since(t.record.Since) > hopeless {
		return t.finishAsLost()
	}
	if t.isToEnd() && !state.Cancelling() {
		_ = t.provider.Cancel(t.Waits, state.ID) // it may just have ended, and is otherwise asked again
	}
	return errNotYet
}

func (t *batch) isToEnd() bool { return t.record.Cancel || time.Since(t.record.Since) > overdue }

// isGivenUp reports whether the provider does not know a batch that is to end in any case.
func (t *batch) isGivenUp(err error) bool { return t.isToEnd() && openai.IsNotFound(err) }

// finishAsLost ends a batch whose lines may all have been billed.
func (t *batch) finishAsLost() error {
	t.freeTokens()
	return t.finish(openai.Batch{}, tally{unknown: t.record.Lines}, store.LineEnd{Lost: true})
}

// tally counts a batch's results.
type tally struct {
	// results counts the distinct lines, answered those with a response, and unknown those of unknown cost.
	results, answered, unknown int
	cost                       budget.Amount
}

// collect gives the jobs of a batch that has ended their results.
func (t *batch) collect(state openai.Batch) error {
	if state.Failure != nil {
		t.noteNotSent(state.Failure)
	}
	t.freeTokens()
	counted, err := t.deliver(state.Results)
	if err != nil {
		return err
	}
	missing := max(state.Answered-counted.answered, 0)
	if state.RanAll() {
		missing = max(t.record.Lines-counted.results, 0)
	}
	if missing > 0 && t.rereads < maxRereads { // a file can come late, or be cut
		t.rereads++
		return errNotYet
	}
	counted.unknown += missing
	return t.finish(state, counted, store.LineEnd{Lost: missing > 0})
}

// deliver writes the results in some files to their jobs' checkpoints. Only a few are in memory at a time.
func (t *batch) deliver(files []string) (counted tally, err error) {
	t.delivering.Add(1)
	defer t.delivering.Add(-1)
	t.downloading.Lock()
	defer t.downloading.Unlock()
	if err := t.Waits.Err(); err != nil { // a worker that is stopping leaves them to the next
		return counted, err
	}
	g, ctx := errgroup.WithContext(t.Steps)
	g.SetLimit(deliveries)
	seen := make(map[string]bool, t.record.Lines)
	record := t.record
	take := func(r openai.Result) {
		if seen[r.ID] {
			return
		}
		seen[r.ID] = true
		counted.add(t.provider, r)
		t.noteMoved()
		g.Go(func() error {
			return t.Worker.Persist(ctx, "saving a batch's result", func() error {
				return t.Store.Batches.Deliver(ctx, record, r.ID, store.LineEnd{Status: r.Status, Body: r.Body})
			})
		})
	}
	for _, file := range files {
		failed := t.provider.Results(ctx, file, take)
		if !openai.IsNotFound(failed) { // the lines of a file that is gone are missing
			err = cmp.Or(err, failed)
		}
	}
	return counted, cmp.Or(g.Wait(), err)
}

func (c *tally) add(provider *openai.Batches, r openai.Result) {
	c.results++
	if r.Status != 0 {
		c.answered++
	}
	if billed, known := provider.Billed(r); known {
		c.cost = c.cost.Plus(billed)
	} else {
		c.unknown++
	}
}

func (b *Batcher) noteMoved() {
	b.mu.Lock()
	defer b.mu.Unlock()
	b.lastMoved = time.Now()
}

// returnLines tells the jobs of a batch that was never created to go again.
func (t *batch) returnLines() error {
	t.freeTokens()
	if err := t.Waits.Err(); err != nil { // it can take long, and the next worker does it as well
		return err
	}
	t.hasStrays = true
	return t.finish(openai.Batch{}, tally{}, store.LineEnd{})
}

// finish counts the batch's cost, and gives the lines that have no result their end.
func (t *batch) finish(state openai.Batch, counted tally, rest store.LineEnd) error {
	if err := t.settle(counted); err != nil {
		return err
	}
	if counted.results < t.record.Lines || t.hasStrays {
		if err := t.Store.Batches.DeliverRest(t.Steps, t.record, rest); err != nil {
			return err
		}
	}
	if state.ID != "" {
		t.Log.Info().Str("task", t.record.Task).Str("batch", state.ID).Str("status", state.Status).
			Int("lines", t.record.Lines).Int("answered", counted.answered).Msg("batch ended")
	}
	return t.update(func(b *store.Batch) {
		b.Stage = store.Delivered
		b.ResultFiles = state.Results
	})
}

func (t *batch) freeTokens() {
	t.mu.Lock()
	defer t.mu.Unlock()
	t.queuedTokens = 0
}

// settle counts the batch against the spend caps. A line whose cost is unknown counts as its share of the worst case.
func (t *batch) settle(counted tally) error {
	if t.settled || t.record.Lines == 0 {
		return nil
	}
	shareOf := func(whole int64) int64 { return whole / int64(t.record.Lines) * int64(counted.unknown) }
	share := budget.Amount{Tokens: shareOf(t.record.Worst.Tokens), USD: budget.USD(shareOf(int64(t.record.Worst.USD)))}
	err := t.Spend.SettleBatch(t.Steps, t.spending(), counted.cost.Plus(share))
	t.settled = err == nil
	return err
}

// cleanUp deletes the provider's files, and then the record.
func (t *batch) cleanUp() error {
	err := t.deleteFiles()
	failure, named := errors.AsType[*repair.CallError](err)
	isRefused := named && failure.Status/100 == 4 && failure.Fault != repair.Limited
	if isRefused {
		t.deleteTries++
		if t.deleteTries < maxDeleteTries {
			return errNotYet
		}
		t.Log.Warn().Err(err).Str("task", t.record.Task).Str("batch", t.record.ID).
			Msg("the provider refuses to delete a batch's files: delete them there")
	} else if err != nil {
		return err
	}
	t.ended.Add(1)
	return t.Store.Batches.Drop(t.Steps, t.record)
}

func (t *batch) deleteFiles() (err error) {
	inputs := t.knownInputFile()
	if inputs == nil && t.mayHaveUpload {
		inputs, err = t.provider.Uploads(t.Steps, t.name)
		if err != nil && !openai.IsNotFound(err) {
			return err
		}
	}
	return t.provider.Delete(t.Steps, append(inputs, t.record.ResultFiles...)...)
}
