package schema

import (
	"strings"
	"testing"
)

func TestIgnored(t *testing.T) {
	const seven = `"$schema":"http://json-schema.org/draft-07/schema#",`
	tests := []struct{ name, schema, want string }{
		{"misspelling", `{"properties":{"a":{"minLenght":1}}}`, `"minLenght" at #/properties/a is ignored: did you mean "minLength"?`},
		{"snake case", `{"additional_properties":false}`, `did you mean "additionalProperties"?`},
		{"swapped letters", `{"tpye":"string"}`, `did you mean "type"?`},
		{"nullable", `{"type":"string","nullable":true}`, `add "null" to the type`},
		{"unknown format", `{"format":"datetime"}`, `did you mean "date-time"?`},
		{"format of a number", `{"type":"integer","format":"date"}`, `it applies to a string`},
		{"beside a reference", `{` + seven + `"$ref":"#/definitions/a","title":"t","maxLength":1,"definitions":{"a":{}}}`, `"maxLength" at # is ignored: up to draft 7`},
		{"of a later draft", `{` + seven + `"prefixItems":[{}]}`, `does not have it`},
		{"of another type", `{"type":"array","minLength":1}`, `it applies to a string, and the type here is an array`},
		{"then alone", `{"then":{}}`, `it needs "if"`},
		{"additionalItems after prefixItems", `{"prefixItems":[{}],"additionalItems":false}`, `use "items"`},
		{"a key outside properties", `{"type":"object","name":{"type":"string"}}`, `move it into "properties"`},
		{"behind a reference", `{"$ref":"#/components/a","components":{"a":{"requierd":["a"]}}}`, `at #/components/a`},

		{"keys and data are no keywords", `{"properties":{"nullable":{"default":{"tpye":1}}}}`, ""},
		{"extensions", `{"x-kubernetes-int-or-string":true,"format":"int-or-string","_comment":"c","nullable":false}`, ""},
		{"Pydantic", `{"title":"t","discriminator":{"propertyName":"k"},"contentSchema":{"type":"integer"},"format":"password","writeOnly":true}`, ""},
		{"Zod", `{"id":"a","type":"string","format":"cuid2","pattern":"^[0-9a-z]+$","readOnly":true}`, ""},
	}
	for _, tt := range tests {
		t.Run(tt.name, func(t *testing.T) {
			got := compile(t, tt.schema).Ignored
			if len(got) != min(len(tt.want), 1) || !strings.Contains(strings.Join(got, ""), tt.want) {
				t.Errorf("got %q, want %q", got, tt.want)
			}
		})
	}
}
