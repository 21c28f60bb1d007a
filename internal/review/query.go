package review

import (
	"cmp"
	"context"
	"maps"
	"slices"
	"time"
)

// Query asks an [Index] for a page of items.
type Query struct {
	Filter

	// After is the sequence that the page follows.
	After uint64

	// Through and At, unless zero, are those of an earlier [Page]. They keep a bulk decision to the items of that
	// preview: ages are as they were then, and an item that has been listed only since is left out.
	Through uint64
	At      time.Time

	Limit int
}

// Page is a part of the items that a query picks, oldest first. Each has only its first problem.
type Page struct {
	Items []Summary `json:"items"`

	// Total counts all that the query picks, and Before those that precede the page.
	Total  int `json:"total"`
	Before int `json:"before"`

	// Next is the After of the following page, or zero. Through is the sequence of the newest item picked.
	Next    uint64 `json:"next,omitzero"`
	Through uint64 `json:"through,omitzero"`

	// At is the time for which the items were picked.
	At time.Time `json:"at"`

	// Prior is the item just before the page, if any.
	Prior *Summary `json:"-"`
}

// Page answers a query. The stream has the last word on each item of the page,
// since one that was erased leaves no trace for the index to follow.
func (x *Index) Page(ctx context.Context, q Query) (Page, error) {
	if err := q.Validate(); err != nil {
		return Page{}, err
	}
	for {
		page := x.pick(q)
		open, err := x.desk.confirm(ctx, page.Items, nil)
		if err != nil || len(open) == len(page.Items) {
			page.Items = open
			return page, err
		}
		for _, s := range page.Items {
			if !slices.ContainsFunc(open, func(o Summary) bool { return o.Seq == s.Seq }) {
				x.Close(s.Task, s.Key, s.Seq)
			}
		}
	}
}

// each visits the entries that a query picks, on any of its pages.
func (x *Index) each(q Query, visit func(*entry)) {
	x.mu.Lock()
	defer x.mu.Unlock()
	picked := make(map[*cause]bool, len(x.causes))
	for _, c := range x.causes {
		picked[c] = q.picksCause(c)
	}
	at := cmp.Or(q.At, time.Now())
	for _, e := range x.entries {
		tooNew := (q.Through != 0 && e.seq > q.Through) || e.shownAgain > at.UnixNano()
		age := time.Duration(at.UnixMilli()-e.millis) * time.Millisecond
		if !tooNew && picked[e.cause] && x.lists(e) && q.picksItem(e.id, age) {
			visit(e)
		}
	}
}

// Count returns how many items a filter picks.
func (x *Index) Count(f Filter) (n int) {
	x.each(Query{Filter: f}, func(*entry) { n++ })
	return n
}

// Tasks returns the tasks of the items that a query picks.
func (x *Index) Tasks(q Query) []string {
	tasks := map[string]bool{}
	x.each(q, func(e *entry) { tasks[e.cause.task] = true })
	return slices.Sorted(maps.Keys(tasks))
}

// Retrying returns how many of the items that a query picks are being retried.
func (x *Index) Retrying(ctx context.Context, q Query) (int, error) {
	seqs, err := x.desk.Store.Reviews.Retried(ctx)
	if err != nil {
		return 0, err
	}
	slices.Sort(seqs)
	var retried []Summary
	x.each(q, func(e *entry) {
		if _, found := slices.BinarySearch(seqs, e.seq); found {
			retried = append(retried, e.summary())
		}
	})
	retried, err = x.desk.confirm(ctx, retried, nil)
	return len(slices.DeleteFunc(retried, func(s Summary) bool { return s.Retrying == nil })), err
}

func (x *Index) pick(q Query) (page Page) {
	q.At = cmp.Or(q.At, time.Now().UTC())
	page.At = q.At
	var prior *entry
	x.each(q, func(e *entry) {
		page.Total++
		page.Through = e.seq
		switch {
		case e.seq <= q.After:
			page.Before++
			prior = e
		case len(page.Items) < q.Limit:
			page.Items = append(page.Items, e.summary())
		case len(page.Items) > 0:
			page.Next = page.Items[len(page.Items)-1].Seq
		}
	})
	if prior != nil {
		page.Prior = new(prior.summary())
	}
	return page
}

// Group counts the open items of a task, of a reason within it, or of a failing field within that.
type Group struct {
	Name  string
	Count int

	// Parts are the groups of the next level, largest first. A field counts the items that
	// [Filter.Path] picks for it: those with a problem at or under it.
	Parts []Group
}

type counter struct {
	n     int
	parts map[string]*counter
}

func (c *counter) add(name string, n int) *counter {
	if c.parts[name] == nil {
		c.parts[name] = &counter{parts: map[string]*counter{}}
	}
	c.parts[name].n += n
	return c.parts[name]
}

func (c *counter) groups() (groups []Group) {
	for _, name := range slices.Sorted(maps.Keys(c.parts)) {
		groups = append(groups, Group{Name: name, Count: c.parts[name].n, Parts: c.parts[name].groups()})
	}
	slices.SortStableFunc(groups, func(a, b Group) int { return cmp.Compare(b.Count, a.Count) })
	return groups
}

// Groups returns the open items by task, reason and field.
func (x *Index) Groups() []Group {
	counts := map[*cause]int{}
	x.each(Query{}, func(e *entry) { counts[e.cause]++ })

	root := counter{parts: map[string]*counter{}}
	for c, n := range counts {
		reason := root.add(c.task, n).add(string(c.reason), n)
		for _, f := range c.fields {
			reason.add(f, 0)
		}
	}
	for c, n := range counts {
		reason := root.parts[c.task].parts[string(c.reason)]
		for f := range c.fieldsAndParents() {
			if reason.parts[f] != nil {
				reason.add(f, n)
			}
		}
	}
	return root.groups()
}
