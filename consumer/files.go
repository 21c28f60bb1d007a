package consumer

import (
	"sync"
	"time"

	"github.com/emend/emend/consumer/wire"
	"github.com/emend/emend/internal/recheck"
	"github.com/emend/emend/internal/store"
	"github.com/emend/emend/repair"
)

const (
	// readingBytes is what the reading of a job's files is taken to need beyond them.
	readingBytes = 16 << 20

	// pictureBytes is ample for the picture of a page, and its copy in a request.
	pictureBytes = 512 << 10
)

// readFiles reads the job's files, unless the worker still has them open, and keeps room
// in the pool for what they are read as. Those of a job that has killed workers are left unread.
func (j *job) readFiles() error {
	job, state := j.whole, &j.checkpoint.State
	if len(job.Files) == 0 || j.checkpoint.isCondemned() {
		return nil
	}
	if err := j.takeBytes(int64(job.Size()) + readingBytes); err != nil {
		return err
	}
	if open := j.w.parked.take(j.msg.id); open != nil {
		state.UseFiles(open)
	}
	if err := state.ReadFiles(j.waitCtx, job.Document(), job.Files); err != nil {
		return err
	}
	need := int64(job.Size()) + state.OpenFiles().Size() + j.roomForPictures(state.Contents())
	if need > j.bytes {
		return j.takeBytes(need)
	}
	j.w.bytes.release(j.msg.feed.Task, j.bytes-need)
	j.bytes = need
	return nil
}

// roomForPictures is what the pages that the job may draw need at one time.
func (j *job) roomForPictures(contents *repair.Contents) int64 {
	t, err := j.assignment.taskOf(j.whole)
	if contents == nil || err != nil || !contents.Partial && !t.Read.ShowsPages() {
		return 0
	}
	return min(int64(len(contents.Pages))*pictureBytes, readingBytes)
}

// parkFiles keeps what has been read for the job's next delivery.
func (j *job) parkFiles() {
	if open := j.checkpoint.State.OpenFiles(); open != nil {
		j.w.parked.put(j.msg.id, open, int64(j.whole.Size())+open.Size(), j.w.cfg.MaxBytes/2)
	}
}

// parkedFor is long enough for a job that waits for a hold, and comes back every few seconds.
const parkedFor = 30 * time.Second

// parkedFiles has the open files of jobs that were handed back to wait, so that they
// are not read and drawn again each time. The zero value is ready to use.
type parkedFiles struct {
	mu    sync.Mutex
	bytes int64
	byJob map[store.CheckpointID]parkedEntry
}

type parkedEntry struct {
	open   *repair.OpenFiles
	bytes  int64
	expiry *time.Timer
}

// put keeps files for a while, unless all together would then be above limit.
func (p *parkedFiles) put(id store.CheckpointID, open *repair.OpenFiles, bytes, limit int64) {
	p.mu.Lock()
	defer p.mu.Unlock()
	if _, there := p.byJob[id]; there || p.bytes+bytes > limit {
		return
	}
	if p.byJob == nil {
		p.byJob = map[store.CheckpointID]parkedEntry{}
	}
	p.bytes += bytes
	p.byJob[id] = parkedEntry{open, bytes, time.AfterFunc(parkedFor, func() { p.take(id) })}
}

// take removes a job's files, and returns them or nil.
func (p *parkedFiles) take(id store.CheckpointID) *repair.OpenFiles {
	p.mu.Lock()
	defer p.mu.Unlock()
	entry, there := p.byJob[id]
	if !there {
		return nil
	}
	entry.expiry.Stop()
	delete(p.byJob, id)
	p.bytes -= entry.bytes
	return entry.open
}

// readAsFor returns the job with the text by which prior is judged again, or nil if that takes a model.
func (j *job) readAsFor(prior *wire.Outcome) (*wire.Job, error) {
	if len(j.whole.Files) == 0 || prior.Status == wire.StatusDiscarded {
		return j.whole, nil
	}
	if j.checkpoint.isCondemned() && !prior.HasFiles() {
		return nil, nil
	}
	return recheck.WithText(j.waitCtx, &j.checkpoint.State, j.whole, prior)
}
