package main

import (
	"fmt"

	"github.com/emend/emend/client"
	"github.com/emend/emend/consumer/wire"
	"github.com/emend/emend/internal/jobfile"
)

// versionTally counts what a change of the task has meant for a submission's outcomes.
type versionTally struct {
	// older counts outcomes from another version of the task, and failing those whose value was withheld for it.
	older, failing int

	// kept counts the reviewers' decisions that were checked again and stand, and reopened those that do not.
	kept, reopened int
}

func (v *versionTally) add(o *wire.Outcome) {
	outdated := o.Reason == wire.ReasonOutdated
	switch {
	case o.Rechecked && outdated:
		v.reopened++
	case o.CurrentVersion != "" && outdated:
		v.failing++
	case o.CurrentVersion != "":
		v.older++
	case o.Rechecked && o.Decided():
		v.kept++
	}
}

func (s *submission) reportVersions(t *jobfile.Tally, v versionTally) {
	if n := t.Standings[client.Redone]; n > 0 && !s.plan.Again {
		s.say("Done anew, since the stored value fails the task's checks as they are now: %s.", plural(n, "row"))
	}
	if v.older > 0 {
		s.say("From an older version of the task, and marked with current_task_version: %s. "+
			"--again has them done anew.",
			plural(v.older, "row"))
	}
	if v.failing > 0 {
		s.say("Answered under an older version of the task, with a value that fails today's checks: %s. Submit again.",
			plural(v.failing, "row"))
	}
	if v.kept > 0 {
		s.say("Kept, as a reviewer approved them: %s. --again --replace-decisions asks the model.",
			plural(v.kept, "row"))
	}
	if v.reopened > 0 {
		s.say("In review again, since the approved value fails today's checks: %s.", plural(v.reopened, "row"))
	}
}

func (s *submission) report(t *jobfile.Tally) error {
	n := t.Standings
	requeued := n[client.Redone] + n[client.Rechecked]
	queued := n[client.Queued] + n[client.Conflicting] + requeued
	answered := n[client.Answered] + requeued
	if s.asJSON {
		return s.printJSON(struct {
			Rows      int `json:"rows"`
			Queued    int `json:"queued"`
			Answered  int `json:"already_answered"`
			Repeated  int `json:"already_queued"`
			Conflicts int `json:"id_conflicts"`
			Bad       int `json:"bad_rows"`
		}{t.Rows, queued, answered, n[client.Repeated], n[client.Conflicting], t.Bad})
	}
	line := fmt.Sprintf("Queued %s for %s; %d answered already", plural(queued, "job"), s.plan.Task, answered)
	if n[client.Redone] > 0 {
		line += fmt.Sprintf(", %d to be done anew", n[client.Redone])
	}
	if n[client.Rechecked] > 0 {
		line += fmt.Sprintf(", %d to be checked again", n[client.Rechecked])
	}
	if n[client.Repeated] > 0 {
		line += fmt.Sprintf("; %d in the queue already", n[client.Repeated])
	}
	s.say("%s.", line)
	if n[client.Conflicting] > 0 {
		s.say("%s will go to review as id_conflict: the id has been answered for another input.",
			plural(n[client.Conflicting], "job"))
	}
	return nil
}
