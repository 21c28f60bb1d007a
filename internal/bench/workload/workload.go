// Package workload makes the benchmark's invoices. All of an invoice follows
// from its number, so the provider and the harness agree without sharing state.
package workload

import (
	"bytes"
	"cmp"
	_ "embed" // for the schema
	"fmt"
	"strconv"
	"strings"
)

// Instructions is what every peer tells the model.
const Instructions = "Extract the invoice from the text."

//go:embed schema.json
var schema []byte

// Schema returns the JSON Schema of an [Invoice], without spaces.
func Schema() []byte { return bytes.Join(bytes.Fields(schema), nil) }

// Invoice is the right answer to one job.
type Invoice struct {
	Number   string  `json:"invoice_number"`
	Vendor   string  `json:"vendor"`
	Customer string  `json:"customer"`
	Date     string  `json:"issue_date"`
	Currency string  `json:"currency"`
	Status   string  `json:"status"`
	TaxRate  float64 `json:"tax_rate"`
	Total    float64 `json:"total"`
	Items    []Item  `json:"line_items"`
}

// Item is one line of an invoice.
type Item struct {
	Description string  `json:"description"`
	Quantity    int     `json:"quantity"`
	UnitPrice   float64 `json:"unit_price"`
	Amount      float64 `json:"amount"`
}

const (
	idPrefix = "JOB-"
	idDigits = 6
)

// ID is the id of job n, and also its invoice's number, by which the provider knows it.
func ID(n int) string { return fmt.Sprintf("%s%0*d", idPrefix, idDigits, n) }

// Find returns the number of the first job that text names.
func Find(text []byte) (n int, ok bool) {
	_, rest, _ := bytes.Cut(text, []byte(idPrefix))
	n, err := strconv.Atoi(string(rest[:min(idDigits, len(rest))]))
	return n, err == nil
}

// Shape is the size of a run's invoices.
type Shape struct {
	// Items is the lines on each. Zero means 4, for a reply of 0.6 KB.
	Items int

	// Bytes is what the text is cut or padded to. Zero leaves it whole: 1.5 KB with 4 lines.
	Bytes int

	// Distinct is the number of jobs after which the invoices repeat. Zero means never.
	Distinct int
}

var (
	vendors   = []string{"Harbour Lane Supplies Ltd", "Kestrel Industrial Parts", "Oakfield Office Services"}
	customers = []string{
		"Brightwater Logistics", "Maple Street Dental Group", "Tern Valley Engineering", "Juniper Software",
	}
	goods = []string{
		"Steel shelving unit, 180 cm", "Thermal label rolls, box of 12", "On-site installation, per hour",
		"Laser toner cartridge, black", "Pallet wrap, clear, 500 mm", "Annual maintenance contract",
		"Barcode scanner with cradle",
	}
)

// Answer returns the right extraction for job n.
func (s Shape) Answer(n int) Invoice {
	if s.Distinct > 0 {
		n %= s.Distinct
	}
	inv := Invoice{
		Number: ID(n), Vendor: vendors[n%len(vendors)], Customer: customers[n%len(customers)],
		Date:     fmt.Sprintf("2026-%02d-%02d", n%12+1, n%28+1),
		Currency: []string{"USD", "EUR", "GBP"}[n%3], Status: []string{"paid", "due", "overdue"}[n/3%3], TaxRate: 0.2,
	}
	var net int
	for i := range cmp.Or(s.Items, 4) {
		quantity := (n+i*3)%9 + 1
		cents := ((n*31+i*977)%4000 + 100) * 5
		net += quantity * cents
		inv.Items = append(inv.Items, Item{
			Description: goods[(n+i)%len(goods)], Quantity: quantity,
			UnitPrice: float64(cents) / 100, Amount: float64(quantity*cents) / 100,
		})
	}
	inv.Total = float64(net*6/5) / 100
	return inv
}

// Input returns the text of job n.
func (s Shape) Input(n int) string {
	inv := s.Answer(n)
	var b strings.Builder
	fmt.Fprintf(&b, header, inv.Vendor, inv.Number, inv.Date, inv.Status, inv.Customer, inv.Currency)
	for _, it := range inv.Items {
		fmt.Fprintf(&b, "%-34s %3d %10.2f %10.2f\n", it.Description, it.Quantity, it.UnitPrice, it.Amount)
	}
	fmt.Fprintf(&b, footer, inv.Total, inv.Currency)
	b.WriteString(strings.Repeat(terms, 1+s.Bytes/len(terms)))
	return b.String()[:cmp.Or(s.Bytes, b.Len())]
}

const header = `%s
Unit 14, Riverside Trading Estate, Millbrook Road, Easton EA4 7QP
Tax registration 000 1234 56

INVOICE %s
Date of issue: %s
Account status: %s

Bill to: %s
Accounts Payable, Second Floor, 88 Orchard Street, Weston WE1 3LD
Deliver to: Goods In, Gate 3, Orchard Street Depot (weekdays, 8 to 4)

All amounts are in %s.
Description                        Qty Unit price     Amount
`

const footer = `
Tax is charged at 20%% on every line.
TOTAL INCLUDING TAX: %.2f %s

`

const terms = `Payment is due within 30 days of the date of issue. Please quote the invoice
number with your payment, and send the remittance advice to our accounts team.
Late payments carry interest at 4% a year above the base rate. Goods remain our
property until they are paid for in full. Shortages or damage must be reported
in writing within five working days of delivery. Returns need our agreement in
advance and may carry a restocking charge. Installation work is guaranteed for
twelve months from completion. Our bank details have not changed: if anyone tells
you that they have, call us before you pay. Queries about this invoice should
reach our accounts team within 14 days, by letter or through your account
manager. Thank you for your business.
`
