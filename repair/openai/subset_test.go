package openai

import (
	"encoding/json"
	"slices"
	"strings"
	"testing"

	"github.com/santhosh-tekuri/jsonschema/v5"

	"github.com/emend/emend/internal/shareddata"
)

// The cases rewrite a required property, a, of a root with one definition.
func TestSubset(t *testing.T) {
	tests := []struct {
		name     string
		subset   subset
		in, want string
	}{
		{"keeps choices exactly", strict, `{"type":"integer","const":9007199254740993}`, `{"type":"integer","const":9007199254740993}`},
		{"describes annotations", strict, `{"type":"string","description":"Why","minLength":10,"default":"x"}`, `{"type":"string","description":"Why (default: \"x\")"}`},
		{"types a choice", strict, `{"enum":["x"]}`, `{"enum":["x"],"type":"string"}`},
		{"turns oneOf to anyOf", strict, `{"oneOf":[{"type":"string"},{"type":"null"}]}`, `{"anyOf":[{"type":"string"},{"type":"null"}]}`},
		{"frees a reference of siblings", strict, `{"$ref":"#/definitions/d","description":"D"}`, `{"anyOf":[{"$ref":"#/$defs/d"}],"description":"D"}`},
		{
			"makes optional keys nullable, in order", strict,
			`{"type":"object","properties":{"z":{"type":"string"},"format":{"const":"x"}}}`,
			`{"type":"object","properties":{"z":{"type":["string","null"]},"format":{"anyOf":[{"const":"x","type":"string"},{"type":"null"}]}},"required":["z","format"],"additionalProperties":false}`,
		},
		{"leaves a grammar no bounds to force", loose, `{"type":"string","maxLength":3,"pattern":"^a$","description":"D"}`, `{"type":"string"}`},
		{"keeps a map in a grammar", loose, `{"type":"object","additionalProperties":{"type":"number"}}`, `{"type":"object","additionalProperties":{"type":"number"}}`},
		{"cannot close a map", strict, `{"type":"object","additionalProperties":{"type":"number"}}`, ""},
		{"cannot close a bare object", strict, `{"type":"object"}`, ""},
		{"cannot type anything", strict, `{}`, ""},
		{"cannot drop keys that allOf brings", loose, `{"properties":{"x":{}},"allOf":[{"properties":{"y":{}}}]}`, ""},
		{"cannot drop a required key", loose, `{"properties":{"x":{}},"required":["y"]}`, ""},
		{"cannot take a tuple", loose, `{"type":"array","items":[{"type":"string"}]}`, ""},
		{"cannot follow a deep reference", strict, `{"$ref":"#/properties/a"}`, ""},
		{"cannot nest without end", loose, strings.Repeat(`{"items":`, 900) + `{}` + strings.Repeat(`}`, 900), ""},
	}
	for _, tt := range tests {
		t.Run(tt.name, func(t *testing.T) {
			root := `{"type":"object","properties":{"a":` + tt.in + `},"required":["a"],"definitions":{"d":{"type":"string"}}}`
			out, ok := tt.subset.of(parseNode([]byte(root)), tt.subset == strict)
			got := string(parseNode(parseNode(out.schema).get("properties")).get("a"))
			if ok != (tt.want != "") || ok && got != tt.want {
				t.Errorf("got %s, %t; want %s", got, ok, tt.want)
			}
		})
	}
}

func TestSubsetsOfRealSchemas(t *testing.T) {
	fits := map[subset]int{}
	for _, row := range shareddata.Rows[struct {
		Name   string
		Schema json.RawMessage
	}](t, "data/schemas.jsonl") {
		for _, s := range []subset{loose, strict} {
			out, ok := s.of(parseNode([]byte(row.Schema)), s == strict)
			if !ok {
				continue
			}
			fits[s]++
			if _, err := jsonschema.CompileString("mem:///subset.json", string(out.schema)); err != nil && s == loose {
				t.Errorf("%s: %v", row.Name, err)
			}
			if s == strict {
				checkStrict(t, row.Name, parseNode(out.schema))
			}
		}
	}
	if t.Log(fits); fits[strict] < 100 || fits[loose] < fits[strict] {
		t.Errorf("too few schemas fit: %v", fits)
	}
}

func checkStrict(t *testing.T, name string, n node) {
	var keys []string
	for _, m := range n {
		switch m.name {
		case "properties", "$defs":
			for _, p := range parseNode(m.value) {
				if checkStrict(t, name, parseNode(p.value)); m.name == "properties" {
					keys = append(keys, p.name)
				}
			}
		case "anyOf":
			for _, branch := range decode[[]json.RawMessage](m.value) {
				checkStrict(t, name, parseNode([]byte(branch)))
			}
		case "items":
			checkStrict(t, name, parseNode(m.value))
		case "type", "enum", "const", "$ref", "description", "required", "additionalProperties":
		default:
			t.Errorf("%s: %s was kept", name, m.name)
		}
	}
	closed := string(n.get("additionalProperties")) == "false"
	if !slices.Equal(keys, decode[[]string](n.get("required"))) || keys != nil && !closed || n.has("$ref") && len(n) > 1 {
		t.Errorf("%s: %s is not strict", name, encode(n))
	}
}
