// Package embedded runs a NATS server with JetStream inside the process, and
// looks after its folder as an operator would: it reports damaged files,
// recovers from a full disk, and erases what has been deleted.
//
// The last two take a restart of the server, which connections outlive.
package embedded

import (
	"context"
	"errors"
	"fmt"
	"net"
	"os"
	"path/filepath"
	"sync"
	"sync/atomic"
	"time"

	"github.com/gofrs/flock"
	"github.com/nats-io/nats-server/v2/server"
	"github.com/nats-io/nats.go"
	"github.com/rs/zerolog"

	"github.com/emend/emend/internal/embedded/blocks"
	"github.com/emend/emend/internal/store"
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

	// Log gets the server's warnings and errors, and never a document. The zero value discards them.
	Log zerolog.Logger
}

// Server is a running server. It is safe for concurrent use.
type Server struct {
	config Config
	lock   *flock.Flock
	url    string
	disk   *disk

	// requests is the connection on which clients' requests are answered.
	requests *nats.Conn

	stopWatching context.CancelFunc
	watching     sync.WaitGroup

	// mu is held while the server starts or stops, and guards options and closed.
	mu      sync.Mutex
	options *server.Options
	closed  bool
	running atomic.Pointer[server.Server]
}

// Start locks the data folder, and returns once the server takes connections.
func Start(c Config) (*Server, error) {
	options, err := c.options()
	if err != nil {
		return nil, err
	}
	lock, err := lockFolder(c.Dir)
	if err != nil {
		return nil, err
	}
	s := &Server{config: c, lock: lock, options: options, disk: newDisk(c.Dir, c.Log)}
	s.reportDamage()
	if err := s.start(); err != nil {
		return nil, errors.Join(err, lock.Unlock())
	}
	s.url = s.running.Load().ClientURL()

	ctx, cancel := context.WithCancel(context.Background())
	s.stopWatching = cancel
	s.watching.Go(func() { s.recoverFromDiskFaults(ctx) })
	if err := s.answerRequests(); err != nil {
		s.Close()
		return nil, err
	}
	return s, nil
}

// lockFolder keeps out a second server, with which each would lose the other's writes.
func lockFolder(dir string) (*flock.Flock, error) {
	if err := errors.Join(os.MkdirAll(dir, 0o700), os.Chmod(dir, 0o700)); err != nil {
		return nil, fmt.Errorf("the data folder: %w", err)
	}
	lock := flock.New(filepath.Join(dir, "lock"))
	locked, err := lock.TryLock()
	if err != nil {
		return nil, fmt.Errorf("locking the data folder: %w", err)
	}
	if !locked {
		return nil, fmt.Errorf("the folder %s is in use by another emend: stop that one, or name another folder", dir)
	}
	return lock, nil
}

// noStorageLimit leaves the disk as the only limit. The server's default is a
// part of what was free at its start, and would stay when space is freed.
const noStorageLimit = 1 << 60

func (c Config) options() (*server.Options, error) {
	o := &server.Options{
		ServerName:             store.EmbeddedServerName,
		JetStream:              true,
		JetStreamMaxStore:      noStorageLimit,
		StoreDir:               c.Dir,
		SyncAlways:             c.Sync,
		MaxPayload:             c.MaxPayload,
		Authorization:          c.Token,
		DontListen:             c.Listen == "",
		NoSigs:                 true,
		DisableJetStreamBanner: true,
	}
	if o.DontListen {
		return o, nil
	}
	address, err := net.ResolveTCPAddr("tcp", c.Listen)
	if err != nil {
		return nil, fmt.Errorf("the address to listen on: %w", err)
	}
	if !address.IP.IsLoopback() && c.Token == "" {
		cure := fmt.Sprintf("set nats.token_env, or listen on 127.0.0.1:%d", address.Port)
		return nil, fmt.Errorf("other hosts could reach NATS on %s, which needs a token: %s", c.Listen, cure)
	}
	o.Port = address.Port
	if o.Port == 0 {
		o.Port = server.RANDOM_PORT
	}
	if address.IP != nil {
		o.Host = address.IP.String()
	}
	return o, nil
}

// reportDamage comes before the server's start, which drops what it cannot read and says nothing.
func (s *Server) reportDamage() {
	damaged, err := blocks.Check(s.config.Dir)
	if err != nil {
		s.config.Log.Error().Err(err).Msg("the data folder could not be checked for damage")
	}
	for _, d := range damaged {
		event := s.config.Log.Error().Str("stream", d.Stream).Str("file", d.File)
		if d.Lost > 0 {
			event = event.Int("messages_lost", d.Lost)
		}
		event.Msg("a data file is damaged or missing, and what it held is lost: " +
			"restore the folder from a backup, or submit the jobs again")
	}
}

func (s *Server) start() error {
	ns, err := server.NewServer(s.options.Clone())
	if err != nil {
		return err
	}
	log := &serverLog{log: s.config.Log, disk: s.disk}
	ns.SetLogger(log, false, false)
	ns.Start()
	deadline := time.Now().Add(time.Minute)
	for !ns.ReadyForConnections(time.Millisecond) {
		if time.Now().After(deadline) {
			log.Fatalf("it did not come up in a minute")
		}
		if why := log.fatal.Load(); why != nil {
			ns.Shutdown()
			ns.WaitForShutdown()
			return fmt.Errorf("starting the embedded NATS server: %s", *why)
		}
	}
	if address, listens := ns.Addr().(*net.TCPAddr); listens {
		s.options.Port = address.Port // clients reconnect to the one that was picked
	}
	s.running.Store(ns)
	return nil
}

func (s *Server) stop() {
	ns := s.running.Load()
	ns.Shutdown()
	ns.WaitForShutdown()
}

var errStopped = errors.New("the server is stopped")

// restart stops the server, calls whileStopped and starts it again. If that fails, it is tried as for a disk's fault.
func (s *Server) restart(whileStopped func() error) error {
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.closed {
		return errStopped
	}
	s.stop()
	err := whileStopped()
	if failed := s.start(); failed != nil {
		s.disk.fail(failed.Error())
		return errors.Join(err, failed)
	}
	return err
}

// URL is where other processes connect, if the server listens.
func (s *Server) URL() string { return s.url }

// Connect opens a connection that uses no socket.
func (s *Server) Connect(options ...nats.Option) (*nats.Conn, error) {
	options = append(options,
		nats.InProcessServer(inProcess{s}),
		nats.Token(s.config.Token),
		nats.MaxReconnects(-1),
		nats.ReconnectWait(20*time.Millisecond),
		nats.ReconnectJitter(0, 0),
	)
	return nats.Connect("", options...)
}

// inProcess connects to whichever server runs.
type inProcess struct{ *Server }

func (p inProcess) InProcessConn() (net.Conn, error) {
	ns := p.running.Load()
	if !ns.Running() {
		return nil, errStopped
	}
	return ns.InProcessConn()
}

// Close stops the server and unlocks its folder.
func (s *Server) Close() { _ = s.close(func() error { return nil }) }

// CloseAndErase is [Server.Close], and leaves nothing in the folder of the messages that have been deleted.
func (s *Server) CloseAndErase() error { return s.close(s.erase) }

func (s *Server) close(whenStopped func() error) error {
	s.stopWatching()
	s.watching.Wait()
	s.requests.Close()
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.closed {
		return nil
	}
	s.closed = true
	s.stop()
	defer func() { _ = s.lock.Unlock() }() // the lock also ends with the process
	return whenStopped()
}

func (s *Server) erase() error { return blocks.EraseDeleted(s.config.Dir) }
