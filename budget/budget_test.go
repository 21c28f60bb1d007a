package budget_test

import (
	"encoding/json"
	"errors"
	"math"
	"math/rand/v2"
	"testing"
	"time"

	"github.com/emend/emend/budget"
)

func usd(t testing.TB, s string) budget.USD {
	t.Helper()
	u, err := budget.ParseUSD(s)
	if err != nil {
		t.Fatal(err)
	}
	return u
}

func TestCostIsExact(t *testing.T) {
	price := &budget.Price{Input: usd(t, "0.50"), Output: usd(t, "1.50")}
	var l budget.Ledger
	for i, input := range []int64{300, 430, 560} {
		l.Spent.Settle(budget.Usage{InputTokens: input, OutputTokens: 60}, price)
		if got, want := l.Spent.Usage.USD.String(), []string{"0.00024", "0.000545", "0.000915"}[i]; got != want {
			t.Errorf("after %d calls: $%s, want $%s", i+1, got, want)
		}
	}
}

func TestCachedTokensHaveTheirOwnPrices(t *testing.T) {
	price := budget.Price{Input: usd(t, "1"), CachedInput: new(usd(t, "0.1")), CacheWrite: new(usd(t, "1.25")), Output: usd(t, "4")}
	used := budget.Usage{InputTokens: 1000, CachedTokens: 600, CacheWriteTokens: 200, OutputTokens: 50, ReasoningTokens: 40}
	if got := price.Cost(used).String(); got != "0.00071" {
		t.Errorf("cost $%s, want $0.00071", got)
	}
	if got := price.Worst(1000, 0).String(); got != "0.00125" {
		t.Errorf("worst case $%s, want that of writing all to the cache", got)
	}
	if got := price.Cost(budget.Usage{InputTokens: math.MaxInt64, OutputTokens: math.MaxInt64}); got != math.MaxInt64 {
		t.Errorf("absurd usage costs %d, want the largest amount", got)
	}
}

func TestACacheWriteWithNoPriceCostsAQuarterMore(t *testing.T) {
	price := budget.Price{Input: usd(t, "1"), Output: usd(t, "4")}
	cost := price.Cost(budget.Usage{InputTokens: 1000, CacheWriteTokens: 1000})
	if cost.String() != "0.00125" || price.Worst(1000, 0) != cost {
		t.Errorf("cost $%v and worst case $%v, want $0.00125", cost, price.Worst(1000, 0))
	}
}

func TestParseUSD(t *testing.T) {
	for in, want := range map[string]string{
		"0.075": "0.075", "1e-6": "0.000001", "12": "12", "-0.5": "-0.5", "0.30000000000000004": "0.3",
		"1e99": "", "1e999999999": "", "1/2": "", `"1"`: "", "": "", "0x10": "",
	} {
		got, err := budget.ParseUSD(in)
		if (err != nil) != (want == "") || err == nil && got.String() != want {
			t.Errorf("ParseUSD(%q) = %v, %v; want %q", in, got, err, want)
		}
	}
}

func TestCostIsUnknownOnceAnyPartIs(t *testing.T) {
	var l budget.Ledger
	l.Spent.Settle(budget.Usage{InputTokens: 1}, nil)
	l.Spent.Settle(budget.Usage{InputTokens: 1}, &budget.Price{Input: budget.Dollar})
	if l.Spent.Usage.USD != nil {
		t.Errorf("cost $%v, want none", l.Spent.Usage.USD)
	}
}

func TestReserve(t *testing.T) {
	price := &budget.Price{Input: usd(t, "0.50"), CacheWrite: new(usd(t, "0.50")), Output: usd(t, "1.50")}
	tests := []struct {
		name    string
		limits  budget.Limits
		output  int64
		refused string
	}{
		{"leaves the cap when there is room", budget.Default(), 4096, ""},
		{"lowers the cap to the tokens left", budget.Limits{Tokens: 1000}, 700, ""},
		{"lowers the cap to the money left", budget.Limits{USD: usd(t, "0.0003")}, 100, ""},
		{"takes the lower of the two", budget.Limits{Tokens: 350, USD: usd(t, "0.0003")}, 50, ""},
		{"refuses a call that has no room for a reply", budget.Limits{Tokens: 305}, 0, "tokens"},
		{"refuses an input that costs too much", budget.Limits{USD: usd(t, "0.0001")}, 0, "usd"},
	}
	for _, tt := range tests {
		t.Run(tt.name, func(t *testing.T) {
			l := budget.Ledger{Limits: tt.limits}
			r, err := l.Reserve(budget.Call{Input: 300, Output: 4096, Price: price})
			if e, _ := errors.AsType[*budget.ExceededError](err); tt.refused != "" && (e == nil || e.Limit != tt.refused) {
				t.Fatalf("error %v, want the limit %s", err, tt.refused)
			}
			if tt.refused == "" && (err != nil || r.Output != tt.output) {
				t.Fatalf("cap %d, %v; want %d", r.Output, err, tt.output)
			}
		})
	}
	l := budget.Ledger{Limits: budget.Limits{USD: budget.Dollar}}
	if _, err := l.Reserve(budget.Call{Input: 1, Output: 100}); !errors.Is(err, budget.ErrNoPrice) {
		t.Errorf("a money limit without a price: %v", err)
	}
}

func TestOpenNamesTheLimit(t *testing.T) {
	now := time.Now()
	for limit, l := range map[string]budget.Ledger{
		"attempts": {Limits: budget.Limits{Attempts: 2}, Spent: budget.Spent{Attempts: 2}},
		"deadline": {Limits: budget.Limits{Deadline: now}},
		"timeout":  {Limits: budget.Limits{Timeout: time.Second}, Spent: budget.Spent{Worked: budget.Duration(time.Second)}},
	} {
		if e, _ := errors.AsType[*budget.ExceededError](l.Open(now)); e == nil || e.Limit != limit {
			t.Errorf("got %v, want the limit %s", e, limit)
		}
	}
}

func TestAModelThatWritesAllItMayNeverOverruns(t *testing.T) {
	rnd := rand.New(rand.NewPCG(1, 2))
	calls := 0
	for range 5000 {
		price := &budget.Price{Input: budget.USD(rnd.Int64N(20e12)), CacheWrite: new(budget.USD(rnd.Int64N(25e12))), Output: budget.USD(rnd.Int64N(80e12))}
		l := budget.Ledger{Limits: budget.Limits{Tokens: 1 + rnd.Int64N(20_000), USD: budget.USD(1 + rnd.Int64N(5e11))}}
		for {
			r, err := l.Reserve(budget.Call{Input: 1 + rnd.Int64N(3000), Output: 1 + rnd.Int64N(5000), Price: price})
			if err != nil {
				break
			}
			calls++
			l.Spent.Settle(budget.Usage{InputTokens: r.Input, CacheWriteTokens: r.Input * rnd.Int64N(2), OutputTokens: r.Output}, price)
		}
		if used := l.Spent.Usage; used.Tokens() > l.Limits.Tokens || used.Cost() > l.Limits.USD {
			t.Fatalf("spent %d tokens and $%v of %+v", used.Tokens(), used.Cost(), l.Limits)
		}
	}
	if calls < 5000 {
		t.Errorf("only %d calls were allowed", calls)
	}
}

func TestSpec(t *testing.T) {
	read := func(text string) (budget.Limits, error) {
		var s budget.Spec
		if err := json.Unmarshal([]byte(text), &s); err != nil {
			return budget.Limits{}, err
		}
		return s.Limits()
	}
	l, err := read(`{"tokens":4000,"timeout":"30s"}`)
	if want := (budget.Limits{Attempts: 3, Tokens: 4000, Timeout: 30 * time.Second}); err != nil || l.Or(budget.Default()) != want {
		t.Errorf("got %+v, %v; want the keys to replace the defaults one by one", l, err)
	}
	for _, bad := range []string{`{"attempts":0}`, `{"tokens":-1}`, `{"usd":0}`, `{"timeout":"-1s"}`, `{"timeout":"soon"}`} {
		if _, err := read(bad); err == nil {
			t.Errorf("%s was accepted", bad)
		}
	}
	ceiling := budget.Limits{Attempts: 2, USD: budget.Dollar}
	if budget.Default().Within(ceiling) == nil {
		t.Error("three attempts are within a ceiling of two")
	}
	if got := budget.Default().Capped(ceiling); got.Attempts != 2 || got.USD != budget.Dollar || got.Tokens != 200_000 {
		t.Errorf("capped to %+v", got)
	}
}

func TestACallFitsOnlyBesideTheWorstCaseOfTheOpenOnes(t *testing.T) {
	l := budget.Ledger{
		Limits:   budget.Limits{Tokens: 1000, USD: 100},
		Spent:    budget.Spent{Usage: budget.Usage{InputTokens: 300, USD: new(budget.USD(30))}},
		Reserved: budget.Amount{Tokens: 500, USD: 50},
	}
	for worst, want := range map[budget.Amount]bool{
		{Tokens: 200, USD: 20}: true, {Tokens: 201, USD: 20}: false, {Tokens: 200, USD: 21}: false,
	} {
		if got := l.Fits(budget.Reservation{Worst: worst}); got != want {
			t.Errorf("Fits(%v) = %t", worst, got)
		}
	}
}
