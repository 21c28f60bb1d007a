package wire

import (
	"context"
	"crypto/sha256"
	"encoding/base64"
	stdjson "encoding/json"
	"fmt"
	"io"

	"github.com/emend/emend/repair"
)

// The limits on a job's files. Their base64 also counts towards [MaxJobBytes].
const (
	MaxFiles         = 100
	MaxFileNameBytes = 1 << 10
)

// File is a document that comes with a job. In JSON its data is base64.
type File = repair.File

// Size is close to the length of the job's message.
func (j *Job) Size() int {
	size := len(j.ID) + len(j.Input) + len(j.Meta) + len(j.Task)
	for _, f := range j.Files {
		size += len(`{"name":"","data":""},`) + len(f.Name) + base64.StdEncoding.EncodedLen(len(f.Data))
	}
	return size
}

// validateFiles leaves a file's content alone: one that cannot be read makes a review item, not a bad job.
func validateFiles(files []File) error {
	if len(files) > MaxFiles {
		return fmt.Errorf("the job has %d files; the limit is %d", len(files), MaxFiles)
	}
	for i, f := range files {
		if f.Name == "" || len(f.Name) > MaxFileNameBytes {
			return fmt.Errorf("files.%d.name: want a name of 1 to %d bytes", i, MaxFileNameBytes)
		}
	}
	return nil
}

// hashFiles adds the files to a fingerprint: two hashes for each, so that no name can pass for data.
func hashFiles(fingerprint io.Writer, files []File) {
	for _, f := range files {
		name := sha256.Sum256(fmt.Append(nil, f.Bytes, " ", f.Name))
		data := sha256.Sum256(f.Data)
		_, _ = fingerprint.Write(append(name[:], data[:]...)) // a hash never fails
	}
}

// WithoutFileData returns the outcome as people and producers get it: its job's files have only a name and a size.
func (o *Outcome) WithoutFileData() *Outcome {
	if !o.HasFiles() {
		return o
	}
	brief := *o
	brief.Job = new(*o.Job)
	brief.Job.Files = make([]File, len(o.Job.Files))
	for i, f := range o.Job.Files {
		brief.Job.Files[i] = File{Name: f.Name, Bytes: max(f.Bytes, int64(len(f.Data)))}
	}
	return &brief
}

// HasFiles reports whether the outcome, which may be nil, keeps a job with files.
func (o *Outcome) HasFiles() bool { return o != nil && o.Job != nil && len(o.Job.Files) > 0 }

// storedOutcome has the input of a job with files beside the job. A release that knows no files
// drops them from what it reads, and so finds no input either, and cannot retry the one without the other.
type storedOutcome struct {
	Outcome
	JobInput stdjson.RawMessage `json:"job_input,omitzero"`
}

// EncodeWhole writes an outcome with its files, as the object store keeps it.
func EncodeWhole(o *Outcome) ([]byte, error) {
	if !o.HasFiles() {
		return Encode(o)
	}
	stored := storedOutcome{Outcome: *o, JobInput: o.Job.Input}
	stored.Job = new(*o.Job)
	stored.Job.Input = nil
	return Encode(&stored)
}

func (s *storedOutcome) restore() *Outcome {
	if s.Job != nil && s.JobInput != nil {
		s.Job.Input = s.JobInput
	}
	return &s.Outcome
}

// maxPagesForBoxes bounds the files that are read again only to find boxes in them.
const maxPagesForBoxes = 100

// Place adds to spans of [Job.Document] their file and page and, if they can be found, their boxes.
func (j *Job) Place(ctx context.Context, spans []repair.Span) []repair.Span {
	if j.Read == nil || len(spans) == 0 {
		return spans
	}
	if len(j.Read.Pages) <= maxPagesForBoxes {
		_ = j.Read.FindWords(ctx, j.Files) // without them there are no boxes
	}
	return j.Read.Place(spans)
}

// IsRead reports whether [Job.Document] has the text of all of the job's files, if it has any.
func (j *Job) IsRead() bool { return len(j.Files) == 0 || j.Read != nil && !j.Read.Partial }
