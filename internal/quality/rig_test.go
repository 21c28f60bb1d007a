package quality

import (
	"cmp"
	"encoding/json"
	"flag"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/emend/emend/budget"
	"github.com/emend/emend/consumer/wire"
	"github.com/emend/emend/examples"
	"github.com/emend/emend/internal/eval"
	"github.com/emend/emend/internal/shareddata"
	"github.com/emend/emend/repair"
	"github.com/emend/emend/repair/openai"
	"github.com/emend/emend/repair/task"
)

var (
	sampleSize = flag.Int("cases", 0, "the number of cases in each measurement; 0 skips them all")
	cacheDir   = flag.String("cache", filepath.Join(os.TempDir(), "emend-quality"), "the folder that keeps the model's responses")
)

// patience suits a model on one busy core.
const patience = budget.Duration(time.Hour)

func must(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

// liveConfig is the model under test, behind the cache. It gets no grammar, which would hide the faults that are being measured.
func liveConfig(t *testing.T) openai.Config {
	url, name := os.Getenv("EMEND_LIVE_URL"), os.Getenv("EMEND_LIVE_MODEL")
	if url == "" || name == "" || *sampleSize <= 0 {
		t.Skip("set EMEND_LIVE_URL and EMEND_LIVE_MODEL, and pass -cases N")
	}
	return openai.Config{
		Model: name, BaseURL: cachingProxy(t, url, *cacheDir), APIKey: os.Getenv("EMEND_LIVE_KEY"),
		Mode: openai.None, CallTimeout: patience,
	}
}

func liveModel(t *testing.T) repair.Model {
	model, err := openai.New(liveConfig(t))
	must(t, err)
	t.Cleanup(model.Close)
	return model
}

// A dataset is a task file's text with labelled cases.
type dataset struct {
	definition string
	cases      []eval.Case
}

// example is an example task, with an output cap that makes runaways cheap.
func example(t *testing.T, name string, maxOutput int) dataset {
	definition, err := examples.Files.ReadFile("tasks/" + name + ".yaml")
	must(t, err)
	return dataset{definition: fmt.Sprintf("%smax_output_tokens: %d", definition, maxOutput)}
}

// file is the task with further lines of YAML.
func (d dataset) file(keys string) []byte { return []byte(d.definition + "\n" + keys + "\n") }

func (d dataset) task(t *testing.T, keys string) *task.Task {
	compiled, err := task.Parse("task.yaml", d.file(keys), task.Env{})
	must(t, err)
	return compiled
}

func (d dataset) scorer(t *testing.T) *eval.Scorer {
	scorer, err := eval.NewScorer(d.task(t, ""), d.cases, eval.Options{})
	must(t, err)
	return scorer
}

func newCase(id, text string, truth any) eval.Case {
	input, _ := json.Marshal(text) // a string always encodes
	return eval.Case{ID: id, Job: wire.Job{ID: wire.ID(id), Input: input}, Truth: truth}
}

// receipts are the shortest ones, since reading the input is most of a small model's work.
func receipts(t *testing.T) dataset {
	type row struct {
		ID, Input string
		Truth     any
	}
	rows := shareddata.Rows[row](t, "data/receipts.jsonl")
	slices.SortStableFunc(rows, func(a, b row) int { return cmp.Compare(len(a.Input), len(b.Input)) })
	d := example(t, "receipt", 200)
	for _, r := range rows[:min(*sampleSize, len(rows))] {
		d.cases = append(d.cases, newCase(r.ID, r.Input, r.Truth))
	}
	return d
}

// run takes one job through the repair loop, and logs each reply.
func run(t *testing.T, compiled *task.Task, model repair.Model, c eval.Case) (repair.Outcome, *repair.State) {
	job := repair.Job{Input: c.Job.Document(), Model: model, State: new(repair.State), Budget: budget.Limits{Timeout: time.Duration(patience)}}
	out, err := repair.Run(t.Context(), compiled.Task, job)
	must(t, err)
	for i, a := range job.State.History {
		t.Logf("%s, %s, attempt %d: %.400q %v", c.ID, out.Status, i+1, a.Reply, a.Problems)
	}
	return out, job.State
}

// printRow writes a row of a Markdown table.
func printRow(cells ...any) {
	fmt.Printf(strings.Repeat("| %v ", len(cells))+"|\n", cells...)
}

func printScoreHeader(first string) {
	printRow(first, "Cases", "Valid", "First try / rescued / repaired", "Fields right", "Valid but wrong", "Calls", "Tokens in + out", "Tokens per valid result")
}

func printScore(name string, s eval.Score) {
	var right, labelled int
	for _, f := range s.Fields {
		right, labelled = right+f.Correct, labelled+f.Labelled
	}
	perValid := "none valid"
	if s.Valid > 0 {
		perValid = fmt.Sprint(s.Usage.Tokens() / int64(s.Valid))
	}
	printRow(name, s.Cases, s.Valid, fmt.Sprint(s.Statuses[repair.FirstTry], " / ", s.Statuses[repair.Rescued], " / ", s.Statuses[repair.Repaired]),
		fmt.Sprint(right, " of ", labelled), s.ValidButWrong, s.Attempts, fmt.Sprint(s.Usage.InputTokens, " + ", s.Usage.OutputTokens), perValid)
}
