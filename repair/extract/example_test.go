package extract_test

import (
	"context"
	"errors"
	"fmt"
	"log"

	"github.com/emend/emend/repair/extract"
	"github.com/emend/emend/repair/repairtest"
)

type Invoice struct {
	Vendor   string  `json:"vendor"`
	Currency string  `json:"currency" jsonschema:"enum=EUR,enum=USD"`
	Total    float64 `json:"total"`
	Number   *string `json:"number"`
}

func (i Invoice) Validate() error {
	if i.Total <= 0 {
		return errors.New("the total must be above zero")
	}
	return nil
}

func ExampleFrom() {
	model := repairtest.Script( // or extract.OpenAI("gpt-4o-mini")
		repairtest.Turn{Text: `{"vendor": "Kiln Coffee", "currency": "EUR", "total": 0, "number": null}`},
		repairtest.Turn{Text: `{"vendor": "Kiln Coffee", "currency": "EUR", "total": 86, "number": null}`})

	invoice, outcome, err := extract.From[Invoice](context.Background(), model, "Kiln Coffee, total €86",
		extract.Check(Invoice.Validate), extract.Grounded("/vendor"))
	if err != nil {
		log.Fatal(err)
	}
	fmt.Println(invoice.Vendor, invoice.Total, outcome.Status)
	// Output: Kiln Coffee 86 repaired
}

func ExampleFallbackError() {
	model := repairtest.Script(repairtest.Turn{Text: `{"vendor": "Kiln", "currency": "EUR", "total": 9, "number": null}`})

	_, _, err := extract.From[Invoice](context.Background(), model, "Kiln, total €86", extract.Grounded("/total"))
	if fallback, ok := errors.AsType[*extract.FallbackError](err); ok {
		fmt.Println(err)
		fmt.Println(string(fallback.Outcome.Candidate))
	}
	// Output:
	// extract: no valid value (reason: attempts, attempts: 3); failed checks: grounded at /total
	// {"vendor":"Kiln","currency":"EUR","total":9,"number":null}
}
