package task_test

import (
	"fmt"
	"strings"
	"testing"

	"github.com/emend/emend/repair/task"
)

func TestWhatNewcomersTypeGetsItsCure(t *testing.T) {
	const start = "name: t\nschema: {properties: {n: {type: number}, s: {type: string}, l: {type: array}}}\n"
	rule := func(source string) string { return "rules:\n- assert: '" + source + "'" }
	for keys, want := range map[string]string{
		"prompt: Extract.":                 `did you mean "instructions"?`,
		"max_retries: 2":                   `did you mean "attempts" under "budget"?`,
		"properties: {}":                   `belongs under "schema"`,
		"rules: [{expr: x}]":               `did you mean "assert"?`,
		"rules: [output.n > 0]":            "its keys are assert, message, path",
		"grounded: /n":                     "put its items in [ ]",
		"instructions: Note: be exact":     `put text that has ": " in quotes`,
		"rules:\n\t- assert: x":            "indent with spaces",
		`instructions: "Read {text}"`:      "{text} is sent as it is",
		`template: "{{input}}"`:            "write {{.input}}, with the dot",
		`template: "{{ subject }}"`:        "{{.fields.subject}}",
		`template: "{{.input.subject}}"`:   "write {{.fields.subject}}",
		`template: "{% if a %}{{.input}}"`: "write {{if .fields.NAME}}",

		rule("output.n > 0 and output.n < 5"):     "write && for and",
		rule(`output.s == "a and b" OR output.n`): "write || for or",
		rule("not has(output.n)"):                 "write ! for not",
		rule("output.n = 1"):                      "write == to compare",
		rule("output.n is not None"):              "!= null",
		rule("output.s != None"):                  "write null",
		rule("len(output.l) > 0"):                 "write size(x)",
		rule("output.l.length > 0"):               "size(list)",
		rule("output.l.every(x => x > 0)"):        "list.all(x, x > 0)",
		rule("0 < output.n < 5"):                  "a < b && b < c",
		rule("n > 0"):                             "output.n",
	} {
		loaded, err := task.Parse("t.yaml", []byte(start+keys), task.Env{})
		said := fmt.Sprint(err)
		if err == nil {
			said = fmt.Sprint(loaded.Warnings)
		}
		if !strings.Contains(said, want) {
			t.Errorf("%s\ngives %s, want %q", keys, said, want)
		}
	}
}
