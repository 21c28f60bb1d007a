package store

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"strings"
	"sync"
	"time"

	"github.com/go-json-experiment/json"
	"github.com/nats-io/nats.go"
	"github.com/nats-io/nats.go/jetstream"

	"github.com/emend/emend/consumer/wire"
)

// requestTimeout bounds one request to the server.
const requestTimeout = 5 * time.Second

// broker is the connection to the server, which all parts of a [Store] share.
type broker struct {
	layout wire.Layout
	nc     *nats.Conn
	js     jetstream.JetStream
	api    string // the subject prefix of JetStream's API, with its dot
}

func newBroker(nc *nats.Conn, layout wire.Layout) (*broker, error) {
	api := jetstream.DefaultAPIPrefix
	if layout.Domain != "" {
		api = "$JS." + layout.Domain + ".API."
	}
	js, err := jetstream.NewWithAPIPrefix(nc, api, jetstream.WithDefaultTimeout(requestTimeout))
	return &broker{layout: layout, nc: nc, js: js, api: api}, err
}

// name is that of a stream or bucket, such as EMEND_JOBS.
func (b *broker) name(part string) string { return strings.ToUpper(b.layout.Root()) + "_" + part }

// room is the largest body that a message on a stream can have.
func (b *broker) room(stream jetstream.Stream) int {
	const headers = 2048
	limit := int(b.nc.MaxPayload())
	if stream != nil {
		if own := int(stream.CachedInfo().Config.MaxMsgSize); own > 0 {
			limit = min(limit, own)
		}
	}
	return limit - min(headers, limit/4)
}

// lazy opens a value once it is needed, and again after a failure.
type lazy[T any] struct {
	mu    sync.Mutex
	value T
	open  bool
}

func (l *lazy[T]) get(open func() (T, error)) (T, error) {
	l.mu.Lock()
	defer l.mu.Unlock()
	var err error
	if !l.open {
		l.value, err = open()
		l.open = err == nil
	}
	return l.value, err
}

// message is one stored message.
type message struct {
	Subject string    `json:"subject"`
	Seq     uint64    `json:"seq"`
	Header  []byte    `json:"hdrs"`
	Data    []byte    `json:"data"`
	Time    time.Time `json:"time"`
}

func (m *message) header() nats.Header {
	h, _ := nats.DecodeHeadersMsg(m.Header)
	return h
}

// ttl is the lifetime that the message was given, or zero.
func (m *message) ttl() time.Duration {
	ttl, _ := time.ParseDuration(m.header().Get(jetstream.MsgTTLHeader))
	return ttl
}

// Subjects hold only characters that need no escape in JSON.
func lastOn(subject string) string { return `{"last_by_subj":"` + subject + `"}` }
func atSeq(seq uint64) string      { return fmt.Sprintf(`{"seq":%d}`, seq) }
func nextOn(subject string, from uint64) string {
	return fmt.Sprintf(`{"seq":%d,"next_by_subj":"%s"}`, from, subject)
}

var noMessage = fmt.Appendf(nil, `"err_code":%d`, codeNoMessage)

// get reads a message from a stream's leader. The client library would ask any
// replica where a stream allows that, and a replica can miss the newest write.
func (b *broker) get(ctx context.Context, stream, query string) (*message, error) {
	ctx, cancel := context.WithTimeout(ctx, requestTimeout)
	defer cancel()
	reply, err := b.nc.RequestWithContext(ctx, b.api+"STREAM.MSG.GET."+stream, []byte(query))
	if err != nil {
		return nil, fmt.Errorf("reading stream %s: %w", stream, err)
	}
	// Every new job ends here, so it is spared the decoding. Bodies are base64 and cannot match.
	if len(reply.Data) < 512 && bytes.Contains(reply.Data, noMessage) {
		return nil, ErrNotFound
	}
	var answer struct {
		Error   *jetstream.APIError `json:"error"`
		Message *message            `json:"message"`
	}
	if err := json.Unmarshal(reply.Data, &answer); err != nil {
		return nil, fmt.Errorf("reading stream %s: %w", stream, err)
	}
	if answer.Message == nil {
		return nil, fmt.Errorf("reading stream %s: %w", stream, answer.Error)
	}
	return answer.Message, nil
}

// publish stores a message and waits for the server's answer.
func (b *broker) publish(ctx context.Context, msg *nats.Msg) (*jetstream.PubAck, error) {
	ack, err := b.js.PublishMsg(ctx, msg)
	if errors.Is(err, context.DeadlineExceeded) { // a write that the disk has refused gets no answer
		if hold := (&Embedded{nc: b.nc}).DiskHold(ctx); hold != nil {
			err = fmt.Errorf("%s: %w", hold.Cure, err)
		}
	}
	return ack, err
}

// each visits a stream's messages on a subject, oldest first.
func (b *broker) each(ctx context.Context, stream, subject string, visit func(*message) error) error {
	for seq := uint64(1); ; {
		m, err := b.get(ctx, stream, nextOn(subject, seq))
		if err != nil {
			return IgnoreMissing(err)
		}
		if err := visit(m); err != nil {
			return err
		}
		seq = m.Seq + 1
	}
}

// firstSince returns the sequence of the first message on a subject from a time on, or else the stream's next.
func (b *broker) firstSince(
	ctx context.Context, stream *jetstream.StreamInfo, subject string, since time.Time,
) (uint64, error) {
	query := fmt.Sprintf(`{"start_time":%q,"next_by_subj":"%s"}`, since.Format(time.RFC3339Nano), subject)
	m, err := b.get(ctx, stream.Config.Name, query)
	if err != nil {
		return stream.State.LastSeq + 1, IgnoreMissing(err)
	}
	return m.Seq, nil
}

// hasMessage reports whether a stream still has the message at seq.
func (b *broker) hasMessage(ctx context.Context, stream string, seq uint64) (bool, error) {
	_, err := b.get(ctx, stream, atSeq(seq))
	return err == nil, IgnoreMissing(err)
}

// remove deletes a message, and does not mind if someone else has.
func (b *broker) remove(ctx context.Context, stream jetstream.Stream, seq uint64, erase bool) error {
	remove := stream.DeleteMsg
	if erase {
		remove = stream.SecureDeleteMsg
	}
	err := remove(ctx, seq)
	if err != nil {
		stored, unknown := b.hasMessage(ctx, stream.CachedInfo().Config.Name, seq)
		if unknown == nil && !stored {
			return nil
		}
	}
	return err
}

// subjects counts a stream's messages by subject.
func (b *broker) subjects(ctx context.Context, name, filter string) (map[string]uint64, error) {
	stream, err := b.js.Stream(ctx, name) // a handle of its own, since Info writes to it
	if err != nil {
		return nil, err
	}
	info, err := stream.Info(ctx, jetstream.WithSubjectFilter(filter))
	if err != nil {
		return nil, err
	}
	return info.State.Subjects, nil
}
