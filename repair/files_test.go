package repair_test

import (
	"bytes"
	"encoding/json"
	"errors"
	"fmt"
	"image"
	"image/png"
	"slices"
	"strings"
	"testing"

	"github.com/emend/emend/budget"
	"github.com/emend/emend/repair"
	"github.com/emend/emend/repair/document/documenttest"
	"github.com/emend/emend/repair/repairtest"
	"github.com/emend/emend/repair/task"
)

const (
	groundedTotal = "grounded: [/total]\n"
	totalReply    = `{"total": 42.50}`
)

func totalTask(t *testing.T, keys string, models ...repair.Model) *repair.Task {
	t.Helper()
	definition := "name: total\nschema: {type: object, required: [total], properties: {total: {type: number}}}\n" + keys
	parsed, err := task.Parse("total.yaml", []byte(definition), task.Env{})
	if err != nil {
		t.Fatal(err)
	}
	parsed.Steps = nil
	for _, m := range models {
		parsed.Steps = append(parsed.Steps, repair.Step{Model: m})
	}
	return parsed.Task
}

// photo is an image whose width tells it from others.
func photo(name string, width int) repair.File {
	var data bytes.Buffer
	_ = png.Encode(&data, image.NewGray(image.Rect(0, 0, width, 300)))
	return repair.File{Name: name, Data: data.Bytes()}
}

func photos(n int) (files []repair.File) {
	for i := range n {
		files = append(files, photo(fmt.Sprintf("%d.png", i), 200+i))
	}
	return files
}

// seeing is a model that takes images. It gives transcribe's turn for a page, and the total otherwise.
func seeing(transcribe func(repairtest.Call) repairtest.Turn) *repairtest.Model {
	m := repairtest.Func(func(c repairtest.Call) repairtest.Turn {
		if c.IsTranscription() {
			return transcribe(c)
		}
		return repairtest.Turn{Text: totalReply}
	})
	m.Name = "seeing"
	m.Vision = true
	return m
}

func readsTotal(repairtest.Call) repairtest.Turn { return repairtest.Turn{Text: "Café\nTotal 42.50"} }

func runFiles(t *testing.T, task *repair.Task, job repair.Job) repair.Outcome {
	t.Helper()
	out, err := repair.Run(t.Context(), task, job)
	if err != nil {
		t.Fatal(err)
	}
	return out
}

func TestEvidenceNamesTheFileThePageAndTheBox(t *testing.T) {
	second := documenttest.Page{Width: 500, Height: 1000, Texts: []documenttest.Text{
		{X: 50, Y: 100, S: "Größe und Menge, in € für März"}, {X: 50, Y: 800, S: "Total"}, {X: 400, Y: 800, S: "42.50"},
	}}
	pdf := documenttest.PDF(documenttest.Page{Texts: documenttest.Lines(50, 50, "Ärger über Öl")}, second)
	model := repairtest.Script(repairtest.Turn{Text: totalReply})
	job := repair.Job{
		Input: repair.Input{Text: "Übersandt 📎"}, State: new(repair.State),
		Files: []repair.File{{Name: "note.txt", Data: []byte("für dich")}, {Name: "bill.pdf", Data: pdf}},
	}
	out := runFiles(t, totalTask(t, groundedTotal, model), job)

	text := job.State.Contents().Text
	if call := model.Calls()[0]; call.Input() != text || !strings.HasPrefix(text, "Übersandt 📎\f") || call.Images != nil {
		t.Errorf("the model was shown %q and %d images; the text is %q", call.Input(), len(call.Images), text)
	}
	if out.Status != repair.FirstTry || len(out.Evidence) != 1 {
		t.Fatalf("got %+v", out)
	}
	span := out.Evidence[0]
	if got := string([]rune(text)[span.Start:span.End]); got != "42.50" || span.File != "bill.pdf" || span.Page != 2 {
		t.Errorf("the evidence %+v points to %q", span, got)
	}
	box := span.Box
	if box.Left < 0.79 || box.Right > 0.87 || box.Top < 0.78 || box.Bottom > 0.81 || box.Left >= box.Right {
		t.Errorf("the box is %+v; the value is at 0.8, 0.8", box)
	}
}

func TestAPageWithoutTextIsTranscribedByTheFirstModelThatSees(t *testing.T) {
	blind, sees := repairtest.Script(repairtest.Turn{Text: totalReply}), seeing(readsTotal)
	out := runFiles(t, totalTask(t, groundedTotal, blind, sees), repair.Job{Files: photos(1)})

	want := repair.Span{Path: "/total", Start: 11, End: 16, File: "0.png", Page: 1, Transcribed: true}
	if out.Status != repair.FirstTry || out.Attempts != 1 || !slices.Equal(out.Evidence, []repair.Span{want}) {
		t.Fatalf("got %+v", out)
	}
	if call := blind.Calls()[0]; call.Input() != "Café\nTotal 42.50" || call.Images != nil {
		t.Errorf("the model without vision got %+v", call)
	}
	if _, _, err := image.Decode(bytes.NewReader(sees.Calls()[0].Images[0].Data)); err != nil {
		t.Error(err)
	}
	paid := out.Transcriptions[0].Usage.Tokens() + out.History[0].Usage.Tokens()
	if out.Usage.Tokens() != paid || out.Transcriptions[0].Reply != "" {
		t.Errorf("the usage is %+v, with the transcriptions %+v", out.Usage, out.Transcriptions)
	}
}

func TestWhatCannotBeReadGoesToReviewBeforeAnyCall(t *testing.T) {
	scanned := documenttest.Page{Image: image.NewGray(image.Rect(0, 0, 200, 300))}
	halfScanned := documenttest.PDF(documenttest.Page{Texts: documenttest.Lines(50, 50, "Total 42.50")}, scanned)
	tests := []struct {
		name, keys string
		vision     bool
		file       repair.File
		want       string
	}{
		{"one scanned page", "", false, repair.File{Name: "a.pdf", Data: halfScanned}, "a.pdf, page 2"},
		{"a photo", "", false, photo("a.png", 200), "vision: true"},
		{"a photo as text", "read: text", true, photo("a.png", 200), "read: text"},
		{"pictures for a blind model", "read: both", false, repair.File{Name: "a.pdf", Data: documenttest.TextPDF("x")}, "takes no images"},
		{"cut off", "", true, repair.File{Name: "a.pdf", Data: halfScanned[:100]}, "a.pdf: "},
		{"binary", "", true, repair.File{Name: "a.txt", Data: []byte("\x00\x01\x02\xff")}, "a.txt: "},
		{"blank", "", true, repair.File{Name: "a.pdf", Data: documenttest.PDF(documenttest.Page{})}, "a.pdf: "},
		{"too large to send", "", true, repair.File{Name: "a.pdf", Bytes: 40 << 20}, "too large"},
		{"without its data", "", true, repair.File{Name: "a.pdf", Bytes: 40}, "not its data"},
	}
	for _, tt := range tests {
		t.Run(tt.name, func(t *testing.T) {
			model := seeing(readsTotal)
			model.Vision = tt.vision
			out := runFiles(t, totalTask(t, tt.keys, model), repair.Job{Files: []repair.File{tt.file}})
			if out.Reason != repair.ReasonUnreadable || !strings.Contains(out.Detail, tt.want) || len(model.Calls()) > 0 {
				t.Errorf("got %s (%s) after %d calls", out.Reason, out.Detail, len(model.Calls()))
			}
		})
	}
}

func TestATranscriptThatIsNotWholeIsNeverUsed(t *testing.T) {
	for name, bad := range map[string]repairtest.Turn{
		"cut":      {Text: "Total 42.50", Cut: true},
		"empty":    {Text: " \n"},
		"declined": {Text: "I'm sorry, I can't assist with that."},
	} {
		t.Run(name, func(t *testing.T) {
			always := seeing(func(repairtest.Call) repairtest.Turn { return bad })
			out := runFiles(t, totalTask(t, "", always), repair.Job{Files: photos(1)})
			if out.Reason != repair.ReasonUnreadable || !strings.Contains(out.Detail, "0.png, page 1") || len(always.Calls()) != 2 {
				t.Errorf("got %s (%s) after %d calls", out.Reason, out.Detail, len(always.Calls()))
			}

			once := seeing(func(c repairtest.Call) repairtest.Turn {
				if c.N == 1 {
					return bad
				}
				return readsTotal(c)
			})
			out = runFiles(t, totalTask(t, groundedTotal, once), repair.Job{Files: photos(1)})
			if out.Status != repair.FirstTry || len(out.Transcriptions) != 2 {
				t.Errorf("got %+v", out)
			}
		})
	}
}

func TestAJobThatIsCutOffRepeatsNoFinishedPage(t *testing.T) {
	model := seeing(readsTotal)
	task := totalTask(t, groundedTotal, model)
	job := repair.Job{Files: photos(5), State: new(repair.State)}
	for range 10 { // each time one call ends, and the next is sent and lost
		calls, out, err := task.Next(t.Context(), job)
		if err != nil {
			t.Fatal(err)
		}
		if out != nil {
			if out.Status != repair.FirstTry || len(model.Calls()) != 6 || len(out.Transcriptions) != 5 {
				t.Errorf("after %d calls: %+v", len(model.Calls()), out)
			}
			return
		}
		for _, call := range calls[:min(2, len(calls))] {
			job.State.Send(call.ID)
		}
		reply, err := repair.Send(t.Context(), calls[0].Model, calls[0].Request)
		job.State.Receive(calls[0].ID, reply, err)

		saved, err := json.Marshal(job.State)
		job.State = new(repair.State)
		if err := errors.Join(err, json.Unmarshal(saved, job.State)); err != nil {
			t.Fatal(err)
		}
		job.State.Recover()
	}
	t.Fatal("the job does not end")
}

func TestPagesKeepToTheJobsBudget(t *testing.T) {
	const perPage = 1500
	for _, tokens := range []int64{1000, 4000, 9000, 14000, 20000, 40000} {
		model := seeing(func(repairtest.Call) repairtest.Turn { return repairtest.Turn{Text: "42.50", Input: perPage} })
		out := runFiles(t, totalTask(t, "", model), repair.Job{Files: photos(10), Budget: budget.Limits{Tokens: tokens}})
		suffices := tokens >= 20000
		if out.Usage.Tokens() > tokens || suffices != (out.Status == repair.FirstTry) {
			t.Errorf("with %d tokens: %s %s, having used %d", tokens, out.Status, out.Detail, out.Usage.Tokens())
		}
		if !suffices && (out.Reason != repair.ReasonTokens || len(model.Calls()) > 2) {
			t.Errorf("with %d tokens, which cannot last: %s after %d calls", tokens, out.Reason, len(model.Calls()))
		}
	}
}

func TestAScanThatTheBudgetCannotCoverCostsOnePageAndNamesTheCure(t *testing.T) {
	const perPage = 36_835
	for pages, calls := range map[int]int{5: 6, 6: 1, 20: 1} {
		model := seeing(func(repairtest.Call) repairtest.Turn { return repairtest.Turn{Text: "42.50", Input: perPage} })
		profile := repair.Profile{Vision: true, ImageTokens: func(int, int) int64 { return perPage }}
		out := runFiles(t, totalTask(t, "", billing{model, profile}), repair.Job{Files: photos(pages)})
		if len(model.Calls()) != calls || (out.Reason == repair.ReasonTokens) != (calls == 1) {
			t.Errorf("%d pages took %d calls: %s %s", pages, len(model.Calls()), out.Reason, out.Detail)
		}
		if calls == 1 {
			contains(t, out.Detail, fmt.Sprint(pages-1, " more pages"), "at 36835 a page", "raise the task's `budget.tokens`")
		}
	}
}

func TestTheDefaultBudgetCoversALongScan(t *testing.T) {
	model := seeing(func(repairtest.Call) repairtest.Turn {
		return repairtest.Turn{Text: strings.Repeat("Total 42.50\n", 150), Input: 2400, Output: 700}
	})
	if out := runFiles(t, totalTask(t, groundedTotal, model), repair.Job{Files: photos(30)}); out.Status != repair.FirstTry {
		t.Errorf("got %s: %s", out.Reason, out.Detail)
	}
}

func TestReadSaysWhatEveryAttemptIsShown(t *testing.T) {
	files := []repair.File{{Name: "a.pdf", Data: documenttest.TextPDF("Total 42.50")}, photo("b.png", 200)}
	tests := []struct {
		keys                string
		images, transcripts int
		text                bool
	}{
		{groundedTotal, 0, 1, true},
		{groundedTotal + "read: both", 2, 1, true},
		{groundedTotal + "read: images", 2, 1, false},
		{"read: images", 2, 0, false},
	}
	for _, tt := range tests {
		var attempts []repairtest.Call
		model := repairtest.Func(func(c repairtest.Call) repairtest.Turn {
			if c.IsTranscription() {
				return repairtest.Turn{Text: "[a parcel]"}
			}
			attempts = append(attempts, c)
			return repairtest.Turn{Text: []string{"no", "no", totalReply}[len(attempts)-1]}
		})
		model.Vision = true
		out := runFiles(t, totalTask(t, tt.keys, model), repair.Job{Files: files})
		if out.Status != repair.Repaired || len(out.Transcriptions) != tt.transcripts {
			t.Errorf("%q: got %+v", tt.keys, out)
		}
		for _, c := range attempts {
			misplaced := slices.ContainsFunc(c.Images, func(i repair.Image) bool { return c.Messages[i.Message].Role != repair.User })
			if len(c.Images) != tt.images || misplaced || strings.Contains(c.Input(), "42.50") != tt.text {
				t.Errorf("%q: call %d had %d images and the text %q", tt.keys, c.N, len(c.Images), c.Input())
			}
		}
	}
}
