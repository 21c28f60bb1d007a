package recheck

import (
	"context"

	"github.com/emend/emend/consumer/wire"
	"github.com/emend/emend/repair"
)

// WithText returns a job with the text of its files by which to judge its outcome: what the outcome has kept,
// or else what state reads. It is nil if only a model can tell, as for a scan whose transcript was not kept.
func WithText(ctx context.Context, state *repair.State, job *wire.Job, o *wire.Outcome) (*wire.Job, error) {
	if len(job.Files) == 0 {
		return job, nil
	}
	read := *job
	if o.HasFiles() {
		read.Read = o.Job.Read
		return &read, nil
	}
	if err := state.ReadFiles(ctx, job.Document(), job.Files); err != nil {
		return nil, err
	}
	read.Read = state.Contents()
	if read.Read == nil || read.Read.Partial {
		return nil, nil
	}
	return &read, nil
}
