package embedded

import (
	"errors"

	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"
	"github.com/nats-io/nats.go"

	"github.com/emend/emend/internal/store"
)

// answerRequests is the server's side of [store.Embedded]. An answer that is lost is asked for again.
func (s *Server) answerRequests() (err error) {
	s.requests, err = s.Connect()
	if err != nil {
		return err
	}
	_, diskErr := s.requests.Subscribe(store.DiskSubject, func(m *nats.Msg) {
		hold, _ := json.Marshal(s.disk.hold.Load(), jsontext.AllowInvalidUTF8(true)) // nothing else can fail
		_ = m.Respond(hold)
	})
	// An erase cuts its client off, so the answer is kept for the request that follows.
	answers := map[string][]byte{}
	_, eraseErr := s.requests.Subscribe(store.EraseSubject, func(m *nats.Msg) {
		id := string(m.Data)
		if _, done := answers[id]; !done {
			answers[id] = s.restartToErase()
		}
		_ = m.Respond(answers[id])
	})
	return errors.Join(diskErr, eraseErr, s.requests.Flush())
}

// restartToErase returns the text of its error, if any.
func (s *Server) restartToErase() []byte {
	if hasOtherClients := s.config.Listen != ""; hasOtherClients {
		s.config.Log.Info().Msg("restarting NATS to erase deleted messages from the disk")
	}
	if err := s.restart(s.erase); err != nil {
		return []byte(err.Error())
	}
	return nil
}
