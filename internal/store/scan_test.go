package store_test

import (
	"context"
	"errors"
	"fmt"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/nats-io/nats.go"

	"github.com/emend/emend/internal/natstest"
	"github.com/emend/emend/internal/store"
)

func TestScanKeepsUpWithASlowVisitorAtAnySize(t *testing.T) {
	for size, count := range map[int]uint64{10: 10_000, 1<<20 - 1<<10: 20} {
		t.Run(fmt.Sprint(size, " bytes"), func(t *testing.T) {
			s := natstest.Start(t).Store()
			var drops atomic.Int64
			s.Conn().SetErrorHandler(func(*nats.Conn, *nats.Subscription, error) { drops.Add(1) })
			for range count {
				if _, err := natstest.JetStream(s).PublishAsync("emend.results.a.b", make([]byte, size)); err != nil {
					t.Fatal(err)
				}
				if natstest.JetStream(s).PublishAsyncPending() > 1000 {
					<-natstest.JetStream(s).PublishAsyncComplete()
				}
			}
			<-natstest.JetStream(s).PublishAsyncComplete()
			var seen uint64
			err := s.Outcomes.Scan(t.Context(), store.Scan{}, func(r *store.Record) error {
				if seen++; r.Seq != seen {
					return fmt.Errorf("got %d in place of %d", r.Seq, seen)
				}
				if seen%1000 == 2 {
					time.Sleep(20 * time.Millisecond) // the server fills the buffer meanwhile
				}
				return nil
			})
			if err != nil || seen != count || drops.Load() > 0 {
				t.Errorf("saw %d of %d, with %d drops: %v", seen, count, drops.Load(), err)
			}
		})
	}
}

func TestAScanThatEndsWhileItsConsumerIsReplacedLeavesNoSubscription(t *testing.T) {
	server := natstest.Start(t)
	s, watcher := server.Store(), server.Connect()
	conn := s.Conn()
	before := conn.NumSubscriptions()
	for range 5 {
		ctx, cancel := context.WithCancel(t.Context())
		loseConsumer := func() {
			_, err := watcher.Subscribe("$JS.API.CONSUMER.CREATE.>", func(m *nats.Msg) {
				cancel()
				_ = m.Sub.Unsubscribe()
			})
			noError(t, err)
			noError(t, watcher.Flush())
			noError(t, conn.ForceReconnect())
		}
		scan := store.Scan{Follow: true, CaughtUp: sync.OnceFunc(loseConsumer)}
		err := s.Outcomes.Scan(ctx, scan, func(*store.Record) error { return nil })
		if !errors.Is(err, context.Canceled) {
			t.Fatal(err)
		}
		natstest.Eventually(t, "the scan's subscriptions to end", func() bool { return conn.NumSubscriptions() == before })
	}
}
