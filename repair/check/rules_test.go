package check_test

import (
	"context"
	"fmt"
	"strings"
	"testing"

	"pgregory.net/rapid"

	"github.com/emend/emend/internal/jsonvalue"
	"github.com/emend/emend/repair"
	"github.com/emend/emend/repair/check"
)

// subjectOf takes an input that begins with { as JSON.
func subjectOf(t rapid.TB, input, output string) *repair.Subject {
	t.Helper()
	compact, data, err := jsonvalue.Parse(output)
	if err != nil {
		t.Fatal(err)
	}
	return &repair.Subject{
		Input:  repair.Input{Text: input, IsJSON: strings.HasPrefix(input, "{")},
		Output: repair.Value{JSON: compact, Data: data},
	}
}

func ruleSet(t rapid.TB, rule check.Rule) check.Rules {
	t.Helper()
	compiled, err := rule.Compile()
	if err != nil {
		t.Fatalf("%s: %v", rule.Assert, err)
	}
	return check.Rules{compiled}
}

// ruleMessage returns "" if the rule holds.
func ruleMessage(t rapid.TB, rule check.Rule, s *repair.Subject) string {
	t.Helper()
	found, err := ruleSet(t, rule).Check(context.Background(), s)
	if err != nil {
		t.Fatal(err)
	}
	if len(found.Problems) == 0 {
		return ""
	}
	return found.Problems[0].Message
}

const ruleReply = `{"a":0.1,"b":0.2,"n":3,"whole":2.0,"big":9007199254740993,"huge":1e30,"list":[0.1,0.2,3],"s":" Hi ","none":null,"total":"RM 1,234.50"}`

func TestRulesThatHoldAndTheirOpposites(t *testing.T) {
	s := subjectOf(t, `{"limit":3.5,"tags":["x"]}`, ruleReply)
	for _, assert := range []string{
		`0.1 + 0.2 + 3 == 3.3`, `output.a + output.b + output.n == 3.3`, `sum(output.list) == 3.3`, `sum([]) == 0`,
		`7 / output.whole == 3.5`, `7 / 2 == 3.5`, `100 / output.n * 3 == 100`, `7.5 % 2 == 1.5`, `-7 % 2 == -1`,
		`'é' != '' && 0.10000000000000000001 > 0.1`, `-0.10000000000000000001 < -output.a`, `1e-2 == 0.01`, `.5 == 1 / 2`,
		`output.big != 9007199254740992.0`, `output.big * output.big / output.big == output.big`, `output.huge + 1 > output.huge`,
		`size(output.list) == output.n`, `size(output.list) * 0.5 == 1.5`, `size(output.list) > 2.5`, `3 > output.a`,
		`output.list[output.whole] == 3`, `output.list[size(output.list) - 1] == 3.0`, `output.whole in [1, 2]`, `0.20 in output.list`,
		`output.list == [0.10, 0.2, 3.0]`, `{'k': 1}['k'] == 1`, `'a' in output`, `output.list + [1] == [0.1, 0.2, 3, 1]`,
		`round(2.675, 2) == 2.68`, `round(-2.5) == -3`, `round(output.a, output.n) == 0.1`, `abs(output.a - output.b) == 0.1`,
		`int(3.9) == 3`, `int('4') == 4`, `double(output.n) / 2 == 1.5`, `string(output.a + output.b) == '0.3'`, `type(output.a) == double`,
		`number(output.total) == 1234.5`, `number('1.234,50 €') == 1234.5`, `number('-$9.00') == -9`, `number('RM9.00') == 9`,
		`number('1 234,5') == 1234.5`, `number('(12.50)') == -12.5`, `number('1,234') == 1234`,
		`number('(1.234,50 €)') == -1234.5`, `number('5.00 EUR-') == -5`, `number('EUR-5') == -5`, `number('5 kg') == 5`,
		`output.list.sum() == 3.3`, `max(output.list) == 3`, `output.list.min() == 0.1`, `min(output.b, 1) == 0.2`, `max(0, -output.a) == 0`,
		`floor(-2.5) == -3`, `ceil(-2.5) == -2`, `ceil(output.a) == 1`, `floor(output.n) == 3`,
		`output.s.trim().lowerAscii() + '!' == 'hi!'`, `output.s.matches('H.')`, `matches(output.s, 'H')`, `output.s.indexOf('i') == 2`,
		`['a', 'b'].join('-').replace('-', '+').split('+') == ['a', 'b']`, `'2031-01-01' < '2031-02-01'`,
		`timestamp('2031-01-02T00:00:00Z') - timestamp('2031-01-01T00:00:00Z') == duration('24h')`,
		`output.none == null && !has(output.tax) && output.?tax.orValue(0) == 0`,
		`sum(output.list) <= input.limit && 'x' in input.tags`, `output.list.filter(x, x < 1).all(x, x > 0.05)`,
	} {
		if got := ruleMessage(t, check.Rule{Assert: assert}, s); got != "" {
			t.Errorf("%s: %s", assert, got)
		}
		if got := ruleMessage(t, check.Rule{Assert: "!(" + assert + ")", Message: "no"}, s); got != "no" {
			t.Errorf("the opposite of %s gives %q", assert, got)
		}
	}
}

func TestRuleMessages(t *testing.T) {
	tests := []struct{ assert, message, want string }{
		{`false`, `{{output.s}} makes {{ sum(output.list) }}, {{output.list}}, {{1/3}}, {{output.tax}}`, `" Hi " makes 3.3, [0.1,0.2,3], 0.33333333333333333333, ?`},
		{`sum(output.list.map(x, x)) == output.n`, `must add up`, `must add up (sum(output.list.map(x, x)) is 3.3; output.n is 3)`},
		{`output.a > 0.5`, ``, `must satisfy output.a > 0.5 (output.a is 0.1)`},
		{`output.tax > 0`, `m`, `cannot evaluate output.tax > 0: no such key: tax`},
		{`output.n / 0 == 1`, `m`, `cannot evaluate output.n / 0 == 1: division by zero`},
		{`output.s`, `m`, `cannot evaluate output.s: it is of type string, not true or false`},
		{`output.a < output.none`, `m`, `cannot evaluate output.a < output.none: a number is needed, got null`},
		{`output.none + 1 > 0`, `m`, `cannot evaluate output.none + 1 > 0: a number is needed, got null`},
		{`output.total - 1 > 0`, `m`, `cannot evaluate output.total - 1 > 0: a number is needed, got "RM 1,234.50"`},
		{`max([]) > 0`, `m`, `cannot evaluate max([]) > 0: max wants at least one number`},
		{`number('$1.5 million') > 0`, `m`, `cannot evaluate number('$1.5 million') > 0: "$1.5 million" is not one number`},
		{`number('2.5K') > 0`, `m`, `cannot evaluate number('2.5K') > 0: "2.5K" is not one number`},
		{`sum([output.s]) > 0`, `m`, `cannot evaluate sum([output.s]) > 0: a number is needed, got " Hi "`},
		{`number('2 at 3.50') > 0`, `m`, `cannot evaluate number('2 at 3.50') > 0: "2 at 3.50" is not one number`},
	}
	for _, tt := range tests {
		if got := ruleMessage(t, check.Rule{Assert: tt.assert, Message: tt.message}, subjectOf(t, "", ruleReply)); got != tt.want {
			t.Errorf("%s:\n got %s\nwant %s", tt.assert, got, tt.want)
		}
	}
}

func TestRuleLeavesAMissingKeyToTheSchema(t *testing.T) {
	s := subjectOf(t, "", `{"n":1}`)
	s.Problems = []repair.Problem{{Path: "/total", Check: repair.CheckSchema}}
	if got := ruleMessage(t, check.Rule{Assert: "output.total > 0"}, s); got != "" {
		t.Errorf("got %q beside the schema's problem", got)
	}
	if ruleMessage(t, check.Rule{Assert: "output.n > 1"}, s) == "" {
		t.Error("a rule that is false was not reported with the schema's problem")
	}
}

func TestRulesThatDoNotCompile(t *testing.T) {
	for want, rule := range map[string]check.Rule{
		"needs assert":          {},
		"Syntax error":          {Assert: "output.a =="},
		"unknown name 'total'":  {Assert: "total > 0"},
		"true or false":         {Assert: "1 + 1"},
		"missing closing )":     {Assert: "input.matches('(')"},
		"message: unknown name": {Assert: "true", Message: "{{total}}"},
		"{{ has no }}":          {Assert: "true", Message: "{{output"},
		"JSON Pointer":          {Assert: "true", Path: "total"},
	} {
		if _, err := rule.Compile(); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("%+v: got %v, want %s", rule, err, want)
		}
	}
}

// ruleInvoice has n lines, and an input of about 100 bytes for each.
func ruleInvoice(t testing.TB, n int) *repair.Subject {
	var input strings.Builder
	lines := make([]string, n)
	for i := range lines {
		fmt.Fprintf(&input, "Spare part number %d, packed and shipped from the northern warehouse as ordered, at the price of 1.25\n", i)
		lines[i] = fmt.Sprintf(`{"description":"spare part number %d","quantity":2,"amount":1.25}`, i)
	}
	return subjectOf(t, input.String(), fmt.Sprintf(`{"lines":[%s],"total":%d.0e-2}`, strings.Join(lines, ","), 250*n))
}

const ruleTotal = `sum(output.lines.map(l, l.quantity * l.amount)) == output.total`

func TestRuleCostLimit(t *testing.T) {
	s := ruleInvoice(t, 10_000)
	for _, linear := range []string{
		ruleTotal, `output.lines.all(l, l.description.matches('^[a-z ]+[0-9]+$') && size(output.lines) > 0 && input != '')`,
		`input.lowerAscii().contains('spare') && size(input.split('\n')) > 0 && !input.matches('(?i)credit note')`,
	} {
		if got := ruleMessage(t, check.Rule{Assert: linear}, s); got != "" {
			t.Errorf("%s: %s", linear, got)
		}
	}
	for _, costly := range []string{
		`output.lines.all(a, output.lines.all(b, !input.contains('Z')))`,
		`size(input.replace('', input)) > 0`,
		`output.lines.map(l, input).join() != ''`,
		`input.matches('[a-z ]{1000}x')`,
		`size(['a']` + strings.Repeat(`.map(x, x + x)`, 40) + `) > 0`,
		`[[1]]` + strings.Repeat(`.map(x, x + x)`, 40) + `.all(x, !(2 in x))`,
		`['a']` + strings.Repeat(`.map(x, {'a': x, input: x})`, 40) + `.all(x, x == x)`,
	} {
		if got := ruleMessage(t, check.Rule{Assert: costly}, s); !strings.Contains(got, "cost limit") {
			t.Errorf("%.60s: got %q, want the cost limit", costly, got)
		}
	}
	if got := ruleMessage(t, check.Rule{Assert: `[1.1]` + strings.Repeat(`.map(x, x * x)`, 40) + `[0] > 0`}, s); !strings.Contains(got, "too many digits") {
		t.Errorf("repeated squaring gives %q", got)
	}
}

func TestRuleSumsAgreeWithCents(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		var amounts []string
		total := 0
		for _, cents := range rapid.SliceOf(rapid.IntRange(-1e15, 1e15)).Draw(t, "cents") {
			amounts, total = append(amounts, fmt.Sprintf("%de-2", cents)), total+cents
		}
		off := rapid.IntRange(-1, 1).Draw(t, "off")
		s := subjectOf(t, "", fmt.Sprintf(`{"amounts":[%s],"total":%de-2}`, strings.Join(amounts, ","), total+off))
		if got := ruleMessage(t, check.Rule{Assert: "sum(output.amounts) == output.total"}, s); (got == "") != (off == 0) {
			t.Fatalf("a total off by %d cents gives %q", off, got)
		}
	})
}

func TestNumbersAreEqualHoweverSpelt(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		plain := rapid.StringMatching(`-?(0|[1-9]\d{0,11})\.\d{1,20}`).Draw(t, "number")
		s := subjectOf(t, "", fmt.Sprintf(`{"plain":%s,"other":%[1]se0}`, plain))
		if got := ruleMessage(t, check.Rule{Assert: "output.plain == output.other"}, s); got != "" {
			t.Fatal(got)
		}
	})
}

func benchmarkOnInvoices(b *testing.B, c repair.Check) {
	for _, n := range []int{10, 1000, 10_000} {
		b.Run(fmt.Sprint(n, "-lines"), func(b *testing.B) {
			s := ruleInvoice(b, n)
			b.ReportAllocs()
			for b.Loop() {
				if found, err := c.Check(b.Context(), s); err != nil || found.Problems != nil {
					b.Fatal(found.Problems, err)
				}
			}
		})
	}
}

func BenchmarkRules(b *testing.B) { benchmarkOnInvoices(b, ruleSet(b, check.Rule{Assert: ruleTotal})) }
