package jobfile

import (
	"strings"
	"testing"

	"github.com/emend/emend/budget"
	"github.com/emend/emend/consumer/wire"
	"github.com/emend/emend/repair"
	"github.com/emend/emend/repair/openai"
	"github.com/emend/emend/repair/task"
)

// forecastOf is for three rows, of which the last repeats the first, at a dollar for a million input tokens.
func forecastOf(t *testing.T, keys string, terms openai.Terms) (Forecast, map[string]Saving) {
	t.Helper()
	price := &budget.Price{Input: budget.Dollar, CachedInput: new(budget.USD(0)), Output: budget.Dollar}
	model := standIn{profile: repair.Profile{Name: "m", Price: price}}
	env := task.Env{Model: func(string) (repair.Model, error) { return model, nil }}
	compiled, err := task.Parse("n.yaml", []byte("name: count\nschema: {type: integer}\n"+keys), env)
	if err != nil {
		t.Fatal(err)
	}
	rows := func(yield func(Record, error) bool) {
		for _, input := range []string{"one", "two", "one"} {
			yield(Record{Job: wire.Job{Input: wire.Text(input)}}, nil)
		}
	}
	forecaster := Forecaster{Task: compiled, Env: env, Terms: map[string]openai.Terms{"m": terms}}
	f, err := forecaster.Forecast(t.Context(), rows, func(r Record) { t.Error(r.Err) })
	if err != nil {
		t.Fatal(err)
	}
	savings := map[string]Saving{}
	for _, s := range f.Savings {
		savings[s.Kind] = s
	}
	return f, savings
}

func TestAForecastSaysWhatReuseSaves(t *testing.T) {
	with, saved := forecastOf(t, "", openai.Terms{})
	without, possible := forecastOf(t, "reuse: false", openai.Terms{})
	if with.Repeats != 1 || 3*with.InputTokens != 2*without.InputTokens {
		t.Errorf("got %+v, and without reuse %+v", with, without)
	}
	gap := *without.InputUSD - *with.InputUSD
	if s, p := saved[ByReuse], possible[ByReuse]; !s.Counted || p.Counted || s.MinUSD != gap || p.MinUSD != gap {
		t.Errorf("reuse saves %+v or would save %+v, and the costs are $%v apart", s, p, gap)
	}
}

func TestAForecastSaysWhatATierSaves(t *testing.T) {
	both := []budget.Tier{budget.Batch, budget.Flex}
	list, possible := forecastOf(t, "", openai.Terms{Cheaper: both})
	for _, tier := range both {
		f, saved := forecastOf(t, "", openai.Terms{Tier: tier, Cheaper: both})
		s, p := saved[string(tier)], possible[string(tier)]
		if *f.InputUSD != *list.InputUSD/2 || s.MinUSD != *f.InputUSD || p.MinUSD != s.MinUSD || !s.Counted || p.Counted {
			t.Errorf("%s costs $%v of $%v, and saves %+v or would save %+v", tier, f.InputUSD, list.InputUSD, s, p)
		}
		if mayCostList := *f.MaxUSD == *list.MaxUSD; mayCostList != (tier == budget.Flex) {
			t.Errorf("%s costs at most $%v, and the standard tier $%v", tier, f.MaxUSD, list.MaxUSD)
		}
	}
}

func TestAForecastSaysWhatTheCacheMaySave(t *testing.T) {
	long := "instructions: " + strings.Repeat("Count them all. ", 400)
	caches := openai.Terms{CachesFrom: 1024}
	f, savings := forecastOf(t, long, caches)
	if s := savings[ByCache]; s.MinUSD != 0 || s.MaxUSD >= *f.InputUSD/2 || s.MaxUSD < *f.InputUSD*49/100 {
		t.Errorf("got %+v, want nearly all of one of two calls that cost $%v", s, f.InputUSD)
	}
	_, short := forecastOf(t, "", caches)
	_, noCache := forecastOf(t, long, openai.Terms{})
	if short[ByCache].MaxUSD != 0 || noCache[ByCache].MaxUSD != 0 {
		t.Errorf("a short prompt saves %+v, and a provider with no cache %+v", short, noCache)
	}
}
