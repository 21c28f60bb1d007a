package main

import (
	"bytes"
	"encoding/json"
	"fmt"
	"image"
	"image/png"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/emend/emend/consumer/wire"
	"github.com/emend/emend/repair"
	"github.com/emend/emend/repair/document/documenttest"
	"github.com/emend/emend/repair/repairtest"
)

const orderNumberTask = `
name: order
schema: {type: object, required: [n], properties: {n: {type: integer}}}
grounded: [/n]
`

// inboxSite has a folder of documents that each state an order's number, and a model that finds it.
func inboxSite(t *testing.T) (*site, *repairtest.Model) {
	model := repairtest.Func(func(c repairtest.Call) repairtest.Turn {
		if c.IsTranscription() {
			return repairtest.Turn{Text: "Order 103"}
		}
		_, number, _ := strings.Cut(c.Input(), "Order ")
		return repairtest.Turn{Text: fmt.Sprintf(`{"n": %.3s}`, number)}
	})
	s := newSite(t, "OPENAI_BASE_URL="+serveModel(t, model))
	var photo bytes.Buffer
	if err := png.Encode(&photo, image.NewGray(image.Rect(0, 0, 200, 300))); err != nil {
		t.Fatal(err)
	}
	s.write("order.yaml", orderNumberTask)
	s.write("emend.yaml", "models: [{model: m}]")
	s.write("inbox/a.txt", "Order 101")
	s.write("inbox/b.html", "<p>Order <b>102</b></p>")
	s.write("inbox/c.png", photo.String())
	s.write("inbox/d.docx", string(documenttest.Docx("<w:p><w:r><w:t>Order 104</w:t></w:r></w:p>")))
	s.write("inbox/e.eml", "From: a@example.com\r\nSubject: Order 105\r\n\r\nThanks.\r\n")
	s.write("inbox/f.dat", "\x00\x01\x02\xfe\xff")
	s.write("inbox/g.docx", "PK\x03\x04 cut off")
	return s, model
}

// byFile runs the inbox, and returns for each file its value, or else its reason.
func (s *site) byFile(status int) map[string]string {
	s.t.Helper()
	got := map[string]string{}
	for line := range strings.Lines(s.run(status, "run", "--task", "order.yaml", "inbox").stdout.String()) {
		o, err := wire.DecodeOutcome([]byte(line))
		if err != nil || strings.Contains(line, `"data"`) {
			s.t.Fatalf("%v in %.500s", err, line)
		}
		got[filepath.Base(o.ID)] = string(o.Value) + string(o.Reason)
	}
	return got
}

func TestRunTakesAMixedFolderAndPaysOnce(t *testing.T) {
	t.Parallel()
	s, model := inboxSite(t)
	s.write("inbox/i.pdf", "%PDF-1.7")
	if err := os.Truncate(filepath.Join(s.dir, "inbox/i.pdf"), repair.MaxSentFileBytes+1); err != nil {
		t.Fatal(err)
	}
	want := map[string]string{
		"a.txt": `{"n":101}`, "b.html": `{"n":102}`, "c.png": "unreadable", "d.docx": `{"n":104}`, "e.eml": `{"n":105}`,
		"f.dat": "unreadable", "g.docx": "unreadable", "i.pdf": "unreadable",
	}
	expect := func(calls int) {
		t.Helper()
		if got := s.byFile(3); fmt.Sprint(got) != fmt.Sprint(want) || len(model.Calls()) != calls {
			t.Fatalf("after %d calls, where %d were expected:\n got %v\nwant %v", len(model.Calls()), calls, got, want)
		}
	}
	expect(4)

	s.write("inbox/h.pdf", string(documenttest.TextPDF("Terms", "Order 108")))
	want["h.pdf"] = `{"n":108}`
	s.write("emend.yaml", "models: [{model: m, vision: true}]")
	want["c.png"] = `{"n":103}`
	expect(7)
	expect(7)
}

func TestThePDFReaderIsKeptAndADamagedCopyDoesNoHarm(t *testing.T) {
	t.Parallel()
	s, _ := inboxSite(t)
	cache := t.TempDir()
	s.env = append(s.env, "XDG_CACHE_HOME="+cache, "HOME="+cache)
	s.write("h.pdf", string(documenttest.TextPDF("Order 108")))
	read := func() {
		t.Helper()
		out := s.run(0, "run", "--task", "order.yaml", "h.pdf", "--fresh").stdout.String()
		if !strings.Contains(out, `{"n":108}`) {
			t.Fatalf("got %s", out)
		}
	}
	read()
	read()

	kept, _ := filepath.Glob(filepath.Join(cache, "emend", "pdf-reader", "*", "*"))
	if len(kept) == 0 {
		t.Fatal("the reader was not kept")
	}
	for _, file := range kept {
		if err := os.Truncate(file, 100); err != nil {
			t.Fatal(err)
		}
	}
	read()
}

func TestForecastCountsPagesAndNamesWhatCannotBeRead(t *testing.T) {
	t.Parallel()
	s, model := inboxSite(t)
	s.write("emend.yaml", "models: [{model: gpt-4o-mini}]")
	p := s.start("run", "--task", "order.yaml", "inbox", "--forecast", "--json")
	p.wait()
	var got struct {
		Rows  int
		Bad   int `json:"bad_rows"`
		Input int `json:"input_tokens"`
	}
	const oneTile = 2833 + 5667
	err := json.Unmarshal([]byte(p.stdout.String()), &got)
	if err != nil || got.Rows != 7 || got.Bad != 2 || got.Input < oneTile || got.Input > 2*oneTile {
		t.Errorf("%v: %s", err, p.stdout.String())
	}
	if !strings.Contains(p.stderr.String(), "g.docx") || len(model.Calls()) > 0 {
		t.Errorf("after %d calls: %s", len(model.Calls()), p.stderr.String())
	}
}

func TestEvalReadsTheFilesThatCasesNameOrHold(t *testing.T) {
	t.Parallel()
	s, model := inboxSite(t)
	s.write("inbox/cases.jsonl", `{"id": "1", "file": "b.html", "task": "order", "truth": {"n": 102}}
{"id": "2", "files": ["d.docx", "a.txt"], "truth": {"n": 104}}
{"id": "3", "input": "See the file.", "files": [{"name": "x.txt", "data": "T3JkZXIgMTA5"}], "truth": {"n": 109}}
{"id": "4", "input": "Order 110", "file": "where it came from", "truth": {"n": 110}}
`)
	report := s.run(0, "eval", "--task", "order.yaml", "inbox/cases.jsonl").stdout.String()
	if !strings.Contains(report, "100") || len(model.Calls()) != 4 {
		t.Errorf("after %d calls: %s", len(model.Calls()), report)
	}
	s.write("missing.jsonl", `{"file": "gone.pdf", "truth": 1}`)
	if said := s.run(2, "eval", "--task", "order.yaml", "missing.jsonl").stderr.String(); !strings.Contains(said, "gone.pdf") {
		t.Errorf("it says %s", said)
	}
}
