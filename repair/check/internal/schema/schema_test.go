package schema

import (
	"encoding/json"
	"fmt"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"strings"
	"sync"
	"testing"

	"github.com/emend/emend/internal/jsonvalue"
)

func parse(t testing.TB, text string) any {
	t.Helper()
	_, data, err := jsonvalue.Parse(text)
	if err != nil {
		t.Fatalf("%.100s: %v", text, err)
	}
	return data
}

func compile(t testing.TB, text string) *Schema {
	t.Helper()
	s, err := Compile([]byte(text))
	if err != nil {
		t.Fatalf("%.100s: %v", text, err)
	}
	return s
}

// judge returns the problems of value, one to a line.
func judge(t testing.TB, schema, value string) string {
	t.Helper()
	var lines []string
	for _, p := range compile(t, schema).Validate(parse(t, value)) {
		lines = append(lines, strings.TrimPrefix(p.Path+": "+p.Message, ": "))
	}
	return strings.Join(lines, "\n")
}

// joined joins n copies of format, in which %[1]d is the index and %[2]d the next.
func joined(n int, format string) string {
	parts := make([]string, n)
	for i := range parts {
		parts[i] = fmt.Sprintf(format+"%[3]s", i, i+1, "")
	}
	return strings.Join(parts, ",")
}

func nested(depth int, open, core, end string) string {
	return strings.Repeat(open, depth) + core + strings.Repeat(end, depth)
}

const pets = `{"oneOf":[{"$ref":"#/$defs/cat"},{"$ref":"#/$defs/dog"}],"$defs":{
	"cat":{"type":"object","properties":{"kind":{"const":"cat"},"lives":{"type":"integer"}},"required":["kind"]},
	"dog":{"type":"object","properties":{"kind":{"const":"dog"},"age":{"type":"integer"}},"required":["kind","age","name"]}}}`

func TestProblems(t *testing.T) {
	tests := []struct{ name, schema, value, want string }{
		{"type", `{"type":["integer","null"]}`, `"42"`, `expected an integer or null, got the string "42"`},
		{"a whole decimal is an integer", `{"type":"integer"}`, `1.0e2`, ``},
		{"missing keys", `{"required":["b","a/c"],"properties":{"b":{"enum":["5%",{"x":1}]}}}`, `{}`,
			"/a~1c: required key is missing\n" + `/b: required key is missing; expected one of "5%", {"x":1}`},
		{"a key required twice", `{"required":["a"],"properties":{"a":{"type":"null"}},"allOf":[{"required":["a"]}]}`, `{}`,
			`/a: required key is missing; expected null`},
		{"extra keys", `{"additionalProperties":false}`, `{"é x":1,"":2}`,
			"/: unexpected key \"\": the schema does not allow it here\n/é x: unexpected key \"é x\": the schema does not allow it here"},
		{"dependent key", `{"dependentRequired":{"a":["b"]}}`, `{"a":1}`, `/b: key is missing, and is required when "a" is present`},
		{"items in order", `{"items":{"const":5}}`, `[5,5,6,5,5,5,5,5,5,5,"5"]`, "/2: expected 5, got 6\n/10: expected 5, got \"5\""},
		{"exact bounds", `{"maximum":9007199254740992}`, `9007199254740993`, `expected at most 9007199254740992, got 9007199254740993`},
		{"exact multiples", `{"items":{"multipleOf":0.01}}`, `[19.99,0.001]`, `/1: expected a multiple of 0.01, got 0.001`},
		{"length in characters", `{"minLength":3}`, `"éé"`, `expected at least 3 characters, got "éé" (2 characters)`},
		{"a limit beyond int", `{"minItems":1e30}`, `[]`, `expected exactly 9223372036854775807 items, got [] (0 items)`},
		{"format", `{"$schema":"https://json-schema.org/draft/2020-12/schema","format":"date"}`, `"2023-02-29"`,
			`expected a valid date, written as YYYY-MM-DD, got "2023-02-29"`},
		{"repeated item", `{"uniqueItems":true}`, `[{"a":10},2,{"a":1e1}]`, `/2: expected unique items, got {"a":1e1} again (first at index 0)`},
		{"contains", `{"contains":{"const":1}}`, `[2]`, `expected at least 1 item matching {"const":1}, got 0`},
		{"not", `{"not":{"pattern":"^(?!a)"}}`, `"b"`, `expected a value that does not match {"pattern":"^(?!a)"}, got "b"`},
		{"empty enum", `{"enum":[]}`, `1`, `expected no value, got 1`},

		{"nullable", `{"anyOf":[{"type":"null"},{"type":"string","maxLength":1}]}`, `"ab"`, `expected at most 1 character, got "ab" (2 characters)`},
		{"no type fits", `{"anyOf":[{"type":"string"},{"type":"null"}]}`, `1`, `expected a string or null, got 1`},
		{"the tag picks the branch", pets, `{"kind":"dog","age":"x"}`, "/age: expected an integer, got the string \"x\"\n/name: required key is missing"},
		{"unknown tag", pets, `{"kind":"cow"}`, `/kind: expected "cat" or "dog", got "cow"`},
		{"a tag of several values", `{"anyOf":[{"properties":{"k":{"enum":["a","b"]}}},{"properties":{"k":{"enum":["c","d"]}},"required":["n"]}]}`,
			`{"k":"c"}`, `/n: required key is missing`},
		{"the choices of another branch are not offered", `{"anyOf":[{"properties":{"by":{"enum":["g","kg"]},"of":{"const":"mass"}}},
			{"properties":{"by":{"enum":["m","km"]},"of":{"const":"length"}}}]}`, `{"by":"ft","of":"length"}`, `/by: expected one of "m", "km", got "ft"`},
		{"keys pick the branch", `{"anyOf":[{"required":["a"]},{"required":["b"],"additionalProperties":{"type":"null"}}]}`, `{"b":1}`,
			`/b: expected null, got 1`},
		{"several branches fit", `{"oneOf":[{"minimum":1},{"maximum":3}]}`, `2`,
			`expected a value that matches exactly one alternative, got 2, which matches both {"minimum":1} and {"maximum":3}`},

		{"lookahead", `{"pattern":"^(?!0)\\d+$"}`, `"01"`, `expected a string matching ^(?!0)\d+$, got "01"`},
		{"lookahead in keys", `{"patternProperties":{"^(?!_)":{"type":"null"}},"additionalProperties":false}`, `{"a":1,"_b":1}`,
			"/_b: unexpected key \"_b\": expected a key matching ^(?!_)\n/a: expected null, got 1"},
		{"lookahead in names", `{"propertyNames":{"pattern":"^(?!_)"}}`, `{"_b":1}`, `/_b: invalid key: expected a string matching ^(?!_), got "_b"`},
		{"lookahead behind a reference", `{"$ref":"#/components/a b","components":{"a b":{"pattern":"^(?!a)"}}}`, `"a"`,
			`expected a string matching ^(?!a), got "a"`},
		{"a generic's name", `{"$ref":"#/$defs/Page[Ü]","$defs":{"Page[Ü]":{"type":"null"}}}`, `1`, `expected null, got 1`},
		{"a reference through a pattern", `{"patternProperties":{"a":{"type":"null"}},"items":{"$ref":"#/patternProperties/a"}}`, `[1]`,
			`/0: expected null, got 1`},
		{"data that looks like a schema", `{"const":{"pattern":"(?!"}}`, `{"pattern":"(?!"}`, ``},
		{"Zod's time has no zone", `{"format":"time","pattern":"^\\d\\d:\\d\\d(:\\d\\d)?$"}`, `"09:30"`, ``},

		{"draft 4 bound", `{"minimum":0,"exclusiveMinimum":true,"maximum":1,"exclusiveMaximum":false}`, `0`, `expected more than 0, got 0`},
		{"draft 4 tuple", `{"items":[{"type":"null"}],"additionalItems":false}`, `[1,2]`, "/0: expected null, got 1\n/1: expected no value, got 2"},
		{"recursive anchor", `{"$schema":"https://json-schema.org/draft/2019-09/schema","$id":"http://x/strict","$recursiveAnchor":true,"$ref":"list",
			"maxItems":1,"$defs":{"list":{"$id":"list","$recursiveAnchor":true,"items":{"$recursiveRef":"#"}}}}`, `[[1,2]]`,
			`/0: expected at most 1 item, got [1,2] (2 items)`},
	}
	for _, tt := range tests {
		t.Run(tt.name, func(t *testing.T) {
			if got := judge(t, tt.schema, tt.value); got != tt.want {
				t.Errorf("got  %s\nwant %s", got, tt.want)
			}
		})
	}
}

func TestRefusesBadSchemas(t *testing.T) {
	tests := []struct{ name, schema, want string }{
		{"not JSON", `{"type":`, "cut off"},
		{"duplicate key", `{"type":"null","type":"string"}`, "duplicate key"},
		{"no schema", `[]`, "at #: expected an object or a boolean"},
		{"unknown type", `{"properties":{"a":{"type":"strng"}}}`, `at #/properties/a/type: expected one of "array"`},
		{"draft 3 required", `{"required":true}`, "at #/required: expected an array"},
		{"exclusive of nothing", `{"exclusiveMinimum":true}`, "at #/exclusiveMinimum: expected a number"},
		{"bad pattern", `{"pattern":"(a"}`, "at #/pattern: not a valid regular expression"},
		{"unknown draft", `{"$schema":"http://json-schema.org/draft-03/schema#"}`, "draft 4, 6, 7"},
		{"dangling reference", `{"$ref":"#/$defs/a"}`, "#/$defs/a not found"},
		{"reference loop", `{"allOf":[{"$ref":"#"}]}`, "infinite loop"},
		{"reference of the wrong type", `{"$schema":"http://json-schema.org/draft-04/schema#","$ref":1}`, "invalid schema"},
		{"huge exponent", `{"multipleOf":1e1000001}`, "exponent"},
		{"too large", `{"title":"` + strings.Repeat("a", maxBytes) + `"}`, "larger than 1 MiB"},
		{"too deep", nested(200, `{"not":`, `{}`, `}`), "nested"},
		{"too many parts", `{"allOf":[` + joined(maxParts, `{}`) + `]}`, "more than 10000"},
		{"too many deep parts", nested(120, `{"not":`, `{"allOf":[`+joined(2000, `{}`)+`]}`, `}`), "count extra"},
		{"bad reference", `{"$ref":"\\"}`, "at #/$ref: expected a valid uri-reference"},
		{"a fault behind a reference", `{"$ref":"#/x/y","x":{"y":{"maxItems":"1"}}}`, "at #/x/y/maxItems: expected an integer"},
		{"too many patterns", `{"allOf":[` + joined(maxPatterns+1, `{"pattern":"%d"}`) + `]}`, "different patterns"},
		{"too long a key", `{"properties":{"` + strings.Repeat("a", 5000) + `":{}}}`, "longer than"},
	}
	for _, tt := range tests {
		t.Run(tt.name, func(t *testing.T) {
			if _, err := Compile([]byte(tt.schema)); err == nil || !strings.Contains(err.Error(), tt.want) {
				t.Errorf("got %v, want %q", err, tt.want)
			}
		})
	}
}

func TestReadsNoFileOrURL(t *testing.T) {
	dir := t.TempDir()
	t.Chdir(dir)
	file := filepath.Join(dir, "other.json")
	if err := os.WriteFile(file, []byte(`{}`), 0o600); err != nil {
		t.Fatal(err)
	}
	server := httptest.NewServer(http.HandlerFunc(func(http.ResponseWriter, *http.Request) { t.Error("a request was made") }))
	defer server.Close()
	for _, target := range []string{"other.json", file, "file://" + file, server.URL} {
		for _, form := range []string{`{"$ref":%q}`, `{"$dynamicRef":%q}`, `{"$schema":%q}`, `{"$id":%q,"$ref":"next.json"}`} {
			if _, err := Compile(fmt.Appendf(nil, form, target)); err == nil {
				t.Errorf(form+" compiled", target)
			}
		}
	}
}

func TestConcurrentUse(t *testing.T) {
	s, data := compile(t, `{"items":{"pattern":"^(?!a)","format":"uri","multipleOf":0.1}}`), parse(t, `["a:b","b:c",0.3,0.25]`)
	var group sync.WaitGroup
	for range 8 {
		group.Go(func() {
			if got := s.Validate(data); len(got) != 2 {
				t.Errorf("got %v", got)
			}
		})
	}
	group.Wait()
}

func TestJSONIsAsWritten(t *testing.T) {
	const want = `{"type":"string","$schema":"http://json-schema.org/schema#","pattern":"(?!<)","default":1.50}`
	if got := compile(t, strings.ReplaceAll(want, ",", " ,\n")).JSON; string(got) != want {
		t.Errorf("got %s", got)
	}
}

func TestRefusesWhatIsNotDecodedJSON(t *testing.T) {
	loop := map[string]any{}
	loop["self"] = loop
	for i, v := range []any{[]byte(`{}`), struct{}{}, []any{1.5}, json.Number("1e1000001"), json.Number("NaN"), json.Number(""), loop} {
		if len(compile(t, `{"minimum":0}`).Validate(v)) != 1 {
			t.Errorf("value %d passed", i)
		}
	}
}
