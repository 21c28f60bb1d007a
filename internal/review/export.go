package review

import (
	"context"
	"encoding/json"
	"maps"
	"slices"

	"github.com/emend/emend/consumer/wire"
	"github.com/emend/emend/internal/store"
)

// Case is an approval as a labelled case for `emend eval`.
type Case struct {
	ID    string          `json:"id"`
	Input json.RawMessage `json:"input,omitzero"`
	Truth json.RawMessage `json:"truth"`

	// Files are the job's. Text is what they and the input were read as, if that is whole, for a task that learns.
	Files []wire.File `json:"files,omitempty"`
	Text  string      `json:"text,omitzero"`

	// Meta is the job's, so that a case keeps its scope in a task that learns.
	Meta json.RawMessage `json:"meta,omitzero"`
}

// Export visits the latest approval of each of a task's jobs, oldest first.
func (d *Desk) Export(ctx context.Context, task string, visit func(Case) error) error {
	if err := wire.ValidTask(task); err != nil {
		return refusal{err}
	}
	latest := map[string]uint64{}
	scan := store.Scan{Subjects: []string{d.Store.Layout.Outcomes(wire.Results, task, "*")}, HeadersOnly: true}
	err := d.Store.Outcomes.Scan(ctx, scan, func(r *store.Record) error {
		if r.Status() == wire.StatusApproved {
			latest[r.Subject] = r.Seq
		}
		return nil
	})
	if err != nil {
		return err
	}
	for _, seq := range slices.Sorted(maps.Values(latest)) {
		if err := d.export(ctx, seq, visit); store.IgnoreMissing(err) != nil { // missing: forgotten just now
			return err
		}
	}
	return nil
}

func (d *Desk) export(ctx context.Context, seq uint64, visit func(Case) error) error {
	r, err := d.Store.Outcomes.At(ctx, seq)
	if err != nil {
		return err
	}
	o, err := d.Store.Outcomes.Load(ctx, r)
	if err != nil || o.Job == nil || o.Reused != "" {
		return err
	}
	c := Case{ID: o.ID, Input: o.Job.Input, Files: o.Job.Files, Truth: o.Value, Meta: o.Meta}
	if o.HasFiles() && o.Job.IsRead() {
		c.Text = o.Job.Read.Text
	}
	return visit(c)
}
