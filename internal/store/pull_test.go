package store_test

import (
	"context"
	"errors"
	"net"
	"strconv"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"github.com/nats-io/nats.go"

	"github.com/emend/emend/consumer/wire"
	"github.com/emend/emend/internal/natstest"
	"github.com/emend/emend/internal/store"
)

// slowLink is a connection whose next read can be made late.
type slowLink struct {
	net.Conn
	delay atomic.Int64
}

func (l *slowLink) Dial(network, address string) (_ net.Conn, err error) {
	l.Conn, err = net.Dial(network, address)
	return l, err
}

func (l *slowLink) Read(b []byte) (int, error) {
	n, err := l.Conn.Read(b)
	time.Sleep(time.Duration(l.delay.Swap(0)))
	return n, err
}

// queueOf returns a puller over link, for a queue of so many jobs.
func queueOf(t *testing.T, link *slowLink, jobs int) (*store.Store, *store.Puller) {
	t.Helper()
	nc, err := nats.Connect(natstest.Start(t).URL, nats.SetCustomDialer(link))
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(nc.Close)
	s, err := store.Open(t.Context(), nc, wire.Layout{})
	if err != nil {
		t.Fatal(err)
	}
	consumer, err := s.Feeds.Consumer(t.Context(), store.Feed{Task: "t"}, time.Hour)
	for i := range jobs {
		err = errors.Join(err, s.Queue.Enqueue(t.Context(), "t", &wire.Job{Input: wire.Text(strconv.Itoa(i))}))
	}
	if err != nil {
		t.Fatal(err)
	}
	natstest.Eventually(t, "the consumer to count the jobs", func() bool {
		info, err := consumer.Info(t.Context())
		return err == nil && info.NumPending == uint64(jobs)
	})
	p := s.Feeds.Puller(consumer)
	t.Cleanup(p.Close)
	return s, p
}

func TestPullTakesNoMoreThanAskedOrQueued(t *testing.T) {
	_, p := queueOf(t, new(slowLink), 5)
	for i, want := range []int{3, 2, 0} {
		var got int
		if err := p.Pull(t.Context(), 3, 0, func(store.Delivery) { got++ }); err != nil || got != want {
			t.Errorf("pull %d brought %d, %v; want %d", i, got, err, want)
		}
	}
}

func TestPullTakesManySmallJobsAtOnce(t *testing.T) {
	_, p := queueOf(t, new(slowLink), 250)
	for i, want := range []int{100, 100, 50, 0} {
		var got int
		if err := p.Pull(t.Context(), 100, 0, func(store.Delivery) { got++ }); err != nil || got != want {
			t.Errorf("pull %d brought %d, %v; want %d", i, got, err, want)
		}
	}
}

func TestPullTakesLargeJobsInPortions(t *testing.T) {
	const jobs, jobBytes = 40, 1_000_000
	s, p := queueOf(t, new(slowLink), 0)
	for i := range jobs {
		job := &wire.Job{ID: wire.ID(strconv.Itoa(i)), Input: wire.Text(strings.Repeat("x", jobBytes))}
		if err := s.Queue.Enqueue(t.Context(), "t", job); err != nil {
			t.Fatal(err)
		}
	}
	var taken uint64
	natstest.Eventually(t, "all jobs", func() bool {
		var bytes int
		err := p.Pull(t.Context(), 100, 0, func(d store.Delivery) {
			taken++
			bytes += len(d.Data)
			if d.Meta.Sequence.Stream != taken || d.Meta.NumDelivered != 1 {
				t.Errorf("job %d came as %+v", taken, d.Meta)
			}
		})
		if err != nil || bytes > 32<<20 {
			t.Fatalf("a pull brought %d bytes, %v", bytes, err)
		}
		return taken == jobs
	})
}

func TestPullKeepsWhatComesLate(t *testing.T) {
	link := new(slowLink)
	_, p := queueOf(t, link, 5)
	link.delay.Store(int64(1500 * time.Millisecond))
	var got int
	if err := p.Pull(t.Context(), 5, 0, func(store.Delivery) { got++ }); err != nil || got != 5 {
		t.Errorf("the pull brought %d, %v; want all 5", got, err)
	}
}

func TestCancelledPullKeepsWhatIsOnItsWay(t *testing.T) {
	_, p := queueOf(t, new(slowLink), 50)
	ctx, cancel := context.WithCancel(t.Context())
	defer cancel()
	seen := map[uint64]bool{}
	take := func(d store.Delivery) {
		seen[d.Meta.Sequence.Stream] = true
		cancel()
	}
	_ = p.Pull(ctx, 50, 0, take) // it may be through before it sees the cancellation
	natstest.Eventually(t, "the other jobs", func() bool { return p.Pull(t.Context(), 50, 0, take) == nil && len(seen) == 50 })
}

func TestASecondHandBackCutsTheFirstDelayShort(t *testing.T) {
	_, p := queueOf(t, new(slowLink), 1)
	var last store.Delivery
	pullsDelivery := func(n uint64) func() bool {
		return func() bool {
			err := p.Pull(t.Context(), 1, 0, func(d store.Delivery) { last = d })
			return err == nil && last.Meta != nil && last.Meta.NumDelivered == n
		}
	}
	natstest.Eventually(t, "the job", pullsDelivery(1))
	for _, delay := range []time.Duration{time.Hour, 0} {
		if err := last.HandBack(t.Context(), delay); err != nil && !errors.Is(err, context.DeadlineExceeded) {
			t.Fatal(err)
		}
	}
	natstest.Eventually(t, "the job to come back", pullsDelivery(2))
}

func TestPullReportsADeletedConsumer(t *testing.T) {
	s, p := queueOf(t, new(slowLink), 0)
	if err := natstest.JetStream(s).DeleteConsumer(t.Context(), s.Queue.Stream(), "t"); err != nil {
		t.Fatal(err)
	}
	if err := p.Pull(t.Context(), 1, 0, nil); err == nil || !strings.Contains(err.Error(), "503") {
		t.Errorf("the pull gave %v; want status 503", err)
	}
}
