package check_test

import (
	"encoding/json"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/emend/emend/internal/jsonvalue"
	"github.com/emend/emend/internal/shareddata"
	"github.com/emend/emend/repair"
	"github.com/emend/emend/repair/check"
)

func jsonOutputOf(t testing.TB, schema string) repair.Output {
	t.Helper()
	compiled, err := check.CompileSchema([]byte(schema))
	if err != nil {
		t.Fatal(err)
	}
	return check.JSON(compiled)
}

// accepted returns the JSON of a reading that has no problems, and else "".
func accepted(r repair.Reading) string {
	if len(r.Problems) > 0 {
		return ""
	}
	return string(r.Value.JSON)
}

func TestLabelledReplies(t *testing.T) {
	type row struct {
		Name, Kind, Reply, Want string
		Value                   json.RawMessage
		Task                    struct {
			Schema  json.RawMessage
			Labels  []string
			Aliases map[string]string
		}
	}
	var mendable, askedAgain int
	for _, c := range shareddata.Rows[row](t, "replies.jsonl") {
		t.Run(c.Name, func(t *testing.T) {
			out, err := check.Labels(c.Task.Labels, c.Task.Aliases)
			if err != nil {
				out = jsonOutputOf(t, string(c.Task.Schema))
			}
			got := out.Read(c.Reply, true)
			if c.Want != "accept" {
				if len(got.Problems) == 0 {
					t.Errorf("accepted %s", got.Value.JSON)
				}
				return
			}
			if c.Kind != "clean" {
				mendable++
				if len(got.Problems) > 0 {
					askedAgain++
					return
				}
			}
			_, want, _ := jsonvalue.Parse(string(c.Value))
			if len(got.Problems) > 0 || !jsonvalue.Equal(got.Value.Data, want) || (c.Kind == "clean") != (len(got.Fixes) == 0) {
				t.Errorf("got %s, fixes %v, problems %v; want %s", got.Value.JSON, got.Fixes, got.Problems, c.Value)
			}
		})
	}
	t.Logf("%d of %d mendable replies are asked again", askedAgain, mendable)
	if askedAgain*10 > mendable {
		t.Error("that is more than a tenth")
	}
}

const (
	filters = `{"type":"object","properties":{"colour":{"type":"string"},"size":{"type":"integer"}}}`
	receipt = `{"type":"object","required":["vendor","lines","total"],"additionalProperties":false,"properties":{
		"vendor":{"type":"string"},"total":{"type":"number"},"note":{"anyOf":[{"type":"string"},{"type":"null"}]},
		"lines":{"type":"array","items":{"$ref":"#/$defs/line"}}},
		"$defs":{"line":{"type":"object","required":["item","quantity","amount"],"properties":{
			"item":{"type":"string"},"quantity":{"type":"integer","minimum":1},"amount":{"type":"number"}}}}}`
)

func TestJSONPrompt(t *testing.T) {
	out := jsonOutputOf(t, filters)
	if prompt := out.Prompt(); !strings.Contains(prompt, "JSON") || !strings.Contains(prompt, filters) || string(out.Schema()) != filters {
		t.Errorf("prompt %q, schema %s", prompt, out.Schema())
	}
}

func TestJSONWithAndWithoutMending(t *testing.T) {
	out := jsonOutputOf(t, filters)
	for _, tt := range []struct{ name, reply, mended, strict string }{
		{"clean", ` {"size": 3, "colour": "\u00e9"}` + "\n", `{"size":3,"colour":"\u00e9"}`, `{"size":3,"colour":"\u00e9"}`},
		{"undeclared key", `{"size": 3, "shape": 1}`, `{"size":3,"shape":1}`, `{"size":3,"shape":1}`},
		{"no declared key", `{"erreur": "illisible"}`, "", ""},
		{"NUL", `{"colour": "gr\u0000fcn"}`, "", ""},
		{"whole float", `{"size": 3.0}`, `{"size":3}`, `{"size":3.0}`},
		{"fence", "```\n{}\n```", `{}`, ""},
		{"quoted number", `{"size": "3"}`, `{"size":3}`, ""},
		{"miscased optional key", `{"Colour": "red"}`, `{"colour":"red"}`, ""},
		{"wrapper", `{"result": {"size": 3}}`, `{"size":3}`, ""},
		{"LaTeX", `{"colour": "\frac"}`, `{"colour":"\\frac"}`, ""},
		{"echo", filters, "", ""},
	} {
		if got := accepted(out.Read(tt.reply, true)); got != tt.mended {
			t.Errorf("%s, mended: got %s; want %s", tt.name, got, tt.mended)
		}
		if got := out.Read(tt.reply, false); accepted(got) != tt.strict || got.Fixes != nil {
			t.Errorf("%s, strict: got %+v; want %s", tt.name, got, tt.strict)
		}
	}
}

func TestJSONProblems(t *testing.T) {
	out := jsonOutputOf(t, filters)
	got := out.Read(`{colour: 5, "Size": "3"}`, true)
	if string(got.Value.JSON) != `{"colour":5,"size":3}` || len(got.Problems) != 1 || got.Problems[0].Path != "/colour" {
		t.Errorf("problems are not those left after mending: %+v", got)
	}
	want := []repair.Problem{{Path: "/size", Message: "duplicate key", Check: repair.CheckSyntax}}
	for _, mend := range []bool{true, false} {
		if got := out.Read(`{"size": 1, "size": 2}`, mend); !slices.Equal(got.Problems, want) || got.Value.JSON != nil {
			t.Errorf("mend %t: got %+v", mend, got)
		}
	}
}

func TestValidValuesOfTheSchemaSuiteAreKept(t *testing.T) {
	files, _ := filepath.Glob(filepath.Join(shareddata.Path(t, "data/json-schema-test-suite"), "*", "*", "*.json"))
	kept := 0
	for _, file := range files {
		var groups []struct {
			Schema json.RawMessage
			Tests  []struct{ Data json.RawMessage }
		}
		if raw, err := os.ReadFile(file); err != nil || json.Unmarshal(raw, &groups) != nil {
			continue // a schema that the tests refer to
		}
		for _, group := range groups {
			schema, err := check.CompileSchema(group.Schema)
			if err != nil {
				continue
			}
			out := check.JSON(schema)
			for _, c := range group.Tests {
				got := out.Read(string(c.Data), true)
				if _, data, err := jsonvalue.Parse(string(c.Data)); err != nil || len(schema.Validate(data)) > 0 {
					continue
				} else if accepted(got) == "" || !jsonvalue.Equal(got.Value.Data, data) {
					t.Errorf("%s: %s became %s %v", filepath.Base(file), c.Data, got.Value.JSON, got.Problems)
				}
				kept++
			}
		}
	}
	if kept == 0 {
		t.Error("found no valid values")
	}
}

func BenchmarkReadReceipt(b *testing.B) {
	out := jsonOutputOf(b, receipt)
	line := `{"item": "Walnut shelf, oiled, 80 cm", "quantity": 2, "amount": 19.90}`
	clean := `{"vendor": "Hollis Timber and Hardware", "note": null, "lines": [` + strings.Repeat(line+", ", 6) + line + `], "total": 139.30}`
	for name, reply := range map[string]string{"clean": clean, "fenced": "```json\n" + clean + "\n```"} {
		b.Run(name, func(b *testing.B) {
			b.SetBytes(int64(len(reply)))
			for b.Loop() {
				if got := out.Read(reply, true); len(got.Problems) > 0 {
					b.Fatal(got.Problems)
				}
			}
		})
	}
}

func TestJSONPromptOutlinesTheRequiredKeys(t *testing.T) {
	for schema, want := range map[string]string{
		`{"required":["b","a"],"properties":{"a":{},"b":{}}}`: `{"b":…,"a":…}`,
		`{"required":["a"],"properties":{"a":{},"b":{}}}`:     `{"a":…,…}`,
		`{"required":["a","b","c","d","e","f","g"]}`:          `"f":…,…}`,
		`{"type":"array","items":{"required":["a"]}}`:         `fits it.`,
	} {
		if got := jsonOutputOf(t, schema).Prompt(); !strings.HasSuffix(got, want) {
			t.Errorf("the prompt %q does not end with %s", got, want)
		}
	}
}
