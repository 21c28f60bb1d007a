package main

import (
	"context"
	"crypto/rand"
	"fmt"
	"strings"
	"time"

	"github.com/nats-io/nats.go"
	"github.com/nats-io/nats.go/jetstream"

	"github.com/emend/emend/consumer/wire"
	"github.com/emend/emend/internal/store"
)

// startBrokers starts nats-server with file storage and its default sync, alone or as a cluster.
func (t *trial) startBrokers() error {
	addresses, err := freeAddresses(2 * t.nodes)
	if err != nil {
		return err
	}
	clients, routes := addresses[:t.nodes], addresses[t.nodes:]
	t.natsURL = "nats://" + clients[0]
	if t.serve {
		t.natsURL = "nats://" + rand.Text() + "@" + clients[0] // serve asks for the token in its address
		return nil
	}
	for i, address := range clients {
		name := fmt.Sprint("node", i)
		config := fmt.Sprintf("server_name: %s\nlisten: %q\njetstream {store_dir: %[1]s}\n", name, address)
		if t.nodes > 1 {
			config += fmt.Sprintf("cluster {name: bench, listen: %q, routes: [\"nats://%s\"]}\n",
				routes[i], strings.Join(routes, `", "nats://`))
		}
		if err := t.write(map[string]string{name + ".conf": config}); err != nil {
			return err
		}
		p, err := t.start(nil, t.program("nats-server"), "-c", name+".conf")
		if err != nil {
			return err
		}
		t.brokers = append(t.brokers, p)
	}
	return t.connect()
}

// connect makes emend's streams, which all peers use, as soon as the broker can.
func (t *trial) connect() error {
	if t.store != nil {
		return nil
	}
	var nc *nats.Conn
	if err := t.await(func() bool {
		nc, _ = nats.Connect(t.natsURL, nats.NoReconnect())
		return nc != nil
	}); err != nil {
		return err
	}
	context.AfterFunc(t.ctx, nc.Close)
	js, err := jetstream.New(nc)
	if err != nil {
		return err
	}
	t.js = js
	return t.await(func() bool {
		ctx, cancel := context.WithTimeout(t.ctx, time.Second) // a cluster with no leader yet does not answer
		defer cancel()
		var err error
		t.store, err = store.Open(ctx, nc, wire.Layout{})
		return err == nil
	})
}
