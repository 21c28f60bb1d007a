package review_test

import (
	"context"
	"errors"
	"fmt"
	"math/rand/v2"
	"reflect"
	"strings"
	"testing"
	"time"

	"github.com/emend/emend/consumer/wire"
	"github.com/emend/emend/internal/natstest"
	"github.com/emend/emend/internal/review"
	"github.com/emend/emend/internal/review/reviewtest"
	"github.com/emend/emend/repair"
)

func list(r *reviewtest.Rig, f review.Filter, limit int) (items []review.Summary) {
	r.Helper()
	r.Must(r.Desk.List(r.Context(), f, limit, func(s review.Summary) error { items = append(items, s); return nil }))
	return items
}

func index(r *reviewtest.Rig) *review.Index {
	x, ended := review.NewIndex(r.Desk), make(chan error, 1)
	ctx, stop := context.WithCancel(context.Background())
	go func() { ended <- x.Run(ctx) }()
	select {
	case <-x.Loaded():
	case err := <-ended:
		r.Fatal(err)
	}
	r.Cleanup(func() {
		stop()
		if err := <-ended; !errors.Is(err, context.Canceled) {
			r.Errorf("the index ended with %v", err)
		}
	})
	return x
}

// pages reads all that a filter picks, a few at a time.
func pages(r *reviewtest.Rig, x *review.Index, f review.Filter) (items []review.Summary) {
	for q := (review.Query{Filter: f, Limit: 3}); ; {
		page, err := x.Page(r.Context(), q)
		r.Must(err)
		if items, q.After = append(items, page.Items...), page.Next; q.After == 0 {
			return items
		}
	}
}

func ids(items []review.Summary) string {
	var all []string
	for _, s := range items {
		all = append(all, s.ID)
	}
	return strings.Join(all, " ")
}

func TestFilters(t *testing.T) {
	r := start(t, `{name: mood, labels: [good, bad]}`)
	r.Fallback("order", "total", document, wrong)
	r.Fallback("order", "lines", document, `{"shop":"Corner Shop","total":1,"lines":[1,true,false]}`)
	r.Fallback("mood", "mood", "so-so", "so-so")
	r.Send("order", `{"id":"late","input":"x","deadline":"2001-01-01T00:00:00Z"}`)
	x := index(r)

	for f, want := range map[review.Filter]string{
		{}:                              "total lines mood late",
		{Task: "order"}:                 "total lines late",
		{Reason: repair.ReasonDeadline}: "late",
		{Path: "/lines"}:                "lines",
		{Path: "/lines/*"}:              "lines",
		{Path: "/lines/1"}:              "lines",
		{Path: "/line"}:                 "",
		{Path: "/", Task: "mood"}:       "mood",
		{ID: "al"}:                      "total",
		{OlderThan: time.Hour}:          "",
		{NewerThan: time.Hour, ID: "l"}: "total lines late",
	} {
		if scanned, indexed := ids(list(r, f, 0)), ids(pages(r, x, f)); scanned != want || indexed != want {
			t.Errorf("%+v: the list has %q and the index %q, want %q", f, scanned, indexed, want)
		}
	}
	if got := ids(list(r, review.Filter{Task: "order"}, 2)); got != "total lines" {
		t.Errorf("the first two are %q", got)
	}
	want := review.Group{Name: "attempts", Count: 2, Parts: []review.Group{{Name: "/lines/*", Count: 1}, {Name: "/total", Count: 1}}}
	if got := x.Groups(); got[0].Count != 3 || !reflect.DeepEqual(got[0].Parts[0], want) {
		t.Errorf("got the groups %+v", got)
	}
	for _, f := range []review.Filter{{Task: "*"}, {Reason: "atempts"}, {Path: "total"}} {
		if r.Desk.List(t.Context(), f, 0, nil) == nil {
			t.Errorf("%+v was taken", f)
		}
	}
}

// halfDiscard does all that a decider does who dies before deleting the item.
func halfDiscard(r *reviewtest.Rig, it *review.Item) {
	r.Helper()
	draft, err := r.Store.Outcomes.Draft(r.Context(), &wire.Outcome{ID: it.ID, Key: it.Key, Task: it.Task, Outcome: repair.Outcome{Status: wire.StatusDiscarded}}, nil, false)
	r.Must(err)
	r.Must(r.Store.Outcomes.Write(r.Context(), draft, it.Seq))
}

func TestALongListDoesNotAskAboutEachItem(t *testing.T) {
	r := start(t)
	r.Copy(r.Fallback("order", "first", document, wrong), 1500)
	r.Stop()
	halfDiscard(r, r.Item("order", "copy-1400"))
	_, err := r.Desk.Retry(t.Context(), r.Item("order", "copy-1499"), "desk-1", review.Changes{})
	r.Must(err)

	before := r.Store.Conn().Stats().OutMsgs
	got := list(r, review.Filter{}, 0)
	if requests := r.Store.Conn().Stats().OutMsgs - before; requests > 750 {
		t.Errorf("the list took %d requests", requests)
	}
	if len(got) != 1500 || strings.Contains(ids(got), "copy-1400") || got[1498].Retrying != nil || got[1499].Retrying == nil {
		t.Errorf("got %d items, ending in %+v", len(got), got[len(got)-2:])
	}
}

func TestAReplacedItemIsNotOpen(t *testing.T) {
	r := start(t)
	halfDiscard(r, r.Fallback("order", "1", document, wrong))
	r.Fallback("order", "2", document, wrong)

	if scanned, indexed := ids(list(r, review.Filter{}, 1)), ids(pages(r, index(r), review.Filter{})); scanned != "2" || indexed != "2" {
		t.Errorf("the list has %q and the index %q", scanned, indexed)
	}
}

func TestTheIndexFollowsWhateverHappens(t *testing.T) {
	r := start(t)
	r.Copy(r.Fallback("order", "first", document, wrong), 20)
	x, random := index(r), rand.New(rand.NewPCG(1, 2))
	for step := range 40 {
		open := list(r, review.Filter{}, 0)
		it := r.Item("order", open[random.IntN(len(open))].Key)
		var err error
		switch random.IntN(5) {
		case 0:
			_, err = r.Desk.Approve(t.Context(), it, "desk-1", nil, "fine")
		case 1:
			_, err = r.Desk.Discard(t.Context(), it, "desk-1", "")
		case 2:
			_, err = r.Desk.Retry(t.Context(), it, "desk-1", review.Changes{})
		case 3:
			_, err = r.Store.Cleanup.Forget(t.Context(), "order", it.ID)
		case 4:
			r.Fallback("order", fmt.Sprint(step), document, wrong)
		}
		r.Must(err)
		r.Drain()
		want := list(r, review.Filter{}, 0)
		natstest.Eventually(t, "the index to agree", func() bool { return ids(pages(r, x, review.Filter{})) == ids(want) && x.Len() == len(want) })
	}
}

func TestBulkKeepsToItsPreview(t *testing.T) {
	r := start(t)
	r.Copy(r.Fallback("order", "first", document, wrong), 300)
	r.Send("order", `not a job`)
	preview := list(r, review.Filter{}, 0)
	_, err := r.Desk.Approve(t.Context(), r.Item("order", "first"), "desk-2", nil, "fine")
	r.Must(err)
	r.Fallback("order", "later", document, wrong)
	r.Stop()

	tally, err := r.Desk.RetryAll(t.Context(), preview, "desk-1", review.Changes{})
	if want := (review.Tally{Done: 300, Skipped: 1, Refused: 1, Why: tally.Why}); err != nil || tally != want || tally.Why == "" {
		t.Errorf("retry: got %+v, %v; want %+v", tally, err, want)
	}
	tally, err = r.Desk.DiscardAll(t.Context(), preview, "desk-1", "")
	if want := (review.Tally{Done: 301, Skipped: 1}); err != nil || tally != want {
		t.Errorf("discard: got %+v, %v; want %+v", tally, err, want)
	}
	if got := ids(list(r, review.Filter{}, 0)); got != "later" || r.Outcome("order", "first").Status != wire.StatusApproved {
		t.Errorf("left open: %q", got)
	}
}

func TestParseAge(t *testing.T) {
	for text, want := range map[string]time.Duration{"90m": 90 * time.Minute, "7d": 7 * 24 * time.Hour, "0d": 0, "-1h": 0, "7": 0, "999999d": 0} {
		if got, err := review.ParseAge(text); got != want || (err == nil) != (want > 0) {
			t.Errorf("ParseAge(%q) = %v, %v", text, got, err)
		}
	}
}

// BenchmarkFullQueue is what the command line does with 100,000 open items.
func BenchmarkFullQueue(b *testing.B) {
	r := reviewtest.Start(b, order)
	r.Copy(r.Fallback("order", "first", strings.Repeat(document, 20), wrong), 100_000)
	r.Stop()
	b.Run("first page", func(b *testing.B) {
		for b.Loop() {
			list(r, review.Filter{}, 50)
		}
	})
	b.Run("all", func(b *testing.B) {
		for b.Loop() {
			list(r, review.Filter{}, 0)
		}
	})
	var n int
	b.Run("approve", func(b *testing.B) {
		for ; b.Loop(); n++ {
			_, err := r.Desk.Approve(b.Context(), r.Item("order", fmt.Sprint("copy-", n)), "desk-1", []byte(right), "")
			r.Must(err)
		}
	})
}
