package engine

import (
	"context"
	"errors"
	"fmt"
	"io"
	stdlog "log"
	"net"
	"net/http"
	"sync/atomic"
	"time"

	"github.com/rs/zerolog"
	"golang.org/x/net/netutil"

	"github.com/emend/emend/internal/api"
	"github.com/emend/emend/internal/store"
)

// DefaultHTTP is where `serve` answers HTTP unless it is told otherwise.
const DefaultHTTP = "127.0.0.1:8080"

// maxConnections is how many are served at once. Waits may take half, so that probes and verdicts still get in.
const maxConnections = 2 * api.MaxWaits

// Listen binds the HTTP address, if there is one. Called before the engine runs, it fails before any job is taken.
func (e *Engine) Listen() (err error) {
	if e.options.HTTP == "" {
		return nil
	}
	if _, err := configuredProducers(e.Config()); err != nil {
		return err
	}
	e.monitor.listener, err = listen(e.options.HTTP, maxConnections, e.monitor.metrics, e.log)
	return err
}

// ServePage shows a running engine at the address that [Engine.Listen] has bound, if any.
// The engine counts as ready from now until ctx ends. The data folder may be empty.
func (e *Engine) ServePage(ctx context.Context, dataDir string) error {
	m := e.monitor
	if m.listener == nil {
		return nil
	}
	m.reloaded(e.Tasks(), nil)
	m.metrics.WatchHolds(func() map[string][]store.Hold { return e.holds(ctx) })
	m.metrics.WatchQueue(e.store)
	page, err := e.page(ctx, m.listener.address, dataDir)
	if err != nil {
		return err
	}
	producers, err := e.producersAPI(ctx)
	if err != nil {
		return err
	}
	m.listener.site.Store(&site{page: page, api: producers, unready: func() string { return e.unready(ctx) }})
	e.log.Info().Str("http", m.listener.address).Msg("HTTP is listening")
	return nil
}

// unready says why the worker takes no jobs. Of the holds only the disk's is a reason,
// since no job can be submitted either: the others must not stall a rollout.
func (e *Engine) unready(running context.Context) string {
	switch {
	case running.Err() != nil:
		return "draining"
	case !e.store.Conn().IsConnected():
		return "not connected to NATS"
	}
	if e.store.Embedded.DiskHold(running) != nil {
		return "the disk cannot be written"
	}
	return ""
}

// listener is a process's HTTP side: probes, metrics, the review page and the producers' API.
// It answers from before the worker starts until its drain is over.
type listener struct {
	// address is the one that was bound, so a port of 0 is filled in.
	address string
	server  *http.Server
	site    atomic.Pointer[site]
}

// site is the part of a listener that changes once the worker takes jobs.
type site struct {
	page    http.Handler
	api     http.Handler
	unready func() (why string)
}

var startingSite = &site{
	page: http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) {
		http.Error(w, "starting", http.StatusServiceUnavailable)
	}),
	api:     http.HandlerFunc(api.Starting),
	unready: func() string { return "starting" },
}

// listen binds address and starts to answer, on at most so many connections at once.
func listen(address string, connections int, metrics http.Handler, log zerolog.Logger) (*listener, error) {
	if _, _, err := net.SplitHostPort(address); err != nil {
		return nil, Usagef("the HTTP address %q is not a host and port such as %s", address, DefaultHTTP)
	}
	socket, err := net.Listen("tcp", address)
	if err != nil {
		return nil, fmt.Errorf("cannot serve HTTP (%w): choose another address with --http", err)
	}
	l := &listener{address: socket.Addr().String()}
	l.site.Store(startingSite)

	mux := http.NewServeMux()
	mux.HandleFunc("/", func(w http.ResponseWriter, r *http.Request) { l.site.Load().page.ServeHTTP(w, r) })
	mux.HandleFunc("GET /healthz", serveOK)
	mux.HandleFunc("GET /readyz", l.serveReadiness)
	mux.Handle("GET /metrics", metrics)
	l.server = &http.Server{
		Handler:           l.route(mux),
		ErrorLog:          stdlog.New(log, "", 0),
		MaxHeaderBytes:    64 << 10,
		ReadHeaderTimeout: 10 * time.Second,
		ReadTimeout:       time.Minute,
		WriteTimeout:      2 * time.Minute,
		IdleTimeout:       2 * time.Minute,
	}
	go func() {
		if err := l.server.Serve(netutil.LimitListener(socket, connections)); !errors.Is(err, http.ErrServerClosed) {
			log.Error().Err(err).Msg("HTTP is no longer served")
		}
	}()
	return l, nil
}

// route keeps the API's requests from the mux, which would rewrite an id that looks like an untidy path.
func (l *listener) route(others http.Handler) http.Handler {
	return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if api.Owns(r) {
			l.site.Load().api.ServeHTTP(w, r)
		} else {
			others.ServeHTTP(w, r)
		}
	})
}

func serveOK(w http.ResponseWriter, _ *http.Request) { _, _ = io.WriteString(w, "ok\n") }

func (l *listener) serveReadiness(w http.ResponseWriter, r *http.Request) {
	if why := l.site.Load().unready(); why != "" {
		http.Error(w, why, http.StatusServiceUnavailable)
		return
	}
	serveOK(w, r)
}

// close lets requests in progress end, briefly.
func (l *listener) close(hurry context.Context) {
	ctx, cancel := context.WithTimeout(hurry, time.Second)
	defer cancel()
	if err := l.server.Shutdown(ctx); err != nil {
		_ = l.server.Close()
	}
}
