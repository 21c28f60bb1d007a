package repair

import (
	"context"
	"encoding/json"
)

// An Output is the form that a task's replies must have: a schema, labels or a
// pattern. It must be safe for concurrent use.
type Output interface {
	// Prompt tells the model what to reply with. It ends the system message.
	Prompt() string

	// Schema is the compact JSON Schema of a JSON reply, and nil for plain text.
	Schema() json.RawMessage

	// Read turns a reply into a value and judges its form. With mend it makes
	// the fixes that have only one reading.
	Read(reply string, mend bool) Reading
}

// Reading is what an [Output] made of a reply.
type Reading struct {
	// Value is zero when the reply holds no value; then there are problems.
	Value Value

	// Fixes lists what was mended in code.
	Fixes []Fix

	Problems []Problem
}

// Value is a JSON value in both forms. The two always agree.
type Value struct {
	// JSON is compact, with keys in the reply's order and numbers as spelt.
	JSON json.RawMessage

	// Data is built of map[string]any, []any, string, [json.Number], bool and nil.
	Data any
}

// Fix is one change made to a reply in code.
type Fix struct {
	// Kind is a word from a fixed set, such as "fence".
	Kind string `json:"kind"`

	// Path is a JSON Pointer, empty for the reply as a whole.
	Path string `json:"path,omitzero"`

	// Declared marks a clean-up that the task asks for, which is no rescue.
	Declared bool `json:"declared,omitzero"`
}

// Problem is one thing wrong with a reply.
type Problem struct {
	// Path is a JSON Pointer, empty for the reply as a whole. For a missing key
	// it is where the key should be.
	Path string `json:"path"`

	// Message says what was expected and what came.
	Message string `json:"message"`

	// Check names what found the problem.
	Check string `json:"check,omitzero"`
}

// Describe returns the message, after the path if there is one.
func (p Problem) Describe() string {
	if p.Path == "" {
		return p.Message
	}
	return p.Path + ": " + p.Message
}

// The values of [Problem.Check].
const (
	// CheckSyntax is a reply that holds no value that can be read.
	CheckSyntax = "syntax"

	// CheckSchema covers an [Output]'s own limits: schema, labels, pattern and length.
	CheckSchema = "schema"

	CheckRule     = "rule"
	CheckGrounded = "grounded"
	CheckRemote   = "remote"

	// CheckCustom is the default for a [Check] that names none.
	CheckCustom = "custom"

	// CheckDropped is a repair that lost what an earlier reply held.
	CheckDropped = "dropped"
)

// A Check judges a value beyond its form. It must be safe for concurrent use, and change nothing: when a repair
// leaves something out, checks are also asked about variants of it that no model wrote.
type Check interface {
	// Check returns an error only when it cannot judge now, as when a service
	// is down. That costs the job no attempt.
	Check(ctx context.Context, s *Subject) (Findings, error)
}

// CheckFunc makes a function a [Check].
type CheckFunc func(ctx context.Context, s *Subject) ([]Problem, error)

// Check calls f.
func (f CheckFunc) Check(ctx context.Context, s *Subject) (Findings, error) {
	problems, err := f(ctx, s)
	return Findings{Problems: problems}, err
}

// Subject is what a [Check] judges. A check must not change it.
type Subject struct {
	Input  Input
	Output Value

	// Problems are those found so far. All of a reply's problems go back in
	// one round, so checks also see values that break the schema.
	Problems []Problem
}

// Findings is what a [Check] found.
type Findings struct {
	Problems []Problem
	Evidence []Span
}

// Span is where a value occurs in [Input.Text], in Unicode code points, End excluded.
type Span struct {
	Path  string `json:"path"`
	Start int    `json:"start"`
	End   int    `json:"end"`

	// File and Page, from 1, say where a span in a job's files starts. Only a PDF's own text has a Box.
	File string `json:"file,omitzero"`
	Page int    `json:"page,omitzero"`
	Box  Box    `json:"box,omitzero"`

	// Transcribed says that the span is in what a model read from a picture of the page, which may be misread.
	Transcribed bool `json:"transcribed,omitzero"`
}

// Input is the document that a job is about.
type Input struct {
	// Text is the document; for an input that is JSON but no string, that JSON, compact.
	Text string

	// IsJSON says that Text is such JSON.
	IsJSON bool
}
