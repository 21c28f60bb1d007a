package task

import (
	"context"
	"reflect"
	"slices"

	"github.com/emend/emend/repair"
)

// judging is all of a task that decides whether a value is valid.
type judging struct {
	definition Definition
	output     repair.Output
	checks     []repair.Check
}

// Judging returns the definition without the keys that have no bearing on any answer.
func (d Definition) Judging() Definition {
	d.Keep = 0
	d.Reuse = nil
	d.Then = nil
	return d
}

func (t *Task) judging() *judging {
	return &judging{definition: t.Definition.Judging(), output: t.Output, checks: slices.Clone(t.Checks)}
}

// JudgesAsDefined reports whether t has just the output and checks that its definition
// gives. It does not once Go code has added, removed or replaced one.
func (t *Task) JudgesAsDefined() bool { return reflect.DeepEqual(t.compiled, t.judging()) }

// remoteCheck gives a check an address to be known by, since functions cannot be compared.
type remoteCheck struct{ validator repair.Check }

func (r *remoteCheck) Check(ctx context.Context, s *repair.Subject) (repair.Findings, error) {
	return r.validator.Check(ctx, s)
}
