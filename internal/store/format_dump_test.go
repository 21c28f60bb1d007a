package store_test

import (
	"errors"
	"maps"
	"strings"
	"testing"

	"github.com/nats-io/nats.go"
	"github.com/nats-io/nats.go/jetstream"
)

// dumpedStream is what emend has put in a stream. Unlike a server's own files, it suits any server.
type dumpedStream struct {
	Config    jetstream.StreamConfig     `json:"config"`
	Consumers []jetstream.ConsumerConfig `json:"consumers,omitempty"`
	Messages  []dumpedMessage            `json:"messages"`
}

type dumpedMessage struct {
	Seq     uint64      `json:"seq"`
	Subject string      `json:"subject"`
	Header  nats.Header `json:"header,omitempty"`
	Data    string      `json:"data"`
}

// dump leaves out what is about to expire, and what the server has added for itself.
func dump(t *testing.T, js jetstream.JetStream) (streams []dumpedStream) {
	ctx := t.Context()
	serversOwn := func(key, _ string) bool { return strings.HasPrefix(key, "_nats.") }
	for info := range js.ListStreams(ctx).Info() {
		stream, err := js.Stream(ctx, info.Config.Name)
		noError(t, err)
		maps.DeleteFunc(info.Config.Metadata, serversOwn)
		d := dumpedStream{Config: info.Config}
		for c := range stream.ListConsumers(ctx).Info() {
			if maps.DeleteFunc(c.Config.Metadata, serversOwn); c.Config.Durable != "" {
				d.Consumers = append(d.Consumers, c.Config)
			}
		}
		for seq := range info.State.LastSeq {
			m, err := stream.GetMsg(ctx, seq+1)
			if errors.Is(err, jetstream.ErrMsgNotFound) || err == nil && m.Header.Get(jetstream.MsgTTLHeader) != "" {
				continue
			}
			noError(t, err)
			maps.DeleteFunc(m.Header, func(name string, _ []string) bool { return strings.HasPrefix(name, "Nats-") })
			d.Messages = append(d.Messages, dumpedMessage{m.Sequence, m.Subject, m.Header, string(m.Data)})
		}
		streams = append(streams, d)
	}
	return streams
}

// restore gives each message the sequence that it had, since others refer to it by that.
func (d dumpedStream) restore(t *testing.T, js jetstream.JetStream) {
	ctx := t.Context()
	stream, err := js.CreateStream(ctx, d.Config)
	noError(t, err)
	for _, m := range d.Messages {
		for {
			ack, err := js.PublishMsg(ctx, &nats.Msg{Subject: m.Subject, Header: m.Header, Data: []byte(m.Data)})
			if noError(t, err); ack.Sequence >= m.Seq {
				break
			}
			if d.Config.MaxMsgsPerSubject != 1 { // where the next one replaces it
				noError(t, stream.DeleteMsg(ctx, ack.Sequence))
			}
		}
	}
	for _, c := range d.Consumers {
		_, err := stream.CreateConsumer(ctx, c)
		noError(t, err)
	}
}
