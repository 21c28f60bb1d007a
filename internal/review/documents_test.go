package review_test

import (
	"bytes"
	"encoding/base64"
	"encoding/json"
	"errors"
	"image"
	"image/png"
	"slices"
	"strings"
	"testing"

	"github.com/emend/emend/consumer/wire"
	"github.com/emend/emend/internal/natstest"
	"github.com/emend/emend/internal/review"
	"github.com/emend/emend/internal/review/reviewtest"
	"github.com/emend/emend/repair"
	"github.com/emend/emend/repair/repairtest"
)

const (
	shopTask = `
name: shop
schema: {type: object, required: [shop], properties: {shop: {type: string}}}
grounded: [/shop]
budget: {attempts: 1}
learn: {}
keep: 1h
`
	scanNote       = "A receipt is attached."
	scanTranscript = "Welcome to the Corner Shop, open every day"
	scanText       = scanNote + "\f" + scanTranscript
	cornerShop     = `{"shop":"Corner Shop"}`
)

// scanRig has a strong model that reads scanTranscript in any picture.
func scanRig(t *testing.T) (*reviewtest.Rig, wire.Job) {
	r := reviewtest.Start(t, shopTask)
	r.Answer("", repairtest.Turn{Text: scanTranscript})
	var data bytes.Buffer
	r.Must(png.Encode(&data, image.NewGray(image.Rect(0, 0, 200, 300))))
	return r, wire.Job{ID: "scan", Input: wire.Text(scanNote), Files: []wire.File{{Name: "scan.png", Data: data.Bytes()}}}
}

func TestAScanGoesThroughRetryApprovalExportAndLearning(t *testing.T) {
	t.Parallel()
	r, job := scanRig(t)
	r.Answer(scanText, repairtest.Turn{Text: `{"shop":"Another Shop"}`})
	r.SendJob("shop", job)
	it := r.Item("shop", "scan")
	if it.Reason != repair.ReasonUnreadable || len(r.Fast.Calls()) > 0 {
		t.Fatalf("without vision: %s, after %d calls", it.Reason, len(r.Fast.Calls()))
	}

	_, err := r.Desk.Retry(t.Context(), it, "support", review.Changes{Model: "strong"})
	r.Must(err)
	r.Drain()
	it = r.Item("shop", "scan")
	if it.Reason != repair.ReasonAttempts || it.Source() != scanText {
		t.Fatalf("after the retry: %s, with the text %q", it.Reason, it.Source())
	}
	calls, err := r.Desk.Transcript(t.Context(), r.Record("shop", "scan"))
	r.Must(err)
	page, attempt := calls.Calls[0], calls.Calls[1]
	if page.Purpose != repair.PurposeTranscribe || !slices.Equal(page.Images, []string{"scan.png, page 1"}) ||
		*page.Reply != scanTranscript || !strings.Contains(attempt.Messages[1].Content, scanText) {
		t.Errorf("the calls are %+v", calls.Calls)
	}

	if _, err := r.Desk.Approve(t.Context(), it, "support", nil, ""); !errors.As(err, new(*review.InvalidError)) {
		t.Errorf("approving a shop that is not in the scan: %v", err)
	}
	approval, err := r.Desk.Approve(t.Context(), it, "support", json.RawMessage(cornerShop), "")
	r.Must(err)
	if span := approval.Evidence[0]; span.File != "scan.png" || span.Page != 1 || !span.Transcribed {
		t.Errorf("the approval's evidence is %+v", span)
	}
	message := string(r.Record("shop", "scan").Data)
	if strings.Contains(message, base64.StdEncoding.EncodeToString(job.Files[0].Data)) || !strings.Contains(message, cornerShop) {
		t.Errorf("a subscriber gets %s", message)
	}

	var cases []review.Case
	r.Must(r.Desk.Export(t.Context(), "shop", func(c review.Case) error { cases = append(cases, c); return nil }))
	if len(cases) != 1 || cases[0].Text != scanText || !bytes.Equal(cases[0].Files[0].Data, job.Files[0].Data) {
		t.Errorf("exported %+v", cases)
	}

	var n int
	natstest.Eventually(t, "the scan as an example", func() bool {
		n++
		id := strings.Repeat("x", n)
		r.SendJob("shop", wire.Job{ID: wire.ID(id), Input: wire.Text(scanTranscript + " " + id)})
		return slices.Contains(r.Outcome("shop", id).Examples, "scan")
	})
	if calls := r.Fast.Calls(); !strings.Contains(calls[len(calls)-1].Text(), scanText) {
		t.Error("the example is not the text that was read")
	}
}

func TestAKeptScanCanBeRerunReopenedAndForgotten(t *testing.T) {
	t.Parallel()
	r, job := scanRig(t)
	job.Model = "strong"
	r.Answer(scanText, repairtest.Turn{Text: cornerShop})
	r.SendJob("shop", job)
	if message := string(r.Record("shop", "scan").Data); strings.Contains(message, "open every day") {
		t.Errorf("the result holds the document: %s", message)
	}

	tally, err := r.Desk.Rerun(t.Context(), review.Rerun{Task: "shop"})
	r.Must(err)
	if tally.Same != 1 || len(r.Strong.Calls()) != 4 {
		t.Errorf("the rerun: %+v, after %d calls", tally, len(r.Strong.Calls()))
	}

	_, err = r.Desk.Reopen(t.Context(), r.Record("shop", "scan"), "support", "")
	r.Must(err)
	it := r.Item("shop", "scan")
	if it.Source() != scanText || it.Job.Fingerprint() != job.Fingerprint() {
		t.Errorf("the reopened item has the text %q, and the job %+v", it.Source(), it.Job)
	}

	_, err = r.Store.Cleanup.Forget(t.Context(), "shop", "scan")
	r.Must(err)
	objects, err := natstest.JetStream(r.Store).Stream(t.Context(), "OBJ_EMEND_OBJECTS")
	r.Must(err)
	state := objects.CachedInfo().State
	for seq := state.FirstSeq; seq <= state.LastSeq; seq++ {
		if m, err := objects.GetMsg(t.Context(), seq); err == nil && bytes.Contains(m.Data, []byte("scan.png")) {
			t.Errorf("%s still holds the file", m.Subject)
		}
	}
}

// A release that knows no files reads a stored item leniently. It must not find a job that it could retry without them.
func TestAStoredJobHasNoInputWithoutItsFiles(t *testing.T) {
	t.Parallel()
	r, job := scanRig(t)
	r.SendJob("shop", job)
	body, err := r.Store.Outcomes.Body(t.Context(), r.Record("shop", "scan"))
	r.Must(err)
	var lenient struct{ Job struct{ Input any } }
	r.Must(json.Unmarshal(body, &lenient))
	if lenient.Job.Input != nil || r.Item("shop", "scan").Job.Fingerprint() != job.Fingerprint() {
		t.Errorf("stored as %.600s", body)
	}
}
