package web

import (
	"context"
	"encoding/json"
	"errors"
	"net/http"

	"github.com/emend/emend/internal/review"
	"github.com/emend/emend/repair"
	"github.com/emend/emend/repair/task"
)

type itemView struct {
	frame
	*review.Item
	place
	Models []string
	Editor editor

	// NewTask says that the task has changed since the job fell back.
	NewTask bool
}

// place is where an item stands in the queue.
type place struct {
	Filter filter

	// Position is the item's among the Total that the filter picks, and Prior the one before.
	Position, Total int
	Prior           *review.Summary

	// Next leads to the item after it.
	Next string
}

// editor is what the item's script starts from. Values and the schema travel as
// JSON text, since the browser's parser would round their numbers.
type editor struct {
	API      string           `json:"api"`
	ID       string           `json:"id"`
	Link     string           `json:"link"`
	Next     string           `json:"next"`
	Seq      uint64           `json:"seq"`
	Source   string           `json:"source"`
	IsJSON   bool             `json:"is_json"`
	Value    string           `json:"value"`
	Schema   string           `json:"schema"`
	Problems []repair.Problem `json:"problems"`
	Evidence []repair.Span    `json:"evidence"`
	Pages    []repair.Page    `json:"pages,omitempty"`

	Doubts   []repair.Problem `json:"doubts"`
	GlanceMS int64            `json:"glance_ms"`
}

func (s *server) item(w http.ResponseWriter, r request) error {
	q, err := parseQuery(r.URL.Query(), 0)
	if err != nil {
		return err
	}
	it, err := s.desk.Open(r.Context(), r.PathValue("task"), r.PathValue("key"), 0)
	if err != nil {
		return err
	}
	if err := s.pending.on(it.Seq); err != nil {
		s.render(w, http.StatusConflict, "notice", noticeView{
			frame: s.frame(r, "This item is decided", "queue"), Text: err.Error(), Undoable: it,
		})
		return nil
	}
	q.After = it.Seq - 1
	at, err := s.placeOf(r, q)
	if err != nil {
		return err
	}
	v := itemView{
		frame: s.frame(r, it.ID, "queue"), Item: it, place: at, Models: s.desk.Models(),
		Editor: editor{
			API: "/api" + itemPath(it), ID: it.ID, Link: at.Filter.Link(itemPath(it)), Next: at.Next, Seq: it.Seq,
			Doubts: it.Doubts(), GlanceMS: s.pace.glance.Milliseconds(),
			Source: it.Source(), IsJSON: it.Job != nil && it.Job.Document().IsJSON,
			Value: string(it.Candidate), Problems: it.Problems, Evidence: it.Evidence, Pages: pagesOf(it),
		},
	}
	v.Script = "item"
	v.Live = at.Filter.Link("/live", "after", q.After)
	if err := s.addTask(r.Context(), &v); err != nil {
		return err
	}
	s.render(w, http.StatusOK, "item", v)
	return nil
}

// placeOf returns the place of the item whose sequence follows the query's After.
func (s *server) placeOf(r request, q review.Query) (place, error) {
	x, _ := s.live.indexSoon(r.Context())
	page, err := x.Page(r.Context(), q)
	f := filterOf(r.URL.Query())
	return place{
		Filter: f, Position: page.Before + 1, Total: max(page.Total, page.Before+1), Prior: page.Prior,
		Next: f.Link("/next", "after", q.After+1),
	}, err
}

// surroundings has only the parts that change around a page: the counts, the notices and an item's place.
func (s *server) surroundings(w http.ResponseWriter, r request) error {
	q, err := parseQuery(r.URL.Query(), 0)
	if err != nil {
		return err
	}
	at, err := s.placeOf(r, q)
	if err != nil {
		return err
	}
	s.render(w, http.StatusOK, "live", struct {
		frame
		place
	}{s.frame(r, "", ""), at})
	return nil
}

// addTask gives the form its schema. An item whose task is unknown can still be read, retried and discarded.
func (s *server) addTask(ctx context.Context, v *itemView) error {
	t, err := s.desk.Task(ctx, v.Item)
	if errors.Is(err, review.ErrRefused) {
		return nil
	}
	if err != nil {
		return err
	}
	schema, err := formSchema(t)
	v.Editor.Schema = string(schema)
	v.NewTask = v.TaskVersion != "" && t.Version != v.TaskVersion
	return err
}

func formSchema(t *task.Task) (json.RawMessage, error) {
	if len(t.Definition.Labels) > 0 {
		return json.Marshal(labelSchema(&t.Definition))
	}
	if schema := t.Output.Schema(); schema != nil {
		return schema, nil
	}
	return json.Marshal(map[string]any{"type": "string", "pattern": t.Definition.Pattern})
}

// labelSchema has the labels' descriptions beside their enum, under a keyword that only the form knows.
func labelSchema(d *task.Definition) map[string]any {
	descriptions := make([]string, len(d.Labels))
	for i, label := range d.Labels {
		descriptions[i] = label.Description
	}
	one := map[string]any{"enum": d.Labels.Names(), "labelDescriptions": descriptions}
	if d.Multiple {
		return map[string]any{"type": "array", "items": one}
	}
	return one
}
