package consumer_test

import (
	"fmt"
	"regexp"
	"slices"
	"strings"
	"sync/atomic"
	"testing"

	"github.com/nats-io/nats.go"

	"github.com/emend/emend/consumer"
	"github.com/emend/emend/consumer/wire"
	"github.com/emend/emend/internal/review"
)

const rowsTask = `{name: rows, keep: 1h, split: {tokens: 500}, budget: {tokens: 1000000}, schema: {type: array, items: {type: string}}}`

var rowPattern = regexp.MustCompile(`row \d+ of the ledger`)

func readRows(c call) turn {
	return turn{Text: `["` + strings.Join(rowPattern.FindAllString(document(c), -1), `","`) + `"]`}
}

func ledger(rows int) string {
	var text strings.Builder
	for i := range rows {
		fmt.Fprintf(&text, "row %d of the ledger\n", i)
	}
	return text.String()
}

func TestWhatIsWrittenForAJobInPartsGrowsInProportion(t *testing.T) {
	r := newRig(t, readRows)
	r.start(consumer.Config{}, rowsTask)
	var perPart []int64
	for _, rows := range []int{2000, 6000} {
		var written atomic.Int64
		nc := r.server.Connect()
		for _, subject := range []string{"$KV.EMEND_CHECKPOINTS.>", "$O.EMEND_OBJECTS.>"} {
			_, err := nc.Subscribe(subject, func(m *nats.Msg) { written.Add(int64(len(m.Data))) })
			r.must(err)
		}
		r.must(nc.Flush())
		id := fmt.Sprint(rows)
		r.send("rows", job(id, ledger(rows)))
		o := r.outcomeAt("rows", wire.Key(id))
		if got := rowPattern.FindAllString(string(o.Value), -1); strings.Join(got, "\n")+"\n" != ledger(rows) {
			t.Fatalf("%d of %d rows: %s", len(got), rows, o.Detail)
		}
		r.drained()
		r.must(nc.Drain())
		r.eventually("the count to end", nc.IsClosed)
		perPart = append(perPart, written.Load()/int64(o.Parts))
	}
	if perPart[1] > perPart[0]*3/2 {
		t.Errorf("bytes written for each part: %v", perPart)
	}
	if slices.Contains(r.objects(), "checkpoint") {
		t.Errorf("objects are left: %v", r.objects())
	}
}

func TestTheTranscriptOfPartsHasEachRequestWithoutASecondCopyOfTheText(t *testing.T) {
	r := newRig(t, func(call) turn { return turn{Text: "[]"} })
	r.start(consumer.Config{}, rowsTask)
	r.send("rows", job("1", ledger(400)))
	o := r.outcomeAt("rows", wire.Key("1"))
	record, err := r.store.Outcomes.Current(t.Context(), "rows", o.Key)
	r.must(err)
	transcript, err := (&review.Desk{Store: r.store}).Transcript(t.Context(), record)
	r.must(err)

	var sent, shown []string
	for _, c := range r.model.Calls() {
		sent = append(sent, c.Messages[len(c.Messages)-1].Text)
	}
	for _, c := range transcript.Calls {
		if c.Part > 0 {
			shown = append(shown, c.Messages[len(c.Messages)-1].Content)
		}
	}
	slices.Sort(sent)
	slices.Sort(shown)
	if !slices.Equal(sent, shown) || len(shown) != o.Parts || o.Parts < 4 {
		t.Errorf("the transcript has %d calls of %d, for %d parts, or they differ", len(shown), len(sent), o.Parts)
	}
	kept, err := r.store.Kept.Get(t.Context(), o)
	r.must(err)
	if stored := fmt.Sprint(kept.Transcript.Messages); strings.Contains(stored, "row 200 ") {
		t.Errorf("stored: %.500s", stored)
	}
}
