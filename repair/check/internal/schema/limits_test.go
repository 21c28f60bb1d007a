package schema

import (
	"strings"
	"testing"
)

// Each of these would take hours, or all memory, without the limits and the memo.
func TestCostlyValues(t *testing.T) {
	const twoWays = `{"anyOf":[{"type":"array","items":{"$ref":"#"},"minItems":1},{"type":"array","items":{"$ref":"#"}},{"type":"null"}]}`
	expression := `{"oneOf":[{"type":"number"},` + joined(8,
		`{"type":"object","properties":{"args":{"items":{"$ref":"#"}},"op":{"const":%d}},"required":["op"],"unevaluatedProperties":false}`) + `]}`
	fanOut := func(keyword, last string) string {
		return `{"$ref":"#/$defs/0","unevaluatedProperties":false,"$defs":{"60":` + last + `,` +
			joined(60, `"%d":{"`+keyword+`":[{"$ref":"#/$defs/%[2]d"},{"$ref":"#/$defs/%[2]d"}]}`) + `}}`
	}
	stall := `"` + strings.Repeat("a", 60) + `!"`
	tests := []struct{ name, schema, value, want string }{
		{"recursive anyOf", twoWays, nested(120, "[", "null", "]"), ""},
		{"recursive anyOf fails deep down", twoWays, nested(120, "[", "1", "]"), strings.Repeat("/0", 120) + ": expected an array or null, got 1"},
		{"expression tree", expression, nested(60, `{"op":7,"args":[1,`, "2", "]}"), ""},
		{"expression tree fails deep down", expression, nested(60, `{"op":7,"args":[1,`, `{"op":9}`, "]}"), "/args/1/op: expected 0 or 1 or"},
		{"allOf fans out", fanOut("allOf", `{"properties":{"a":true}}`), `{"a":1}`, ""},
		{"allOf fans out and fails", fanOut("allOf", `{"type":"null"}`), `1`, "expected null, got 1"},
		{"anyOf fans out and fails", fanOut("anyOf", `{"type":"null"}`), `1`, "expected null, got 1"},
		{"many unique items", `{"uniqueItems":true}`, "[" + joined(100_000, `{"n":%d}`) + "]", ""},
		{"numbers that round alike", `{"uniqueItems":true}`, "[" + joined(20_000, `1.00000000000000000000%d1`) + "]", ""},
		{"huge enum", `{"items":{"enum":[` + joined(50_000, `"v%d"`) + `]}}`, "[" + joined(50_001, `"v%d"`) + "]", `more, got "v50000"`},
		{"work beyond the limit", `{"not":{"items":{"allOf":[` + joined(2000, `{"minimum":-%d}`) + `]}}}`, "[" + joined(20_000, "1") + "]", "too complex"},
		{"catastrophic pattern under not", `{"items":{"not":{"pattern":"^(?=(a|aa)+$)"}}}`, "[" + joined(1000, stall) + "]", "takes too long"},
		{"catastrophic only when backtracking", `{"pattern":"^(a+)+$"}`, stall, "expected a string matching"},
	}
	for _, tt := range tests {
		t.Run(tt.name, func(t *testing.T) {
			got := judge(t, tt.schema, tt.value)
			if !strings.Contains(got, tt.want) || strings.Contains(got, "\n") || tt.want == "" && got != "" {
				t.Errorf("got %.1000s\nwant one problem with %q", got, tt.want)
			}
		})
	}
}

func TestPatternTimeIsSummed(t *testing.T) {
	for _, schema := range []string{`{"not":{"pattern":"a"}}`, `{"format":"regex"}`} {
		r := &run{steps: baseSteps, patternTime: maxPatternTime + 1}
		if r.apply(compile(t, schema).root, "b", nil); r.gaveUp == nil {
			t.Errorf("%s went on after its time", schema)
		}
	}
}

func TestLoopThatCompilesFailsClosed(t *testing.T) {
	const loop = `{"properties":{"a":{"$ref":"#/$defs/back"}},"if":{"$ref":"#/$defs/back"},"$defs":{"back":{"$ref":"#"}}}`
	if got := judge(t, loop, `1`); !strings.Contains(got, "without end") {
		t.Errorf("got %q", got)
	}
}

func TestProblemsAreCappedTheSameEachTime(t *testing.T) {
	value := "{" + joined(5000, `"k%d":1`) + "}"
	first := judge(t, `{"additionalProperties":false}`, value)
	if n := strings.Count(first, "\n") + 1; n != maxProblems || first != judge(t, `{"additionalProperties":false}`, value) {
		t.Errorf("got %d problems, or other ones the second time", n)
	}
}

func TestCompilingStopsAtItsDeadline(t *testing.T) {
	const text = `{"type":"null"}`
	doc, err := prepare([]byte(text), parse(t, text))
	if err != nil {
		t.Fatal(err)
	}
	doc.deadline = compileDeadline{}
	if _, err := doc.compile(); err == nil || !strings.Contains(err.Error(), errTooSlow.Error()) {
		t.Errorf("got %v", err)
	}
}
