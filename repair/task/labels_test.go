package task_test

import (
	"encoding/json"
	"net/http/httptest"
	"slices"
	"strings"
	"testing"

	"github.com/emend/emend/repair"
	"github.com/emend/emend/repair/openai"
	"github.com/emend/emend/repair/repairtest"
	"github.com/emend/emend/repair/task"
)

func labelTask(t *testing.T, keys string) *task.Task {
	t.Helper()
	loaded, err := task.Parse("t", []byte("name: t\n"+keys), task.Env{})
	if err != nil {
		t.Fatal(err)
	}
	return loaded
}

// askOver runs a job against a server of a dialect that gives the replies, and returns the first request's body.
func askOver(t *testing.T, dialect string, loaded *task.Task, replies ...string) (repair.Outcome, string) {
	t.Helper()
	script := repairtest.Func(func(c repairtest.Call) repairtest.Turn {
		return repairtest.Turn{Text: replies[min(c.N, len(replies))-1]}
	})
	server := httptest.NewServer(script)
	defer server.Close()
	model, err := openai.New(openai.Config{
		Model: "m", BaseURL: server.URL + "/v1", Dialect: dialect, APIKey: "key", ContextTokens: 8192,
	})
	if err != nil {
		t.Fatal(err)
	}
	defer model.Close()
	out, err := repair.Run(t.Context(), loaded.Task, repair.Job{Input: repair.Input{Text: "Charged twice"}, Model: model})
	if err != nil {
		t.Fatal(err)
	}
	return out, string(script.Calls()[0].Body)
}

func TestProvidersEnforceLabels(t *testing.T) {
	const labels = "labels: [card, billing]\n"
	for _, dialect := range []string{"openai", "anthropic", "gemini", "llama.cpp", "vllm", "ollama"} {
		for _, tt := range []struct{ keys, reply, want string }{
			{labels, `{"label":"billing"}`, `first_try "billing"`},
			{labels, "billing", `first_try "billing"`},
			{labels + "max_length: 9", `{"label":"billing"}`, `first_try "billing"`},
			{labels + "multiple: true", `{"labels":["billing","card","billing"]}`, `first_try ["card","billing"]`},
			{labels + "abstain: a ticket", `{"label":"card","not_applicable":null}`, `first_try "card"`},
			{labels + "abstain: a ticket", `{"label":null,"not_applicable":"a poem"}`, "fallback flagged"},
			{labels + "abstain: a ticket\nmultiple: true", `{"labels":[],"not_applicable":"a poem"}`, "fallback flagged"},
		} {
			loaded := labelTask(t, tt.keys)
			out, body := askOver(t, dialect, loaded, tt.reply)
			if got := string(out.Status) + " " + string(out.Reason) + string(out.Value); got != tt.want {
				t.Errorf("%s, %q, %s: got %s, want %s", dialect, tt.keys, tt.reply, got, tt.want)
			}
			mayAbstain := strings.Contains(body, `"not_applicable":{`)
			if !strings.Contains(body, `"enum":["card","billing"]`) || mayAbstain != (loaded.Abstain != "") {
				t.Errorf("%s, %q: the request is %s", dialect, tt.keys, body)
			}
		}
	}
}

func TestALongListOfLabelsIsPaidForOnce(t *testing.T) {
	many := "labels: [card, billing, " + strings.Repeat("very_", 50) + "long]"
	for dialect, want := range map[string]int{"openai": 1, "anthropic": 1, "llama.cpp": 2} { // its schema is not billed
		if _, body := askOver(t, dialect, labelTask(t, many), "card"); strings.Count(body, "billing") != want {
			t.Errorf("%s: the request is %s", dialect, body)
		}
	}
}

func TestAWrongLabelAmongSeveralIsRepaired(t *testing.T) {
	loaded := labelTask(t, "labels: [card, billing]\nmultiple: true\nrules: [{assert: size(output) > 0}]")
	for _, first := range []string{`{"labels":["loans","card"]}`, `{"labels":[]}`, "card and loans"} {
		out, _ := askOver(t, "", loaded, first, `{"labels":["card"]}`)
		if out.Status != repair.Repaired || string(out.Value) != `["card"]` {
			t.Errorf("after %s: %+v", first, out)
		}
	}
}

func TestDescribedLabelsKeepTheirOrderWhenStored(t *testing.T) {
	loaded := labelTask(t, "labels: {zero: 0, 5: Five stars, no: , card: Lost cards}\nmultiple: true\n"+
		"examples: [{input: Lost it, output: [card, zero]}]")
	stored, err := json.Marshal(loaded.Definition)
	if err != nil {
		t.Fatal(err)
	}
	again, err := task.Parse("t", stored, task.Env{})
	if err != nil || again.Version != loaded.Version || !slices.Equal(again.Definition.Labels.Names(), []string{"zero", "5", "no", "card"}) {
		t.Fatalf("%s: %+v, %v", stored, again, err)
	}
	req, err := again.FirstRequest(repair.Input{Text: "x"})
	if err != nil || !strings.HasSuffix(req.Messages[0].Text, "- zero: 0\n- 5: Five stars\n- no\n- card: Lost cards") ||
		req.Messages[2].Text != `{"labels": ["zero","card"]}` {
		t.Errorf("%+v, %v", req, err)
	}
	if _, err := task.NewInline(env).Compile([]byte(`{"labels":{"b":"Bees","a":"Ants"},"multiple":true}`)); err != nil {
		t.Error(err)
	}
}

func TestBadLabelKeys(t *testing.T) {
	for keys, want := range map[string]string{
		"pattern: a\nmultiple: true":                 "t:3: multiple needs labels",
		"labels: [a]\nmultiple: true\nmax_length: 2": "t:4: max_length is for replies in plain text",
		"labels:\n  a: [x]":                          "t:3: labels.a: want text, got a list",
		"labels: a":                                  "t:2: labels: want a list",
		"labels: {a: x, a: y}":                       `"a"`,
		"labels: {}":                                 "a task needs one of",
	} {
		if _, err := task.Parse("t", []byte("name: t\n"+keys), task.Env{}); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("%q: got %v, want %q", keys, err, want)
		}
	}
}
