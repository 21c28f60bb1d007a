package openai_test

import (
	"encoding/json"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/emend/emend/repair"
	"github.com/emend/emend/repair/openai"
	"github.com/emend/emend/repair/repairtest"
)

var longInstructions = strings.Repeat("Name the city where the writer lives. ", 150)

// hints is what a call says to the prompt cache.
type hints struct {
	key      string
	explicit bool

	// marked are the indexes of the messages that have a breakpoint.
	marked []int
}

func hintsOf(t *testing.T, c repairtest.Call) hints {
	t.Helper()
	var body struct {
		Key      string                `json:"prompt_cache_key"`
		Session  string                `json:"session_id"`
		Options  struct{ Mode string } `json:"prompt_cache_options"`
		Messages []json.RawMessage
	}
	if err := json.Unmarshal(c.Body, &body); err != nil {
		t.Fatal(err)
	}
	h := hints{key: body.Key + body.Session + c.Header.Get("X-Grok-Conv-Id"), explicit: body.Options.Mode == "explicit"}
	for i, m := range body.Messages {
		openAIs := strings.Contains(string(m), `"prompt_cache_breakpoint":{"mode":"explicit"}`)
		if openAIs || strings.Contains(string(m), `"cache_control":{"type":"ephemeral"}`) {
			h.marked = append(h.marked, i)
		}
	}
	return h
}

func runJobs(t *testing.T, task *repair.Task, inputs ...string) {
	t.Helper()
	for _, input := range inputs {
		out, err := repair.Run(t.Context(), task, repair.Job{Input: repair.Input{Text: input}})
		if err != nil || out.Status == repair.Fallback {
			t.Fatalf("got %+v, %v", out, err)
		}
	}
}

func TestEachProviderGetsItsOwnCacheHints(t *testing.T) {
	tests := []struct {
		dialect, model          string
		keyed, explicit, marked bool
	}{
		{"openai", "gpt-4o-mini", true, false, false},
		{"openai", "gpt-5.5", true, false, false},
		{"openai", "gpt-5.6-luna", true, true, true},
		{"azure", "gpt-6-sol", true, true, true},
		{"generic", "openai/gpt-6-sol", true, true, true},
		{"openrouter", "anthropic/claude-haiku-4.5", true, false, true},
		{"mistral", "mistral-small", true, false, false},
		{"xai", "grok-3", true, false, false},
		{"anthropic", "claude-haiku-4-5", false, false, false},
		{"gemini", "gemini-2.5-flash", false, false, false},
		{"generic", "small", false, false, false},
	}
	for _, tt := range tests {
		script := repairtest.Script(turn{Text: "No."}, valid, valid)
		task := cityTask(t, serve(t, openai.Config{Dialect: tt.dialect, Model: tt.model}, script))
		task.Instructions = longInstructions
		runJobs(t, task, "I live in Oslo.", "Oslo is my home.")
		first := script.Calls()[0]
		for _, call := range script.Calls() {
			h := hintsOf(t, call)
			if (h.key != "") != tt.keyed || h.explicit != tt.explicit || slices.Equal(h.marked, []int{0}) != tt.marked {
				t.Errorf("%s at %s, call %d: %+v", tt.model, tt.dialect, call.N, h)
			}
			if h.key != hintsOf(t, first).key || call.Messages[0] != first.Messages[0] || call.Input() == "" {
				t.Errorf("%s at %s: call %d does not start as the first did", tt.model, tt.dialect, call.N)
			}
		}
	}
}

func TestOnlyWhatWillBeReadIsWrittenToTheCache(t *testing.T) {
	script := repairtest.Func(func(repairtest.Call) turn { return valid })
	m := serve(t, openai.Config{Dialect: "openai", Model: "gpt-5.6"}, script)
	keys := map[string]bool{}
	expect := func(name string, task *repair.Task, marked ...int) {
		t.Helper()
		runJobs(t, task, longInstructions)
		calls := script.Calls()
		h := hintsOf(t, calls[len(calls)-1])
		keys[h.key] = true
		if !h.explicit || !slices.Equal(h.marked, marked) {
			t.Errorf("%s: %+v, want marks on %v", name, h, marked)
		}
	}
	expect("too short a prefix", cityTask(t, m))

	task := cityTask(t, m)
	task.Instructions = longInstructions
	task.Examples = []repair.Example{{Input: "From Oslo.", Reply: valid.Text}}
	task.Recall = func(repair.Job) ([]repair.Neighbor, []string) {
		return []repair.Neighbor{{ID: "a", Input: "In Oslo.", Value: json.RawMessage(valid.Text), Shown: true}}, nil
	}
	expect("the task's example, and not the job's", task, 1)
	m.Idle(time.Hour)
	expect("calls that come rarely", task)
	expect("and then often again", task, 1)
	if len(keys) != 2 {
		t.Errorf("two tasks have the keys %v", keys)
	}
}

func TestADeploymentThatBillsCacheWritesGetsBreakpoints(t *testing.T) {
	billed := turn{Body: `{"usage":{"prompt_tokens":2000,"completion_tokens":9,` +
		`"prompt_tokens_details":{"cache_write_tokens":2000}},"choices":[{"message":{"content":"{\"city\":\"Oslo\"}"}}]}`}
	script := repairtest.Script(billed, valid)
	runJobs(t, cityTask(t, serve(t, openai.Config{Dialect: "azure", Model: "invoices"}, script)), "Oslo", "Oslo!")
	if calls := script.Calls(); hintsOf(t, calls[0]).explicit || !hintsOf(t, calls[1]).explicit {
		t.Errorf("sent %s, then %s", calls[0].Body, calls[1].Body)
	}
}

func TestRefusedCacheHintsAreLeftOut(t *testing.T) {
	script := repairtest.Func(func(c repairtest.Call) turn {
		for _, field := range []string{"prompt_cache_key", "prompt_cache_options", "prompt_cache_breakpoint"} {
			if strings.Contains(string(c.Body), field) {
				return complaint(400, "Unrecognized request argument supplied: "+field)
			}
		}
		return valid
	})
	task := cityTask(t, serve(t, openai.Config{Dialect: "azure", Model: "gpt-5.6"}, script))
	task.Instructions = longInstructions
	runJobs(t, task, "Oslo", "Oslo!")
	if calls := script.Calls(); len(calls) != 4 || summary(t, calls[3]) != summary(t, calls[0]) {
		t.Errorf("%d calls, want two refused and two served with all else kept", len(calls))
	}
}
