package api

import (
	"context"
	"errors"
	"net/http"
	"unicode/utf8"

	"github.com/emend/emend/client"
	"github.com/emend/emend/consumer/wire"
	"github.com/emend/emend/internal/remote"
)

// get answers with the outcome of an id or a key; with a ticket, only with the outcome of that submission.
func (s *server) get(r *request) (response, error) {
	if _, err := s.findTask(r); err != nil {
		return response{}, err
	}
	if len(r.id) > wire.MaxIDBytes || !utf8.ValidString(r.id) {
		return response{}, badRequest("an id is UTF-8 text of at most %d bytes", wire.MaxIDBytes)
	}
	if !r.query.Has("ticket") {
		return s.awaitID(r)
	}
	t, err := readTicket(r)
	if err != nil {
		return response{}, err
	}
	if !t.Validates {
		return s.await(r, t, nil)
	}
	inbox, err := s.listenAsCaller(t.Task, t.ID, t.Fingerprint)
	if err != nil {
		return response{}, err
	}
	defer inbox.Close()
	return s.await(r, t, inbox)
}

func (s *server) awaitID(r *request) (response, error) {
	ctx, cancel := s.waiting(r)
	defer cancel()
	o, err := within(ctx,
		func() (*wire.Outcome, error) { return s.client.WaitFor(ctx, r.name, r.id) },
		func() (*wire.Outcome, error) { return s.client.Get(r.Context(), r.name, r.id) })
	if !errors.Is(err, client.ErrNotFound) {
		return response{status: http.StatusOK, body: o}, err
	}
	pending := receipt{ID: r.id, Key: wire.Key(r.id), Task: r.name}
	return s.explained(r, pending), nil
}

// await waits for a ticket's outcome, or for a question in the caller's inbox unless that is nil.
func (s *server) await(r *request, t ticket, inbox *remote.Inbox) (response, error) {
	ctx, cancel := s.waiting(r)
	defer cancel()
	questions := nextQuestion(ctx, inbox, cancel)
	o, err := within(ctx,
		func() (*wire.Outcome, error) { return s.client.Wait(ctx, t.Ticket) },
		func() (*wire.Outcome, error) { return s.client.Peek(r.Context(), t.Ticket) })
	cancel()
	question := <-questions
	if !errors.Is(err, client.ErrNotFound) {
		return response{status: http.StatusOK, body: o}, err
	}
	pending := t.receipt()
	if question != nil {
		pending.Check = question
		return pending.response(), nil
	}
	return s.explained(r, pending), nil
}

// nextQuestion gives the inbox's next question and calls arrived, or gives nil once ctx ends.
func nextQuestion(ctx context.Context, inbox *remote.Inbox, arrived func()) <-chan *remote.Question {
	questions := make(chan *remote.Question, 1)
	if inbox == nil {
		close(questions)
		return questions
	}
	go func() {
		defer close(questions)
		if question, err := inbox.Next(ctx); err == nil { // after an error the worker asks again
			questions <- question
			arrived()
		}
	}()
	return questions
}

// explained adds why the task's jobs wait, as far as that can be found out.
func (s *server) explained(r *request, pending receipt) response {
	pending.Holds, _ = s.Store.Fleet.Holds(r.Context(), r.name)
	return pending.response()
}

func (s *server) listenAsCaller(task, id, fingerprint string) (*remote.Inbox, error) {
	return s.relay.Listen(s.Store.Layout.Checks(task, wire.Key(id), fingerprint))
}
