package review

import (
	"cmp"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/emend/emend/consumer/wire"
	"github.com/emend/emend/internal/age"
	"github.com/emend/emend/repair"
)

// Filter picks items. A zero field picks all.
type Filter struct {
	Task   string
	Reason repair.Reason

	// Path picks items with a problem at or under a JSON Pointer, at any position
	// in its lists. "/" picks problems that have no path.
	Path string

	// ID picks items whose id contains it, in any letter case and without the spaces around it.
	ID string

	// OlderThan and NewerThan bound the time since the job fell back.
	OlderThan, NewerThan time.Duration
}

// Validate refuses a filter that is surely a mistake.
func (f Filter) Validate() error {
	switch {
	case f.Task != "" && wire.ValidTask(f.Task) != nil:
		return refusal{wire.ValidTask(f.Task)}
	case f.Reason != "" && !slices.Contains(wire.Reasons(), f.Reason):
		return refuse("%.80q is no reason: want one of %v", f.Reason, wire.Reasons())
	case f.Path != "" && f.Path[0] != '/':
		return refuse("a path starts with a slash, such as /lines/*/amount")
	}
	return nil
}

func (f Filter) picksCause(c *cause) bool {
	picksTask := f.Task == "" || f.Task == c.task
	picksReason := f.Reason == "" || f.Reason == c.reason
	return picksTask && picksReason && f.picksPath(c.fields)
}

func (f Filter) picksPath(fields []string) bool {
	if f.Path == "" {
		return true
	}
	want := field(f.Path)
	return slices.ContainsFunc(fields, func(have string) bool {
		return have == want || strings.HasPrefix(have, want+"/")
	})
}

func (f Filter) picksItem(id string, age time.Duration) bool {
	oldEnough := f.OlderThan == 0 || age > f.OlderThan
	newEnough := f.NewerThan == 0 || age < f.NewerThan
	return oldEnough && newEnough && containsText(id, searchText(f.ID))
}

// searchText is what a person typed, as [containsText] takes it. Spaces alone stay, so that they do not pick all.
func searchText(typed string) string { return strings.ToLower(cmp.Or(strings.TrimSpace(typed), typed)) }

func containsText(s, text string) bool {
	return text == "" || strings.Contains(strings.ToLower(s), text)
}

// ParseAge reads a duration such as "90m", or a number of days such as "7d". The empty text is zero.
func ParseAge(text string) (time.Duration, error) {
	if text == "" {
		return 0, nil
	}
	span, ok := age.Parse(text)
	if !ok {
		return 0, refuse(`an age is a time above zero with its unit, such as "90m", "12h" or "7d"`)
	}
	return span, nil
}

// Age is the time since t, in its largest unit.
func Age(t time.Time) string {
	switch age := max(time.Since(t), 0); {
	case age < time.Minute:
		return fmt.Sprintf("%ds", age/time.Second)
	case age < time.Hour:
		return fmt.Sprintf("%dm", age/time.Minute)
	case age < 48*time.Hour:
		return fmt.Sprintf("%dh", age/time.Hour)
	default:
		return fmt.Sprintf("%dd", age/(24*time.Hour))
	}
}
