package stats

import (
	"fmt"
	"reflect"
	"slices"
	"strings"
	"testing"
	"time"

	"pgregory.net/rapid"

	"github.com/emend/emend/budget"
	"github.com/emend/emend/consumer/wire"
	"github.com/emend/emend/repair"
)

func TestTotals(t *testing.T) {
	for name, tt := range map[string]struct {
		mix  mix
		want []string
	}{
		"repairs add 9% when 5% need one and 1% two": {
			mix{ended(repair.FirstTry): 940, ended(repair.Repaired, "/a"): 50, ended(repair.Repaired, "/a", "/a"): 10},
			[]string{
				`"first_try":940,"rescued":0,"repaired":60,"fallback":0`, `"usd":0.262,`, `"usd_per_valid":0.000262,`, `"repair_rate_percent":6,`,
				`"repair_overhead_percent":9.17,"repair_overhead_basis":"usd"`, `{"attempt":1,"calls":1000,"passed":940,`, `"usd":0.24,`,
				`{"attempt":2,"calls":60,"passed":50,`, `{"attempt":3,"calls":10,"passed":10,`,
			},
		},
		"an unknown price is not zero": {
			mix{unpriced(ended(repair.Repaired, "/a"), 0): 1},
			[]string{`"repair_overhead_percent":120,"repair_overhead_basis":"tokens"`, `"usd":null,"known_usd":0,"unpriced_tokens":1100,"usd_per_valid":null`},
		},
		"a part of the price is not the whole": {
			mix{ended(repair.FirstTry): 1, unpriced(ended(repair.Repaired, "/a"), 1): 1},
			[]string{`"repair_overhead_percent":60,"repair_overhead_basis":"tokens"`, `"usd":null,"known_usd":0.00048,"unpriced_tokens":600`},
		},
		"a job that made no call leaves the price known": {
			mix{ended(repair.FirstTry): 1, ended(repair.Fallback): 1},
			[]string{`"valid_percent":50,`, `"usd":0.00024,"known_usd":0.00024,"unpriced_tokens":0,"usd_per_valid":0.00024`},
		},
		"valid results bear the cost of fallbacks": {
			mix{ended(repair.Rescued): 1, with(ended(repair.Fallback, "/a", "/a"), func(o *wire.Outcome) { o.RateLimited = 7 }): 1},
			[]string{`"usd_per_valid":0.000785,"tokens_per_valid":1600,"rate_limited":7`, `"repair_success_percent":0,`, `"reasons":{"attempts":1}`},
		},
		"a later format is left out and reported": {
			mix{with(ended(repair.FirstTry), func(o *wire.Outcome) { o.Format++ }): 2},
			[]string{`"jobs":0,`, `"usd":0,`, `"unreadable":2`},
		},
	} {
		t.Run(name, func(t *testing.T) {
			got := string(encode(t, tt.mix.tally(t).report(Query{})))
			for _, want := range tt.want {
				if !strings.Contains(got, want) {
					t.Errorf("no %s in %s", want, got)
				}
			}
		})
	}
}

func TestAmountsAreReadExactly(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		for _, want := range rapid.SliceOfN(rapid.OneOf(rapid.Int64Min(0), rapid.Int64Range(9e14, 11e14)), 50, 50).Draw(t, "amounts") {
			var got amount
			if err := got.UnmarshalJSON([]byte(budget.USD(want).String())); err != nil || int64(got.value) != want {
				t.Fatalf("read %d as %d, %v", want, got.value, err)
			}
		}
	})
}

func TestPathsFoldIndexesAndCountAJobOnce(t *testing.T) {
	got := mix{
		ended(repair.Repaired, "/lines/0/amount", "/lines/12/amount"): 3,
		ended(repair.Fallback, "/line2", "/lines/4/amount"):           1,
	}.tally(t).report(Query{}).Paths
	want := []Path{{"invoice", "/lines/*/amount", "schema", 4, 100, 1}, {"invoice", "/line2", "schema", 1, 25, 0}}
	if !slices.Equal(got, want) {
		t.Errorf("got %v, want %v", got, want)
	}
}

func TestEndlessPathsStayBoundedAndHideNoFrequentOne(t *testing.T) {
	sum := newTally(noon)
	for i := range 3000 {
		path := fmt.Sprint("/a", i, strings.Repeat("x", 500))
		if i >= 1000 && i%10 == 0 {
			path = "/total"
		}
		sum.add(uint64(i), encode(t, ended(repair.Repaired, path)))
	}
	for _, s := range sum.cells {
		if len(s.paths) > 2*keptPaths {
			t.Errorf("%d paths are kept", len(s.paths))
		}
	}
	got := sum.report(Query{}).Paths
	if len(got) != reportedPaths || got[0].Path != "/total" || got[0].Jobs < 195 || len(got[1].Path) > maxPathLength+len("…") {
		t.Errorf("%d paths, starting with %v", len(got), got[:2])
	}
}

func TestQueriesFilterAndGroup(t *testing.T) {
	sum := mix{
		ended(repair.FirstTry): 1,
		with(ended(repair.FirstTry), func(o *wire.Outcome) { o.TaskVersion, o.Time = "v9", noon.Add(-10*day) }): 2,
		with(ended(repair.FirstTry), func(o *wire.Outcome) { o.Task, o.History[0].Model = "triage", "strong" }): 4,
	}.tally(t)
	for _, tt := range []struct {
		q    Query
		want string
	}{
		{Query{By: []Dimension{ByVersion}}, "{invoice v9  }2{invoice v1  }1{triage v1  }4"},
		{Query{By: []Dimension{ByModel}}, "{  fast }3{  strong }4"},
		{Query{By: []Dimension{ByMonth}, Task: "invoice"}, "{   2031-04}2{   2031-05}1"},
		{Query{By: []Dimension{ByWeek}, Model: "strong"}, "{   2031-W18}4"},
		{Query{By: []Dimension{ByHour}, Since: noon}, "{   2031-05-04T12:00Z}5"},
		{Query{By: []Dimension{ByTask, ByDay}, Until: noon}, "{invoice   2031-04-24}2"},
		{Query{By: []Dimension{ByTask}, Version: "v9"}, "{invoice   }2"},
	} {
		var got string
		for _, g := range sum.report(tt.q).Groups {
			got += fmt.Sprint(g.Label) + fmt.Sprint(g.Jobs)
		}
		if got != tt.want {
			t.Errorf("%+v: got %s, want %s", tt.q, got, tt.want)
		}
	}
}

func TestAgeingMergesCellsAndLosesNothing(t *testing.T) {
	const minutes = 12 * 24 * 60
	end := noon.Add(minutes * time.Minute)
	aged, fresh := newTally(noon), newTally(end)
	for i := 0; i < minutes; i += 5 {
		o := ended(repair.Repaired, "/a")
		o.Time = noon.Add(time.Duration(i) * time.Minute)
		aged.advance(o.Time)
		aged.add(uint64(i), encode(t, o))
		fresh.add(uint64(i), encode(t, o))
	}
	if aged.advance(end); !reflect.DeepEqual(aged.cells, fresh.cells) || len(aged.cells) > 25*12+12*24 {
		t.Errorf("%d aged cells differ from %d fresh ones, or are too many", len(aged.cells), len(fresh.cells))
	}
	for ago, step := range map[time.Duration]time.Duration{time.Hour: time.Minute, day: time.Hour, 7 * day: time.Hour, 30 * day: day} {
		r := aged.report(Query{Since: end.Add(-ago)})
		var jobs int64
		for _, p := range r.Series {
			jobs += p.Jobs
		}
		if want := int64(min(ago/time.Minute, minutes) / 5); r.Step != step || len(r.Series) != int(ago/step)+1 || jobs != want || r.Jobs != want {
			t.Errorf("the last %v: %d points of %v hold %d of %d jobs, want %d", ago, len(r.Series), r.Step, jobs, r.Jobs, want)
		}
	}
}

func TestAdvice(t *testing.T) {
	fine, stuck := ended(repair.FirstTry), ended(repair.Fallback, "/a", "/a", "/a")
	for name, tt := range map[string]struct {
		mix  mix
		want string
	}{
		"a handful says nothing":      {mix{stuck: 20}, ""},
		"a sound task needs none":     {mix{fine: 940, ended(repair.Repaired, "/a"): 50, ended(repair.Repaired, "/a", "/a"): 10}, ""},
		"a rate that may be chance":   {mix{fine: 88, ended(repair.Repaired, "/a"): 12}, ""},
		"a field that keeps failing":  {mix{fine: 70, ended(repair.Repaired, "/total"): 30}, "/total fails in 30% of jobs (30 of 100)"},
		"a third attempt is wasted":   {mix{fine: 2000, ended(repair.Repaired, "/a"): 50, stuck: 60}, "saved 0 of 60 jobs, for 3.95% of the spend. Set budget.attempts to 2."},
		"a fourth attempt would gain": {mix{fine: 900, ended(repair.Repaired, "/a", "/a"): 40, stuck: 40}, "Try budget.attempts at 4."},
		"a limit ends many": {
			mix{fine: 90, with(ended(repair.Fallback), func(o *wire.Outcome) { o.Reason = repair.ReasonTokens }): 10}, "10 of 100 jobs ran into budget.tokens",
		},
		"an old version's faults are past": {
			mix{fine: 50, with(ended(repair.Fallback, "/a"), func(o *wire.Outcome) { o.TaskVersion, o.Time = "v9", noon.Add(-time.Second) }): 500}, "",
		},
	} {
		t.Run(name, func(t *testing.T) {
			got := tt.mix.tally(t).report(Query{}).Advice
			if len(got) != min(len(tt.want), 1) || len(got) == 1 && !strings.Contains(got[0].Text, tt.want) {
				t.Errorf("got %q, want %q", got, tt.want)
			}
		})
	}
}

func TestAnItemThatIsRetriedUnderANewIDIsNoDiscard(t *testing.T) {
	closed := func(action string, seq uint64) *wire.Outcome {
		o := &wire.Outcome{Task: "invoice", Time: noon, Decision: &wire.Decision{Action: action}, Outcome: repair.Outcome{Status: wire.StatusDiscarded}}
		o.Follow(ended(repair.Fallback), seq)
		return o
	}
	if r := (mix{closed("retry", 101): 1, closed("discard", 102): 1}).tally(t).report(Query{}); r.Fallback != 2 || r.Discarded != 1 {
		t.Errorf("got %d fallbacks and %d discards, want 2 and 1", r.Fallback, r.Discarded)
	}
}
