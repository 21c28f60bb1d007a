package remote

import (
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"sync"
	"time"

	"github.com/go-json-experiment/json"
	"github.com/nats-io/nats.go"

	"github.com/emend/emend/consumer/wire"
)

const (
	// linger keeps a subscription between two polls, so that workers do not take the validator for gone.
	linger = time.Second

	// backlog is how many requests on one subject wait for a poll. Workers ask again for any beyond it.
	backlog = 256

	// verdictTime is how long the verdict on a question is passed on.
	verdictTime = time.Minute
)

// Relay lets validators that have no NATS connection poll for workers' requests. It stores
// nothing: a worker asks again for whatever is lost. It is safe for concurrent use.
type Relay struct {
	conn   *nats.Conn
	layout wire.Layout

	mu      sync.Mutex
	inboxes map[string]*Inbox
}

// NewRelay does no I/O.
func NewRelay(nc *nats.Conn, layout wire.Layout) *Relay {
	return &Relay{conn: nc, layout: layout, inboxes: map[string]*Inbox{}}
}

// Inbox has the requests on one subject.
type Inbox struct {
	relay        *Relay
	subscription *nats.Subscription
	requests     chan *nats.Msg

	// users is guarded by the relay's mutex, and counts those who have left while they linger.
	users int
}

// Question is a worker's request, with the id by which it is answered.
type Question struct {
	ID string `json:"id"`
	Request
}

// Listen returns the inbox of a subject. The caller must close it.
func (r *Relay) Listen(subject string) (_ *Inbox, err error) {
	r.mu.Lock()
	defer r.mu.Unlock()
	in := r.inboxes[subject]
	if in == nil {
		in = &Inbox{relay: r, requests: make(chan *nats.Msg, backlog)}
		in.subscription, err = r.conn.QueueSubscribe(subject, "validators", in.receive)
		if err != nil {
			return nil, err
		}
		r.inboxes[subject] = in
	}
	in.users++
	return in, nil
}

func (in *Inbox) receive(request *nats.Msg) {
	if len(request.Data) == 0 {
		_ = request.Respond(nil) // a ping, which is sent again if this is lost
		return
	}
	select {
	case in.requests <- request:
	default:
	}
}

// Close ends one use of the inbox.
func (in *Inbox) Close() { time.AfterFunc(linger, in.leave) }

// leave ends the subscription with its last user. What is left goes
// back to the subject, since the validator may be polling another process by now.
func (in *Inbox) leave() {
	r := in.relay
	r.mu.Lock()
	defer r.mu.Unlock()
	in.users--
	if in.users > 0 {
		return
	}
	delete(r.inboxes, in.subscription.Subject)
	_ = in.subscription.Unsubscribe() // it fails only when the connection is closed
	for len(in.requests) > 0 {
		request := <-in.requests
		_ = r.conn.PublishRequest(request.Subject, request.Reply, request.Data)
	}
}

// Next returns the next question, or nil if ctx ends first.
func (in *Inbox) Next(ctx context.Context) (*Question, error) {
	var request *nats.Msg
	select {
	case request = <-in.requests:
	default:
		select {
		case request = <-in.requests:
		case <-ctx.Done():
			return nil, nil
		}
	}
	q := new(Question)
	if err := json.Unmarshal(request.Data, &q.Request); err != nil {
		return nil, errors.New("a message on the validator's subject is not a worker's request")
	}
	q.ID = wire.Key(rand.Text())
	return q, in.relay.forwardVerdict(q.ID, request)
}

// forwardVerdict gives a request a subject of its own for the answer. Any process can then take the
// verdict, and none publishes to a subject that a client has named.
func (r *Relay) forwardVerdict(id string, request *nats.Msg) error {
	verdicts := make(chan *nats.Msg, 1)
	subscription, err := r.conn.ChanSubscribe(r.verdicts(id), verdicts)
	if err != nil {
		return err
	}
	answer := &nats.Msg{Subject: request.Reply} // so that the request's bytes are not kept
	go func() {
		select {
		case verdict := <-verdicts:
			answer.Data = verdict.Data
			_ = r.conn.PublishMsg(answer)
		case <-time.After(verdictTime):
		}
		_ = subscription.Unsubscribe()
	}()
	return nil
}

func (r *Relay) verdicts(id string) string { return r.layout.Root() + ".verdicts." + id }

// Answer passes a [Reply] on. One that comes too late is dropped.
func (r *Relay) Answer(id string, reply []byte) error {
	if !wire.IsKey(id) {
		return fmt.Errorf("%.80q is not the id of a check", id)
	}
	return r.conn.Publish(r.verdicts(id), reply)
}
