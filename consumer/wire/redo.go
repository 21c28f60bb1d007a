package wire

import (
	"fmt"
	"strconv"
)

// Headers of a job.
const (
	HeaderRecheck          = "Emend-Recheck"
	HeaderReplaceDecisions = "Emend-Replace-Decisions"
)

// Redo says how a job treats the outcome that it replaces.
//
// It travels in headers because a worker refuses a key that it does not know, and ignores
// such a header. One that knows no rechecks takes the job for a repeat, and changes nothing.
type Redo struct {
	// Recheck is like [Job.After], but keeps the outcome's value if that passes today's checks.
	Recheck uint64

	// ReplaceDecisions lets a model's answer replace a reviewer's decision.
	ReplaceDecisions bool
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
	return header
}

// DecodeRedo reads the headers of a job's message.
func DecodeRedo(header map[string][]string) (r Redo, err error) {
	for _, value := range header[HeaderRecheck] {
		r.Recheck, err = strconv.ParseUint(value, 10, 64)
		if err != nil {
			return Redo{}, fmt.Errorf("the header %s: want the stream sequence of an outcome", HeaderRecheck)
		}
	}
	for _, value := range header[HeaderReplaceDecisions] {
		r.ReplaceDecisions, err = strconv.ParseBool(value)
		if err != nil {
			return Redo{}, fmt.Errorf("the header %s: want true or false", HeaderReplaceDecisions)
		}
	}
	return r, nil
}
