package store

import (
	"cmp"
	"context"
	"fmt"
	"time"

	"github.com/nats-io/nats.go"
	"github.com/nats-io/nats.go/jetstream"
)

const (
	// pullSilence is how long a pull may go without the answer that is due before it is withdrawn.
	pullSilence = time.Second

	// pullBytes bounds what one pull can bring. A server cuts off a client for which it has twice as much pending.
	pullBytes = 32 << 20
)

// Delivery is a message that a [Puller] has brought.
type Delivery struct {
	*nats.Msg
	Meta *nats.MsgMetadata
}

// Record returns a delivery from the outcomes stream.
func (d Delivery) Record() *Record {
	return &Record{
		Seq:     d.Meta.Sequence.Stream,
		Subject: d.Subject,
		Time:    d.Meta.Timestamp,
		Header:  d.Header,
		Data:    d.Data,
	}
}

// HandBack returns a job to its queue, to be delivered again after a delay or at once. It may be
// repeated, and the last delay counts.
//
// The server keeps a plain nak in memory only, so that after its restart the
// job would wait out the ack wait. One with a delay is stored. The answer is
// awaited, since the server may be about to stop.
func (d Delivery) HandBack(ctx context.Context, delay time.Duration) error {
	ctx, cancel := context.WithTimeout(ctx, time.Second)
	defer cancel()
	unanswered := &nats.Msg{Reply: d.Reply, Sub: d.Sub} // the client library answers a message only once
	return unanswered.NakWithDelay(max(delay, time.Nanosecond), nats.Context(ctx))
}

// Puller asks a consumer for messages. It is used by one goroutine.
//
// The client library's Fetch drops whatever is still on its way after a second,
// as large jobs on a slow link are. Each would wait out its ack wait, and then
// look as if it had crashed a worker. Fetch also subscribes anew for each pull.
type Puller struct {
	nc      *nats.Conn
	subject string

	// maxBatch and maxWait are the most that the consumer lets one pull ask for. Zero means any.
	maxBatch int
	maxWait  time.Duration

	// limitsBytes says that the consumer may refuse a pull for [pullBytes].
	limitsBytes bool

	// Both are nil between subscriptions. The inbox is closed when sub ends.
	sub   *nats.Subscription
	inbox chan *nats.Msg
}

// Puller returns a puller for one of [Feeds.Consumer]'s. It starts nothing.
func (fs *Feeds) Puller(c jetstream.Consumer) *Puller {
	info := c.CachedInfo()
	return &Puller{
		nc:       fs.nc,
		subject:  fs.api + "CONSUMER.MSG.NEXT." + info.Stream + "." + info.Name,
		maxBatch: info.Config.MaxRequestBatch,
		maxWait:  info.Config.MaxRequestExpires,

		limitsBytes: info.Config.MaxRequestMaxBytes > 0,
	}
}

// Pull hands take up to n messages as they come. It waits so long for the queue
// to have them; with zero it takes those that are there. After an error the
// puller is closed, and the consumer may be gone.
func (p *Puller) Pull(ctx context.Context, n int, wait time.Duration, take func(Delivery)) (err error) {
	defer func() {
		if err != nil {
			p.Close()
		}
	}()
	if err := p.subscribe(); err != nil {
		return err
	}
	n, maxBytes := p.size(n)
	wait = min(wait, cmp.Or(p.maxWait, wait))
	request := fmt.Appendf(nil, `{"batch":%d,"max_bytes":%d,"expires":%d,"no_wait":%t}`, n, maxBytes, wait, wait == 0)
	if err := p.nc.PublishRequest(p.subject, p.sub.Subject, request); err != nil {
		return err
	}
	silence := time.NewTimer(wait + pullSilence)
	defer silence.Stop()
	for n > 0 {
		select {
		case m, open := <-p.inbox:
			if !open {
				return nats.ErrConnectionClosed
			}
			if deliver(m, take) {
				n--
			} else if !endsEarlierPull(m) {
				return statusError(m)
			}
			silence.Reset(wait + pullSilence)
		case <-silence.C:
			p.withdraw(take)
			return nil
		case <-ctx.Done():
			p.withdraw(take)
			return ctx.Err()
		}
	}
	return nil
}

// size is how many of n messages one pull asks for, and how many bytes. It names none if
// the messages cannot exceed [pullBytes], which saves the server a status for each pull.
func (p *Puller) size(n int) (messages, maxBytes int) {
	n = min(n, cmp.Or(p.maxBatch, n))
	surelyFit := int(pullBytes / max(p.nc.MaxPayload(), 1))
	if n <= surelyFit || surelyFit <= 1 || p.limitsBytes {
		return min(n, max(surelyFit, 1)), 0
	}
	return n, pullBytes
}

func (p *Puller) subscribe() error {
	if p.sub != nil {
		return nil
	}
	inbox := make(chan *nats.Msg, 64)
	sub, err := p.nc.Subscribe(p.nc.NewInbox(), func(m *nats.Msg) { inbox <- m })
	if err != nil {
		return err
	}
	sub.SetClosedHandler(func(string) { close(inbox) })
	// This fails if the connection closed before the handler was set. What was asked for bounds what is pending.
	if err := sub.SetPendingLimits(-1, -1); err != nil {
		return err
	}
	p.sub = sub
	p.inbox = inbox
	return nil
}

// deliver reports false for the status with which the server ends a pull.
func deliver(m *nats.Msg, take func(Delivery)) bool {
	meta, err := m.Metadata()
	if err == nil {
		take(Delivery{m, meta})
	}
	return err == nil
}

// endsEarlierPull reports the status that follows the last message of a pull that had bytes to spare.
func endsEarlierPull(m *nats.Msg) bool { return m.Header.Get("Description") == "Batch Completed" }

func statusError(m *nats.Msg) error {
	status, description := m.Header.Get("Status"), m.Header.Get("Description")
	isDrained := status == "404" || status == "408" // no more messages, or none in time
	if isDrained || description == "Message Size Exceeds MaxBytes" {
		return nil
	}
	return fmt.Errorf("the server ended a pull with status %s %s", status, description)
}

// withdraw ends a pull early, and takes what the server had sent by then.
func (p *Puller) withdraw(take func(Delivery)) {
	defer p.Close()
	if !p.nc.IsConnected() {
		return
	}
	if err := p.sub.Drain(); err != nil {
		return
	}
	for {
		select {
		case m, open := <-p.inbox:
			if !open {
				return
			}
			deliver(m, take)
		case <-time.After(requestTimeout):
			return
		}
	}
}

// Close ends the puller's subscription. A later pull makes a new one.
func (p *Puller) Close() {
	if p.sub == nil {
		return
	}
	_ = p.sub.Unsubscribe() // it fails if the subscription has ended already
	for open := true; open; {
		_, open = <-p.inbox
	}
	p.sub = nil
	p.inbox = nil
}
