//go:build linux

package faults

import (
	"context"
	"fmt"
	"math/rand/v2"
	"strings"
	"sync/atomic"
	"time"

	"github.com/nats-io/nats.go"

	"github.com/emend/emend/budget"
	"github.com/emend/emend/consumer/wire"
	"github.com/emend/emend/internal/natstest"
)

const (
	taskName = "triple"
	taskFile = `
name: triple
instructions: Triple n.
schema:
  type: object
  required: [try, answer]
  properties: {try: {type: integer}, answer: {type: integer}}
rules: [{assert: output.answer == 3 * input.n}]
budget: {attempts: 4}
max_output_tokens: 1000
`

	// A full call costs a little less than fullCall, so a budget of so many
	// full calls and one lastCall always lowers the last output cap.
	fullCall = 1200
	lastCall = 900

	// never is more attempts than the task allows.
	never = 5
)

// job is what the suite knows of one job, apart from what emend says of it.
type job struct {
	n     int
	needs int // the attempt that gets it right
	delay time.Duration
	large bool

	// deadline, unless zero, is that of the job.
	deadline time.Time

	// copies counts the messages that were, or may have been, queued before it was answered.
	copies atomic.Int32

	// calls and billed are the provider's counts of calls and tokens.
	calls  atomic.Int32
	billed atomic.Int64
}

func newJobs(seed uint64, n int) []job {
	jobs, rng := make([]job, n), rand.New(rand.NewPCG(seed, 0))
	for i := range jobs {
		j := &jobs[i]
		j.n, j.large = i, i%1000 == 250
		j.needs = []int{never, 3, 2, 2, 1}[min(rng.IntN(20), 4)]
		if j.delay = between(rng, 0, 100*time.Millisecond); rng.IntN(500) == 0 {
			j.delay = ackWait + time.Second
		}
	}
	return jobs
}

func between(rng *rand.Rand, least, most time.Duration) time.Duration {
	return least + time.Duration(rng.Int64N(int64(most-least)))
}

var idShapes = []string{"job-%d", "%d", "a.b..%d", "* %d >", "請求書 %d", "%d\r\nNats-Msg-Id: 1", "../%d\x00", strings.Repeat("long", 250) + "%d"}

func (j *job) id() string { return fmt.Sprintf(idShapes[j.n%len(idShapes)], j.n) }

func (j *job) budget() int64 { return int64(min(j.needs, 3)-1)*fullCall + lastCall }

// meta takes a large job, and its outcome too, above the payload limit.
func (j *job) meta() []byte {
	if j.large {
		return wire.Text(strings.Repeat(fmt.Sprintf("%8d", j.n), 150_000))
	}
	return fmt.Append(nil, j.n)
}

// send queues a job as a raw producer does: again and again until that is
// acknowledged. It returns how many copies that may have made.
func (r *rig) send(ctx context.Context, j *job) (copies int32) {
	sent := &wire.Job{ID: wire.ID(j.id()), Input: fmt.Appendf(nil, `{"n":%d}`, j.n), Meta: j.meta(), Budget: budget.Spec{Tokens: new(j.budget())}}
	sent.Deadline = j.deadline
	var msg *nats.Msg
	until(ctx, func() (stored bool) {
		var err error
		if msg == nil {
			if msg, err = r.store.Queue.Message(ctx, taskName, sent); err != nil {
				return false
			}
		}
		copies++
		_, err = natstest.JetStream(r.store).PublishMsg(ctx, msg)
		return err == nil
	})
	return copies
}

// twinEvery is how often a job is queued twice at once.
const twinEvery = 101

func (r *rig) submit(ctx context.Context, j *job) {
	if j.copies.Add(r.send(ctx, j)); j.n%twinEvery == 0 {
		j.copies.Add(r.send(ctx, j))
	}
}
