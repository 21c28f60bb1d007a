package consumer

import (
	"github.com/emend/emend/consumer/wire"
	"github.com/emend/emend/internal/recheck"
)

// readingBytes is what the reading of a job's files is taken to need beyond them, such as a PDF's engine.
const readingBytes = 16 << 20

// readFiles reads the job's files once for this delivery, and keeps room in the pool for their text.
// Those of a job that has killed workers are left unread.
func (j *job) readFiles() error {
	job := j.whole
	if len(job.Files) == 0 || j.checkpoint.Crashes >= maxCrashes {
		return nil
	}
	size := int64(job.Size())
	if err := j.takeBytes(size + readingBytes); err != nil {
		return err
	}
	state := &j.checkpoint.State
	if err := state.ReadFiles(j.waits, job.Document(), job.Files); err != nil {
		return err
	}
	if contents := state.Contents(); contents != nil {
		size += int64(len(contents.Text))
	}
	spare := max(j.bytes-size, 0)
	j.w.bytes.release(j.msg.feed.Task, spare)
	j.bytes -= spare
	return nil
}

// readAsFor returns the job with the text by which prior is judged again, or nil if that takes a model.
func (j *job) readAsFor(prior *wire.Outcome) (*wire.Job, error) {
	if len(j.whole.Files) == 0 || prior.Status == wire.StatusDiscarded {
		return j.whole, nil
	}
	if j.checkpoint.Crashes >= maxCrashes && !prior.HasFiles() {
		return nil, nil
	}
	return recheck.WithText(j.waits, &j.checkpoint.State, j.whole, prior)
}
