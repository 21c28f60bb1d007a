package batcher

import (
	"cmp"
	"errors"
	"time"

	"github.com/emend/emend/budget/spend"
	"github.com/emend/emend/internal/store"
	"github.com/emend/emend/repair"
	"github.com/emend/emend/repair/openai"
)

const (
	// longestWaitForRoom is how long a job that found no room waits before it tries again.
	longestWaitForRoom = 10 * time.Second

	// blipFailures is how many failures in a row are not yet shown as a hold.
	blipFailures = 2
)

// modelState is what a worker knows of one model's batches. It is guarded by the batcher's lock.
type modelState struct {
	name string
	cfg  openai.BatchConfig

	// maxBytes is the size at which a batch is full, and maxLine that of the largest line.
	maxBytes, maxLine int

	// tokenLimit is what the fleet's unfinished batches are kept under, and
	// statedLimit what the config or the provider has named. Zero means none.
	tokenLimit, statedLimit int64

	// No line is taken before pausedUntil.
	trouble     trouble
	pausedUntil time.Time

	// capHold is the spend cap that has stopped the latest call, at capMetAt.
	capHold  store.Hold
	capMetAt time.Time
}

// trouble is the provider's failures since it last accepted a batch. The time until retryAt doubles with each.
type trouble struct {
	last           *repair.CallError
	count          int
	since, retryAt time.Time
}

func (b *Batcher) modelOf(provider *openai.Batches) *modelState {
	name, cfg := provider.Name(), provider.Config()
	if m := b.models[name]; m != nil && m.cfg == cfg {
		return m
	}
	b.models[name] = &modelState{
		name: name, cfg: cfg, maxBytes: maxBytes, maxLine: maxLineBytes,
		tokenLimit: cfg.QueuedTokens, statedLimit: cfg.QueuedTokens,
	}
	return b.models[name]
}

func (m *modelState) waitForRoom() time.Duration {
	return min(max(time.Duration(m.cfg.Poll), 100*time.Millisecond), longestWaitForRoom)
}

func (m *modelState) neverFits(size int, tokens int64) bool {
	return size > m.maxLine || m.statedLimit > 0 && tokens > m.statedLimit
}

// queuedTokensOf is the input of the fleet's unfinished batches for a model.
func (b *Batcher) queuedTokensOf(model *modelState) (queued int64) {
	for _, t := range b.owned {
		if t.model.name == model.name {
			queued += t.queuedTokens
		}
	}
	for _, other := range b.others {
		if other.Model == model.name && other.IsSent() && b.owned[other.Name] == nil {
			queued += other.Tokens
		}
	}
	return queued
}

// noteUnreachable follows an error with a batch that has been sent. New ones may still pass, so nothing is paused.
func (t *batch) noteUnreachable(err error) {
	if failure, named := errors.AsType[*repair.CallError](err); named {
		t.mu.Lock()
		defer t.mu.Unlock()
		t.noteTrouble(failure)
	}
}

// noteNotSent learns from a batch that the provider has not taken: a limit, or else to pause.
func (t *batch) noteNotSent(err error) {
	failure, named := errors.AsType[*repair.CallError](err)
	if !named {
		return
	}
	t.mu.Lock()
	defer t.mu.Unlock()
	switch failure.Cause {
	case openai.CauseBatchTooLarge:
		isOthers := t.sentLines == 0
		if isOthers || t.model.lowerSize(t.size, t.sentLines) {
			return
		}
	case openai.CauseQueuedTokens:
		queued := t.queuedTokensOf(t.model)
		learnt := t.model.lowerTokenLimit(openai.StatedQueuedTokens(failure), t.limitAtStart, queued)
		if learnt || queued > t.queuedTokens { // the batches that are in the way are known
			return
		}
	}
	t.noteTrouble(failure)
	t.model.pausedUntil = t.model.trouble.retryAt
}

func (t *batch) noteTrouble(failure *repair.CallError) {
	if t.model.addTrouble(failure) {
		t.Log.Warn().Err(failure).Str("task", t.record.Task).Str("model", t.model.name).Msg("batches are failing")
	}
}

// lowerSize follows a batch that was too large, and reports whether its size can have been the cause.
func (m *modelState) lowerSize(size, lines int) bool {
	const largeLine = 64 << 10
	switch {
	case lines > 1:
		m.maxBytes = min(m.maxBytes, size/2)
	case size > largeLine:
		m.maxLine = min(m.maxLine, size/2)
	default:
		return false
	}
	return true
}

// lowerTokenLimit follows a batch that was begun under a limit and failed with so many
// tokens queued. It reports whether the provider has named a limit that is news.
func (m *modelState) lowerTokenLimit(stated, limitAtStart, queued int64) bool {
	if stated > 0 && stated != m.statedLimit && m.cfg.QueuedTokens == 0 {
		m.statedLimit = stated
		m.tokenLimit = stated
		return true
	}
	if limitAtStart == m.tokenLimit { // batches that fail together lower it once
		m.tokenLimit = max(min(cmp.Or(m.tokenLimit, queued), queued)/2, 1)
	}
	return false
}

// noteAccepted ends the trouble, and the first time raises a limit that was lowered on a guess.
func (t *batch) noteAccepted() {
	t.mu.Lock()
	defer t.mu.Unlock()
	m := t.model
	m.trouble = trouble{}
	if !t.accepted && m.tokenLimit > 0 {
		raised := max(m.tokenLimit, t.queuedTokens) + t.queuedTokens/4
		m.tokenLimit = min(raised, cmp.Or(m.statedLimit, raised))
	}
	t.accepted = true
}

// addTrouble counts a failure, and reports whether a hold has begun.
func (m *modelState) addTrouble(failure *repair.CallError) (began bool) {
	now := time.Now()
	if now.Before(m.trouble.retryAt) { // batches that fail together count once
		return false
	}
	wasHeld := m.trouble.isHold()
	poll := time.Duration(m.cfg.Poll)
	pause := min(min(poll, time.Second)<<min(m.trouble.count, 10), 5*poll)
	m.trouble = trouble{
		last: failure, count: m.trouble.count + 1, since: cmp.Or(m.trouble.since, now),
		retryAt: now.Add(max(pause, min(failure.RetryAfter, time.Hour))),
	}
	return !wasHeld && m.trouble.isHold()
}

func (t trouble) isHold() bool {
	return t.count > blipFailures || t.count > 0 && t.isLasting() && t.last.Cause != openai.CauseNotFound
}

func (t trouble) isLasting() bool {
	return t.last.Fault == repair.Blocked || t.last.Fault == repair.Rejected && t.count > blipFailures
}

// noteCap remembers the spend cap that has stopped a call, or with nil that none has.
func (m *modelState) noteCap(reached *spend.ReachedError) {
	if reached == nil {
		m.capHold = store.Hold{}
		return
	}
	m.capMetAt = time.Now()
	m.capHold = store.Hold{
		Cause: "spend_cap", Cure: reached.Error(), Lasting: true,
		Since: cmp.Or(m.capHold.Since, m.capMetAt), Until: reached.Until,
	}
}

// Holds says why a model's batches are not being sent.
func (b *Batcher) Holds(model string) (holds []store.Hold) {
	b.mu.Lock()
	defer b.mu.Unlock()
	m := b.models[model]
	if m == nil {
		return nil
	}
	// A hold lapses once no job has met it for a while.
	lapse := time.Duration(m.cfg.Gather+m.cfg.Poll) + 3*longestWaitForRoom
	if t := m.trouble; t.isHold() && time.Since(t.retryAt) < lapse {
		holds = append(holds, store.Hold{
			Cause: t.last.Cause, Model: model, Detail: t.last.Detail, Since: t.since, Lasting: t.isLasting(),
			Cure: cmp.Or(t.last.Cure, "the provider's batches are failing; work goes on by itself when they pass"),
		})
	}
	// Jobs that have their results are given time to get past those that wait for the cap.
	stopsAll := time.Since(m.capHold.Since) > 2*m.waitForRoom() && time.Since(b.lastMoved) > 2*m.waitForRoom()
	if m.capHold.Cause != "" && stopsAll && time.Since(m.capMetAt) < lapse {
		holds = append(holds, m.capHold)
	}
	return holds
}
