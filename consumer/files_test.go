package consumer_test

import (
	"bytes"
	"fmt"
	"image"
	"image/png"
	"net/http"
	"testing"

	"github.com/emend/emend/consumer"
	"github.com/emend/emend/consumer/wire"
	"github.com/emend/emend/internal/store"
	"github.com/emend/emend/repair"
	"github.com/emend/emend/repair/document/documenttest"
)

func (r *rig) scan(id string, pages int) *wire.Job {
	job := &wire.Job{ID: wire.ID(id)}
	for i := range pages {
		var data bytes.Buffer
		r.must(png.Encode(&data, image.NewGray(image.Rect(0, 0, 200+i, 300))))
		job.Files = append(job.Files, wire.File{Name: fmt.Sprint(i, ".png"), Data: data.Bytes()})
	}
	return job
}

func seven(c call) turn {
	if c.IsTranscription() {
		return turn{Text: "Count: 7", Input: 100, Output: 10}
	}
	return turn{Text: `{"n":7}`}
}

func TestACrashRepeatsNoFinishedPage(t *testing.T) {
	never, _ := gate(t)
	r := newRig(t, func(c call) turn {
		if c.N == 3 {
			return turn{Wait: never}
		}
		return seven(c)
	})
	w := r.start(consumer.Config{AckWait: 3 * quick.AckWait})
	scan := r.scan("scan", 3)
	scan.Files[0].Data = append(scan.Files[0].Data, make([]byte, 1<<20)...) // so that it goes through the object store
	r.must(r.store.Queue.Enqueue(t.Context(), "count", scan))
	r.awaitCalls(3)
	id := store.CheckpointID{Task: "count", Key: wire.Key("scan"), Fingerprint: scan.Fingerprint()}
	r.eventually("two saved pages", func() bool {
		saved, err := r.store.Checkpoints.Get(t.Context(), id)
		return err == nil && saved.State.Spent.Usage.Tokens() == 220
	})
	w.kill()

	r.start(consumer.Config{})
	if o := r.expect("scan", `first_try 1 {"n":7}`); len(o.Transcriptions) != 3 || o.Usage.UnconfirmedTokens == 0 {
		t.Errorf("%d transcriptions, and the usage %+v", len(o.Transcriptions), o.Usage)
	}
	r.expectCalls(5)
	r.drained()
}

func TestAScanThatIsHandedBackGoesOn(t *testing.T) {
	r := newRig(t, func(c call) turn {
		if c.N == 1 {
			return turn{Status: http.StatusTooManyRequests, Header: http.Header{"Retry-After-Ms": {"50"}}}
		}
		return seven(c)
	})
	r.start(consumer.Config{}, `{name: count, schema: {type: object}, grounded: [/n], models: [{delay: 100ms}]}`)
	r.must(r.store.Queue.Enqueue(t.Context(), "count", r.scan("scan", 2)))
	if o := r.expect("scan", `first_try 1 {"n":7}`); o.RateLimited != 1 || !o.Evidence[0].Transcribed {
		t.Errorf("got %+v", o.Outcome)
	}
	r.expectCalls(4)
}

func TestARecheckIsFreeForAPDFAndNotForAScan(t *testing.T) {
	r := newRig(t, seven)
	w := r.start(consumer.Config{})
	pdf := &wire.Job{ID: "pdf", Files: []wire.File{{Name: "a.pdf", Data: documenttest.TextPDF("Count: 7")}}}
	r.must(new(repair.State).ReadFiles(t.Context(), repair.Input{}, pdf.Files)) // the first PDF is slow, so no wait covers it
	jobs := []*wire.Job{pdf, r.scan("scan", 1)}
	for _, job := range jobs {
		r.must(r.store.Queue.Enqueue(t.Context(), "count", job))
		r.expect(string(job.ID), `first_try 1 {"n":7}`)
	}
	r.drained()

	r.must(w.SetTasks(w.env, r.parse(w, `{name: count, schema: {type: object}, grounded: [/n]}`)...))
	for _, job := range jobs {
		before, err := r.store.Outcomes.Find(t.Context(), "count", string(job.ID))
		r.must(err)
		job.Redo.Recheck = before.Seq
		r.must(r.store.Queue.Enqueue(t.Context(), "count", job))
	}
	r.drained()
	if o := r.expect("pdf", `first_try 0 {"n":7}`); !o.Rechecked || o.Evidence[0].Box.Right == 0 {
		t.Errorf("got %+v", o)
	}
	r.expect("scan", `first_try 1 {"n":7}`)
	r.expectCalls(5)
}
