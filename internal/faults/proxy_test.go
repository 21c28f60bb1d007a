//go:build linux

package faults

import (
	"bytes"
	"context"
	"net"
	"sync"
	"sync/atomic"
	"testing"
)

// link is one worker's network: a TCP proxy in front of each node.
type link struct {
	urls []string

	// unguarded garbles the headers that make a write conditional, so that the server ignores them.
	unguarded bool

	// down refuses new connections. deaf drops all that the server sends, so
	// that writes arrive and their sender never learns of it.
	down, deaf atomic.Bool

	mu       sync.Mutex
	era      context.Context
	endOfEra context.CancelFunc
}

func newLink(t *testing.T, nodes []string, unguarded bool) *link {
	t.Helper()
	l := &link{unguarded: unguarded}
	l.era, l.endOfEra = context.WithCancel(context.Background())
	t.Cleanup(l.cut)
	for _, node := range nodes {
		listener, err := net.Listen("tcp", "127.0.0.1:0")
		if err != nil {
			t.Fatal(err)
		}
		t.Cleanup(func() { listener.Close() })
		l.urls = append(l.urls, "nats://"+listener.Addr().String())
		go func() {
			for client, err := listener.Accept(); err == nil; client, err = listener.Accept() {
				go l.serve(client, node)
			}
		}()
	}
	return l
}

// cut closes the connections that are open.
func (l *link) cut() {
	l.mu.Lock()
	defer l.mu.Unlock()
	l.endOfEra()
	l.era, l.endOfEra = context.WithCancel(context.Background())
}

func (l *link) serve(client net.Conn, node string) {
	defer client.Close()
	l.mu.Lock()
	ctx, hangUp := context.WithCancel(l.era)
	l.mu.Unlock()
	defer hangUp()
	if l.down.Load() {
		return
	}
	server, err := net.Dial("tcp", node)
	if err != nil {
		return
	}
	defer server.Close()
	go relay(server, client, hangUp, func(b []byte) []byte {
		if l.unguarded {
			return bytes.ReplaceAll(b, []byte("Nats-Expected-"), []byte("Lost-Expected-"))
		}
		return b
	})
	gap := false // nothing can follow bytes that were dropped
	go relay(client, server, hangUp, func(b []byte) []byte {
		if gap = gap || l.deaf.Load(); gap {
			return nil
		}
		return b
	})
	<-ctx.Done()
}

func relay(to, from net.Conn, hangUp func(), edit func([]byte) []byte) {
	defer hangUp()
	for buf := make([]byte, 64<<10); ; {
		n, err := from.Read(buf)
		if err == nil {
			_, err = to.Write(edit(buf[:n]))
		}
		if err != nil {
			return
		}
	}
}
