package store_test

import (
	"encoding/json"
	"flag"
	"fmt"
	"net/http"
	"os"
	"slices"
	"strings"
	"testing"

	"github.com/nats-io/nats.go/jetstream"

	"github.com/emend/emend/consumer/wire"
	"github.com/emend/emend/internal/embedded"
	"github.com/emend/emend/internal/natstest"
	"github.com/emend/emend/internal/review"
	"github.com/emend/emend/internal/store"
	"github.com/emend/emend/repair"
	"github.com/emend/emend/repair/repairtest"
)

var newFormat = flag.Bool("new-format", false, "write the fixture for a format that has none yet")

// fixturePayload is a payload limit so low that large jobs keep the fixture small.
const fixturePayload = 4096

func fixturePath(format int) string { return fmt.Sprintf("testdata/format-%d.json", format) }

// fixtureJob is large if its id says so.
func fixtureJob(id string) *wire.Job {
	job := &wire.Job{ID: wire.ID(id), Input: wire.Text(id), Meta: wire.Text("of " + id)}
	if strings.HasPrefix(id, "large") {
		job.Meta = wire.Text(strings.Repeat(".", fixturePayload))
	}
	return job
}

func enqueueAll(t *testing.T, s *store.Store, ids ...string) {
	for _, id := range ids {
		noError(t, s.Queue.Enqueue(t.Context(), "count", fixtureJob(id)))
	}
}

func awaitEmptyQueue(t *testing.T, s *store.Store) {
	natstest.Eventually(t, "an empty queue", func() bool {
		queued, err := s.Queue.Counts(t.Context())
		return err == nil && len(queued) == 0
	})
}

// Every release must go on with the data of every format so far.
func TestStoredFormatsAreWorkedToTheEnd(t *testing.T) {
	if *newFormat {
		writeFixture(t)
	}
	for format := 1; format <= wire.Format; format++ {
		t.Run(fmt.Sprint("format ", format), func(t *testing.T) { finishFixture(t, openFixture(t, format)) })
	}
}

func openFixture(t *testing.T, format int) *store.Store {
	data, err := os.ReadFile(fixturePath(format))
	noError(t, err)
	var streams []dumpedStream
	noError(t, json.Unmarshal(data, &streams))
	server := natstest.Start(t)
	js, err := jetstream.New(server.Connect())
	noError(t, err)
	for _, stream := range streams {
		stream.restore(t, js)
	}
	return server.Store()
}

func finishFixture(t *testing.T, s *store.Store) {
	ctx, desk := t.Context(), review.NewDesk(s, review.Config{})
	item, err := desk.Find(ctx, "count", "hard open")
	noError(t, err)
	if _, err := desk.Approve(ctx, item, "test", []byte(`"no integer"`), ""); err == nil {
		t.Error("the stored definition does not check an approval")
	}
	_, err = desk.Retry(ctx, item, "test", review.Changes{})
	noError(t, err)

	model := repairtest.Script(repairtest.Turn{Text: "2"})
	work(t, s, model)
	status, err := s.Fleet.Status(ctx)
	if noError(t, err); !status[0].Paused || status[0].Queued != 4 {
		t.Fatalf("status = %+v, want 4 jobs held by a pause", status)
	}
	noError(t, s.Fleet.Resume(ctx, "count"))
	enqueueAll(t, s, "result", "large result", "hard approve", "hard discard") // these are answered, and must cost nothing
	awaitEmptyQueue(t, s)

	want := map[string]string{
		"result": "first_try 1 1", "large result": "first_try 1 1", "hard approve": "approved 3 1", "hard discard": "discarded 3 ",
		"hard open": "first_try 1 2", "repairing": "repaired 2 2", "queued": "first_try 1 2", "large queued": "first_try 1 2",
	}
	noError(t, s.Outcomes.Scan(ctx, store.Scan{}, func(r *store.Record) error {
		o, err := s.Outcomes.Load(ctx, r)
		if err != nil {
			return err
		}
		got := fmt.Sprintf("%s %d %s", o.Status, o.Attempts, o.Value)
		if got != want[o.ID] || o.Usage.Tokens() == 0 || !slices.Equal(o.Meta, fixtureJob(o.ID).Meta) {
			t.Errorf("job %q: got %q with %d tokens and meta %.20s, want %q", o.ID, got, o.Usage.Tokens(), o.Meta, want[o.ID])
		}
		delete(want, o.ID)
		return nil
	}))
	if len(want) > 0 {
		t.Errorf("these outcomes are missing: %q", want)
	}
	calls := model.Calls()
	if len(calls) != 4 || !slices.ContainsFunc(calls, func(c repairtest.Call) bool { return strings.Contains(c.Text(), "a dozen") }) {
		t.Errorf("%d calls; want 4, one of them to repair the reply in the checkpoint", len(calls))
	}
}

// writeFixture has the real worker and review desk leave one of everything that is stored.
func writeFixture(t *testing.T) {
	if _, err := os.Stat(fixturePath(wire.Format)); err == nil {
		t.Fatalf("format %d has its fixture, which must never change: raise wire.Format", wire.Format)
	}
	server, err := embedded.Start(embedded.Config{Dir: t.TempDir(), MaxPayload: fixturePayload})
	noError(t, err)
	defer server.Close()
	nc, err := server.Connect()
	noError(t, err)
	defer nc.Close()
	s, err := store.Open(t.Context(), nc, wire.Layout{})
	noError(t, err)

	model := repairtest.Func(fixtureReply)
	stop := work(t, s, model)
	enqueueAll(t, s, "result", "large result", "hard approve", "hard discard")
	awaitEmptyQueue(t, s)
	decideAll(t.Context(), t, review.NewDesk(s, review.Config{}))
	enqueueAll(t, s, "hard open")
	awaitEmptyQueue(t, s)
	before := len(model.Calls())
	enqueueAll(t, s, "repairing")
	natstest.Eventually(t, "a repair to be held up", func() bool { return len(model.Calls()) >= before+2 })
	stop()
	enqueueAll(t, s, "queued", "large queued")
	noError(t, s.Fleet.Pause(t.Context(), "count", store.Pause{Hold: store.Hold{Cause: "paused"}}))

	data, err := json.MarshalIndent(dump(t, natstest.JetStream(s)), "", "\t")
	noError(t, err)
	noError(t, os.WriteFile(fixturePath(wire.Format), append(data, '\n'), 0o644))
}

func fixtureReply(c repairtest.Call) repairtest.Turn {
	repairing := strings.Contains(c.Text(), "repairing")
	switch {
	case repairing && slices.ContainsFunc(c.Messages, func(m repair.Message) bool { return m.Role == repair.Assistant }):
		return repairtest.Turn{Status: http.StatusTooManyRequests}
	case repairing || strings.HasPrefix(c.Input(), "hard"):
		return repairtest.Turn{Text: `"a dozen"`}
	}
	return repairtest.Turn{Text: "1"}
}
