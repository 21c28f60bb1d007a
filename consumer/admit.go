package consumer

import (
	"github.com/emend/emend/consumer/wire"
	"github.com/emend/emend/internal/store"
)

// Admit reports what would make a valid job a bad one in this worker: its inline task, its model or
// its budget. It returns nil for a task that the worker does not run. It does no I/O.
func (w *Worker) Admit(task string, job *wire.Job) error {
	w.mu.Lock()
	l := w.lanes[store.Feed{Task: task}]
	w.mu.Unlock()
	if l == nil {
		return nil
	}
	terms := wire.Job{Task: job.Task, Model: job.Model, Budget: job.Budget}
	_, _, err := l.assignment.Load().prepare(&terms, w.cfg.Limits)
	return err
}
