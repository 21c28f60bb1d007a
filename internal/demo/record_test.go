package demo

import (
	"bytes"
	"context"
	"encoding/json"
	"flag"
	"os"
	"testing"
	"time"

	"go.yaml.in/yaml/v3"

	"github.com/emend/emend/budget"
	"github.com/emend/emend/consumer/wire"
	"github.com/emend/emend/repair"
	"github.com/emend/emend/repair/openai"
	"github.com/emend/emend/repair/task"
)

var record = flag.Bool("record", false, "ask the model at EMEND_LIVE_URL for each recorded reply whose request has changed, and rewrite "+scriptFile)

// TestRecordings checks that each recorded reply answers the request that is sent today.
// To have a scripted turn recorded, give it any request and pass -record.
func TestRecordings(t *testing.T) {
	script, err := Load()
	if err != nil {
		t.Fatal(err)
	}
	for _, act := range script.Acts {
		t.Run(act.Task, func(t *testing.T) {
			compiled, err := act.Compile(task.Env{})
			if err != nil {
				t.Fatal(err)
			}
			for _, s := range act.Scenes {
				job := repair.Job{Input: s.job.Document(), Model: &recorder{t, s.ID, s.Turns}, Budget: budget.Limits{Timeout: time.Hour}}
				if _, err := repair.Run(t.Context(), compiled.Task, job); err != nil {
					t.Fatalf("%s: %v", s.ID, err)
				}
				if s.Correction != nil {
					compiled.Learner.Add(task.Case{ID: s.ID, Input: job.Input, Value: wire.Text(s.Correction.Value)})
				}
			}
		})
	}
	if *record {
		writeScript(t, script)
	}
}

// writeScript goes through JSON, as the script's types have only json tags.
func writeScript(t *testing.T, script *Script) {
	asJSON, err := json.Marshal(script)
	if err != nil {
		t.Fatal(err)
	}
	var document yaml.Node
	if err := yaml.Unmarshal(asJSON, &document); err != nil {
		t.Fatal(err)
	}
	clearStyle(&document)
	var text bytes.Buffer
	enc := yaml.NewEncoder(&text)
	enc.SetIndent(2)
	enc.CompactSeqIndent()
	if err := enc.Encode(&document); err != nil {
		t.Fatal(err)
	}
	if err := os.WriteFile(scriptFile, text.Bytes(), 0o600); err != nil {
		t.Fatal(err)
	}
}

// clearStyle drops JSON's brackets and quotes, so that the encoder picks plain YAML.
func clearStyle(n *yaml.Node) {
	n.Style = 0
	for _, child := range n.Content {
		clearStyle(child)
	}
}

// recorder is a model that plays the replies of a scene, and updates them in place.
type recorder struct {
	t     *testing.T
	id    string
	turns []Turn
}

func (*recorder) Profile() repair.Profile { return repair.Profile{Name: "recorder"} }

func (r *recorder) Complete(ctx context.Context, req *repair.Request) (repair.Reply, error) {
	for r.turns[0].Status != 0 {
		r.turns = r.turns[1:]
	}
	turn, request := &r.turns[0], requestHash(req.Messages, req.Temperature)
	if len(r.turns) > 1 {
		r.turns = r.turns[1:]
	}
	switch {
	case turn.Request == "" || turn.Request == request:
	case *record:
		reply := r.askLive(ctx, *req)
		*turn = Turn{Reply: reply.Text, Request: request, InputTokens: reply.Usage.InputTokens, OutputTokens: reply.Usage.OutputTokens}
	default:
		r.t.Errorf("%s: the request has changed, so its reply counts as scripted: record again as the package's doc says", r.id)
	}
	return repair.Reply{Text: turn.Reply}, nil
}

func (r *recorder) askLive(ctx context.Context, req repair.Request) repair.Reply {
	url := os.Getenv("EMEND_LIVE_URL")
	if url == "" {
		r.t.Fatal("-record needs EMEND_LIVE_URL and EMEND_LIVE_MODEL")
	}
	model, err := openai.New(openai.Config{BaseURL: url, Model: os.Getenv("EMEND_LIVE_MODEL"), APIKey: os.Getenv("EMEND_LIVE_KEY"), Mode: openai.None})
	if err != nil {
		r.t.Fatal(err)
	}
	defer model.Close()
	req.MaxOutput = 200 // a runaway is of no use here
	reply, err := model.Complete(ctx, &req)
	if err != nil {
		r.t.Fatalf("%s: %v", r.id, err)
	}
	r.t.Logf("%s: %q", r.id, reply.Text)
	if reply.Cut {
		r.t.Fatalf("%s: the reply was cut off", r.id)
	}
	return reply
}
