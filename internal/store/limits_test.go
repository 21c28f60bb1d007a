package store_test

import (
	"context"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	servertest "github.com/nats-io/nats-server/v2/test"
	"github.com/nats-io/nats.go"

	"github.com/emend/emend/client"
	"github.com/emend/emend/consumer/wire"
	"github.com/emend/emend/internal/store"
	"github.com/emend/emend/repair/repairtest"
)

// connectLimited starts a server with settings of its own and of an account, and connects to that account.
func connectLimited(t *testing.T, serverSettings, accountSettings string) *nats.Conn {
	conf := fmt.Appendf(nil, `
listen: "127.0.0.1:-1"
jetstream {store_dir: %q, %s}
accounts {A: {jetstream: {%s}, users: [{user: a, password: test}]}}`, t.TempDir(), serverSettings, accountSettings)
	path := filepath.Join(t.TempDir(), "nats.conf")
	noError(t, os.WriteFile(path, conf, 0o600))
	server, _ := servertest.RunServerWithConfig(path)
	t.Cleanup(func() {
		server.Shutdown()
		server.WaitForShutdown()
	})
	nc, err := nats.Connect(server.ClientURL(), nats.UserInfo("a", "test"))
	noError(t, err)
	t.Cleanup(nc.Close)
	return nc
}

func TestJobsAreAnsweredUnderAServersLimits(t *testing.T) {
	tests := []struct{ name, server, account string }{
		{"sizes are required", "", "max_bytes_required: true"},
		{"sizes are required of a small account", "", "max_bytes_required: true, max_file: 64MB, max_mem: 0"},
		{"sizes are required on a small server", "max_file_store: 200MB", "max_bytes_required: true"},
		{"sizes are capped", "", "max_bytes_required: true, disk_max_stream_bytes: 10MB"},
		{"a short duplicate window", `limits {duplicate_window: "30s"}`, ""},
		{"small pulls", "limits {max_request_batch: 10}", ""},
		{"pulls of one", "limits {max_request_batch: 1}", ""},
		{"few pending acks", "limits {max_ack_pending: 5}", "max_ack_pending: 5"},
		{"few streams and consumers", "", "max_streams: 5, max_consumers: 5"},
	}
	for _, tt := range tests {
		t.Run(tt.name, func(t *testing.T) {
			ctx, cancel := context.WithTimeout(t.Context(), 30*time.Second)
			defer cancel()
			nc := connectLimited(t, tt.server, tt.account)
			c, err := client.New(ctx, nc, wire.Layout{})
			noError(t, err)
			jobs := make([]wire.Job, 50)
			for i := range jobs {
				jobs[i].Input = wire.Text("seven")
			}
			jobs[0].Meta = wire.Text(strings.Repeat("x", 1<<20))
			tickets, err := c.SubmitAll(ctx, "count", jobs)
			noError(t, err)

			s, err := store.Open(ctx, nc, wire.Layout{})
			noError(t, err)
			work(t, s, repairtest.Func(func(repairtest.Call) repairtest.Turn { return repairtest.Turn{Text: "7"} }))
			for _, ticket := range tickets {
				_, err := c.Wait(ctx, ticket)
				noError(t, err)
			}
			scanned := 0
			noError(t, s.Outcomes.Scan(ctx, store.Scan{}, func(*store.Record) error {
				scanned++
				return nil
			}))
			counted, err := s.Outcomes.Count(ctx, "emend.results.>")
			noError(t, err)
			if scanned != len(jobs) || int(counted) != len(jobs) {
				t.Errorf("scanned %d and counted %d outcomes of %d", scanned, counted, len(jobs))
			}
			err = c.Results(ctx, "reader", "count", func(context.Context, *wire.Outcome) error { return store.ErrStop })
			if !errors.Is(err, store.ErrStop) {
				t.Errorf("reading results: %v", err)
			}
		})
	}
}

func TestAnAccountWithTooFewStreamsIsRefusedWithTheCure(t *testing.T) {
	s, err := store.Open(t.Context(), connectLimited(t, "", "max_streams: 3"), wire.Layout{})
	noError(t, err)
	if err := s.Prepare(t.Context()); !errors.Is(err, store.ErrUnfit) || !strings.Contains(err.Error(), "max_streams") {
		t.Errorf("got %v", err)
	}
}
