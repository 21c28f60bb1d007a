package main

import (
	"context"
	stdjson "encoding/json"
	"errors"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"golang.org/x/text/encoding"
	"golang.org/x/text/encoding/unicode"
	"golang.org/x/text/transform"

	"github.com/emend/emend/consumer/wire"
	"github.com/emend/emend/internal/engine"
	"github.com/emend/emend/repair"
	"github.com/emend/emend/repair/document"
	"github.com/emend/emend/repair/task"
)

// readBytes reads a file, or stdin, that is no larger than a job.
func (a *app) readBytes(path string) ([]byte, error) {
	from := a.stdin
	if path != "-" {
		f, err := os.Open(path)
		if err != nil {
			return nil, err
		}
		defer f.Close()
		from = f
	}
	data, err := io.ReadAll(io.LimitReader(from, wire.MaxJobBytes+1))
	if err == nil && len(data) > wire.MaxJobBytes {
		err = fmt.Errorf("it is above the limit of %d bytes", wire.MaxJobBytes)
	}
	if err != nil {
		return nil, fmt.Errorf("%s: %w", path, err)
	}
	return data, nil
}

func (a *app) readText(path string) (string, error) {
	data, err := a.readBytes(path)
	if err != nil {
		return "", err
	}
	return decodeText(path, data)
}

// decodeText takes UTF-8, or UTF-16 with a byte order mark.
func decodeText(path string, data []byte) (string, error) {
	text, _, err := transform.Bytes(unicode.BOMOverride(encoding.UTF8Validator), data)
	if err != nil {
		return "", fmt.Errorf("%s: %w", path, err)
	}
	return string(text), nil
}

// documentText reads a file, such as a PDF, as a worker would without a model.
func documentText(ctx context.Context, path string, data []byte) (string, error) {
	doc, err := document.Read(ctx, []document.File{{Name: filepath.Base(path), Data: data}}, document.Options{})
	if err != nil {
		return "", err
	}
	if slices.ContainsFunc(doc.Pages, func(p document.Page) bool { return p.Picture }) {
		return "", fmt.Errorf("%s has a scan or a photo, which only a model can read: give its text instead", path)
	}
	return doc.Text, nil
}

// readInput reads a document. A JSON object or list counts as JSON, as it would in a job.
func (a *app) readInput(ctx context.Context, path string) (repair.Input, error) {
	if path == "" {
		return repair.Input{}, nil
	}
	data, err := a.readBytes(path)
	if err != nil {
		return repair.Input{}, err
	}
	if document.IsDocument(path, data) {
		text, err := documentText(ctx, path, data)
		return repair.Input{Text: text}, err
	}
	text, err := decodeText(path, data)
	if err != nil {
		return repair.Input{}, err
	}
	job := wire.Job{Input: []byte(text)}
	if strings.IndexAny(text, "{[") == 0 && stdjson.Valid(job.Input) {
		return job.Document(), nil
	}
	return repair.Input{Text: text}, nil
}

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
		fmt.Fprintln(a.stdout, "problem:", oneLine(describeProblem(p)))
	}
	if report.Valid {
		return a.printJSON(&report.Value)
	}
	return nil
}

func describeProblem(p repair.Problem) string {
	if p.Path == "" {
		return p.Message
	}
	return p.Path + ": " + p.Message
}
