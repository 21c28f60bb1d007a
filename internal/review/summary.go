package review

import (
	"cmp"
	"context"
	"slices"
	"strings"
	"time"

	"github.com/go-json-experiment/json"

	"github.com/emend/emend/consumer/wire"
	"github.com/emend/emend/internal/stats"
	"github.com/emend/emend/internal/store"
	"github.com/emend/emend/repair"
)

// Summary is an item in a list.
type Summary struct {
	ID       string           `json:"id"`
	Key      string           `json:"key"`
	Task     string           `json:"task"`
	Status   repair.Status    `json:"status"`
	Reason   repair.Reason    `json:"reason"`
	Detail   string           `json:"detail,omitzero"`
	Problems []repair.Problem `json:"problems"`
	Attempts int              `json:"attempts"`
	Time     time.Time        `json:"time"`
	Seq      uint64           `json:"seq"`
	Retrying *wire.Decision   `json:"retrying,omitzero"`
}

// summarize reads a stored review item.
func (d *Desk) summarize(ctx context.Context, r *store.Record) (Summary, error) {
	body, err := d.Store.Outcomes.Body(ctx, r)
	if store.IgnoreMissing(err) != nil {
		return Summary{}, err
	}
	if err != nil {
		body = r.Data // its object is gone, as when it has just been decided
	}
	var s Summary
	if json.Unmarshal(body, &s) != nil {
		s = Summary{Detail: "the message is not an outcome that this emend can read"}
	}
	s.Task, s.Key = taskAndKey(r.Subject)
	s.Seq = r.Seq
	return s, nil
}

func taskAndKey(subject string) (task, key string) {
	tokens := strings.Split(subject, ".")
	return tokens[2], tokens[3]
}

// NeedsID is [Item.NeedsID].
func (s Summary) NeedsID() bool { return needsID(s.Reason) }

// Headline is the one thing to say about the item: its first problem, or else why it stopped.
func (s Summary) Headline() repair.Problem {
	if len(s.Problems) > 0 {
		return s.Problems[0]
	}
	return repair.Problem{Message: s.Detail}
}

// wholeValue is the field of a problem that has no path.
const wholeValue = "/"

// Place is a problem's path as people read it.
func Place(path string) string { return cmp.Or(path, wholeValue) }

// field is a path with * for each position in a list, so that alike problems fall together.
func field(path string) string { return Place(stats.FoldPath(path)) }

// cause is all that items are grouped by.
type cause struct {
	task   string
	reason repair.Reason
	fields []string
}

func (s Summary) cause() cause {
	c := cause{task: s.Task, reason: s.Reason}
	for _, p := range s.Problems {
		c.fields = append(c.fields, field(p.Path))
	}
	slices.Sort(c.fields)
	c.fields = slices.Compact(c.fields)
	return c
}

// fieldsAndParents returns the cause's fields, and all that they lie under.
func (c *cause) fieldsAndParents() map[string]bool {
	all := map[string]bool{}
	for _, f := range c.fields {
		for ; f != ""; f = f[:max(strings.LastIndexByte(f, '/'), 0)] {
			all[f] = true
		}
	}
	return all
}
