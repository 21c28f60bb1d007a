package web

import (
	"cmp"
	"encoding/json"
	"errors"
	"net/http"
	"strconv"
	"time"

	"github.com/go-json-experiment/json/jsontext"

	"github.com/emend/emend/consumer/wire"
	"github.com/emend/emend/internal/review"
	"github.com/emend/emend/internal/store"
)

// searchWait is how long a search goes on before it shows what it has.
const searchWait = 2 * time.Second

type resultsView struct {
	frame
	review.Found
	Task, Text string
	Tasks      []string
}

func (s *server) results(w http.ResponseWriter, r request) error {
	search := review.Search{Task: r.FormValue("task"), Text: r.FormValue("q"), Limit: pageSize, Patience: searchWait}
	var err error
	search.Before, err = strconv.ParseUint(cmp.Or(r.FormValue("before"), "0"), 10, 64)
	if err != nil {
		return badRequest{errors.New("before must be a whole number")}
	}
	found, err := s.desk.Results(r.Context(), search)
	if err != nil {
		return err
	}
	v := resultsView{frame: s.frame(r, "Results", "results"), Found: found, Task: search.Task, Text: search.Text}
	v.Tasks = s.taskNames(search.Task)
	s.render(w, http.StatusOK, "results", v)
	return nil
}

type resultView struct {
	frame
	*wire.Outcome
	Seq uint64

	// NotKept, unless empty, says why the result has no document and cannot be reopened.
	Source, NotKept string
}

// outcome returns the current outcome of the job that the request's path names.
func (s *server) outcome(r request) (*store.Record, *wire.Outcome, error) {
	record, err := s.desk.Record(r.Context(), r.PathValue("task"), r.PathValue("key"), 0)
	if err != nil {
		return nil, nil, err
	}
	o, err := s.desk.Store.Outcomes.Load(r.Context(), record)
	return record, o, err
}

func (s *server) result(w http.ResponseWriter, r request) error {
	record, o, err := s.outcome(r)
	if err != nil {
		return err
	}
	if o.Kind() != wire.Results {
		http.Redirect(w, r.Request, "/items/"+o.Task+"/"+o.Key, http.StatusSeeOther)
		return nil
	}
	v := resultView{frame: s.frame(r, o.ID, "results"), Outcome: o, Seq: record.Seq}
	kept := &store.KeptJob{Job: o.Job}
	if o.Job == nil {
		kept, err = s.desk.Store.Kept.Get(r.Context(), o)
	}
	switch {
	case errors.Is(err, store.ErrNotKept):
		v.NotKept = err.Error()
	case err != nil:
		return err
	default:
		v.Source = kept.Job.Document().Text
	}
	v.Script = "result"
	s.render(w, http.StatusOK, "result", v)
	return nil
}

func (s *server) reopen(r request) (any, error) {
	o, err := r.decision()
	if err != nil {
		return nil, err
	}
	record, err := s.desk.Record(r.Context(), r.PathValue("task"), r.PathValue("key"), o.Seq)
	if err != nil {
		return nil, err
	}
	item, err := s.desk.Reopen(r.Context(), record, r.reviewer, o.Reason)
	if item == nil {
		return nil, err
	}
	return map[string]any{"id": item.ID, "waiting": err != nil}, err
}

type transcriptView struct {
	frame
	*review.Transcript

	// NotKept, unless empty, says why there is no transcript.
	NotKept string
}

func (s *server) transcript(w http.ResponseWriter, r request) error {
	record, err := s.desk.Record(r.Context(), r.PathValue("task"), r.PathValue("key"), 0)
	if err != nil {
		return err
	}
	v := transcriptView{frame: s.frame(r, "Transcript", "results")}
	v.Transcript, err = s.desk.Transcript(r.Context(), record)
	if errors.Is(err, store.ErrNotKept) {
		v.NotKept = err.Error()
	} else if err != nil {
		return err
	}
	s.render(w, http.StatusOK, "transcript", v)
	return nil
}

type examplesView struct {
	frame
	Examples []review.Example
}

func (s *server) examples(w http.ResponseWriter, r request) error {
	_, o, err := s.outcome(r)
	if err != nil {
		return err
	}
	examples, err := s.desk.Examples(r.Context(), o)
	if err != nil {
		return err
	}
	s.render(w, http.StatusOK, "examples", examplesView{s.frame(r, "Examples", "results"), examples})
	return nil
}

func indented(value json.RawMessage) string {
	text := jsontext.Value(value).Clone()
	_ = text.Indent(jsontext.WithIndent("  ")) // or else it is shown as it is
	return string(text)
}
