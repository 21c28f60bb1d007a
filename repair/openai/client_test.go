package openai_test

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"log"
	"net"
	"net/http"
	"net/http/httptest"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/emend/emend/budget"
	"github.com/emend/emend/repair"
	"github.com/emend/emend/repair/openai"
	"github.com/emend/emend/repair/repairtest"
)

func wantFailure(t *testing.T, f *repair.CallError, fault repair.Fault, cause string, unconfirmed bool) {
	t.Helper()
	if f.Fault != fault || f.Cause != cause || f.Unconfirmed != unconfirmed {
		t.Errorf("got %+v; want fault %d, %s, unconfirmed %t", *f, fault, cause, unconfirmed)
	}
}

func TestConnectionRefused(t *testing.T) {
	server := httptest.NewServer(nil)
	server.Close()
	f := mustFail(t, build(t, openai.Config{BaseURL: server.URL + "/v1?k=abc"}), cityRequest())
	if wantFailure(t, f, repair.Down, "unreachable", false); strings.Contains(f.Detail, "k=abc") {
		t.Errorf("Detail %q holds the query", f.Detail)
	}
}

func TestUntrustedCertificate(t *testing.T) {
	server := httptest.NewUnstartedServer(nil)
	server.Config.ErrorLog = log.New(io.Discard, "", 0)
	server.StartTLS()
	defer server.Close()
	wantFailure(t, mustFail(t, build(t, openai.Config{BaseURL: server.URL}), cityRequest()), repair.Blocked, "tls", false)
}

func TestACutCallIsNotSentAgain(t *testing.T) {
	script := repairtest.Script(valid, turn{Drop: true})
	m := serve(t, openai.Config{}, script)
	mustReply(t, m, cityRequest())
	if wantFailure(t, mustFail(t, m, cityRequest()), repair.Down, "connection_lost", true); len(script.Calls()) != 2 {
		t.Errorf("got %d calls, want 2", len(script.Calls()))
	}
}

func TestAServerThatKeepsNoConnectionIsNoOutage(t *testing.T) {
	hangUp := valid
	hangUp.Header = http.Header{"Connection": {"close"}}
	script := repairtest.Script(hangUp)
	m := serve(t, openai.Config{}, script)
	for range 20 {
		mustReply(t, m, cityRequest())
	}
	if n := len(script.Calls()); n != 20 {
		t.Errorf("got %d calls, want 20", n)
	}
}

func TestACutBodyKeepsAnErrorsStatus(t *testing.T) {
	cut := func(status int) *repair.CallError {
		return mustFail(t, serve(t, openai.Config{}, repairtest.Script(raw(status, `{"e`, "Content-Length", "99"))), cityRequest())
	}
	wantFailure(t, cut(429), repair.Limited, "rate_limit", false)
	wantFailure(t, cut(200), repair.Down, "connection_lost", true)
}

func TestCallTimeout(t *testing.T) {
	m := serve(t, openai.Config{CallTimeout: budget.Duration(300 * time.Millisecond)}, repairtest.Script(turn{Delay: time.Hour}))
	wantFailure(t, mustFail(t, m, cityRequest()), repair.Down, "timeout", true)
}

func TestTheCallersContextEnds(t *testing.T) {
	ctx, cancel := context.WithCancel(t.Context())
	m := serve(t, openai.Config{}, repairtest.Func(func(repairtest.Call) turn {
		cancel()
		return turn{Delay: time.Hour}
	}))
	for _, sent := range []bool{true, false} {
		_, err := m.Complete(ctx, cityRequest())
		f, named := errors.AsType[*repair.CallError](err)
		if !errors.Is(err, context.Canceled) || named != sent {
			t.Fatalf("sent %t: got %v", sent, err)
		}
		if sent {
			wantFailure(t, f, repair.Hung, "cancelled", true)
		}
	}
}

func TestReplySizeIsBounded(t *testing.T) {
	sized := func(n int) *openai.Model {
		return serve(t, openai.Config{}, repairtest.Script(turn{Text: strings.Repeat("x", n), Output: 1}))
	}
	if got := mustReply(t, sized(4<<20), cityRequest()); len(got.Text) != 4<<20 {
		t.Errorf("got %d bytes", len(got.Text))
	}
	wantFailure(t, mustFail(t, sized(4<<20+1), cityRequest()), repair.TooLarge, "response_too_large", false)
	wantFailure(t, mustFail(t, sized(9<<20), cityRequest()), repair.TooLarge, "response_too_large", true)
}

func TestConnectionsAreKept(t *testing.T) {
	const inFlight, bursts = 32, 3
	var opened atomic.Int64
	full := [bursts]chan struct{}{make(chan struct{}), make(chan struct{}), make(chan struct{})}
	server := httptest.NewUnstartedServer(repairtest.Func(func(c repairtest.Call) turn {
		burst := full[(c.N-1)/inFlight]
		if c.N%inFlight == 0 {
			close(burst)
		}
		return turn{Text: "{}", Wait: burst}
	}))
	server.Config.ConnState = func(_ net.Conn, state http.ConnState) {
		if state == http.StateNew {
			opened.Add(1)
		}
	}
	server.Start()
	defer server.Close()
	m, req := build(t, openai.Config{BaseURL: server.URL}), cityRequest()
	for range bursts {
		var calls sync.WaitGroup
		for range inFlight {
			calls.Go(func() {
				if _, err := m.Complete(t.Context(), req); err != nil {
					t.Error(err)
				}
			})
		}
		calls.Wait()
	}
	if opened.Load() != inFlight {
		t.Errorf("opened %d connections, want %d", opened.Load(), inFlight)
	}
}

func TestRedirects(t *testing.T) {
	elsewhere := repairtest.Script(valid)
	other := httptest.NewServer(elsewhere)
	defer other.Close()
	redirecting := func(to string, status int) *openai.Model {
		mux := http.NewServeMux()
		mux.Handle("/v1/", http.RedirectHandler(to, status))
		mux.Handle("/v2/", repairtest.Script(valid))
		return serve(t, openai.Config{Dialect: "azure", APIKey: "the-key"}, mux)
	}
	mustReply(t, redirecting("/v2/", http.StatusPermanentRedirect), cityRequest())
	for _, m := range []*openai.Model{
		redirecting(other.URL, http.StatusTemporaryRedirect),
		redirecting("/v1/", http.StatusTemporaryRedirect),
		redirecting("/v2/", http.StatusFound),
	} {
		wantFailure(t, mustFail(t, m, cityRequest()), repair.Blocked, "redirect", false)
	}
	if len(elsewhere.Calls()) > 0 {
		t.Error("a request reached another origin")
	}
}

func TestSecretsStayOutOfText(t *testing.T) {
	const key, token, query = "sk-SECRET/one+", "SECRET-two", "SECRET-three"
	cfg := openai.Config{APIKey: key, BaseURL: "/v1?key=" + query, Headers: map[string]string{"X-Token": "Bearer " + token}}
	echo := "bad\x1b[31m\n" + key + " sk-SECRET%2Fone%2B " + token + " " + query
	for _, answer := range []turn{
		complaint(401, echo), raw(500, echo), raw(200, echo), {Refusal: echo},
		raw(400, strings.Repeat("x", 490)+key), // the key lies across the cut
	} {
		m := serve(t, cfg, repairtest.Script(answer))
		f := mustFail(t, m, cityRequest())
		var all strings.Builder
		for _, v := range []any{cfg, &cfg, []openai.Config{cfg}, m, f, *f, m.Endpoint()} {
			fmt.Fprintf(&all, "%v %+[1]v %#[1]v %[1]s %[1]d\n", v)
		}
		if text := all.String(); strings.Contains(text, "SECRET") || strings.Contains(text, "\x1b") {
			t.Errorf("a secret or an escape is in:\n%s", text)
		}
	}
	if encoded, err := json.Marshal(openai.Config{APIKey: key}); err != nil || strings.Contains(string(encoded), "SECRET") {
		t.Errorf("got %s, %v", encoded, err)
	}
}

func TestEndpointNamesOneLimit(t *testing.T) {
	endpoint := func(name, base, key string) string {
		return build(t, openai.Config{Name: name, BaseURL: base, APIKey: key}).Endpoint()
	}
	one := endpoint("a", "https://models.test/v1", "key-1")
	if same := endpoint("b", "https://user:SECRET@MODELS.test/v1/", "key-1"); same != one {
		t.Errorf("%q and %q differ", one, same)
	}
	if other := endpoint("a", "https://models.test/v1", "key-2"); other == one {
		t.Errorf("two keys share %q", one)
	}
}
