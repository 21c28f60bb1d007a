package runstate

import (
	"context"

	"github.com/emend/emend/internal/jobfile"
)

// PrepareNext follows [Folder.Prepare], for a task that results may start. Any row may come to it, so it
// finds the saved outcomes of all. File is the absolute path of the task's. The caller says what leads to the stage.
func (f *Folder) PrepareNext(ctx context.Context, setup Setup, file string, o Options) (jobfile.Stage, error) {
	next := &Folder{Dir: f.Dir, config: f.config, server: f.server, store: f.store, cache: f.cache, first: f}
	next.config.Task = setup.Task.Name
	next.config.TaskFile = file
	p, err := next.Prepare(ctx, setup, nextJobs(f.plan.records), o)
	if next.plan != nil {
		f.next = append(f.next, next)
	}
	if err != nil {
		return jobfile.Stage{}, err
	}
	return jobfile.Stage{Plan: p.Plan, Aim: p.adjust}, nil
}

// nextJobs returns the jobs that the records' results would start, under the ids that they have by now.
func nextJobs(records jobfile.Records) jobfile.Records {
	return func(yield func(jobfile.Record, error) bool) {
		for r, err := range records {
			r.Job = *r.Job.Next(string(r.Job.ID))
			r.Unnamed = false
			if !yield(r, err) {
				return
			}
		}
	}
}
