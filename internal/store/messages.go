package store

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/go-json-experiment/json"
	"github.com/nats-io/nats.go"
	"github.com/nats-io/nats.go/jetstream"
)

// ErrNotFound reports that there is no such outcome, message or object.
var ErrNotFound = errors.New("not found")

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

// Subjects hold only characters that need no escape in JSON.
func lastOn(subject string) string { return `{"last_by_subj":"` + subject + `"}` }
func atSeq(seq uint64) string      { return fmt.Sprintf(`{"seq":%d}`, seq) }
func nextOn(subject string, from uint64) string {
	return fmt.Sprintf(`{"seq":%d,"next_by_subj":"%s"}`, from, subject)
}

var noMessage = fmt.Appendf(nil, `"err_code":%d`, codeNoMessage)

// get reads a message from a stream's leader. The client library would ask any
// replica where a stream allows that, and a replica can miss the newest write.
func (s *Store) get(ctx context.Context, stream, query string) (*message, error) {
	ctx, cancel := context.WithTimeout(ctx, requestTimeout)
	defer cancel()
	reply, err := s.nc.RequestWithContext(ctx, s.api+"STREAM.MSG.GET."+stream, []byte(query))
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

// each visits a stream's messages on a subject, oldest first.
func (s *Store) each(ctx context.Context, stream, subject string, visit func(*message) error) error {
	for seq := uint64(1); ; {
		m, err := s.get(ctx, stream, nextOn(subject, seq))
		if err != nil {
			return IgnoreMissing(err)
		}
		if err := visit(m); err != nil {
			return err
		}
		seq = m.Seq + 1
	}
}

// Holds reports whether a stream still has the message at seq.
func (s *Store) Holds(ctx context.Context, stream string, seq uint64) (bool, error) {
	_, err := s.get(ctx, stream, atSeq(seq))
	return err == nil, IgnoreMissing(err)
}

// remove deletes a message, and does not mind if someone else has.
func (s *Store) remove(ctx context.Context, stream jetstream.Stream, seq uint64, erase bool) error {
	remove := stream.DeleteMsg
	if erase {
		remove = stream.SecureDeleteMsg
	}
	err := remove(ctx, seq)
	if err != nil {
		if held, again := s.Holds(ctx, stream.CachedInfo().Config.Name, seq); again == nil && !held {
			return nil
		}
	}
	return err
}

// IgnoreMissing returns err, unless that is [ErrNotFound].
func IgnoreMissing(err error) error {
	if errors.Is(err, ErrNotFound) {
		return nil
	}
	return err
}
