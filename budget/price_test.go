package budget_test

import (
	"math/rand/v2"
	"strings"
	"testing"

	"github.com/emend/emend/budget"
)

const cent = budget.Dollar / 100

func TestCostByTierAndLength(t *testing.T) {
	list := budget.Price{Input: 100 * cent, CachedInput: new(10 * cent), Output: 400 * cent}
	stated := list
	stated.Batch = &budget.Price{Input: 80 * cent, Output: 300 * cent}
	stepped := list
	stepped.LongAbove = 999_999
	stepped.Long = &budget.Price{Input: 200 * cent, Output: 600 * cent}
	tests := []struct {
		name  string
		price budget.Price
		tier  budget.Tier
		want  budget.USD
	}{
		{"standard", list, "", 500 * cent},
		{"flex is half", list, budget.Flex, 250 * cent},
		{"a batch is half", list, budget.Batch, 250 * cent},
		{"a stated batch price", stated, budget.Batch, 380 * cent},
		{"a tier's own price is not halved again", list.At(budget.Batch), budget.Batch, 250 * cent},
		{"a long call", stepped, "", 800 * cent},
		{"a long call in a batch", stepped.At(budget.Batch), budget.Batch, 400 * cent},
	}
	for _, tt := range tests {
		got := tt.price.Cost(budget.Usage{InputTokens: 1e6, OutputTokens: 1e6, Tier: tt.tier})
		if got != tt.want {
			t.Errorf("%s: $%v, want $%v", tt.name, got, tt.want)
		}
	}
}

func TestSavingsAddUpToTheListPrice(t *testing.T) {
	price := &budget.Price{Input: 100 * cent, CachedInput: new(10 * cent), Output: 400 * cent}
	var spent budget.Spent
	spent.Settle(budget.Usage{InputTokens: 2e6, CachedTokens: 1e6, OutputTokens: 1e6, Tier: budget.Flex}, price)
	spent.Settle(budget.Usage{InputTokens: 1e6, CacheWriteTokens: 1e6}, price)
	want := budget.Savings{Tier: 300 * cent, Cache: 45*cent - 25*cent}
	if got := spent.Usage; got.Saved != want || got.Cost() != 700*cent-want.Tier-want.Cache {
		t.Errorf("paid $%v and saved %+v, want savings of %+v on $7", got.Cost(), got.Saved, want)
	}
}

func randomPrice(r *rand.Rand) budget.Price {
	p := budget.Price{Input: budget.USD(1+r.IntN(500)) * cent, Output: budget.USD(1+r.IntN(2000)) * cent}
	if r.IntN(2) == 0 {
		p.Long = new(p.Times(1 + r.Float64()))
		p.LongAbove = 1 + r.Int64N(2000)
	}
	return p
}

func TestNoTierLengthOrStandInOverrunsAReservation(t *testing.T) {
	r := rand.New(rand.NewPCG(1, 15))
	tiers := []budget.Tier{budget.Standard, budget.Flex, budget.Batch}
	for range 5000 {
		prices := []budget.Price{randomPrice(r), randomPrice(r)}
		ledger := budget.Ledger{Limits: budget.Limits{USD: 5 * cent}}
		call := budget.Call{Input: 1 + r.Int64N(3000), Output: 4096, Price: new(prices[0].Dearer(prices[1]))}
		reserved, err := ledger.Reserve(call)
		if err != nil {
			continue
		}
		used := budget.Usage{InputTokens: 1 + r.Int64N(call.Input), OutputTokens: reserved.Output, Tier: tiers[r.IntN(3)]}
		used.CacheWriteTokens = used.InputTokens
		if cost := prices[r.IntN(2)].Cost(used); cost > reserved.Worst.USD || cost > 5*cent {
			t.Fatalf("%+v costs $%v, and $%v was reserved", used, cost, reserved.Worst.USD)
		}
	}
}

func TestPricesThatCannotBeRight(t *testing.T) {
	list := func(change func(*budget.Price)) budget.Price {
		p := budget.Price{Input: 4 * cent, Output: 8 * cent}
		change(&p)
		return p
	}
	for want, price := range map[string]budget.Price{
		"negative":              list(func(p *budget.Price) { p.CachedInput = new(-cent) }),
		"above the list price":  list(func(p *budget.Price) { p.Batch = new(p.Times(2)) }),
		"both input and output": list(func(p *budget.Price) { p.Batch = &budget.Price{Input: cent} }),
		"go together":           list(func(p *budget.Price) { p.Long = new(p.Times(2)) }),
		"below the price": list(func(p *budget.Price) {
			p.Long = new(p.Times(0.5))
			p.LongAbove = 100
		}),
	} {
		if err := price.Validate(); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("Validate() = %v, want %q", err, want)
		}
	}
}
