package recheck

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"
	"sync"
	"time"

	"github.com/emend/emend/consumer/wire"
	"github.com/emend/emend/internal/store"
	"github.com/emend/emend/repair"
	"github.com/emend/emend/repair/check"
	"github.com/emend/emend/repair/task"
)

// maxAge is how long a checker goes by a definition before it looks for a newer one.
const maxAge = time.Second

// Checker judges results by the definitions that workers have stored. Make one for each
// request, so that it starts from the newest. It is safe for concurrent use.
type Checker struct {
	store *store.Store

	mu    sync.Mutex
	tasks map[string]*storedTask
}

// NewChecker does no I/O.
func NewChecker(s *store.Store) *Checker {
	return &Checker{store: s, tasks: map[string]*storedTask{}}
}

// storedTask is a task as the workers have stored it.
type storedTask struct {
	// version is empty when no worker has said.
	version    string
	definition []byte
	read       time.Time

	// older has the versions that results were seen to have before the definition was read.
	older map[string]bool

	// The task is compiled only once a result needs it.
	compile func() (*judges, error)
}

// judges are the parts of a task that can be run outside a worker.
type judges struct {
	withInput, withoutInput *repair.Task

	// whole says that withInput has all of the task's checks.
	whole bool
}

// Finding is what a [Checker] makes of a result.
type Finding int

// The findings.
const (
	// Passes is also the finding when no version of the task is known.
	Passes Finding = iota
	Fails

	// Unknown is for a value that passes all but the checks that only a worker can run.
	Unknown
)

// IsCurrent reports whether outcomes of that version need no recheck.
func (c *Checker) IsCurrent(ctx context.Context, taskName, version string) (bool, error) {
	t, err := c.task(ctx, taskName, version)
	return err == nil && t.isCurrent(version), err
}

func (t *storedTask) isCurrent(version string) bool { return t.version == "" || t.version == version }

// Check marks an outcome of another version with its CurrentVersion, and such a result with
// the Problems that it has today. The job may be nil: then the checks that need its input are
// left out, unless the result has kept it. Outcomes other than results pass.
func (c *Checker) Check(ctx context.Context, o *wire.Outcome, job *wire.Job) (Finding, error) {
	t, err := c.task(ctx, o.Task, o.TaskVersion)
	if err != nil || t.isCurrent(o.TaskVersion) {
		return Passes, err
	}
	o.CurrentVersion = t.version
	if o.Kind() != wire.Results {
		return Passes, nil
	}
	j, err := t.compile()
	if err != nil || j == nil {
		return Unknown, err
	}

	if job == nil || len(job.Files) > 0 { // whose text only the outcome can have
		job = o.Job
	}
	judge, input := j.withoutInput, repair.Input{}
	if job != nil {
		judge, input = j.withInput, job.Document()
	}
	v, err := Judge(ctx, judge, input, o)
	switch {
	case err != nil:
		return Unknown, err
	case len(v.Problems) > 0:
		o.Problems = v.Problems
		return Fails, nil
	case job == nil || !j.whole:
		return Unknown, nil
	}
	return Passes, nil
}

// Vet is [Checker.Check] for whoever asks for a job's answer: a result that fails becomes an outdated fallback.
func (c *Checker) Vet(ctx context.Context, o *wire.Outcome) error {
	finding, err := c.Check(ctx, o, nil)
	if finding == Fails {
		Outdate(o)
	}
	return err
}

// task returns a definition that is no older than an outcome of that version.
func (c *Checker) task(ctx context.Context, name, version string) (*storedTask, error) {
	if name == wire.InlineTask { // its definition is a part of the job
		return &storedTask{}, nil
	}
	c.mu.Lock()
	defer c.mu.Unlock()
	t := c.tasks[name]
	if t != nil && time.Since(t.read) < maxAge && (t.isCurrent(version) || t.older[version]) {
		return t, nil
	}
	shared, err := c.store.Definition(ctx, name)
	if err != nil && !errors.Is(err, store.ErrNotFound) {
		return nil, fmt.Errorf("reading the definition of task %s: %w", name, err)
	}
	if t == nil || shared.InGo || !slices.Equal(t.definition, shared.JSON) {
		t = newStoredTask(name, shared)
		c.tasks[name] = t
	}
	t.read = time.Now()
	t.older[version] = true
	return t, nil
}

func newStoredTask(name string, shared store.Definition) *storedTask {
	t := &storedTask{version: shared.Version, definition: shared.JSON, older: map[string]bool{}}
	t.compile = func() (*judges, error) { return nil, nil }
	if shared.JSON == nil {
		return t
	}
	whole, err := task.Parse(name, shared.JSON, task.Env{})
	if err != nil { // it is of a later release, whose workers can judge by it
		t.version = "unknown"
		return t
	}
	t.version = whole.Version
	t.compile = sync.OnceValues(func() (*judges, error) { return newJudges(whole.Definition) })
	return t
}

func newJudges(d task.Definition) (j *judges, err error) {
	j = &judges{whole: len(d.Remote) == 0}
	d.Remote = nil
	j.withInput, err = compile(d)
	if err != nil {
		return nil, err
	}
	d.Grounded = nil
	d.Rules = slices.DeleteFunc(slices.Clone(d.Rules), mayReadInput)
	j.withoutInput, err = compile(d)
	return j, err
}

func mayReadInput(r check.Rule) bool { return strings.Contains(r.Assert+r.Message, "input") }

func compile(d task.Definition) (*repair.Task, error) {
	data, err := wire.Encode(&d)
	if err != nil {
		return nil, err
	}
	t, err := task.Parse(d.Name, data, task.Env{})
	if err != nil {
		return nil, err
	}
	return t.Task, nil
}
