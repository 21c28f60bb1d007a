package schema

import (
	"encoding/json"
	"math/rand/v2"
	"reflect"
	"strings"
	"testing"

	"github.com/santhosh-tekuri/jsonschema/v5"

	"github.com/emend/emend/internal/jsonvalue"
	"github.com/emend/emend/repair"
)

// In these templates S is a schema and V a value.
var (
	schemaLeaves = strings.Fields(`"type":"integer" "type":["string","null"] "type":"object" "type":"array" "minimum":1 "exclusiveMaximum":2.5
		"multipleOf":0.5 "minLength":2 "pattern":"^a" "required":["a"] "maxProperties":1 "minItems":2 "uniqueItems":true
		"dependentRequired":{"a":["b"]} "additionalProperties":false "unevaluatedProperties":false "unevaluatedItems":false`)
	schemaBranches = strings.Fields(`"const":V "enum":[V,V] "not":S "allOf":[S,S] "anyOf":[S,S] "oneOf":[S,S] "if":S,"then":S,"else":S
		"properties":{"a":S,"b":S} "properties":{"a":{"$ref":"#"}} "patternProperties":{"^[bc]":S} "additionalProperties":S "propertyNames":S
		"items":S "items":{"$ref":"#"} "prefixItems":[S] "contains":S "contains":S,"maxContains":1 "dependentSchemas":{"a":S}
		"unevaluatedProperties":S "unevaluatedItems":S`)
	valueLeaves   = strings.Fields(`null true 0 -0 1 1.0 2.5 25e-1 0.3 "" "a" "ba" [] {}`)
	valueBranches = strings.Fields(`[V] [V,V] [V,V,V] {"a":V} {"a":V,"b":V} {"b":V,"c":V,"d":V}`)
)

type generator struct{ *rand.Rand }

func (g generator) fill(leaves, branches []string, depth int) string {
	if depth == 0 || g.IntN(4) == 0 {
		return leaves[g.IntN(len(leaves))]
	}
	text := branches[g.IntN(len(branches))]
	for _, before := range []string{":", "[", ","} {
		for strings.Contains(text, before+"S") || strings.Contains(text, before+"V") {
			text = strings.Replace(text, before+"S", before+g.schema(depth-1), 1)
			text = strings.Replace(text, before+"V", before+g.fill(valueLeaves, valueBranches, depth-1), 1)
		}
	}
	return text
}

func (g generator) schema(depth int) string {
	keywords := map[string]json.RawMessage{}
	for range 1 + g.IntN(3) {
		if err := json.Unmarshal([]byte("{"+g.fill(schemaLeaves, schemaBranches, depth)+"}"), &keywords); err != nil {
			panic(err)
		}
	}
	text, _ := json.Marshal(keywords)
	return string(text)
}

func TestAgreesWithTheLibrary(t *testing.T) {
	g := generator{rand.New(rand.NewPCG(1, 2))}
	verdicts := map[bool]int{}
	for range 120 {
		text := g.schema(3)
		ours, theirs := compile(t, text), jsonschema.MustCompileString(rootURL, text)
		for range 40 {
			value := g.fill(valueLeaves, valueBranches, 3)
			data := parse(t, value)
			problems := ours.Validate(data)
			if want := theirs.Validate(data); (want == nil) != (len(problems) == 0) {
				t.Fatalf("%s\n%s\ngot %v, want %v", text, value, problems, want)
			}
			checkProblems(t, ours, data, problems)
			verdicts[len(problems) == 0]++
		}
	}
	if verdicts[true] < 600 || verdicts[false] < 600 {
		t.Errorf("one-sided sample: %v", verdicts)
	}
}

// checkProblems asserts what holds for every list of problems.
func checkProblems(t *testing.T, s *Schema, data any, problems []repair.Problem) {
	t.Helper()
	for _, p := range problems {
		parent := p.Path[:max(strings.LastIndex(p.Path, "/"), 0)]
		if _, ok := jsonvalue.At(data, parent); !ok || p.Message == "" || len(p.Message) > 1500 || p.Check != repair.CheckSchema {
			t.Fatalf("%s: bad problem %+v", s.JSON, p)
		}
	}
	if again := s.Validate(data); len(problems) > maxProblems || !reflect.DeepEqual(again, problems) {
		t.Fatalf("%s: got %v, then %v", s.JSON, problems, again)
	}
}

func FuzzValidate(f *testing.F) {
	f.Add(invoiceSchema, invoice)
	f.Add(pets, `{"kind":"dog"}`)
	f.Add(`{"$dynamicAnchor":"a","items":{"$dynamicRef":"#a"},"pattern":"(?<=a)\\1"}`, `[["a"]]`)
	g := generator{rand.New(rand.NewPCG(3, 4))}
	for range 20 {
		f.Add(g.schema(2), g.fill(valueLeaves, valueBranches, 2))
	}
	f.Fuzz(func(t *testing.T, schema, value string) {
		s, schemaErr := Compile([]byte(schema))
		_, data, valueErr := jsonvalue.Parse(value)
		if schemaErr != nil || valueErr != nil {
			return
		}
		checkProblems(t, s, data, s.Validate(data))
		if opposite, err := Compile([]byte(`{"not":` + schema + `}`)); err == nil && !strings.Contains(schema, "$") {
			if len(s.Validate(data)) == 0 && len(opposite.Validate(data)) == 0 {
				t.Errorf("%s passes both %s and its negation", value, schema)
			}
		}
	})
}
