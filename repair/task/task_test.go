package task_test

import (
	"encoding/json"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/emend/emend/budget"
	"github.com/emend/emend/repair"
	"github.com/emend/emend/repair/repairtest"
	"github.com/emend/emend/repair/task"
)

var env = task.Env{
	Ceiling: budget.DefaultCeiling(),
	Model: func(name string) (repair.Model, error) {
		if name == "absent" {
			return nil, errors.New("no such model")
		}
		return repairtest.Script(), nil
	},
}

const (
	labelled = "name: t\nlabels: [a, b]\n"
	numbered = "name: t\nschema: {properties: {n: {type: number}}}\n"

	everyKey = numbered + `instructions: Count.
template: "Count this: {{.input}}"
examples: [{input: {count: 2.00}, output: {n: 2.001}}]
abstain: a count
clean: [{path: /n, round: 2}]
rules: [{assert: output.n > 0, message: "got {{output.n}}", path: /n}]
grounded: [/n]
remote: [{subject: checks.count, timeout: 2s}]
models: [fast, {model: strong, instructions: Look again., temperature: 0, delay: 1s}]
budget: {attempts: 4, timeout: 1m}
max_output_tokens: 100
temperature: 0.5
feedback: history
patch: never
rescue: false
fallback: {value: {}}
flag: {when: output.n > 100, sample: 0.01}
breaker: {window: 300, rate: 0.9, off: true}
source: {stream: COUNTS, subject: counts.>, input: body.text, id: subject, start: new}
`
)

func parse(t testing.TB, file string) *task.Task {
	t.Helper()
	compiled, err := task.Parse("t.yaml", []byte(file), env)
	if err != nil {
		t.Fatal(err)
	}
	return compiled
}

func TestEveryKeyReachesTheTask(t *testing.T) {
	got := parse(t, everyKey)
	step := got.Steps[1]
	for key, ok := range map[string]bool{
		"instructions": got.Instructions == "Count.", "abstain": got.Abstain == "a count",
		"examples": slices.Equal(got.Examples, []repair.Example{{Input: `{"count":2.00}`, Reply: `{"n":2.00}`}}),
		"models":   step.Instructions == "Look again." && *step.Temperature == 0 && step.Delay == time.Second,
		"budget":   got.Budget == budget.Limits{Attempts: 4, Timeout: time.Minute},
		"sampling": got.MaxOutput == 100 && got.Temperature == 0.5,
		"strategy": got.Feedback == repair.FeedbackHistory && got.Patch == repair.PatchNever && got.NoRescue,
		"fallback": string(got.Fallback) == "{}",
		"breaker":  got.Definition.Breaker == task.Breaker{Window: 300, Rate: 0.9, Off: true},
		"source":   got.Source.Stream == "COUNTS" && got.Source.Subject == "counts.>" && got.Source.OnlyNew,
	} {
		if !ok {
			t.Errorf("%s was not carried over", key)
		}
	}
	if _, err := got.Judge(t.Context(), repair.Input{Text: "2"}, `{"n":2}`); err == nil || !strings.Contains(err.Error(), "needs a NATS broker") {
		t.Errorf("a remote check without a broker gives %v", err)
	}
}

func TestParseRefuses(t *testing.T) {
	tests := []struct{ file, want string }{
		{"", "1: a task needs a name"},
		{"name: My Task", `1: name "My Task" must be`},
		{"name: inline", "1: the name \"inline\" is reserved"},
		{"name: t", "1: a task needs one of"},
		{"name: t\nschema:", "2: schema: "},
		{"name: t\nschema: {type: text}", "2: schema: "},
		{"name: t\nschema_file: s.json", "2: schema_file works only"},
		{"name: t\npattern: '('", "2: pattern: "},
		{labelled + "pattern: a", "3: a task has labels or pattern, not both"},
		{labelled + "budgte: {}", `3: unknown key "budgte"`},
		{labelled + "budget: {attempts: 11}", "3: budget.attempts is 11, above the limit"},
		{labelled + "budget: {tokens: 0}", "3: budget.tokens is 0"},
		{labelled + "budget: {usd: 0.01}", "3: a limit in usd needs a price"},
		{labelled + "models:\n- fast\n- absent", "5: no such model"},
		{labelled + "models:\n- fast\n- {modl: x}", `5: unknown key "modl"; did you mean "model"?`},
		{labelled + "models: [{delay: -1s}]", "3: delay must be"},
		{labelled + "temperature: 7", "3: temperature must be"},
		{labelled + "max_output_tokens: 0", "3: max_output_tokens must be"},
		{labelled + "max_length: -1", "3: max_length must be"},
		{labelled + "feedback: all", "3: feedback must be"},
		{labelled + "patch: yes", "3: patch must be"},
		{labelled + "rules:\n- assert: 'true'\n- assert: label == 'a'", "5: rule 2: unknown name 'label'"},
		{labelled + "rules: [" + strings.Repeat("{},", 257) + "]", "3: rules has more than"},
		{labelled + "grounded: [/n]", "3: grounded: a reply of plain text has no /n"},
		{labelled + "clean: [{trim: true}]", "3: clean needs a schema"},
		{labelled + "remote: [{subject: a.*}]", "3: remote: want a NATS subject"},
		{labelled + "fallback: {}", "3: fallback needs a value"},
		{labelled + "flag: {sample: 5}", "3: flag.sample must be"},
		{labelled + "flag: {when: '1 +'}", "3: flag: Syntax error"},
		{labelled + "breaker: {rate: 95}", "3: breaker.rate must be"},
		{labelled + "source: {subject: a}", "3: source.stream must be"},
		{labelled + "source: {stream: S, subject: a.>.b}", "3: source.subject must be"},
		{labelled + "source: {stream: S, id: output.id}", "3: source.id: unknown name 'output'"},
		{labelled + "examples: [{input: x, output: c}]", "3: example 1: its output fails"},
		{labelled + "examples: [{input: x}]", "3: example 1: it needs an input and an output"},
		{labelled + "template: Hello", "3: template: it must show the document"},
		{labelled + "template: '{{.Input}}'", "3: template: unknown value .Input"},
		{labelled + "template: '{{printf \"%9s\" .input}}'", "3: template: printf is not available"},
		{labelled + "template: '{{template \"line\" .}}'", "3: template: it cannot call"},
		{numbered + "aliases: {a: b}", "3: aliases needs labels"},
		{numbered + "min_length: 1", "3: min_length is for replies in plain text"},
		{numbered + "grounded:\n- /n\n- /m", "5: grounded: /m matches nothing"},
		{numbered + "clean: [{path: /n}]", "3: clean: want trim"},
		{numbered + "clean: [{round: -1}]", "3: clean: round must be"},
		{numbered + "grounded: [/n]\nexamples: [{input: two, output: {n: 2}}]", "4: example 1: its output/n fails"},
	}
	for _, tt := range tests {
		if _, err := task.Parse("t.yaml", []byte(tt.file), env); err == nil || !strings.HasPrefix(err.Error(), "t.yaml:"+tt.want) {
			t.Errorf("%.80q: got %v, want %s", tt.file, err, tt.want)
		}
	}
}

func TestVersionFollowsMeaning(t *testing.T) {
	version := parse(t, labelled+"models: [m]\nbudget: {timeout: 60s}").Version
	if parse(t, "# note\nbudget:\n  timeout: 1m\nlabels:\n- 'a'\n- b\nmodels: [{model: m}]\nname: t").Version != version {
		t.Error("layout changed the version")
	}
	if parse(t, labelled+"models: [n]\nbudget: {timeout: 60s}").Version == version {
		t.Error("another model kept the version")
	}
}

func TestLoadTakesInTheSchemaFile(t *testing.T) {
	dir := t.TempDir()
	for name, text := range map[string]string{"t.yaml": "name: t\nschema_file: s.json", "s.json": `{"type": "object", "requierd": ["n"]}`} {
		if err := os.WriteFile(filepath.Join(dir, name), []byte(text), 0o600); err != nil {
			t.Fatal(err)
		}
	}
	loaded, err := task.Load(filepath.Join(dir, "t.yaml"), task.Env{})
	if err != nil {
		t.Fatal(err)
	}
	if len(loaded.Warnings) != 1 || !strings.Contains(loaded.Warnings[0], "t.yaml:2: schema_file: ") || !strings.Contains(loaded.Warnings[0], "requierd") {
		t.Errorf("warnings are %q", loaded.Warnings)
	}
	checkStored(t, loaded)
}

func checkStored(t *testing.T, compiled *task.Task) {
	t.Helper()
	stored, err := json.Marshal(compiled.Definition)
	if err != nil {
		t.Fatal(err)
	}
	if again := parse(t, string(stored)); again.Version != compiled.Version {
		t.Errorf("the stored definition %s has another version", stored)
	}
}

func FuzzParsedTasksSurviveStorage(f *testing.F) {
	f.Add(everyKey)
	f.Add(labelled + "aliases: {c: a}\nrules: [&r {assert: output < 'b'}, {<<: *r}]")
	f.Add(`{"name":"t","schema":{"description":"a < b \u00e9"}}`)
	f.Fuzz(func(t *testing.T, file string) {
		if compiled, err := task.Parse("t.yaml", []byte(file), env); err == nil {
			checkStored(t, compiled)
		} else if !strings.HasPrefix(err.Error(), "t.yaml:") {
			t.Errorf("the error names no place: %v", err)
		}
	})
}

func TestFlag(t *testing.T) {
	flag := parse(t, numbered+"flag: {when: output.n > 100, message: '{{output.n}} is a lot', sample: 0.1}").Flag
	why := func(input string, output map[string]any) string {
		return flag(t.Context(), &repair.Subject{Input: repair.Input{Text: input}, Output: repair.Value{Data: output}})
	}
	if got := why("", map[string]any{"n": json.Number("100.5")}); got != "100.5 is a lot" {
		t.Errorf("got %q", got)
	}
	if got := why("", map[string]any{}); !strings.Contains(got, "cannot evaluate") {
		t.Errorf("a condition that cannot be evaluated gives %q", got)
	}
	sampled, small := 0, map[string]any{"n": json.Number("1")}
	for i := range 2000 {
		first := why(fmt.Sprint(i), small)
		if first != why(fmt.Sprint(i), small) {
			t.Fatalf("input %d is sampled only sometimes", i)
		}
		sampled += min(len(first), 1)
	}
	if sampled < 160 || sampled > 240 {
		t.Errorf("%d of 2000 were sampled, want about 200", sampled)
	}
}

func TestExampleTasks(t *testing.T) {
	const (
		bill    = "ACME Ltd\nBolts 0.10\nNuts 0.20\nDelivery 3\nTotal $3.30"
		lines   = `{"vendor":"Acme Ltd","lines":[{"description":"Bolts","amount":0.1},{"description":"Nuts","amount":0.2}%s],"total":3.3}`
		opinion = `{"reasoning":%q,"label":%q,"confidence":%v}`
	)
	tests := []struct{ task, input, reply, want string }{
		{"invoice", bill, fmt.Sprintf(lines, `,{"description":"Delivery","amount":3}`), ""},
		{"invoice", bill, fmt.Sprintf(lines, ""), "they make 0.3 and the total is 3.3"},
		{"invoice", bill, fmt.Sprintf(lines, `,{"description":"Other","amount":3}`), `"Other" does not occur`},
		{"receipt", "SHOP 1/2/31 RM9.00", `{"company":"Shop ","date":"1/2/31","address":"x","total":"9.00"}`, ""},
		{"receipt", "SHOP 1/2/31 RM19.00", `{"company":"Shop","date":"1/2/31","address":"x","total":"9.00"}`, `"9.00" does not occur`},
		{"sentiment", "", fmt.Sprintf(opinion, "Praise, and nothing negative.", "positive", 1), ""},
		{"sentiment", "", fmt.Sprintf(opinion, "Plain facts.", "neutral", 0.95), ""},
		{"sentiment", "", fmt.Sprintf(opinion, "Plain facts.", "neutral", 0.96), "above 0.95, got 0.96"},
	}
	for _, tt := range tests {
		loaded, err := task.Load("../../examples/tasks/"+tt.task+".yaml", env)
		if err != nil {
			t.Fatal(err)
		}
		v, err := loaded.Judge(t.Context(), repair.Input{Text: tt.input}, tt.reply)
		if err != nil || loaded.Warnings != nil || len(v.Problems) != min(len(tt.want), 1) || !strings.Contains(fmt.Sprint(v.Problems), tt.want) {
			t.Errorf("%s: got %v, %v, %v; want %q", tt.reply, v.Problems, loaded.Warnings, err, tt.want)
		}
	}
}
