package repairtest_test

import (
	"context"
	"errors"
	"fmt"
	"net/http"
	"net/http/httptest"
	"strings"
	"testing"
	"time"

	"github.com/emend/emend/repair"
	"github.com/emend/emend/repair/openai"
	"github.com/emend/emend/repair/repairtest"
)

var request = &repair.Request{
	Messages:  []repair.Message{{Role: repair.System, Text: "Say it."}, {Role: repair.User, Text: "Now."}},
	MaxOutput: 2,
}

// bothWays runs test on the script itself, and on it behind the real client.
func bothWays(t *testing.T, script func() *repairtest.Model, test func(*testing.T, *repairtest.Model, repair.Model)) {
	t.Run("direct", func(t *testing.T) {
		s := script()
		test(t, s, s)
	})
	t.Run("http", func(t *testing.T) {
		s := script()
		server := httptest.NewServer(s)
		defer server.Close()
		client, err := openai.New(openai.Config{Model: "m", BaseURL: server.URL})
		if err != nil {
			t.Fatal(err)
		}
		test(t, s, client)
	})
}

func describe(reply repair.Reply, err error) string {
	if f, ok := errors.AsType[*repair.CallError](err); ok {
		return fmt.Sprint(f.Cause, " ", f.RetryAfter, " ", f.Unconfirmed)
	}
	return fmt.Sprint(reply.Text, " ", reply.Cut, " ", reply.Usage.InputTokens, reply.Usage.OutputTokens)
}

func TestScript(t *testing.T) {
	script := func() *repairtest.Model {
		return repairtest.Script(
			repairtest.Turn{Text: "hello"},
			repairtest.Turn{Text: "a" + strings.Repeat("é", 7) + "b"},
			repairtest.Turn{Text: "quiet", Input: -1},
			repairtest.Turn{Status: 429, Header: http.Header{"Retry-After": {"2"}}},
			repairtest.Turn{Status: 401},
			repairtest.Turn{Status: 400},
			repairtest.Turn{Status: 500},
			repairtest.Turn{Refusal: "no"},
			repairtest.Turn{Drop: true},
			repairtest.Turn{Text: "last", Cut: true, Input: 300, Output: 2},
		)
	}
	want := []string{
		"hello false 3 2", "aééé true 3 2", "quiet false 0 0", "rate_limit 2s false", "bad_key 0s false", "rejected 0s false",
		"server_error 0s false", "refusal 0s false", "connection_lost 0s true", "last true 300 2", "last true 300 2",
	}
	bothWays(t, script, func(t *testing.T, s *repairtest.Model, m repair.Model) {
		for i, want := range want {
			if got := describe(m.Complete(t.Context(), request)); got != want {
				t.Errorf("call %d = %q, want %q", i+1, got, want)
			}
		}
		if c := s.Calls()[1]; c.N != 2 || c.Text() != "Say it.\nNow." || c.MaxOutput != 2 || *c.Temperature != 0 {
			t.Errorf("recorded %+v", c)
		}
	})
}

func TestAHeldTurnEndsWithItsCaller(t *testing.T) {
	for _, turn := range []repairtest.Turn{{Wait: make(chan struct{})}, {Delay: time.Hour}} {
		var ctx context.Context
		script := func() *repairtest.Model {
			held, cancel := context.WithCancel(t.Context())
			ctx = held
			return repairtest.Func(func(repairtest.Call) repairtest.Turn {
				cancel()
				return turn
			})
		}
		bothWays(t, script, func(t *testing.T, _ *repairtest.Model, m repair.Model) {
			if reply, err := m.Complete(ctx, request); !errors.Is(err, context.Canceled) || describe(reply, err) != "cancelled 0s true" {
				t.Errorf("got %v", err)
			}
		})
	}
}
