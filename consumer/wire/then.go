package wire

import (
	"fmt"
	"strings"

	"github.com/emend/emend/repair"
)

// Next returns the job that a result of j starts in another task. The budget, deadline and model were for j alone.
func (j *Job) Next(id string) *Job {
	return &Job{ID: ID(id), Input: j.Input, Files: j.Files, Meta: j.Meta}
}

// Unstarted is the review item of a next job that could not be started, as when its condition cannot be evaluated.
// It is a bad job of the next task, so a reviewer may send it there or discard it.
func Unstarted(task string, next *Job, result *Outcome, cause error) *Outcome {
	detail := fmt.Sprintf("%s could not start this job: %v: retry it, or discard it", result.Task, cause)
	fingerprint := next.Fingerprint()
	return &Outcome{
		ID: string(next.ID), Task: task, Meta: next.Meta, Job: next, Fingerprint: fingerprint,
		Key:     MessageKey(fmt.Appendln(nil, "then", result.Task, result.Key, fingerprint)),
		Outcome: new(repair.State).GiveUp(nil, ReasonBadJob, strings.ToValidUTF8(detail, "\uFFFD")),
	}
}
