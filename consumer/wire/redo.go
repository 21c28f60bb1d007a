package wire

import (
	"fmt"
	"strconv"
)

// Headers of a job.
const (
	HeaderRecheck          = "Emend-Recheck"
	HeaderReplaceDecisions = "Emend-Replace-Decisions"
	HeaderOwnModel         = "Emend-Own-Model"
	HeaderStale            = "Emend-Stale"
)

// TaskModels is the [Redo.OwnModel] of a job that names no model.
const TaskModels = "*"

// Redo says how a job treats the outcome that it replaces.
//
// It travels in headers because a worker refuses a key that it does not know, and ignores
// such a header. One that knows no rechecks takes the job for a repeat, and changes nothing.
type Redo struct {
	// Recheck is like [Job.After], but keeps the outcome's value if that passes today's checks.
	Recheck uint64

	// ReplaceDecisions lets a model's answer replace a reviewer's decision.
	ReplaceDecisions bool

	// OwnModel, unless empty, says that [Job.Model] is for this time only, and
	// which model the job is to be kept with: a name, or [TaskModels].
	OwnModel string

	// Stale is the stream sequence up to which the models' answers to equal jobs are not reused.
	Stale uint64
}

// Header returns the headers of a job's message.
func (r Redo) Header() map[string][]string {
	if r == (Redo{}) {
		return nil
	}
	header := map[string][]string{}
	if r.Recheck > 0 {
		header[HeaderRecheck] = []string{strconv.FormatUint(r.Recheck, 10)}
	}
	if r.ReplaceDecisions {
		header[HeaderReplaceDecisions] = []string{"true"}
	}
	if r.OwnModel != "" {
		header[HeaderOwnModel] = []string{r.OwnModel}
	}
	if r.Stale > 0 {
		header[HeaderStale] = []string{strconv.FormatUint(r.Stale, 10)}
	}
	return header
}

// DecodeRedo reads the headers of a job's message.
func DecodeRedo(header map[string][]string) (r Redo, err error) {
	r.Recheck, err = sequenceIn(header, HeaderRecheck)
	if err != nil {
		return Redo{}, err
	}
	r.Stale, err = sequenceIn(header, HeaderStale)
	if err != nil {
		return Redo{}, err
	}
	for _, value := range header[HeaderReplaceDecisions] {
		r.ReplaceDecisions, err = strconv.ParseBool(value)
		if err != nil {
			return Redo{}, fmt.Errorf("the header %s: want true or false", HeaderReplaceDecisions)
		}
	}
	for _, value := range header[HeaderOwnModel] {
		r.OwnModel = value
	}
	return r, nil
}

func sequenceIn(header map[string][]string, name string) (seq uint64, err error) {
	for _, value := range header[name] {
		seq, err = strconv.ParseUint(value, 10, 64)
		if err != nil {
			return 0, fmt.Errorf("the header %s: want the stream sequence of an outcome", name)
		}
	}
	return seq, nil
}

// ToKeep returns the job as an outcome keeps it: without what was meant for one time only.
func (j *Job) ToKeep(id string, redo Redo) *Job {
	kept := *j
	kept.ID = ID(id)
	kept.After = 0
	kept.Retry = nil
	kept.Redo = Redo{}
	if redo.OwnModel == TaskModels {
		kept.Model = ""
	} else if redo.OwnModel != "" {
		kept.Model = redo.OwnModel
	}
	return &kept
}
