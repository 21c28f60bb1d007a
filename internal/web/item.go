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
	Filter filter
	Models []string
	Editor editor

	// Position is the item's place among the Total that the filter picks, and Prior the one before.
	Position, Total int
	Prior           *review.Summary

	// NewTask says that the task has changed since the job fell back.
	NewTask bool
}

// editor is what the item's script starts from. Values and the schema travel as
// JSON text, since the browser's parser would round their numbers.
type editor struct {
	API      string           `json:"api"`
	Next     string           `json:"next"`
	Seq      uint64           `json:"seq"`
	Source   string           `json:"source"`
	IsJSON   bool             `json:"is_json"`
	Value    string           `json:"value"`
	Schema   string           `json:"schema"`
	Problems []repair.Problem `json:"problems"`
	Evidence []repair.Span    `json:"evidence"`
	Pages    []repair.Page    `json:"pages,omitempty"`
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
	x, _ := s.live.indexSoon(r.Context())
	q.After = it.Seq - 1
	page, err := x.Page(r.Context(), q)
	if err != nil {
		return err
	}
	f := filterOf(r.URL.Query())
	v := itemView{
		frame: s.frame(r, it.ID, "item"), Item: it, Filter: f, Models: s.desk.Models(),
		Position: page.Before + 1, Total: max(page.Total, page.Before+1), Prior: page.Prior,
		Editor: editor{
			API: "/api/items/" + it.Task + "/" + it.Key, Next: f.Link("/next", "after", it.Seq), Seq: it.Seq,
			Source: it.Source(), IsJSON: it.Job != nil && it.Job.Document().IsJSON,
			Value: string(it.Candidate), Problems: it.Problems, Evidence: it.Evidence, Pages: pagesOf(it),
		},
	}
	if err := s.addTask(r.Context(), &v); err != nil {
		return err
	}
	s.render(w, http.StatusOK, "item", v)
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
