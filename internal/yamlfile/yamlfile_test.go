package yamlfile_test

import (
	"encoding/json"
	"fmt"
	"strings"
	"testing"

	"github.com/emend/emend/budget"
	"github.com/emend/emend/internal/yamlfile"
)

type settings struct {
	Name   string          `json:"name,omitempty"`
	Labels []string        `json:"labels,omitempty"`
	Budget budget.Spec     `json:"budget,omitzero"`
	Raw    json.RawMessage `json:"raw,omitempty"`
}

func TestDecode(t *testing.T) {
	tests := []struct{ name, file, want string }{
		{"nothing", "# only a comment\n", `{}`},
		{"BOM and CRLF", "\uFEFFname: |\r\n  a\r\n  b\r\nlabels:\r\n- c\r\n", `{"name":"a\nb\n","labels":["c"]}`},
		{"order and spelling", "raw:\n  z: 1.10\n  a: [12345678901234567890123, 1e3, .5, 200_000]\n", `{"raw":{"z":1.10,"a":[12345678901234567890123,1e3,0.5,200000]}}`},
		{"dates and codes stay text", "raw: [2031-05-04, 007, no, '5', False, ~]", `{"raw":["2031-05-04","007","no","5",false,null]}`},
		{"text as written", "labels: [1.0, True, yes, 1_000, +1]", `{"labels":["1.0","True","yes","1_000","+1"]}`},
		{"money and time", "budget: {usd: 0.1, timeout: 90s}", `{"budget":{"usd":0.1,"timeout":"1m30s"}}`},
		{"JSON that is no YAML", "{\n\t\"name\": \"\\ud83d\\ude00\",\n\t\"raw\": { \"a\": 1 }\n}", `{"name":"😀","raw":{"a":1}}`},
		{"aliases and merges", "raw:\n  a: &a {x: 1, y: 2}\n  b: {<<: [*a, *a], y: 3}\n  c: *a\n", `{"raw":{"a":{"x":1,"y":2},"b":{"x":1,"y":3},"c":{"x":1,"y":2}}}`},
		{"document markers", "---\nname: a\n---\n", `{"name":"a"}`},
	}
	for _, tt := range tests {
		t.Run(tt.name, func(t *testing.T) {
			var s settings
			if _, err := yamlfile.Decode("f", []byte(tt.file), &s); err != nil {
				t.Fatal(err)
			}
			if got, _ := json.Marshal(s); string(got) != tt.want {
				t.Errorf("got %s, want %s", got, tt.want)
			}
		})
	}
}

// multiplied is a file in which each level uses the one before eight times.
func multiplied(level string) string {
	file := "raw:\n- &a0 {k: v}\n"
	for i := range 30 {
		file += fmt.Sprintf("- &a%d "+level+"\n", i+1, strings.Repeat(fmt.Sprintf("*a%d,", i), 8))
	}
	return file
}

func TestDecodeRefuses(t *testing.T) {
	tests := []struct{ file, want string }{
		{"name: a\nbudgte: {}", `f:2: unknown key "budgte"; did you mean "budget"?`},
		{"{\n\"name\": \"a\",\n\"budget\": {\n\"max_attempts\": 1}}", `f:4: unknown key "max_attempts"; did you mean "attempts"?`},
		{"colour: red", `f:1: unknown key "colour"; the keys here are name, labels, budget, raw`},
		{"name: a\n\nname: b", `f:3: duplicate key "name"`},
		{"{\"raw\": {\"a\": 1,\n\"a\": 2}}", `f:2: duplicate key "a"`},
		{"labels:\n- a\n- {b: c}", `f:3: labels.1: want text, got a map of keys`},
		{"labels: a", `f:1: labels: want a list, got text`},
		{"budget:\n  attempts: 1.5", `f:2: budget.attempts: want a whole number, got 1.5`},
		{"budget:\n  tokens: 99999999999999999999", `f:2: budget.tokens: the number is too large`},
		{"budget:\n  timeout: 30", `f:2: budget.timeout: want a duration with its unit`},
		{"budget:\n  usd: lots", `f:2: budget.usd: want a number of dollars`},
		{"- a", `f:1: the file: want a map of keys, got a list`},
		{"name: a\nlabels: b: c", `f:2: not valid YAML or JSON: mapping values`},
		{"name: \xff", `f: not valid YAML or JSON`},
		{"name: !output.ok", `f:1: unknown tag "!output.ok"`},
		{"name: {{a}}", `f:1: a key must be text`},
		{"name: a\n---\nname: b", `f:2: a second document`},
		{"raw: &a [*a]", "levels deep"},
		{"raw: &a {<<: *a}", "levels deep"},
		{strings.Repeat("[", 300) + strings.Repeat("]", 300), "levels deep"},
		{multiplied("[%s]"), "once its aliases are expanded"},
		{multiplied("{<<: [%s]}"), "once its aliases are expanded"},
		{strings.Repeat(" ", yamlfile.MaxSize+1), "f: larger than the limit of 2 MiB"},
	}
	for _, tt := range tests {
		if _, err := yamlfile.Decode("f", []byte(tt.file), new(settings)); err == nil || !strings.Contains(err.Error(), tt.want) {
			t.Errorf("Decode(%.60q) = %v, want %s", tt.file, err, tt.want)
		}
	}
}

func TestErrorfFindsTheLine(t *testing.T) {
	f, err := yamlfile.Decode("f", []byte("# top\nname: |\n  a\nlabels:\n  - x\n  - y\nraw:\n  a/b: 1\n"), new(settings))
	if err != nil {
		t.Fatal(err)
	}
	for pointer, line := range map[string]int{"": 1, "/name": 2, "/labels": 4, "/labels/1": 6, "/raw/a~1b": 8, "/raw/absent": 7} {
		if got, want := f.Errorf(pointer, "bad %d", 1).Error(), fmt.Sprintf("f:%d: bad 1", line); got != want {
			t.Errorf("Errorf(%q) = %q, want %q", pointer, got, want)
		}
	}
}
