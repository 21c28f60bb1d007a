// Package eval scores a task's outcomes against labelled cases.
//
// A task's checks say whether a value is valid; only a label says whether it
// is right. The package reads cases and keeps score, and runs no job itself.
package eval

import (
	"errors"
	"fmt"
	"iter"
	"maps"
	"slices"
	"strconv"
	"strings"

	"github.com/emend/emend/consumer/wire"
	"github.com/emend/emend/internal/jobfile"
	"github.com/emend/emend/internal/jsonvalue"
)

// Case is an input with its right value.
type Case struct {
	// ID and Place, a file and line, name the case for people.
	ID, Place string

	// Job never holds the truth. Its id is the case's position, so that cases may share one.
	Job   wire.Job
	Truth any

	// meta is the record's, in which a task that learns finds the scope.
	meta []byte
}

// Read makes cases of records, whose truth is in the named column or key. It
// stops at the first that is unfit, since a score that leaves some out would mislead.
func Read(records iter.Seq2[jobfile.Record, error], column string) (cases []Case, err error) {
	for r, err := range records {
		if err != nil {
			return nil, err
		}
		if r.Err != nil {
			return nil, fmt.Errorf("%s: %w", r.Place(), r.Err)
		}
		truth, err := truthIn(r.Job.Meta, column)
		if err != nil {
			return nil, fmt.Errorf("%s: %w", r.Place(), err)
		}
		position := wire.ID(strconv.Itoa(len(cases)))
		job := wire.Job{ID: position, Input: r.Job.Input, Files: r.Job.Files, Budget: r.Job.Budget, Model: r.Job.Model}
		cases = append(cases, Case{ID: string(r.Job.ID), Place: r.Place(), Job: job, Truth: truth, meta: r.Job.Meta})
	}
	if len(cases) == 0 {
		return nil, errors.New("there are no cases: write one on each line, " +
			`as {"id":"1","input":"text","truth":"label"}`)
	}
	return cases, nil
}

// ForCalibration has all cases run on the task's own models, and leaves out
// those that repeat both the id and the input of another, which are no further evidence.
func ForCalibration(cases []Case) (distinct []Case) {
	seen := map[[2]string]bool{}
	for _, c := range cases {
		key := [2]string{c.ID, c.Job.Fingerprint()}
		if !seen[key] {
			seen[key] = true
			c.Job.ID = wire.ID(strconv.Itoa(len(distinct)))
			c.Job.Model = ""
			distinct = append(distinct, c)
		}
	}
	return distinct
}

// truthIn finds the column by its exact name, or else in any case.
func truthIn(meta []byte, column string) (any, error) {
	var data any
	if meta != nil {
		var err error
		_, data, err = jsonvalue.Parse(string(meta))
		if err != nil {
			return nil, err
		}
	}
	columns, _ := data.(map[string]any)
	if truth, ok := columns[column]; ok {
		return truth, nil
	}
	names := slices.Sorted(maps.Keys(columns))
	if i := slices.IndexFunc(names, func(name string) bool { return strings.EqualFold(name, column) }); i >= 0 {
		return columns[names[i]], nil
	}
	return nil, fmt.Errorf("the case has no %q; besides its input it has %.200s: "+
		"add it, or name another with --truth-column", column, fmt.Sprintf("%q", names))
}
