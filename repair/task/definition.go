package task

import (
	stdjson "encoding/json"

	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"

	"github.com/emend/emend/budget"
	"github.com/emend/emend/repair"
	"github.com/emend/emend/repair/check"
)

// Definition is the keys of a task file. docs/tasks.md describes each.
type Definition struct {
	Name         string    `json:"name,omitzero"`
	Instructions string    `json:"instructions,omitzero"`
	Template     string    `json:"template,omitzero"`
	Examples     []Example `json:"examples,omitempty"`
	Learn        *Learn    `json:"learn,omitzero"`
	Abstain      string    `json:"abstain,omitzero"`

	Read repair.ReadMode `json:"read,omitzero"`

	// One of Schema, SchemaFile, Labels and Pattern gives the form of a reply.
	Schema     stdjson.RawMessage `json:"schema,omitzero"`
	SchemaFile string             `json:"schema_file,omitzero"`
	Labels     Labels             `json:"labels,omitempty"`
	Multiple   bool               `json:"multiple,omitzero"`
	Aliases    map[string]string  `json:"aliases,omitempty"`
	Pattern    string             `json:"pattern,omitzero"`
	MinLength  int                `json:"min_length,omitzero"`
	MaxLength  int                `json:"max_length,omitzero"`

	Clean    []Cleanup    `json:"clean,omitempty"`
	Rules    []check.Rule `json:"rules,omitempty"`
	Grounded []string     `json:"grounded,omitempty"`
	Remote   []Remote     `json:"remote,omitempty"`

	Models          []Step          `json:"models,omitempty"`
	Budget          budget.Spec     `json:"budget,omitzero"`
	MaxOutputTokens *int64          `json:"max_output_tokens,omitzero"`
	Temperature     float64         `json:"temperature,omitzero"`
	Feedback        repair.Feedback `json:"feedback,omitzero"`
	Patch           repair.Patch    `json:"patch,omitzero"`
	Rescue          *bool           `json:"rescue,omitzero"`
	Split           Split           `json:"split,omitzero"`

	Confidence *Confidence `json:"confidence,omitzero"`

	Fallback *Fallback   `json:"fallback,omitzero"`
	Flag     *Flag       `json:"flag,omitzero"`
	Breaker  Breaker     `json:"breaker,omitzero"`
	Source   *SourceSpec `json:"source,omitzero"`
	Keep     Keep        `json:"keep,omitzero"`
	Reuse    *bool       `json:"reuse,omitzero"`
	Then     []Then      `json:"then,omitempty"`
}

// Example is an input, text or any JSON, with its right value.
type Example struct {
	Input  stdjson.RawMessage `json:"input"`
	Output stdjson.RawMessage `json:"output"`
}

// Cleanup is a change to the values at Path, or to all if it is empty.
type Cleanup struct {
	Path  string `json:"path,omitzero"`
	Trim  bool   `json:"trim,omitzero"`
	Round *int   `json:"round,omitzero"`
}

// Remote is a validator that answers on a NATS subject.
type Remote struct {
	Subject string `json:"subject"`

	// Timeout is the wait for one answer. Zero means [DefaultRemoteTimeout].
	Timeout budget.Duration `json:"timeout,omitzero"`
}

// Step is a rung of the ladder of models. A file may give just the model's name.
type Step struct {
	// Model is a name from the config. Empty means the default model.
	Model        string          `json:"model,omitzero"`
	Instructions string          `json:"instructions,omitzero"`
	Temperature  *float64        `json:"temperature,omitzero"`
	Delay        budget.Duration `json:"delay,omitzero"`
}

// UnmarshalJSONFrom reads either form of a step.
func (s *Step) UnmarshalJSONFrom(dec *jsontext.Decoder) error {
	type keys Step
	if dec.PeekKind() == '{' {
		return json.UnmarshalDecode(dec, (*keys)(s))
	}
	return json.UnmarshalDecode(dec, &s.Model)
}

// Fallback holds the safe value of fallback outcomes. It need not pass the task's checks.
type Fallback struct {
	Value stdjson.RawMessage `json:"value"`
}

// Flag sends valid values to review.
type Flag struct {
	// When is CEL over `output` and `input`. Message says why, and may quote values as a rule's does.
	When    string `json:"when,omitzero"`
	Message string `json:"message,omitzero"`

	// Sample is the share of inputs, from 0 to 1, that are flagged for audit.
	Sample float64 `json:"sample,omitzero"`
}

// Breaker tunes when a worker pauses a task whose jobs keep failing. Zero fields mean the worker's defaults.
type Breaker struct {
	// Window is the number of recent jobs, and Rate the share of them that must have failed their checks.
	Window int     `json:"window,omitzero"`
	Rate   float64 `json:"rate,omitzero"`
	Off    bool    `json:"off,omitzero"`
}

// SourceSpec names an existing stream that feeds the task.
type SourceSpec struct {
	Stream  string `json:"stream"`
	Subject string `json:"subject,omitzero"`

	// Input and ID are CEL over `body`, `subject` and `headers`.
	Input string `json:"input,omitzero"`
	ID    string `json:"id,omitzero"`

	// Start is "all", the default, or "new".
	Start string `json:"start,omitzero"`
}
