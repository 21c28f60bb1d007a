// Package natstest gives tests a real NATS server.
package natstest

import (
	"cmp"
	"fmt"
	"net"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/nats-io/nats.go"
	"github.com/nats-io/nats.go/jetstream"

	"github.com/emend/emend/consumer/wire"
	"github.com/emend/emend/internal/embedded"
	"github.com/emend/emend/internal/store"
)

// ServerEnv names a nats-server program to test against, in place of the embedded server.
const ServerEnv = "EMEND_TEST_NATS_SERVER"

// Server is a server on loopback that ends with its test.
type Server struct {
	URL string

	t            testing.TB
	dir, address string
	stop         func()

	// process is nil for the embedded server.
	process *os.Process
}

// Start starts a server with an empty store.
func Start(t testing.TB) *Server {
	t.Helper()
	return StartIn(t, t.TempDir())
}

// StartIn starts a server on a data folder.
func StartIn(t testing.TB, dir string) *Server {
	t.Helper()
	s := &Server{t: t, dir: dir}
	s.Restart()
	t.Cleanup(s.Stop)
	return s
}

// Stop stops the server, if it runs.
func (s *Server) Stop() {
	if s.stop != nil {
		s.stop()
		s.stop = nil
	}
}

// Restart starts the server again, on the same data and port.
func (s *Server) Restart() {
	s.t.Helper()
	s.Stop()
	if program := os.Getenv(ServerEnv); program != "" {
		s.spawn(program)
		return
	}
	server, err := embedded.Start(embedded.Config{Dir: s.dir, Listen: cmp.Or(s.address, "127.0.0.1:0")})
	if err != nil {
		s.t.Fatal(err)
	}
	s.URL = server.URL()
	s.address = strings.TrimPrefix(s.URL, "nats://")
	s.stop = server.Close
}

// Crash starts the server again on the files that `kill -9` leaves. A server in
// this process cannot be killed, so its files are copied while it runs, and must be at rest.
func (s *Server) Crash() {
	s.t.Helper()
	if s.process != nil {
		_ = s.process.Kill() // it fails only if the process has ended
	} else {
		left := filepath.Join(s.dir, "crashed")
		if err := os.CopyFS(filepath.Join(left, "jetstream"), os.DirFS(filepath.Join(s.dir, "jetstream"))); err != nil {
			s.t.Fatal(err)
		}
		s.dir = left
	}
	s.Restart()
}

func (s *Server) spawn(program string) {
	if s.address == "" {
		s.address = FreeAddress(s.t)
	}
	conf := filepath.Join(s.t.TempDir(), "nats.conf")
	settings := fmt.Appendf(nil, "listen: %q\njetstream {store_dir: %q}\n", s.address, s.dir)
	if err := os.WriteFile(conf, settings, 0o600); err != nil {
		s.t.Fatal(err)
	}
	cmd := exec.Command(program, "-c", conf)
	if err := cmd.Start(); err != nil {
		s.t.Fatal(err)
	}
	s.URL = "nats://" + s.address
	s.process = cmd.Process
	s.stop = func() {
		_ = cmd.Process.Signal(os.Interrupt)
		_ = cmd.Wait()
	}
	Eventually(s.t, "the server to listen", func() bool {
		nc, err := nats.Connect(s.URL)
		nc.Close()
		return err == nil
	})
}

// Connect opens a connection that outlives restarts and is closed with the test.
func (s *Server) Connect(options ...nats.Option) *nats.Conn {
	s.t.Helper()
	options = append(options, nats.MaxReconnects(-1), nats.ReconnectWait(20*time.Millisecond))
	nc, err := nats.Connect(s.URL, options...)
	if err != nil {
		s.t.Fatal(err)
	}
	s.t.Cleanup(nc.Close)
	return nc
}

// Store opens a store with the default layout, on a connection of its own.
func (s *Server) Store() *store.Store {
	s.t.Helper()
	st, err := store.Open(s.t.Context(), s.Connect(), wire.Layout{})
	if err != nil {
		s.t.Fatal(err)
	}
	return st
}

// FreeAddress returns a loopback address that nothing listens on, and keeps it for the test.
//
// A connection to its port stays open until the test ends. So the system gives the port to
// nobody who asks for any, while a server that names it can listen there, also after a restart.
func FreeAddress(t testing.TB) string {
	t.Helper()
	l, err := net.Listen("tcp", "127.0.0.1:0")
	if err != nil {
		t.Fatal(err)
	}
	defer l.Close()
	keep := func(conn net.Conn, err error) {
		if err != nil {
			t.Fatal(err)
		}
		t.Cleanup(func() { conn.Close() })
	}
	keep(net.Dial("tcp", l.Addr().String()))
	keep(l.Accept())
	return l.Addr().String()
}

// Eventually waits for a state that no event announces, and fails the test after a minute.
func Eventually(t testing.TB, what string, reached func() bool) {
	t.Helper()
	for deadline := time.Now().Add(time.Minute); !reached(); time.Sleep(5 * time.Millisecond) {
		if time.Now().After(deadline) {
			t.Fatalf("gave up waiting for %s", what)
		}
	}
}

// JetStream returns a plain handle on a store's connection, for a test to act as an operator or another program would.
func JetStream(s *store.Store) jetstream.JetStream {
	js, err := jetstream.New(s.Conn())
	if err != nil {
		panic(err) // only options can fail
	}
	return js
}
