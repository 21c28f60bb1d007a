package pace_test

import (
	"context"
	"errors"
	"fmt"
	"math/rand/v2"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/emend/emend/budget"
	"github.com/emend/emend/repair"
	"github.com/emend/emend/repair/pace"
)

// board is an in-memory Board that delivers every write, in order, after a delay.
type board struct {
	mu       sync.Mutex
	values   map[string][]byte
	watchers map[chan change]bool
	cut      string // writes to keys that hold this fail
	puts     int
	lag      time.Duration // of a write
}

type change struct {
	key   string
	value []byte
	due   time.Time
}

const boardDelay = 10 * time.Millisecond

func newBoard() *board { return &board{values: map[string][]byte{}, watchers: map[chan change]bool{}} }

func (b *board) cutOff(part string) {
	b.mu.Lock()
	defer b.mu.Unlock()
	b.cut = part
}

func (b *board) Put(_ context.Context, key string, value []byte, _ time.Duration) error {
	time.Sleep(b.lag)
	b.mu.Lock()
	defer b.mu.Unlock()
	if b.cut != "" && strings.Contains(key, b.cut) {
		return context.DeadlineExceeded
	}
	if strings.Trim(key, "abcdefghijklmnopqrstuvwxyz0123456789._-") != "" {
		panic("bad key " + key)
	}
	b.values[key] = value
	b.puts++
	for w := range b.watchers {
		w <- change{key, value, time.Now().Add(boardDelay)}
	}
	return nil
}

func (b *board) Watch(_ string, f func(string, []byte)) func() {
	b.mu.Lock()
	defer b.mu.Unlock()
	changes, done := make(chan change, 1000), make(chan struct{})
	for key, value := range b.values {
		changes <- change{key, value, time.Now().Add(boardDelay)}
	}
	b.watchers[changes] = true
	go func() {
		defer close(done)
		for c := range changes {
			time.Sleep(time.Until(c.due))
			f(c.key, c.value)
		}
	}()
	return func() {
		b.mu.Lock()
		delete(b.watchers, changes)
		close(changes)
		b.mu.Unlock()
		<-done
	}
}

// provider is a scripted model. Its answer sees one call at a time.
type provider struct {
	profile repair.Profile
	latency time.Duration // of a reply, give or take a half; a failure takes a millisecond
	answer  func(job string, req *repair.Request) (repair.Reply, error)

	mu    sync.Mutex
	rng   *rand.Rand
	calls []sentCall
}

type sentCall struct {
	job string
	at  time.Time
	err error
}

// errHang makes a call hang until its time is up.
var errHang = &repair.CallError{Fault: repair.Hung, Cause: "hung", Unconfirmed: true}

func (p *provider) Profile() repair.Profile { return p.profile }

func (p *provider) Complete(ctx context.Context, req *repair.Request) (repair.Reply, error) {
	p.mu.Lock()
	if p.rng == nil {
		p.rng = rand.New(rand.NewPCG(1, 2))
	}
	job := req.Messages[0].Text
	reply, err := p.answer(job, req)
	p.calls = append(p.calls, sentCall{job, time.Now(), err})
	delay := time.Millisecond
	switch {
	case err == error(errHang): //nolint:errorlint // the very value
		delay = time.Hour
	case err == nil:
		delay += time.Duration(float64(p.latency) * (0.5 + p.rng.Float64()))
	}
	p.mu.Unlock()
	select {
	case <-time.After(delay):
		return reply, err
	case <-ctx.Done():
		return repair.Reply{}, errHang
	}
}

// count is how many calls match.
func (p *provider) count(match func(sentCall) bool) (n int) {
	p.mu.Lock()
	defer p.mu.Unlock()
	for _, c := range p.calls {
		if match(c) {
			n++
		}
	}
	return n
}

func failed(c sentCall) bool { return c.err != nil }
func passed(c sentCall) bool { return c.err == nil }

var okReply = repair.Reply{Text: "ok", Usage: budget.Usage{InputTokens: 100, OutputTokens: 20}}

func request(job string) *repair.Request {
	return &repair.Request{MaxOutput: 1000, Messages: []repair.Message{
		{Role: repair.System, Text: job}, {Role: repair.User, Text: document},
	}}
}

var document = strings.Repeat("word", 80)

// jobTimeout is the working time of a job.
const jobTimeout = 20 * time.Second

// job is what a worker's checkpoint keeps of a job.
type job struct {
	name     string
	failures repair.Failures
}

// world is a queue of jobs and the workers that pull from it.
type world struct {
	ctx   context.Context
	board *board
	caps  pace.Caps
	wg    sync.WaitGroup
	start time.Time

	mu     sync.Mutex
	queued map[string]int // by task
	pulled map[string]int
	ends   map[string]ending // by job
	holds  []string
	back   map[string][]*job // sent back to the queue, where they come first
	left   int               // how often a job was
	named  int
	more   chan struct{}
}

type ending struct {
	reply repair.Reply
	err   error
	after time.Duration
}

func newWorld(t *testing.T) *world {
	ctx, cancel := context.WithCancel(t.Context())
	w := &world{ctx: ctx, board: newBoard(), start: time.Now(), more: make(chan struct{}),
		queued: map[string]int{}, pulled: map[string]int{}, ends: map[string]ending{}, back: map[string][]*job{}}
	t.Cleanup(func() { cancel(); w.wg.Wait() })
	return w
}

func (w *world) locked(f func()) {
	w.mu.Lock()
	defer w.mu.Unlock()
	f()
}

// submit adds n jobs, which are named by task and number: t0, t1 and so on.
func (w *world) submit(task string, n int) {
	w.locked(func() {
		w.queued[task] += n
		w.announce()
	})
}

func (w *world) announce() {
	close(w.more)
	w.more = make(chan struct{})
}

// pull returns a job, or what to wait on for one.
func (w *world) pull(task string) (j *job, more <-chan struct{}) {
	w.locked(func() {
		more = w.more
		if back := w.back[task]; len(back) > 0 {
			j, w.back[task] = back[0], back[1:]
		} else if n := w.pulled[task]; n < w.queued[task] {
			j = &job{name: fmt.Sprint(task, n)}
			w.pulled[task]++
		}
	})
	return j, more
}

// sendBack returns a job to the queue after a delay, as a worker does with one that has to wait.
func (w *world) sendBack(task string, j *job, wait *pace.WaitError) {
	delay := time.Until(wait.Until)
	if wait.Held {
		delay = min(max(delay, 100*time.Millisecond), time.Second)
	}
	w.locked(func() { w.left++ })
	time.AfterFunc(delay, func() {
		w.locked(func() {
			w.back[task] = append(w.back[task], j)
			w.announce()
		})
	})
}

// tally counts the jobs that have ended, well and badly.
func (w *world) tally() (good, bad int) {
	w.locked(func() {
		for _, e := range w.ends {
			if e.err == nil {
				good++
			}
		}
		bad = len(w.ends) - good
	})
	return good, bad
}

func (w *world) ending(job string) (e ending) {
	w.locked(func() { e = w.ends[job] })
	return e
}

type worker struct {
	*pace.Fleet
	name  string
	model *pace.Model
	stop  context.CancelFunc
}

func (k *worker) Holds() []pace.Hold { return k.model.Holds("t") }

// worker starts a worker with so many slots on the tasks, named with spaces between.
func (w *world) worker(slots int, tasks string, endpoints ...pace.Endpoint) *worker {
	ctx, stop := context.WithCancel(w.ctx)
	w.named++
	name := fmt.Sprintf("host%d", w.named)
	f := pace.NewFleet(pace.FleetConfig{Board: w.board, Worker: name + ".A b", Caps: w.caps, OnHold: func(h pace.Hold, began bool) {
		w.locked(func() { w.holds = append(w.holds, fmt.Sprint(h.Cause, " ", began)) })
	}})
	k := &worker{f, name, f.Model(endpoints...), stop}
	w.wg.Go(func() { f.Run(ctx) })
	pool := make(chan struct{}, slots)
	for task := range strings.FieldsSeq(tasks) {
		w.wg.Go(func() { w.serve(ctx, k.model, task, pool) })
	}
	return k
}

func (w *world) workers(n, slots int, endpoints ...pace.Endpoint) (all []*worker) {
	for range n {
		all = append(all, w.worker(slots, "t", endpoints...))
	}
	return all
}

// serve pulls a job whenever there is room and a slot.
func (w *world) serve(ctx context.Context, model *pace.Model, task string, slots chan struct{}) {
	for ctx.Err() == nil {
		slots <- struct{}{}
		var j *job
		var again <-chan time.Time
		n, changed := model.Room(task)
		if n > 0 {
			j, changed = w.pull(task)
		} else {
			again = time.After(100 * time.Millisecond)
		}
		if j != nil {
			w.wg.Go(func() {
				w.work(ctx, model, task, j)
				<-slots
			})
			time.Sleep(50 * time.Microsecond)
			continue
		}
		<-slots
		select {
		case <-changed:
		case <-again:
		case <-ctx.Done():
		}
	}
}

// work calls until the job has its reply, is blamed or has to wait.
func (w *world) work(ctx context.Context, model *pace.Model, task string, j *job) {
	for ctx.Err() == nil {
		req := request(j.name)
		req.Timeout, req.Failures = jobTimeout, &j.failures
		var reply repair.Reply
		permit, err := model.Acquire(ctx, task, req)
		if err == nil {
			reply, err = permit.Call(ctx)
		}
		if wait, ok := errors.AsType[*pace.WaitError](err); ok {
			w.sendBack(task, j, wait)
			return
		}
		if e, ok := errors.AsType[*repair.CallError](err); ok && e.Blame != repair.BlameJob {
			j.failures.Add(e)
		} else if ctx.Err() == nil {
			w.locked(func() { w.ends[j.name] = ending{reply, err, time.Since(w.start)} })
			return
		}
	}
}
