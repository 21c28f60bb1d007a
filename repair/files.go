package repair

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/emend/emend/repair/document"
)

// MaxSentFileBytes is about the most that the files of one job can have on their way to a worker.
const MaxSentFileBytes = 23 << 20

// File is a document as it was saved: a PDF, an image, a mail or an office file.
type File struct {
	// Name is how evidence and messages speak of the file.
	Name string `json:"name"`
	Data []byte `json:"data,omitzero"`

	// Bytes is the size of a file whose Data is left out. Such a file cannot be read.
	Bytes int64 `json:"bytes,omitzero"`
}

// ReadMode says what a model is shown of a job's files.
type ReadMode string

// The ways to read files. The zero value means [ReadAuto].
const (
	// ReadAuto shows the text. A page that has none is transcribed first.
	ReadAuto ReadMode = "auto"

	// ReadText sends no image, so a job with a page that has no text goes to review.
	ReadText ReadMode = "text"

	// ReadImages shows the pages of PDFs and images as pictures, in place of their text.
	ReadImages ReadMode = "images"

	// ReadBoth shows the text as [ReadAuto] does, and the pictures too.
	ReadBoth ReadMode = "both"
)

// ShowsPages reports whether a task's own requests have pictures of the pages.
func (m ReadMode) ShowsPages() bool { return m == ReadImages || m == ReadBoth }

// OpenFiles is what has been read of a job's files. It is never saved.
type OpenFiles struct {
	input Input

	// doc is nil if the files cannot be read, and then fault says why.
	doc   *document.Document
	fault string

	// pictures has the pages that were rendered and are still needed, by their index.
	pictures map[int]document.Image

	// contents is nil until no more transcripts are to come.
	contents *Contents
}

// ReadFiles reads a job's files, unless it has done so, and keeps the result in memory.
// [Task.Next] does that by itself. A file that cannot be read is no error: it makes the outcome.
func (s *State) ReadFiles(ctx context.Context, in Input, files []File) error {
	if s.files != nil || len(files) == 0 {
		return nil
	}
	doc, err := readDocument(ctx, files)
	open := &OpenFiles{input: in, doc: doc, pictures: map[int]document.Image{}}
	if fault, ok := errors.AsType[*document.Error](err); ok {
		open.fault = fault.Error()
	} else if err != nil {
		return err
	}
	s.files = open
	return nil
}

// OpenFiles returns what [State.ReadFiles] has read, or nil.
func (s *State) OpenFiles() *OpenFiles { return s.files }

// UseFiles spares a state that was saved and resumed the reading of its job's files, which an earlier state has read.
func (s *State) UseFiles(open *OpenFiles) {
	open.contents = nil // which were made with the other state's transcripts
	s.files = open
}

// Size is about the memory that the text and the pictures take, without the files themselves.
func (open *OpenFiles) Size() int64 {
	if open.doc == nil {
		return 0
	}
	const withWordsAndCopy = 6
	size := withWordsAndCopy * len(open.doc.Text)
	for _, picture := range open.pictures {
		size += len(picture.Data)
	}
	return int64(size)
}

func readDocument(ctx context.Context, files []File) (*document.Document, error) {
	whole, err := documentFiles(files)
	if err != nil {
		return nil, err
	}
	return document.Read(ctx, whole, document.Options{})
}

func documentFiles(files []File) ([]document.File, error) {
	whole := make([]document.File, len(files))
	for i, f := range files {
		if f.Data == nil && f.Bytes > 0 {
			return nil, f.leftOut()
		}
		whole[i] = document.File{Name: f.Name, Data: f.Data}
	}
	return whole, nil
}

func (f File) leftOut() error {
	if f.Bytes <= MaxSentFileBytes {
		return &document.Error{File: f.Name, Cause: document.Broken, Detail: "the job has its size, but not its data"}
	}
	detail := fmt.Sprintf("too large: it has %d bytes, and a job holds %d MiB of files", f.Bytes, MaxSentFileBytes>>20)
	return &document.Error{File: f.Name, Cause: document.TooLarge, Detail: detail}
}

// Text is what the job's requests show as the document. With files it is empty while pages are being transcribed.
func (j *Job) Text() string {
	switch {
	case j.State == nil || j.State.files == nil:
		return j.Input.Text
	case j.State.files.contents == nil:
		return ""
	}
	return j.State.files.contents.Text
}

// nextWithFiles is [Task.Next] around the loop: it gets the text of the files first, and places the evidence last.
func (t *Task) nextWithFiles(ctx context.Context, job Job) ([]Call, *Outcome, error) {
	r, err := newRun(t, job)
	if err != nil || r.awaitsCall() {
		return nil, nil, err
	}
	r.Pending = nil
	text, err := r.textJob(ctx)
	if fault, ok := errors.AsType[*document.Error](err); ok {
		err = &ending{ReasonUnreadable, fault.Error()}
	}
	if end, ok := errors.AsType[*ending](err); ok {
		return nil, r.withPlaces(r.GiveUp(t, end.reason, end.detail)), nil
	}
	if err != nil {
		r.Pending = nil
		return nil, nil, err
	}
	if len(r.Pending) > 0 {
		return r.Pending, nil, nil
	}
	calls, out, err := t.Next(ctx, text)
	if out != nil {
		out = r.withPlaces(*out)
	}
	return calls, out, err
}

// textJob returns the job with the text of its files in their place, or else leaves calls for transcripts pending.
func (r *run) textJob(ctx context.Context) (Job, error) {
	if err := r.ReadFiles(ctx, r.job.Input, r.job.Files); err != nil {
		return Job{}, err
	}
	if err := r.checkReadable(); err != nil {
		return Job{}, err
	}
	if r.files.contents == nil {
		if err := r.transcribe(ctx); err != nil || len(r.Pending) > 0 {
			return Job{}, err
		}
		r.files.contents = r.Contents()
	}
	job := r.job
	job.Files = nil
	job.Input = Input{Text: r.files.contents.Text}
	var err error
	job.shown, err = r.showPages(ctx)
	return job, err
}

// checkReadable returns the [ending] of a job whose files no call could help with.
func (r *run) checkReadable() error {
	doc := r.files.doc
	if doc == nil {
		return &ending{ReasonUnreadable, r.files.fault}
	}
	if err := r.checkShowable(); err != nil {
		return err
	}
	first := slices.IndexFunc(doc.Pages, func(p document.Page) bool { return p.Picture })
	hasText := func(p document.Page) bool { return !isBlank(doc.Text[p.Start:p.End]) }
	switch {
	case first < 0 && isBlank(r.job.Input.Text) && !slices.ContainsFunc(doc.Pages, hasText):
		return unreadablePage(r.job.Files[0].Name, "every page is blank")
	case first < 0:
		return nil
	case r.task.Read == ReadText:
		return unreadablePage(pageName(doc.Pages[first]), "it is a picture without text, and the task has `read: text`")
	case len(r.stepsWithVision()) == 0:
		return unreadablePage(pageName(doc.Pages[first]),
			"it is a picture without text, and none of the task's models takes images: "+visionAdvice)
	}
	return nil
}

const visionAdvice = "use one that does, or set `vision: true` in the config for the model and its failovers"

func unreadablePage(name, why string) error { return &ending{ReasonUnreadable, name + ": " + why} }

func pageName(p document.Page) string { return fmt.Sprintf("%s, page %d", p.File, p.Number) }

func isBlank(text string) bool { return strings.TrimSpace(text) == "" }

// withPlaces adds to an outcome where in the files its evidence is, and what was not read.
func (s *State) withPlaces(out Outcome) *Outcome {
	if contents := s.Contents(); contents != nil {
		out.Evidence = contents.Place(out.Evidence)
		out.Omitted = s.files.doc.Omitted
	}
	return &out
}
