package openai_test

import (
	"encoding/json"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/emend/emend/repair"
	"github.com/emend/emend/repair/openai"
	"github.com/emend/emend/repair/repairtest"
	"github.com/emend/emend/repair/task"
)

var dialects = []string{
	"openai", "azure", "anthropic", "gemini", "openrouter", "groq", "mistral", "deepseek", "xai",
	"vllm", "llama.cpp", "ollama", "generic",
}

// decoderPart is all of a request but its messages.
func decoderPart(t *testing.T, c repairtest.Call) string {
	var fields map[string]json.RawMessage
	if err := json.Unmarshal(c.Body, &fields); err != nil {
		t.Fatal(err)
	}
	delete(fields, "messages")
	return fmt.Sprintf("%s", fields)
}

// isTold reports whether the prompt has a member of a schema, as JSON or in a list of constraints.
func isTold(c repairtest.Call, member string) bool {
	keyword, value, _ := strings.Cut(member, ":")
	return strings.Contains(c.Text(), member) || strings.Contains(c.Text(), strings.Trim(keyword, `"`)+" "+value)
}

func TestConstraintsReachTheModelAndNoDecoder(t *testing.T) {
	constraints := map[string][]string{
		"integer": {`"minimum":1`, `"maximum":999`, `"exclusiveMinimum":0`, `"exclusiveMaximum":1000`, `"multipleOf":5`},
		"string":  {`"minLength":2`, `"maxLength":7`, `"pattern":"^[A-Z]+$"`, `"format":"date"`, `"not":{"const":"x"}`},
		"array":   {`"minItems":3`, `"maxItems":4`, `"uniqueItems":true`, `"contains":{"const":1}`},
	}
	typed := func(kind string) string { return `"type":"` + kind + `",` + strings.Join(constraints[kind], ",") }
	properties := `"properties":{"lines":{` + typed("array") + `,"items":{"$ref":"#/$defs/Line"}},` +
		`"day":{"anyOf":[{` + typed("string") + `},{"type":"null"}]}}`
	defs := `"$defs":{"Line":{"type":"object","properties":{"quantity":{` + typed("integer") + `}},"required":["quantity"]}}`
	all := slices.Concat(constraints["integer"], constraints["string"], constraints["array"], []string{`"maxProperties":9`})

	for _, extra := range []string{"", `"allOf":[{"required":["day"]}],`} {
		schema := `{"type":"object","maxProperties":9,` + extra + properties + `,"required":["lines","day"],` + defs + `}`
		for _, dialect := range dialects {
			for _, mode := range []openai.Mode{openai.Auto, openai.Schema, openai.Tool, openai.Object, openai.None} {
				script := repairtest.Script(valid)
				cfg := openai.Config{Dialect: dialect, Mode: mode, ContextTokens: 8192}
				mustReply(t, serve(t, cfg, script), request(schema, "12500 bolts"))
				call := script.Calls()[0]
				decoder := decoderPart(t, call)
				for _, constraint := range all {
					keyword, _, _ := strings.Cut(constraint, ":")
					if strings.Contains(decoder, keyword) || !isTold(call, constraint) {
						t.Fatalf("%s, %s: %s is not in the prompt alone: %s", dialect, mode, constraint, call.Body)
					}
				}
				if enforced := extra == "" && (mode == openai.Schema || mode == openai.Tool); enforced && !strings.Contains(decoder, "quantity") {
					t.Errorf("%s, %s: the shape was not sent: %s", dialect, mode, call.Body)
				}
			}
		}
	}
}

func TestAnAttachedSchemaLeavesItsConstraintsInThePrompt(t *testing.T) {
	const schema = `{"type":"object","properties":{"lines":{"type":"array","maxItems":9,"items":{"type":"object",` +
		`"properties":{"quantity":{"type":"integer","maximum":999}},"required":["quantity"]}}},"required":["lines"]}`
	script := repairtest.Script(valid)
	mustReply(t, serve(t, openai.Config{Dialect: "openai"}, script), request(schema, "x"))
	const want = ": the one attached. Constraints: lines[].quantity: maximum 999; lines: maxItems 9"
	if got := script.Calls()[0].Messages[0].Text; !strings.HasSuffix(got, want) {
		t.Errorf("got %s", got)
	}
}

func TestAnEnforcedSchemaIsNotToldAgain(t *testing.T) {
	const schema = `{"type":"object","required":["net","tax","rate","payer"],"properties":{"net":{"type":"number","minimum":0},` +
		`"tax":{"type":"number","minimum":0},"rate":{"type":"number","minimum":0,"maximum":1},"payer":{"type":"string"}}}`
	whole := "Extract.\n" + repair.SchemaPrompt(json.RawMessage(schema))
	const lean = "Extract.\nReply in JSON. Constraints: net, tax: minimum 0; rate: minimum 0, maximum 1"
	req := request(schema, "x")
	req.Messages[0].Text = whole
	for dialect, want := range map[string]string{"openai": lean, "anthropic": lean, "llama.cpp": whole, "generic": whole} {
		script := repairtest.Script(valid)
		mustReply(t, serve(t, openai.Config{Dialect: dialect}, script), req)
		if got := script.Calls()[0].Messages[0].Text; got != want {
			t.Errorf("%s was told %q, want %q", dialect, got, want)
		}
	}
}

// A decoder that is told of a bound keeps the digits that fit, as a grammar does.
func TestAValueAboveItsBoundIsNeverValid(t *testing.T) {
	const file = `{"name":"order","schema":{"type":"object","required":["quantity"],
		"properties":{"quantity":{"type":"integer","description":"How many were ordered","maximum":999}}}}`
	path := filepath.Join(t.TempDir(), "order.json")
	if err := os.WriteFile(path, []byte(file), 0o600); err != nil {
		t.Fatal(err)
	}
	for _, dialect := range dialects {
		script := repairtest.Func(func(c repairtest.Call) turn {
			if strings.Contains(decoderPart(t, c), "999") {
				return turn{Text: `{"quantity":125}`}
			}
			return turn{Text: `{"quantity":12500}`}
		})
		m := serve(t, openai.Config{Dialect: dialect, ContextTokens: 8192}, script)
		order, err := task.Load(path, task.Env{Model: func(string) (repair.Model, error) { return m, nil }})
		if err != nil {
			t.Fatal(err)
		}
		out, err := repair.Run(t.Context(), order.Task, repair.Job{Input: repair.Input{Text: "Send 12500 bolts."}})
		if err != nil || out.Status != repair.Fallback {
			t.Errorf("%s: got %+v, %v; want a fallback", dialect, out, err)
		}
		first := script.Calls()[0]
		if !isTold(first, `"maximum":999`) {
			t.Errorf("%s: the prompt lacks the bound: %s", dialect, first.Text())
		}
		if n := strings.Count(string(first.Body), "How many"); dialect == "openai" && n != 1 {
			t.Errorf("the schema is paid for %d times: %s", n, first.Body)
		}
	}
}

func TestBothOfAnthropicsBehaviours(t *testing.T) {
	newer := func(schemas bool) *repairtest.Model {
		return repairtest.Func(func(c repairtest.Call) turn {
			body := string(c.Body)
			switch {
			case strings.Contains(body, "tool_choice"):
				return complaint(400, `tool_choice: type "tool" and "any" are not supported for this model.`)
			case !strings.Contains(body, "response_format"), schemas && strings.Contains(body, `"strict":true`):
				return valid
			}
			return complaint(400, "response_format: this type is not supported for this model")
		})
	}
	const tool, schema, none = "none+tool mt temp", "json_schema mt temp", "none mt temp"
	for name, tt := range map[string]struct {
		script *repairtest.Model
		want   []string
	}{
		"tools work":         {repairtest.Script(valid), []string{tool, tool, none}},
		"only strict schema": {newer(true), []string{tool, schema, schema, none}},
		"neither":            {newer(false), []string{tool, schema, none, none, none}},
	} {
		m, req := serve(t, openai.Config{Dialect: "anthropic"}, tt.script), cityRequest()
		anyObject := cityRequest()
		anyObject.Format = &repair.Format{Name: "patch"}
		for _, r := range []*repair.Request{req, req, anyObject} {
			mustReply(t, m, r)
		}
		if got := summaries(t, tt.script); !slices.Equal(got, tt.want) {
			t.Errorf("%s: got %q, want %q", name, got, tt.want)
		}
	}
}

func summaries(t *testing.T, script *repairtest.Model) []string {
	var all []string
	for _, call := range script.Calls() {
		all = append(all, summary(t, call))
	}
	return all
}

func TestAnAnswerInTheThinkingEndsTheMode(t *testing.T) {
	script := repairtest.Script(choice(`"message":{"content":"","reasoning_content":"{\"city\":\"Oslo\"}"},"finish_reason":"stop"`), valid)
	m := serve(t, openai.Config{Dialect: "vllm"}, script)
	if first := mustReply(t, m, cityRequest()); first.Text != "" || first.Usage.Tokens() != 12 {
		t.Errorf("got %+v; want no text, and the usage", first)
	}
	mustReply(t, m, cityRequest())
	if got := summaries(t, script); !slices.Equal(got, []string{"json_schema mt temp", "none mt temp"}) {
		t.Errorf("got %q", got)
	}
}

func TestExtraBodyKeepsOpenRoutersSwitches(t *testing.T) {
	script := repairtest.Script(valid)
	mustReply(t, serve(t, openai.Config{Dialect: "openrouter", ExtraBody: map[string]any{
		"provider": map[string][]string{"order": {"a"}},
		"plugins":  []any{map[string]any{"id": "web"}},
	}}, script), cityRequest())
	for _, want := range []string{
		`"provider":{"order":["a"],"require_parameters":true}`,
		`"plugins":[{"id":"web"},{"enabled":false,"id":"context-compression"}]`,
		`"transforms":[]`,
	} {
		if body := string(script.Calls()[0].Body); !strings.Contains(body, want) {
			t.Errorf("%s lacks %s", body, want)
		}
	}
}

func TestAModelsNameNeverStopsACall(t *testing.T) {
	for _, name := range []string{"o3-tuned", "gpt-5-chat", "gpt-6-sol", "davinci"} {
		script, req := repairtest.Script(valid), cityRequest()
		req.Temperature = 0.3
		mustReply(t, serve(t, openai.Config{Dialect: "vllm", Model: name, Mode: openai.Tool, Reasoning: new(false)}, script), req)
		if calls := script.Calls(); len(calls) != 1 || calls[0].Model != name || *calls[0].Temperature != 0.3 {
			t.Errorf("%s: sent %s in %d calls", name, calls[0].Body, len(calls))
		}
	}
}

func TestImagesGoAsContentParts(t *testing.T) {
	script, req := repairtest.Script(valid), cityRequest()
	req.Images = []repair.Image{{Message: 1, MediaType: "image/png", Data: []byte("png")}}
	mustReply(t, serve(t, openai.Config{}, script), req)
	const want = `"content":[{"type":"text","text":"I live in Oslo."},` +
		`{"type":"image_url","image_url":{"url":"data:image/png;base64,cG5n","detail":"high"}}]`
	if call := script.Calls()[0]; !strings.Contains(string(call.Body), want) || call.Messages[1] != req.Messages[1] {
		t.Errorf("sent %s", call.Body)
	}
}
