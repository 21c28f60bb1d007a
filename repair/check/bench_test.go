package check_test

import (
	"encoding/json"
	"testing"

	"github.com/emend/emend/internal/bench/workload"
	"github.com/emend/emend/internal/jsonvalue"
	"github.com/emend/emend/repair"
	"github.com/emend/emend/repair/task"
)

// BenchmarkInvoice runs the checks of the worker benchmark's "rules and grounding" on its invoices.
func BenchmarkInvoice(b *testing.B) {
	loaded, err := task.Parse("invoice", []byte(`
name: invoice
schema: `+string(workload.Schema())+`
rules:
  - assert: output.line_items.all(l, l.quantity * l.unit_price == l.amount)
  - assert: sum(output.line_items.map(l, l.amount)) * (1 + output.tax_rate) == output.total
grounded: [/vendor, /customer, /total, /line_items/*/description, /line_items/*/amount]
`), task.Env{})
	if err != nil {
		b.Fatal(err)
	}
	subjects := make([]*repair.Subject, 64)
	for i := range subjects {
		subjects[i] = invoice(b, i)
	}
	for i, name := range []string{"rules", "grounding"} {
		b.Run(name, func(b *testing.B) {
			b.ReportAllocs()
			for n := 0; b.Loop(); n++ {
				found, err := loaded.Checks[i].Check(b.Context(), subjects[n%len(subjects)])
				if err != nil || found.Problems != nil {
					b.Fatal(found.Problems, err)
				}
			}
		})
	}
}

func invoice(b *testing.B, n int) *repair.Subject {
	answer, err := json.Marshal(workload.Shape{}.Answer(n))
	if err != nil {
		b.Fatal(err)
	}
	compact, data, err := jsonvalue.Parse(string(answer))
	if err != nil {
		b.Fatal(err)
	}
	return &repair.Subject{
		Input:  repair.Input{Text: workload.Shape{}.Input(n)},
		Output: repair.Value{JSON: compact, Data: data},
	}
}
