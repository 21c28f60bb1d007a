package jobfile

import (
	"crypto/sha256"
	"encoding/hex"
	"fmt"
	"io"
	"strconv"

	"github.com/go-json-experiment/json/jsontext"

	"github.com/emend/emend/consumer/wire"
)

// Record is one row of the input, or one whole file.
type Record struct {
	Job wire.Job

	// Unnamed says that the row has no id of its own, so that Job.ID was made up.
	Unnamed bool

	// OwnID is the id for the output, where the job is stored under another.
	OwnID wire.ID

	// Err says why the row is no job. Job then holds what could be read of it.
	Err error

	// File and Line say where the row begins. Line is zero for a whole file.
	File string
	Line int

	// paths name files that have yet to be read into Job.
	paths []string

	// isUnreadable says that Err is about a whole file or subfolder.
	isUnreadable bool

	// hidesInput leaves the row's input cell empty.
	hidesInput bool
}

// Place names the row, as in "invoices.csv:12".
func (r *Record) Place() string {
	if r.Line == 0 {
		return r.File
	}
	return r.File + ":" + strconv.Itoa(r.Line)
}

// digestBytes is how much of a hash goes into an id.
const digestBytes = 8

// Digest is a short hash of the row's input, files, meta and inline task.
func (r *Record) Digest() string {
	hash := sha256.New()
	r.writeContent(hash)
	return hex.EncodeToString(hash.Sum(nil)[:digestBytes])
}

// writeContent feeds a hash with the row's values, spelt so that spacing, escapes and the order of keys do not count.
func (r *Record) writeContent(hash io.Writer) {
	content := make([]byte, 0, r.size()+4)
	for _, part := range [...][]byte{r.Job.Input, r.Job.Meta, r.Job.Task} {
		content = append(content, 0)
		if part != nil {
			content, _ = jsontext.AppendFormat(content, part, jsontext.ReorderRawObjects(true))
		}
	}
	if len(r.Job.Files) > 0 {
		content = append(content, r.Job.Fingerprint()...)
	}
	_, _ = hash.Write(append(content, 0)) // a hash never fails
}

func (r *Record) size() int { return r.Job.Size() }

// maxRecordBytes leaves room in a job for its keys and its budget.
const maxRecordBytes = wire.MaxJobBytes - 8<<10

var errTooLarge = fmt.Errorf("the record is above the limit of %d MiB", wire.MaxJobBytes>>20)

// validate sets Err if no worker would take the job.
func (r *Record) validate() {
	if r.size() > maxRecordBytes {
		r.Job = wire.Job{ID: r.Job.ID}
		r.Err = errTooLarge
	}
	if r.Err == nil {
		r.Err = r.Job.Validate()
	}
}
