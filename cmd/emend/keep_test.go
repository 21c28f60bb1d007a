package main

import (
	"encoding/json"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"sync/atomic"
	"testing"

	servertest "github.com/nats-io/nats-server/v2/test"

	"github.com/emend/emend/internal/natstest"
	"github.com/emend/emend/internal/review"
	"github.com/emend/emend/repair"
	"github.com/emend/emend/repair/repairtest"
)

const keptTask = `{name: parcel, keep: 30d, schema: {type: object, required: [kg], properties: {kg: {type: number}}}}`

// newKeepingSite has a model that weighs every parcel the same, until the weight is changed.
func newKeepingSite(t *testing.T) (*site, *repairtest.Model, *atomic.Int64) {
	t.Parallel()
	kg := new(atomic.Int64)
	model := repairtest.Func(func(repairtest.Call) repairtest.Turn {
		return repairtest.Turn{Text: fmt.Sprintf(`{"kg": %d}`, kg.Load())}
	})
	s := newSite(t, "OPENAI_BASE_URL="+serveModel(t, model))
	s.write("parcel.yaml", keptTask)
	s.write("jobs.jsonl", `{"id":"a","input":"a crate \u001b[2J of nails"}`+"\n"+`{"id":"b","input":"a box"}`)
	s.write("value.json", `{"kg": 99}`)
	return s, model, kg
}

func expectText(t *testing.T, got fmt.Stringer, texts ...string) {
	t.Helper()
	for _, text := range texts {
		if !strings.Contains(got.String(), text) {
			t.Errorf("%q is not in:\n%s", text, got)
		}
	}
}

func TestARunsKeptJobsAreReopenedAndRerunUnderServe(t *testing.T) {
	s, model, kg := newKeepingSite(t)
	s.run(0, "run", "--task", "parcel.yaml", "--model", "m", "--state", "data", "jobs.jsonl")

	text := s.run(0, "get", "parcel", "a", "--transcript", "--state", "data")
	expectText(t, &text.stdout, "Call 1 of 1: first, m", `a crate \x1b[2J of nails`, "reply\n  {\"kg\": 0}")
	var transcript review.Transcript
	printed := s.run(0, "get", "parcel", "a", "--transcript", "--json", "--state", "data").stdout.String()
	if err := json.Unmarshal([]byte(printed), &transcript); err != nil {
		t.Fatal(err)
	}
	wasSent := slices.ContainsFunc(model.Calls(), func(c repairtest.Call) bool {
		return slices.EqualFunc(transcript.Calls[0].Messages, c.Messages, func(a review.Message, b repair.Message) bool {
			return a.Role == b.Role && a.Content == b.Text
		})
	})
	if !wasSent {
		t.Errorf("the provider never got %s", printed)
	}
	s.run(0, "review", "reopen", "parcel", "a", "--by", "ana", "--state", "data")

	s.env = append(s.env, "NATS_URL=nats://"+natstest.FreeAddress(t))
	s.start("serve", "--data", "data", "--task", "parcel.yaml", "--model", "m", "--http", natstest.FreeAddress(t)).
		await(`"ready"`)
	expectText(t, &s.run(1, "review", "reopen", "parcel", "a").stderr, "reopened by ana")
	s.run(0, "review", "approve", "parcel", "a", "--value", "value.json")
	kg.Store(5)
	expectText(t, &s.run(0, "rerun", "parcel", "--since", "1h").stdout,
		"b  /kg  0 → 5", "1 changed", "1 left as a reviewer decided")
	expectText(t, &s.run(0, "get", "parcel", "a").stdout, `"value":{"kg":99}`)
	expectText(t, &s.run(1, "rerun", "other").stderr, "nothing is kept")

	s.run(0, "forget", "parcel", "a", "--yes")
	err := filepath.WalkDir(filepath.Join(s.dir, "data"), func(path string, _ os.DirEntry, err error) error {
		if data, _ := os.ReadFile(path); strings.Contains(string(data), "of nails") {
			t.Errorf("%s still has the document", path)
		}
		return err
	})
	if err != nil {
		t.Fatal(err)
	}
	s.run(0, "get", "parcel", "b", "--transcript")
}

func TestATranscriptHasTheVotesAndTheNextModelsCall(t *testing.T) {
	t.Parallel()
	replies := []string{`{"label":"box"}`, `{"label":"crate"}`, `{"label": "tube"}`, `{"label":"tube"}`}
	var turns []repairtest.Turn
	for _, reply := range replies {
		turns = append(turns, repairtest.Turn{Text: reply})
	}
	s := newSite(t, "OPENAI_BASE_URL="+serveModel(t, repairtest.Script(turns...)))
	s.write("emend.yaml", "models: [{model: fast}, {model: strong}]")
	s.write("shape.yaml", `{name: shape, keep: 1d, labels: [box, crate, tube], models: [fast, strong],
  confidence: {votes: 2, min: 0.9}}`)
	s.write("jobs.jsonl", `{"id":"a","input":"a rolled poster"}`)
	s.run(0, "run", "--task", "shape.yaml", "--state", "data", "jobs.jsonl")

	var transcript review.Transcript
	printed := s.run(0, "get", "shape", "a", "--transcript", "--json", "--state", "data").stdout.String()
	if err := json.Unmarshal([]byte(printed), &transcript); err != nil {
		t.Fatal(err)
	}
	var got []string
	for _, call := range transcript.Calls {
		got = append(got, fmt.Sprint(call.Purpose, " ", call.Model, " ", *call.Reply))
	}
	want := []string{
		"first fast " + replies[0], "vote fast " + replies[1], "first strong " + replies[2], "vote strong " + replies[3],
	}
	if !slices.Equal(got, want) || len(transcript.Notes) > 0 {
		t.Errorf("got %s, want the calls %q", printed, want)
	}
}

// startBrokerWithRoles starts a server with the example's roles, as edit changes them, and writes a config for each.
func startBrokerWithRoles(t *testing.T, s *site, edit *strings.Replacer) {
	roles, err := os.ReadFile("../../examples/nats/permissions.conf")
	if err != nil {
		t.Fatal(err)
	}
	s.write("nats.conf", fmt.Sprintf(`%s
listen: "127.0.0.1:-1"
jetstream {store_dir: %q}
authorization {users: [
  {user: producer, password: test, permissions: $EMEND_PRODUCER}
  {user: worker, password: test, permissions: $EMEND_WORKER}
  {user: reviewer, password: test, permissions: $EMEND_REVIEWER}
]}`, edit.Replace(string(roles)), t.TempDir()))
	server, _ := servertest.RunServerWithConfig(filepath.Join(s.dir, "nats.conf"))
	t.Cleanup(func() {
		server.Shutdown()
		server.WaitForShutdown()
	})
	s.env = append(s.env, "PASSWORD=test")
	for _, role := range []string{"producer", "worker", "reviewer"} {
		s.write(role+".yaml", fmt.Sprintf("nats: {url: %q, user: %s, password_env: PASSWORD, inbox_prefix: _INBOX_%[2]s}",
			server.ClientURL(), role))
	}
}

func TestKeepNeedsNoRightsBeyondTheRoles(t *testing.T) {
	s, _, kg := newKeepingSite(t)
	startBrokerWithRoles(t, s, strings.NewReplacer())
	s.write("brief.yaml", strings.NewReplacer("parcel", "brief", "30d", "1s").Replace(keptTask))
	worker := s.start("worker", "--config", "worker.yaml", "--task", "parcel.yaml", "--task", "brief.yaml", "--model", "m")
	worker.await(`"ready"`)
	as := func(role string, args ...string) *process {
		t.Helper()
		p := s.run(0, append(args, "--config", role+".yaml")...)
		if strings.Contains(p.stderr.String()+worker.stderr.String(), "Violation") {
			t.Errorf("%s was refused something", args[0])
		}
		return p
	}
	as("producer", "submit", "--task", "brief", "--wait", "jobs.jsonl")
	as("producer", "submit", "--task", "parcel", "--wait", "jobs.jsonl")
	as("producer", "get", "parcel", "a", "--transcript")
	as("reviewer", "review", "reopen", "parcel", "a")
	as("reviewer", "review", "approve", "parcel", "a", "--value", "value.json")
	kg.Store(5)
	expectText(t, &as("producer", "rerun", "parcel", "--json").stdout, `"changed":1`, `"fields":{"/kg":1}`)
	as("reviewer", "review", "reopen", "parcel", "b")
	as("reviewer", "review", "discard", "parcel", "b")
	natstest.Eventually(t, "the brief task's jobs to run out", func() bool {
		return s.start("get", "brief", "a", "--transcript", "--config", "producer.yaml").wait() == 1
	})
	as("producer", "get", "brief", "a")
}

func TestATranscriptShowsAnExampleUntilItIsForgotten(t *testing.T) {
	t.Parallel()
	model := repairtest.Func(func(repairtest.Call) repairtest.Turn { return repairtest.Turn{Text: "billing"} })
	broker := natstest.Start(t)
	s := newSite(t, "NATS_URL="+broker.URL, "OPENAI_BASE_URL="+serveModel(t, model))
	s.write("emend.yaml", "tasks: [desk.yaml]")
	s.write("desk.yaml", "{name: desk, labels: [billing, cards], keep: 1d, learn: {cases: cases.jsonl}}")
	s.write("cases.jsonl", `{"id":"filed","input":"my card was lost in Lisbon","truth":"cards"}`)
	s.write("first.jsonl", `{"id":"first","input":"my card was lost in Oslo"}`)
	s.write("value.json", `"cards"`)
	s.start("worker", "--model", "m").await(`"ready"`)
	s.run(0, "submit", "--task", "desk", "--wait", "first.jsonl")
	s.run(0, "review", "reopen", "desk", "first")
	s.run(0, "review", "approve", "desk", "first", "--value", "value.json")
	s.write("second.jsonl", `{"id":"second","input":"my card was lost at home"}`)
	natstest.Eventually(t, "the approval to be learnt", func() bool {
		return strings.Contains(s.run(0, "submit", "--task", "desk", "--again", "--wait", "second.jsonl").stdout.String(), `"first"`)
	})

	shown := s.run(0, "get", "desk", "second", "--transcript")
	expectText(t, &shown.stdout, "in Oslo", "in Lisbon", "at home")
	if strings.Contains(shown.stdout.String(), "[example") {
		t.Errorf("an example is left out:\n%s", &shown.stdout)
	}
	s.run(0, "forget", "desk", "first", "--yes")
	shown = s.run(0, "get", "desk", "second", "--transcript")
	expectText(t, &shown.stdout, `[example "first"]`, "in Lisbon")
	if strings.Contains(shown.stdout.String(), "Oslo") {
		t.Errorf("the forgotten job is still shown:\n%s", &shown.stdout)
	}
}

func TestServeOverwritesWhatItKeptWhenTheTimeIsUp(t *testing.T) {
	s, _, _ := newKeepingSite(t)
	s.write("parcel.yaml", strings.Replace(keptTask, "30d", "2s", 1))
	s.env = append(s.env, "NATS_URL=nats://"+natstest.FreeAddress(t))
	s.start("serve", "--data", "data", "--task", "parcel.yaml", "--model", "m", "--http", natstest.FreeAddress(t)).
		await(`"ready"`)
	s.run(0, "submit", "--task", "parcel", "--wait", "jobs.jsonl")
	files, _ := filepath.Glob(filepath.Join(s.dir, "data/jetstream/*/streams/OBJ_EMEND_OBJECTS/msgs/*.blk"))
	if len(files) == 0 {
		t.Fatal("the object store has no files")
	}
	natstest.Eventually(t, "the input to leave the disk", func() bool {
		return !slices.ContainsFunc(files, func(path string) bool {
			data, _ := os.ReadFile(path)
			return strings.Contains(string(data), "of nails")
		})
	})
	expectText(t, &s.run(1, "review", "reopen", "parcel", "a").stderr, "ran out")
	s.run(0, "forget", "parcel", "b", "--yes")
	s.run(0, "get", "parcel", "a")
}
