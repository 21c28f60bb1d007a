package task_test

import (
	"encoding/json"
	"strings"
	"testing"

	"github.com/emend/emend/internal/shareddata"
	"github.com/emend/emend/repair/task"
)

// loadSays checks that a task loads if want is empty, and otherwise that its error holds want.
func loadSays(t *testing.T, keys, want string) {
	t.Helper()
	_, err := task.Parse("t.yaml", []byte("name: t\n"+keys), task.Env{})
	if (err == nil) != (want == "") || err != nil && !strings.Contains(err.Error(), want) {
		t.Errorf("%s:\n got %v\nwant %q", keys, err, want)
	}
}

func TestSchemaThatChecksNothingIsAnError(t *testing.T) {
	for schema, want := range map[string]string{
		`{seller: string, total: number}`:            `t.yaml:2: schema: it checks no key, as "seller"`,
		`{title: string, description: string}`:       `"description" is taken for a keyword`,
		`{seller: {type: string}}`:                   `move it into "properties"`,
		`{seller: Acme, total: 12.5}`:                `"seller" is ignored`,
		`{type: object, seller: {type: string}}`:     `move it into "properties"`,
		`{type: object, propertes: {a: {}}}`:         `did you mean "properties"`,
		`{name: bill, schema: {type: object}}`:       `without a wrapper`,
		`{$defs: {bill: {type: object}}}`:            `name one with "$ref"`,
		`{description: a bill}`:                      `only has notes`,
		`{type: array, items: {seller: string}}`:     `checks no key at #/items, as "seller"`,
		`{type: string, total: number}`:              `checks no key`,
		`{}`:                                         ``,
		`true`:                                       ``,
		`{type: object, description: any keys}`:      ``,
		`{type: string, minLenght: 1}`:               ``,
		`{properties: {a: {description: anything}}}`: ``,
	} {
		loadSays(t, "schema: "+schema, want)
	}
}

func TestRealSchemasLoadAsTasks(t *testing.T) {
	type row struct {
		Name   string
		Schema json.RawMessage
	}
	for _, r := range shareddata.Rows[row](t, "data/schemas.jsonl") {
		if _, err := task.Parse(r.Name, []byte(`{"name":"t","schema":`+string(r.Schema)+`}`), task.Env{}); err != nil {
			t.Error(err)
		}
	}
}

const closedBill = `schema:
  additionalProperties: false
  properties:
    total: {type: number}
    lines: {type: array, items: {$ref: "#/$defs/line"}}
    first: {anyOf: [{$ref: "#/$defs/line"}, {type: "null"}]}
    either: {anyOf: [{$ref: "#/$defs/line"}, {type: object}]}
    merged: {allOf: [{properties: {a: {}}}, {properties: {b: {}}}], unevaluatedProperties: false}
    rates: {additionalProperties: {type: number}}
  $defs:
    line: {type: object, additionalProperties: false, properties: {amount: {type: number}}}
`

func TestRuleOnAKeyThatNoReplyHasIsAnError(t *testing.T) {
	for assert, want := range map[string]string{
		`output.totl > 0`:                                 `rule 1: output.totl: the schema has no "totl" there`,
		`!has(output.totl)`:                               `did you mean "total"?`,
		`output['totl'] > 0`:                              `"totl"`,
		`output.?totl.orValue(0) == 0`:                    `"totl"`,
		`output.lines.all(l, l.amont > 0)`:                `output.lines.*.amont`,
		`output.lines.filter(l, true).all(m, m.cost > 0)`: `"cost"`,
		`output.?lines.orValue([]).all(l, l.cost > 0)`:    `"cost"`,
		`output.lines[0].cost > 0`:                        `"cost"`,
		`output.lines.amount > 0`:                         `but a list`,
		`output.first.cost > 0`:                           `"cost"`,
		`output.total.net > 0`:                            `"net"`,
		`output.merged.c > 0`:                             `"c"`,

		`sum(output.lines.map(l, l.amount)) == output.total`:     ``,
		`output.merged.a == output.merged.b`:                     ``,
		`output.rates.eur > 0 && output.rates.all(k, k != '')`:   ``,
		`output.either.cost > 0`:                                 ``,
		`input.lines.all(output, output.cost > 0)`:               ``,
		`output.lines.map(l, {'c': l.amount}).all(l, l.c > 0)`:   ``,
		`output.all(key, output[key] != null) && input.totl > 0`: ``,
	} {
		loadSays(t, closedBill+`rules: [{assert: "`+assert+`"}]`, want)
	}
	loadSays(t, closedBill+`rules: [{assert: "true", message: "{{output.totl}}"}]`, `"totl"`)
	loadSays(t, closedBill+`rules: [{assert: "true", path: /totl}]`, `"totl"`)
	loadSays(t, closedBill+`flag: {when: output.totl > 9}`, `flag: output.totl`)
	loadSays(t, closedBill+`grounded: [/lines/*/amont]`, `did you mean "amount"?`)
	loadSays(t, "schema: {additionalProperties: false}\ngrounded: [/a]", `matches nothing`)
	loadSays(t, "labels: [a, b]\n"+`rules: [{assert: "output.label == 'a'"}]`, `plain text`)
}

func TestRuleOnAnUndeclaredKeyWarns(t *testing.T) {
	loaded := parse(t, numbered+`rules: [{assert: output.m > 0}]`)
	if len(loaded.Warnings) != 1 || !strings.Contains(loaded.Warnings[0], `t.yaml:3: rule 1: output.m`) {
		t.Errorf("the warnings are %q", loaded.Warnings)
	}
}
