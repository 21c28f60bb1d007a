package consumer_test

import (
	"encoding/json"
	"fmt"
	"testing"

	"github.com/emend/emend/internal/natstest"
)

// firstCheckpoint is all that a worker of the first release reads of a checkpoint, and writes back. It must not change.
type firstCheckpoint struct {
	Format      int    `json:"format"`
	Stream      string `json:"stream"`
	Seq         uint64 `json:"seq"`
	Idle        bool   `json:"idle,omitzero"`
	Crashes     int    `json:"crashes,omitzero"`
	TaskVersion string `json:"task_version"`
	Writer      string `json:"writer"`
	State       struct {
		Spent struct {
			Attempts int        `json:"attempts"`
			Usage    firstUsage `json:"usage"`
			Worked   string     `json:"worked"`
		} `json:"spent"`
		InFlight int64 `json:"in_flight,omitzero"`
		Lost     int   `json:"lost,omitzero"`
		History  []struct {
			Model    string         `json:"model"`
			Reply    string         `json:"reply"`
			Problems []firstProblem `json:"problems"`
			Usage    firstUsage     `json:"usage"`
		} `json:"history"`
		Last  *firstCandidate `json:"last"`
		Best  *firstCandidate `json:"best"`
		Whole *firstCandidate `json:"whole"`
	} `json:"state"`
}

type firstUsage struct {
	Input  int64 `json:"input_tokens"`
	Output int64 `json:"output_tokens"`
}

type firstProblem struct {
	Path    string `json:"path"`
	Message string `json:"message"`
}

type firstCandidate struct {
	Attempt  int             `json:"attempt"`
	JSON     json.RawMessage `json:"json"`
	Problems []firstProblem  `json:"problems"`
}

func TestAJobInMidRepairPassesThroughAWorkerOfTheFirstRelease(t *testing.T) {
	never, _ := gate(t)
	r := newRig(t, func(c call) turn {
		if c.N == 2 {
			return turn{Wait: never}
		}
		return turn{Text: fmt.Sprintf(`{"n":%d}`, c.N-2)}
	})
	w := r.start(quick)
	r.send("count", job("1", "one sheep"))
	r.awaitCalls(2)
	w.kill()

	bucket, err := natstest.JetStream(r.store).KeyValue(r.Context(), "EMEND_CHECKPOINTS")
	r.must(err)
	keys, err := bucket.Keys(r.Context())
	r.must(err)
	entry, err := bucket.Get(r.Context(), keys[0])
	r.must(err)
	var c firstCheckpoint
	r.must(json.Unmarshal(entry.Value(), &c))
	s := c.State
	if c.Format != 1 || c.Seq != 1 || c.Idle || s.InFlight <= 0 || s.Spent.Attempts != 1 || len(s.History) != 1 {
		t.Fatalf("the first release would not see one attempt and a call in flight in %s", entry.Value())
	}
	for _, candidate := range []*firstCandidate{s.Last, s.Best, s.Whole} {
		if candidate == nil || string(candidate.JSON) != `{"n":-1}` || len(candidate.Problems) != 1 {
			t.Fatalf("the first release would not find the value to repair in %s", entry.Value())
		}
	}

	written, err := json.Marshal(c)
	r.must(err)
	_, err = bucket.Put(r.Context(), keys[0], written)
	r.must(err)
	r.start(quick)
	o := r.expect("1", `repaired 2 {"n":1}`)
	if o.Usage.UnconfirmedTokens != s.InFlight || o.Usage.InputTokens <= s.Spent.Usage.Input {
		t.Errorf("usage %+v after %s", o.Usage, written)
	}
	r.drained()
	r.expectCalls(3)
}
