package repair

import (
	"context"
	"encoding/json"
	"fmt"
	"regexp"
	"slices"

	"github.com/emend/emend/repair/document"
	"github.com/emend/emend/repair/rescue"
)

// Transcript is the text that a model has read in the picture of a page.
type Transcript struct {
	File string `json:"file"`
	Page int    `json:"page"`

	// Text is empty if none of the attempts gave the whole page.
	Text     string    `json:"text,omitzero"`
	Attempts []Attempt `json:"attempts,omitempty"`
}

// transcriptAttempts is how often a page is asked for. The second time the output cap is higher, if that was hit.
const transcriptAttempts = 2

// transcriber is the task of a page's branch. Its request is the same for every page, but for the image.
var transcriber = &Task{
	Name:     "transcript",
	Output:   pageText{},
	Feedback: FeedbackNone,
	Template: func(Input, string) (string, error) { return "Transcribe all the text on this page.", nil },
}

// pageText is the [Output] of the transcriber.
type pageText struct{}

func (pageText) Prompt() string {
	return "Reply only with the text in the image, exactly as it is printed, line by line in reading order. " +
		"Keep each row of a table on one line. Do not translate, correct or summarise. " +
		"If there is no text, say in square brackets what the image shows."
}

func (pageText) Schema() json.RawMessage { return nil }

// declines matches a model's short answer that it will not read the page, which providers report as any other reply.
var declines = regexp.MustCompile(
	`(?i)^((I['’]m |I am )?sorry,? (but )?)?I( can['’]t| cannot|['’]m unable to| am unable to) ` +
		`(assist|help|transcribe|read|see|view|process)\b.{0,200}$`)

func (pageText) Read(reply string, _ bool) Reading {
	text, _, err := rescue.Text(reply, func(string) bool { return true })
	switch {
	case err != nil || isBlank(text):
		return unreadable("the reply has no text")
	case declines.MatchString(text):
		return unreadable("the model declines to read the page")
	}
	return Reading{Value: Value{JSON: *quote(text), Data: text}}
}

// needsTranscripts reports whether anything would read a page's text.
func (t *Task) needsTranscripts() bool {
	return t.Read != ReadImages || len(t.Checks) > 0 || t.Flag != nil || t.Confidence != nil || t.Recall != nil
}

func (r *run) stepsWithVision() (steps []Step) {
	for _, step := range r.steps {
		if step.Model.Profile().Vision {
			steps = append(steps, Step{Model: step.Model})
		}
	}
	return steps
}

// transcriptsByIndex returns the whole transcripts by the index of their page.
func (s *State) transcriptsByIndex() map[int]string {
	if len(s.Transcripts) == 0 {
		return nil
	}
	byName := map[string]string{}
	for _, t := range s.Transcripts {
		byName[pageName(document.Page{File: t.File, Number: t.Page})] = t.Text
	}
	byIndex := map[int]string{}
	for i, page := range s.files.doc.Pages {
		if text := byName[pageName(page)]; text != "" {
			byIndex[i] = text
		}
	}
	return byIndex
}

// untranscribed returns the indexes of the pages that still need a transcript.
func (r *run) untranscribed() (indexes []int) {
	if !r.task.needsTranscripts() {
		return nil
	}
	done := r.transcriptsByIndex()
	for i, page := range r.files.doc.Pages {
		if page.Picture && done[i] == "" {
			indexes = append(indexes, i)
		}
	}
	return indexes
}

// transcribe takes each page without text a step on. It leaves no call pending once all have their transcript.
func (r *run) transcribe(ctx context.Context) error {
	pages := r.untranscribed()
	if len(pages) > 0 && r.InFlight == unknownFirstCall { // the call of a branch is saved before it is sent
		r.InFlight = 0
	}
	var failure error
	var isFull bool
	for _, index := range pages {
		_, begun := r.Branches[pageBranch(index)]
		if !begun && (isFull || failure != nil) {
			continue
		}
		waits, err := r.stepPage(ctx, index)
		isFull = isFull || waits || r.mustTryOnePage(len(pages))
		if failure == nil {
			failure = err
		}
	}
	if failure != nil {
		return failure
	}
	if err := r.checkPagesAffordable(); err != nil {
		return err
	}
	return r.drawPending(ctx)
}

// mustTryOnePage reports whether the pending call has to show what a page takes, since the worst case of all does not fit.
func (r *run) mustTryOnePage(pages int) bool {
	if len(r.Transcripts) > 0 || len(r.Pending) == 0 || r.limits.Tokens == 0 {
		return false
	}
	return int64(pages)*r.Pending[0].Reserved.Worst.Tokens > r.limits.Tokens
}

// pageBranch numbers the branches of pages from -1 down, clear of those of parts.
func pageBranch(index int) int { return -1 - index }

// stepPage judges what has come for a page, and makes its next call pending unless that has to wait for others.
func (r *run) stepPage(ctx context.Context, index int) (waits bool, err error) {
	page := r.files.doc.Pages[index]
	n := pageBranch(index)
	b := r.branch(n, transcriber, Input{})
	b.steps = r.stepsWithVision()
	b.limits.Attempts = min(b.limits.Attempts, transcriptAttempts)
	b.job.shown = &shown{images: []Image{undrawn(page)}}
	out, waits, err := r.stepBranch(ctx, n, b)
	if out == nil {
		return waits, err
	}

	delete(r.Branches, n)
	delete(r.files.pictures, index)
	dropReplies(out.History)
	transcript := Transcript{File: page.File, Page: page.Number, Attempts: out.History}
	switch {
	case out.Status != Fallback:
		transcript.Text, _ = unquote(out.Value)
	case out.Reason == ReasonAttempts:
		err = unreadablePage(pageName(page), "the model gave no whole transcription: "+out.Problems[0].Message)
	case out.Reason == ReasonTokens:
		err = &ending{out.Reason, "transcribing " + pageName(page) + ": " + out.Detail + tokensAdvice}
	default:
		err = &ending{out.Reason, "transcribing " + pageName(page) + ": " + out.Detail}
	}
	r.Transcripts = append(r.Transcripts, transcript)
	return false, err
}

const tokensAdvice = ": raise the task's `budget.tokens`, or use a model that bills fewer tokens for an image"

// checkPagesAffordable ends a job whose tokens would not last if each page were as cheap as the cheapest so far.
func (r *run) checkPagesAffordable() error {
	var billed []int64
	for _, a := range r.transcriptions() {
		if !a.Usage.Estimated {
			billed = append(billed, a.Usage.InputTokens)
		}
	}
	if len(billed) == 0 || r.limits.Tokens == 0 {
		return nil
	}
	pages := int64(len(r.untranscribed()))
	need := pages * slices.Min(billed)
	left := r.limits.Tokens - r.Spent.Usage.Tokens()
	if need <= max(left, 0) {
		return nil
	}
	detail := fmt.Sprintf("%d more pages need transcribing, which takes at least %d tokens at %d a page; %d of %d are left",
		pages, need, slices.Min(billed), max(left, 0), r.limits.Tokens)
	return &ending{ReasonTokens, detail + tokensAdvice}
}

// drawPending gives the calls of pages their purpose and their picture.
func (r *run) drawPending(ctx context.Context) error {
	for i := range r.Pending {
		call := &r.Pending[i]
		image, err := r.files.picture(ctx, pageBranch(call.Branch)) // which is its own inverse
		if err != nil {
			return err
		}
		image.Message = call.Request.Images[0].Message
		call.Request.Images[0] = image
		call.Purpose = PurposeTranscribe
	}
	return nil
}

// transcriptions returns the replies to the calls for transcripts, without their text.
func (s *State) transcriptions() (all []Attempt) {
	for _, t := range s.Transcripts {
		all = append(all, t.Attempts...)
	}
	return all
}

// Forecast returns about how many input tokens the model will bill for a call of the task's job.
func (c Call) Forecast(t *Task) int64 {
	if c.Purpose == PurposeTranscribe {
		t = transcriber
	}
	p := c.Model.Profile()
	return t.Forecast(c.Request, p) + p.imageInput(c.Request, usualImageTokens)
}
