package schema

import (
	"fmt"
	"strings"
	"testing"

	"github.com/santhosh-tekuri/jsonschema/v5"
)

const invoiceSchema = `{"type":"object","additionalProperties":false,
	"required":["number","seller","buyer","issued","currency","state","vat","total","lines"],
	"properties":{
		"number":{"type":"string"},"seller":{"type":"string","minLength":1},"buyer":{"type":"string","minLength":1},
		"issued":{"type":"string","pattern":"^\\d{4}-\\d{2}-\\d{2}$"},
		"currency":{"enum":["CHF","EUR","SEK"]},"state":{"enum":["open","paid","late"]},
		"vat":{"type":"number","minimum":0,"maximum":1},"total":{"type":"number","minimum":0},
		"lines":{"type":"array","minItems":1,"items":{"type":"object","additionalProperties":false,
			"required":["text","count","price","sum"],
			"properties":{"text":{"type":"string"},"count":{"type":"integer","minimum":1},
				"price":{"type":"number","minimum":0},"sum":{"type":"number","minimum":0}}}}}}`

const invoiceLine = `{"text":"Oak shelf board, 120 cm","count":2,"price":24.50,"sum":49.00}`

var invoice = invoiceOf(6)

func invoiceOf(lines int) string {
	return `{"number":"R-20417","seller":"Northern Timber Supply","buyer":"Harbour Street Joinery","issued":"2026-03-14",
		"currency":"EUR","state":"open","vat":0.19,"total":349.86,"lines":[` + joined(lines, invoiceLine) + `]}`
}

func BenchmarkValidate(b *testing.B) {
	s := compile(b, invoiceSchema)
	for name, text := range map[string]string{
		"invoice": invoice, "10000 lines": invoiceOf(10_000), "6 problems": strings.ReplaceAll(invoice, "24.50", `"24.50"`),
	} {
		data := parse(b, text)
		b.Run(name, func(b *testing.B) {
			b.ReportAllocs()
			for b.Loop() {
				s.Validate(data)
			}
		})
	}
	b.Run("invoice by the library", func(b *testing.B) {
		library, data := jsonschema.MustCompileString(rootURL, invoiceSchema), parse(b, invoice)
		b.ReportAllocs()
		for b.Loop() {
			if err := library.Validate(data); err != nil {
				b.Fatal(err)
			}
		}
	})
}

func BenchmarkCompile(b *testing.B) {
	schemas := map[string]string{"invoice": invoiceSchema}
	for _, n := range []int{100, 9000} {
		properties := `"properties":{` + joined(n, `"key%d":{"type":"string"}`) + `}`
		schemas[fmt.Sprint(n, " keys")] = `{` + properties + `}`
		schemas[fmt.Sprint(n, " keys and a tuple")] = `{"prefixItems":[{}],` + properties + `}`
	}
	for name, text := range schemas {
		b.Run(name, func(b *testing.B) {
			for b.Loop() {
				compile(b, text)
			}
		})
	}
}
