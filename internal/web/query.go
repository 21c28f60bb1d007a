package web

import (
	"cmp"
	"errors"
	"fmt"
	"maps"
	"net/url"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/emend/emend/internal/review"
	"github.com/emend/emend/repair"
)

var (
	filterNames = []string{"task", "reason", "path", "id", "older", "newer"}
	pagingNames = []string{"after", "through", "at"}
)

// parseQuery refuses a name that it does not know: a misspelt filter must not pick everything.
func parseQuery(v url.Values, limit int) (review.Query, error) {
	q := review.Query{Limit: limit, Filter: review.Filter{
		Task: v.Get("task"), Reason: repair.Reason(v.Get("reason")), Path: v.Get("path"), ID: v.Get("id"),
	}}
	var faults [5]error
	q.OlderThan, faults[0] = review.ParseAge(v.Get("older"))
	q.NewerThan, faults[1] = review.ParseAge(v.Get("newer"))
	q.After, faults[2] = strconv.ParseUint(cmp.Or(v.Get("after"), "0"), 10, 64)
	q.Through, faults[3] = strconv.ParseUint(cmp.Or(v.Get("through"), "0"), 10, 64)
	if v.Has("at") {
		q.At, faults[4] = time.Parse(time.RFC3339, v.Get("at"))
	}
	if err := errors.Join(faults[:]...); err != nil {
		return q, badRequest{err}
	}
	for name := range v {
		if !slices.Contains(filterNames, name) && !slices.Contains(pagingNames, name) {
			return q, badRequest{fmt.Errorf("%.40q is no filter: want one of %v", name, filterNames)}
		}
	}
	return q, q.Validate()
}

// filter is the part of a query that follows a reviewer from link to link.
type filter url.Values

func filterOf(v url.Values) filter {
	f := filter{}
	for _, name := range filterNames {
		if value := v.Get(name); value != "" {
			f[name] = []string{value}
		}
	}
	return f
}

// Get returns one of the filter's values.
func (f filter) Get(name string) string { return url.Values(f).Get(name) }

// Link is a path with the filter, after changes that come as names and values. An empty value clears its name.
func (f filter) Link(path string, changes ...any) string {
	v := url.Values{}
	maps.Copy(v, f)
	for change := range slices.Chunk(changes, 2) {
		name, value := fmt.Sprint(change[0]), fmt.Sprint(change[1])
		v.Set(name, value)
		if value == "" {
			v.Del(name)
		}
	}
	return (&url.URL{Path: path, RawQuery: v.Encode()}).String()
}

// InWords says what the filter picks, to follow the word "items".
func (f filter) InWords() string {
	var parts []string
	for _, part := range [][2]string{
		{"task", "of the task %s"}, {"reason", "with the reason “%s”"}, {"path", "with a problem at %s"},
		{"id", "whose id contains “%s”"}, {"older", "older than %s"}, {"newer", "newer than %s"},
	} {
		value := f.Get(part[0])
		if part[0] == "reason" {
			value = reasonTitle(value)
		}
		if value != "" {
			parts = append(parts, fmt.Sprintf(part[1], value))
		}
	}
	return cmp.Or(strings.Join(parts, ", "), "in the whole queue: no filter is set")
}

func itemPath(it *review.Item) string { return "/items/" + it.Task + "/" + it.Key }

// Item is the link to an item.
func (f filter) Item(s review.Summary) string { return f.Link("/items/" + s.Task + "/" + s.Key) }

// Group is the link to one group of causes.
func (f filter) Group(task, reason, path string) string {
	return f.Link("/", "task", task, "reason", reason, "path", path)
}

// At reports whether the filter is just that group.
func (f filter) At(task, reason, path string) bool {
	return f.Get("task") == task && f.Get("reason") == reason && f.Get("path") == path
}
