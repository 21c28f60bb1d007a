package main

import (
	"context"
	"errors"
	"fmt"
	"io"
	"log"
	"net"
	"net/http"
	"sync/atomic"
	"time"
)

// listener is a process's HTTP side: probes, metrics and the review page. It
// answers from before the worker starts until its drain is over.
type listener struct {
	app *app

	// address is the one that was bound, so a port of 0 is filled in.
	address string
	server  *http.Server

	// mounted is nil until the worker takes jobs.
	mounted atomic.Pointer[mount]
}

type mount struct {
	page      http.Handler
	connected func() bool
	draining  <-chan struct{}
}

// listen binds address and starts to answer.
func (a *app) listen(address string, metrics http.Handler) (*listener, error) {
	if _, _, err := net.SplitHostPort(address); err != nil {
		return nil, usagef("the HTTP address %q is not a host and port such as %s", address, defaultHTTP)
	}
	socket, err := net.Listen("tcp", address)
	if err != nil {
		return nil, fmt.Errorf("cannot serve HTTP (%w): choose another address with --http", err)
	}
	l := &listener{app: a, address: socket.Addr().String()}
	mux := http.NewServeMux()
	mux.HandleFunc("/", l.servePage)
	mux.HandleFunc("GET /healthz", func(w http.ResponseWriter, _ *http.Request) { _, _ = io.WriteString(w, "ok\n") })
	mux.HandleFunc("GET /readyz", l.serveReadiness)
	mux.Handle("GET /metrics", metrics)
	l.server = &http.Server{
		Handler: mux, ErrorLog: log.New(a.log, "", 0), MaxHeaderBytes: 64 << 10,
		ReadHeaderTimeout: 10 * time.Second, ReadTimeout: time.Minute, WriteTimeout: 2 * time.Minute, IdleTimeout: 2 * time.Minute,
	}
	go func() {
		if err := l.server.Serve(socket); !errors.Is(err, http.ErrServerClosed) {
			a.log.Error().Err(err).Msg("HTTP is no longer served")
		}
	}()
	return l, nil
}

// open mounts the review page of a running engine. The listener is ready from now until ctx ends.
func (l *listener) open(ctx context.Context, e *engine, dataDir string) error {
	page, err := l.app.page(ctx, e, l.address, dataDir)
	if err != nil {
		return err
	}
	l.mounted.Store(&mount{page: page, connected: e.store.Conn().IsConnected, draining: ctx.Done()})
	l.app.log.Info().Str("http", l.address).Msg("HTTP is listening")
	return nil
}

func (l *listener) servePage(w http.ResponseWriter, r *http.Request) {
	if m := l.mounted.Load(); m != nil {
		m.page.ServeHTTP(w, r)
		return
	}
	http.Error(w, "starting", http.StatusServiceUnavailable)
}

func (l *listener) serveReadiness(w http.ResponseWriter, _ *http.Request) {
	if why := l.mounted.Load().unready(); why != "" {
		http.Error(w, why, http.StatusServiceUnavailable)
		return
	}
	_, _ = io.WriteString(w, "ok\n")
}

// unready says why the worker takes no jobs. A hold is no reason: a restart would not cure it, and it must not stall a rollout.
func (m *mount) unready() string {
	if m == nil {
		return "starting"
	}
	select {
	case <-m.draining:
		return "draining"
	default:
	}
	if !m.connected() {
		return "not connected to NATS"
	}
	return ""
}

// close lets requests in progress end, briefly.
func (l *listener) close() {
	ctx, cancel := context.WithTimeout(l.app.hurry, time.Second)
	defer cancel()
	if l.server.Shutdown(ctx) != nil {
		_ = l.server.Close()
	}
}
