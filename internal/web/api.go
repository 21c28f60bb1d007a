package web

import (
	"cmp"
	"context"
	stdjson "encoding/json"
	"errors"
	"fmt"
	"io"
	"net/http"
	"strconv"
	"time"

	"github.com/go-json-experiment/json"

	"github.com/emend/emend/consumer/wire"
	"github.com/emend/emend/internal/review"
	"github.com/emend/emend/internal/store"
	"github.com/emend/emend/repair"
)

const (
	// bulkStep is how many items one request decides, so that none takes long and the page can show progress.
	bulkStep = 200

	// indexWait is how long a request waits for the whole queue to be read.
	indexWait = 20 * time.Second
)

// decisionBody is the body of a decision.
type decisionBody struct {
	// Seq, unless zero, is the item that the reviewer saw.
	Seq    uint64             `json:"seq"`
	Value  stdjson.RawMessage `json:"value"`
	Reason string             `json:"reason"`
	review.Changes

	// Undoable has an approval or a discard wait a few seconds before it is published.
	Undoable bool `json:"undoable"`
}

// failure is the body of an error.
type failure struct {
	Error   string          `json:"error"`
	Verdict *review.Verdict `json:"verdict,omitzero"`

	// Tally is what a bulk decision had done when it failed.
	Tally *review.Tally `json:"tally,omitzero"`
}

// badRequest is a fault in a request's own form.
type badRequest struct{ error }

func (e badRequest) Unwrap() error { return e.error }

var (
	errSignIn    = errors.New("sign in, or send a reviewer's token as Authorization: Bearer")
	errUndoable  = errors.New("the decision can be undone for a few seconds")
	errNoPreview = errors.New("a bulk decision needs a preview: list the items, and pass that list's `through` and `at`")
)

func statusOf(err error) int {
	switch {
	case errors.Is(err, errSignIn):
		return http.StatusUnauthorized
	case errors.As(err, new(*http.MaxBytesError)):
		return http.StatusRequestEntityTooLarge
	case errors.As(err, new(badRequest)), errors.Is(err, review.ErrRefused),
		errors.Is(err, store.ErrBadJob), errors.Is(err, repair.ErrTooLarge), errors.Is(err, store.ErrNotKept):
		return http.StatusBadRequest
	case errors.As(err, new(*review.InvalidError)):
		return http.StatusUnprocessableEntity
	case review.Overtaken(err), errors.As(err, new(pendingError)), errors.Is(err, errTooLate):
		return http.StatusConflict
	}
	return http.StatusServiceUnavailable
}

// waits reports whether err tells of a decision that is taken, and will be published.
func waits(err error) bool {
	return errors.Is(err, store.ErrDeferred) || errors.Is(err, store.ErrNoWorker) || errors.Is(err, errUndoable)
}

func (s *server) api(answer func(request) (any, error)) http.Handler {
	return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		var body any
		status := http.StatusOK
		reviewer, err := s.asking(r)
		if err == nil {
			r.Body = http.MaxBytesReader(w, r.Body, wire.MaxJobBytes)
			body, err = answer(request{r, reviewer})
		}
		if waits(err) {
			status = http.StatusAccepted
		} else if err != nil {
			f := failure{Error: inPlainWords(err)}
			if invalid, ok := errors.AsType[*review.InvalidError](err); ok {
				f.Verdict = &invalid.Verdict
			}
			if step, ok := body.(bulkAnswer); ok {
				f.Tally = &step.Tally
			}
			status = statusOf(err)
			body = f
		}
		data, err := wire.Encode(body)
		if err != nil {
			http.Error(w, err.Error(), http.StatusInternalServerError)
			return
		}
		w.Header().Set("Content-Type", "application/json")
		w.WriteHeader(status)
		_, _ = w.Write(append(data, '\n')) // the client has gone
	})
}

func (r request) decision() (o decisionBody, _ error) {
	body, err := io.ReadAll(r.Body)
	if err != nil || len(body) == 0 {
		return o, err
	}
	if err := json.Unmarshal(body, &o, json.RejectUnknownMembers(true)); err != nil {
		return o, badRequest{fmt.Errorf("the request cannot be read: %w", err)}
	}
	return o, nil
}

func (s *server) list(r request) (any, error) { return s.wholePage(r, pageSize) }

// wholePage answers the request's query from an index that has read everything.
func (s *server) wholePage(r request, limit int) (review.Page, error) {
	q, err := parseQuery(r.URL.Query(), limit)
	if err != nil {
		return review.Page{}, err
	}
	ctx, cancel := context.WithTimeout(r.Context(), indexWait)
	defer cancel()
	x, whole := s.live.index(ctx)
	if !whole {
		return review.Page{}, errors.New("the queue is still being read: try again in a moment")
	}
	return x.Page(r.Context(), q)
}

func (s *server) show(r request) (any, error) {
	it, err := s.desk.Open(r.Context(), r.PathValue("task"), r.PathValue("key"), 0)
	if err != nil {
		return nil, err
	}
	it.Outcome = it.WithoutFileData()
	return it, nil
}

func (s *server) onItem(act func(request, *review.Item, decisionBody) (any, error)) func(request) (any, error) {
	return func(r request) (any, error) {
		o, err := r.decision()
		if err != nil {
			return nil, err
		}
		it, err := s.desk.Open(r.Context(), r.PathValue("task"), r.PathValue("key"), o.Seq)
		if err == nil {
			err = s.pending.on(it.Seq)
		}
		if err != nil {
			return nil, err
		}
		return act(r, it, o)
	}
}

func (s *server) check(r request, it *review.Item, o decisionBody) (any, error) {
	return s.desk.Check(r.Context(), it, o.Value)
}

func (s *server) approve(r request, it *review.Item, o decisionBody) (any, error) {
	outcome, err := s.desk.Approval(r.Context(), it, r.reviewer, o.Value, o.Reason)
	if err != nil {
		return nil, err
	}
	return s.publish(r, it, outcome, o.Undoable)
}

func (s *server) discard(r request, it *review.Item, o decisionBody) (any, error) {
	outcome, err := it.Discarding(r.reviewer, o.Reason)
	if err != nil {
		return nil, err
	}
	return s.publish(r, it, outcome, o.Undoable)
}

func (s *server) publish(r request, it *review.Item, outcome *wire.Outcome, undoable bool) (any, error) {
	if undoable {
		return map[string]uint64{"seq": it.Seq}, cmp.Or(s.pending.add(r.Context(), it, outcome), errUndoable)
	}
	err := s.desk.Publish(r.Context(), it, outcome)
	if err != nil && !waits(err) {
		return nil, err
	}
	s.live.closed(it.Task, it.Key, it.Seq)
	outcome.Job = nil // whoever decides has it already
	return outcome, err
}

func (s *server) undo(r request) (any, error) {
	o, err := r.decision()
	if err != nil {
		return nil, err
	}
	if o.Seq == 0 {
		return nil, badRequest{errors.New("an undo needs the item's seq")}
	}
	return struct{}{}, s.pending.undo(o.Seq, r.reviewer)
}

func (s *server) dismiss(r request) (any, error) {
	seq, _ := strconv.ParseUint(r.URL.Query().Get("seq"), 10, 64) // or else none
	s.pending.dismiss(r.reviewer, seq)
	return struct{}{}, nil
}

func (s *server) retry(r request, it *review.Item, o decisionBody) (any, error) {
	id, err := s.desk.Retry(r.Context(), it, r.reviewer, o.Changes)
	return map[string]string{"id": id}, err
}
