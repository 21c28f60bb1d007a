package main

import (
	"context"
	stdjson "encoding/json"
	"errors"
	"fmt"

	"github.com/emend/emend/internal/engine"
	"github.com/emend/emend/repair"
	"github.com/emend/emend/repair/task"
)

func (a *app) printPrompt(t *task.Task, in repair.Input) error {
	req, err := t.FirstRequest(in)
	if err != nil {
		return err
	}
	for _, m := range req.Messages {
		fmt.Fprintf(a.stdout, "--- %s\n%s\n", m.Role, printable(m.Text))
	}
	return nil
}

func (a *app) checkReply(ctx context.Context, e *engine.Engine, t *task.Task, in repair.Input, o checkOptions) error {
	if o.input == "" && len(t.Definition.Grounded) > 0 {
		return usagef("task %s grounds values in the document: name it with --input FILE", t.Name)
	}
	reply, err := a.readText(o.reply)
	if err != nil {
		return usage(err)
	}
	if len(t.Definition.Remote) > 0 {
		if err := e.ConnectChecks(); err != nil {
			return err
		}
	}
	v, err := t.Judge(ctx, in, reply)
	if err != nil {
		return err
	}
	var flagged string
	if len(v.Problems) == 0 && t.Flag != nil {
		flagged = t.Flag(ctx, &repair.Subject{Input: in, Output: v.Value})
	}
	if err := a.printVerdict(v, flagged); err != nil {
		return err
	}
	if len(v.Problems) > 0 {
		return errors.New("the reply would not be accepted")
	}
	return nil
}

func (a *app) printVerdict(v repair.Verdict, flagged string) error {
	report := struct {
		Valid     bool               `json:"valid"`
		Value     stdjson.RawMessage `json:"value,omitzero"`
		Candidate stdjson.RawMessage `json:"candidate,omitzero"`
		Fixes     []repair.Fix       `json:"fixes"`
		Problems  []repair.Problem   `json:"problems"`
		Evidence  []repair.Span      `json:"evidence,omitempty"`
		Flagged   string             `json:"flagged,omitzero"`
	}{Valid: len(v.Problems) == 0, Flagged: flagged, Fixes: v.Fixes, Problems: v.Problems, Evidence: v.Evidence}
	if report.Valid {
		report.Value = v.Value.JSON
	} else {
		report.Candidate = v.Value.JSON
	}
	if a.asJSON {
		return a.printJSON(&report)
	}
	for _, fix := range v.Fixes {
		a.say("fixed: %s", oneLine(fix.Kind+" "+fix.Path))
	}
	if flagged != "" {
		a.say("flagged for review: %s", oneLine(flagged))
	}
	for _, p := range v.Problems {
		fmt.Fprintln(a.stdout, "problem:", oneLine(p.Describe()))
	}
	if report.Valid {
		return a.printJSON(&report.Value)
	}
	return nil
}
