package engine

import (
	"bufio"
	"io"
	"net"
	"net/http"
	"sync/atomic"
	"testing"
	"time"

	"github.com/rs/zerolog"
)

func TestAConnectionOverTheCapWaitsForItsTurn(t *testing.T) {
	var scraped atomic.Bool
	metrics := http.HandlerFunc(func(http.ResponseWriter, *http.Request) { scraped.Store(true) })
	l, err := listen("127.0.0.1:0", 1, metrics, zerolog.Nop())
	if err != nil {
		t.Fatal(err)
	}
	defer l.close(t.Context())

	first := dial(t, l.address)
	first.ask("/healthz")
	first.expectOK()
	second := dial(t, l.address)
	second.ask("/metrics")
	for range 200 {
		first.ask("/healthz")
		first.expectOK()
	}
	if scraped.Load() {
		t.Fatal("two connections were served at once")
	}
	_ = first.Close()
	second.expectOK()
}

type connection struct {
	net.Conn
	t       *testing.T
	answers *bufio.Reader
}

func dial(t *testing.T, address string) connection {
	t.Helper()
	conn, err := new(net.Dialer).DialContext(t.Context(), "tcp", address)
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() { _ = conn.Close() })
	_ = conn.SetDeadline(time.Now().Add(2 * time.Minute))
	return connection{Conn: conn, t: t, answers: bufio.NewReader(conn)}
}

func (c connection) ask(path string) {
	c.t.Helper()
	if _, err := io.WriteString(c, "GET "+path+" HTTP/1.1\r\nHost: localhost\r\n\r\n"); err != nil {
		c.t.Fatal(err)
	}
}

func (c connection) expectOK() {
	c.t.Helper()
	answer, err := http.ReadResponse(c.answers, nil)
	if err != nil {
		c.t.Fatal(err)
	}
	defer answer.Body.Close()
	if _, err := io.ReadAll(answer.Body); err != nil || answer.StatusCode != http.StatusOK {
		c.t.Fatalf("got %s, %v", answer.Status, err)
	}
}
