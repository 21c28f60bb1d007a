package web

import "testing"

func TestSeveralLabelsAreTicked(t *testing.T) {
	b := newBrowser(t, `{name: desks, labels: {card: Lost <b>cards</b>, billing: Charges, other: }, multiple: true}`)
	it := b.Fallback("desks", "1", "Charged for a lost card", `["billing","loans"]`)
	b.enter()
	b.visit(itemPath(it))
	b.see(".labels", "Lost <b>cards</b>")
	b.see("#verdict", "1 problem")
	b.press("133")
	b.see("#verdict", "Passes all checks")
	b.press("a")
	b.see("h1", "Nothing to review")
	b.wantValue("desks", "1", `["card","billing"]`)
}
