// Package embedded runs a NATS server with JetStream inside the process.
package embedded

import (
	"errors"
	"fmt"
	"net"
	"os"
	"path/filepath"
	"sync/atomic"
	"time"

	"github.com/gofrs/flock"
	"github.com/nats-io/nats-server/v2/server"
	"github.com/nats-io/nats.go"
)

// Config tunes a [Server].
type Config struct {
	// Dir holds the data. It is made if need be, and private to its user.
	Dir string

	// Listen is a host and port; port 0 picks a free one. Empty means no port at all.
	Listen string

	// Token is what clients must present. It is required beyond loopback.
	Token string

	// Sync has each write reach the disk before it is acknowledged.
	Sync bool

	// MaxPayload is the largest message. Zero means 1 MiB.
	MaxPayload int32
}

// Server is a running server.
type Server struct {
	server *server.Server
	lock   *flock.Flock
	token  string
}

// Start locks the data folder, and returns once the server takes connections.
func Start(c Config) (*Server, error) {
	options, err := c.options()
	if err != nil {
		return nil, err
	}
	if err := errors.Join(os.MkdirAll(c.Dir, 0o700), os.Chmod(c.Dir, 0o700)); err != nil {
		return nil, fmt.Errorf("the data folder: %w", err)
	}
	// Two servers would both open the folder, and each lose the other's writes.
	s := &Server{lock: flock.New(filepath.Join(c.Dir, "lock")), token: c.Token}
	if locked, err := s.lock.TryLock(); err != nil {
		return nil, fmt.Errorf("locking the data folder: %w", err)
	} else if !locked {
		return nil, fmt.Errorf("the folder %s is in use by another emend: stop that one, or name another folder", c.Dir)
	}
	if s.server, err = server.NewServer(options); err != nil {
		return nil, errors.Join(err, s.lock.Unlock())
	}
	var log fatalLog
	s.server.SetLogger(&log, false, false)
	s.server.Start()
	for deadline := time.Now().Add(time.Minute); !s.server.ReadyForConnections(time.Millisecond); {
		if time.Now().After(deadline) {
			log.Fatalf("it did not come up in a minute")
		}
		if why := log.fatal.Load(); why != nil {
			s.Close()
			return nil, fmt.Errorf("starting the embedded NATS server: %s", *why)
		}
	}
	return s, nil
}

func (c Config) options() (*server.Options, error) {
	o := &server.Options{
		ServerName: "emend", JetStream: true, StoreDir: c.Dir, SyncAlways: c.Sync, MaxPayload: c.MaxPayload,
		Authorization: c.Token, DontListen: c.Listen == "", NoSigs: true, DisableJetStreamBanner: true,
	}
	if o.DontListen {
		return o, nil
	}
	address, err := net.ResolveTCPAddr("tcp", c.Listen)
	if err != nil {
		return nil, fmt.Errorf("the address to listen on: %w", err)
	}
	if !address.IP.IsLoopback() && c.Token == "" {
		return nil, fmt.Errorf("other hosts could reach NATS on %s, which needs a token: set nats.token_env, or listen on 127.0.0.1:%d", c.Listen, address.Port)
	}
	if o.Port = address.Port; o.Port == 0 {
		o.Port = server.RANDOM_PORT
	}
	if address.IP != nil {
		o.Host = address.IP.String()
	}
	return o, nil
}

// URL is where other processes connect, if the server listens.
func (s *Server) URL() string { return s.server.ClientURL() }

// Connect opens a connection that uses no socket.
func (s *Server) Connect(options ...nats.Option) (*nats.Conn, error) {
	return nats.Connect("", append(options, nats.InProcessServer(s.server), nats.Token(s.token))...)
}

// Close stops the server and unlocks its folder.
func (s *Server) Close() {
	s.server.Shutdown()
	s.server.WaitForShutdown()
	_ = s.lock.Unlock() // the lock also ends with the process
}

// fatalLog keeps the one message that explains a failed start.
type fatalLog struct{ fatal atomic.Pointer[string] }

func (l *fatalLog) Fatalf(format string, v ...any) {
	l.fatal.CompareAndSwap(nil, new(fmt.Sprintf(format, v...)))
}
func (*fatalLog) Noticef(string, ...any) {}
func (*fatalLog) Warnf(string, ...any)   {}
func (*fatalLog) Errorf(string, ...any)  {}
func (*fatalLog) Debugf(string, ...any)  {}
func (*fatalLog) Tracef(string, ...any)  {}
