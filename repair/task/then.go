package task

import (
	stdjson "encoding/json"
	"fmt"
	"slices"
	"strings"

	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"

	"github.com/emend/emend/internal/jsonvalue"
	"github.com/emend/emend/internal/spelling"
	"github.com/emend/emend/repair"
	"github.com/emend/emend/repair/check"
)

// Then names a task that a result starts. A file may give just the name.
type Then struct {
	Task string `json:"task"`

	// When is CEL over `output` and `input`. Empty means always.
	When string `json:"when,omitzero"`
}

// UnmarshalJSONFrom reads either form.
func (t *Then) UnmarshalJSONFrom(dec *jsontext.Decoder) error {
	type keys Then
	if dec.PeekKind() == '{' {
		return json.UnmarshalDecode(dec, (*keys)(t))
	}
	return json.UnmarshalDecode(dec, &t.Task)
}

// Link is a compiled [Then]. It is safe for concurrent use.
type Link struct {
	Task string

	when *check.CompiledRule

	// errorf makes an error that has the link's place in its file.
	errorf func(format string, args ...any) error
}

func (c *compiler) then() error {
	for i, next := range c.Then {
		at := item("then", i)
		link := Link{Task: next.Task, errorf: c.errorAt(at)}
		switch {
		case !validName.MatchString(next.Task) || next.Task == repair.InlineTask:
			return link.errorf("then: want the name of a task, not %.80q", next.Task)
		case slices.ContainsFunc(c.task.Links, func(l Link) bool { return l.Task == next.Task }):
			return link.errorf("then: %s is listed twice: join the conditions with ||", next.Task)
		case next.Task == c.Name:
			return link.errorf("then: the tasks make a cycle: %s, then %[1]s", c.Name)
		}
		if next.When != "" {
			var err error
			link.when, err = c.rule(check.Rule{Assert: next.When}, at+"/when", "then")
			if err != nil {
				return err
			}
			if c.noLabelStarts(link, next.When) {
				return link.errorf("then: %s would never start, since its `when` holds for none of the labels: %.200s",
					next.Task, strings.Join(c.Labels.Names(), ", "))
			}
		}
		c.task.Links = append(c.task.Links, link)
	}
	return nil
}

// noLabelStarts finds a misspelt label, by trying each on a condition that depends on the label alone.
func (c *compiler) noLabelStarts(link Link, when string) bool {
	if len(c.Labels) == 0 || c.Multiple || strings.Contains(when, "input") {
		return false
	}
	return !slices.ContainsFunc(c.Labels.Names(), func(label string) bool {
		value, _ := json.Marshal(label) // it has been read from JSON
		starts, err := link.Starts(repair.Input{}, value)
		return starts || err != nil
	})
}

func (c *compiler) errorAt(pointer string) func(string, ...any) error {
	file := c.file
	return func(format string, args ...any) error { return file.Errorf(pointer, format, args...) }
}

// Starts reports whether a result starts the link's task. An error says that the condition has no answer for it.
func (l Link) Starts(in repair.Input, value stdjson.RawMessage) (bool, error) {
	if l.when == nil {
		return true, nil
	}
	compact, data, err := jsonvalue.Parse(string(value))
	if err != nil {
		return false, err
	}
	holds, err := l.when.Holds(&repair.Subject{Input: in, Output: repair.Value{JSON: compact, Data: data}})
	if err != nil {
		return false, fmt.Errorf("its `when` cannot be evaluated: %w", err)
	}
	return holds, nil
}

// InChainOrder returns the tasks so that each comes before those that it starts.
// It fails if one starts a task that is not among them, or if they make a cycle.
func InChainOrder(tasks []*Task) ([]*Task, error) {
	o := chainOrder{tasks: tasks, done: map[string]bool{}}
	for _, t := range slices.Backward(tasks) {
		if err := o.visit(t, nil); err != nil {
			return nil, err
		}
	}
	slices.Reverse(o.reversed)
	return o.reversed, nil
}

type chainOrder struct {
	tasks, reversed []*Task
	done            map[string]bool
}

// visit adds t after all that it starts. Path has the names of the tasks that have led to it.
func (o *chainOrder) visit(t *Task, path []string) error {
	if o.done[t.Name] {
		return nil
	}
	path = append(path, t.Name)
	for _, link := range slices.Backward(t.Links) {
		if link.errorf == nil { // it was made in Go
			link.errorf = fmt.Errorf
		}
		if i := slices.Index(path, link.Task); i >= 0 {
			return link.errorf("then: the tasks make a cycle: %s, then %s", strings.Join(path[i:], ", then "), link.Task)
		}
		i := slices.IndexFunc(o.tasks, func(next *Task) bool { return next.Name == link.Task })
		if i < 0 {
			return link.errorf("then: there is no task %q: %s", link.Task, o.cureFor(link.Task))
		}
		if err := o.visit(o.tasks[i], path); err != nil {
			return err
		}
	}
	o.done[t.Name] = true
	o.reversed = append(o.reversed, t)
	return nil
}

func (o *chainOrder) cureFor(name string) string {
	var names []string
	for _, t := range o.tasks {
		names = append(names, t.Name)
	}
	if near := spelling.Nearest(name, names); near != "" {
		return fmt.Sprintf("did you mean %q?", near)
	}
	return "add its file to the config's tasks"
}
