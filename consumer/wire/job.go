package wire

import (
	"bytes"
	"cmp"
	"crypto/sha256"
	"encoding/hex"
	stdjson "encoding/json"
	"errors"
	"fmt"
	"strings"
	"time"
	"unicode/utf8"

	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"

	"github.com/emend/emend/budget"
	"github.com/emend/emend/repair"
)

// The limits on a job.
const (
	MaxIDBytes  = 1 << 10
	MaxJobBytes = 32 << 20
	MaxDepth    = 200
)

// Job is a message on a jobs subject. It needs Input, Files or both.
type Job struct {
	ID ID `json:"id,omitzero"`

	// Input is a JSON string that holds the document, or any other JSON value.
	Input stdjson.RawMessage `json:"input,omitzero"`

	// Files are documents to read, in this order and after Input.
	Files []File `json:"files,omitempty"`

	// Read is the text of Input and Files, in a job that an outcome keeps. In a job that is sent it is ignored.
	Read *repair.Contents `json:"read,omitzero"`

	// Meta comes back untouched in the outcome.
	Meta stdjson.RawMessage `json:"meta,omitzero"`

	// Budget replaces the task's, key by key.
	Budget   budget.Spec `json:"budget,omitzero"`
	Deadline time.Time   `json:"deadline,omitzero"`

	// Task is the definition, for the task [InlineTask] only.
	Task stdjson.RawMessage `json:"task,omitzero"`

	// Model names a configured model to use in place of the task's ladder.
	Model string `json:"model,omitzero"`

	// Validator, unless nil, has the job's caller judge each value too.
	Validator *Validator `json:"validator,omitzero"`

	// After is the stream sequence of an outcome that this job is to replace.
	After uint64 `json:"after,omitzero"`

	// Retry is the review decision that sent the job again.
	Retry *Decision `json:"retry,omitzero"`

	// Ref stands for a whole job that is too large for a message.
	Ref *Ref `json:"ref,omitzero"`

	// Redo travels in the message's headers.
	Redo Redo `json:"-"`
}

// Replaces is the stream sequence of the outcome that the job is to replace, or zero.
func (j *Job) Replaces() uint64 { return cmp.Or(j.After, j.Redo.Recheck) }

// Ref points to a job or an outcome in the object store.
type Ref struct {
	Object string `json:"object"`
	Bytes  int64  `json:"bytes"`

	// Fingerprint is that of a job, so that a repeat is known without fetching it.
	Fingerprint string `json:"fingerprint,omitzero"`
}

// ID names a job. In JSON it is a string, or a number that counts as its digits.
type ID string

// UnmarshalJSON reads a string or a number.
func (id *ID) UnmarshalJSON(b []byte) error {
	switch jsontext.Value(b).Kind() {
	case jsontext.KindString:
		s, err := jsontext.AppendUnquote(nil, b)
		*id = ID(s)
		return err
	case jsontext.KindNumber:
		*id = ID(b)
	case jsontext.KindNull:
	default:
		return errors.New("want a string or a number")
	}
	return nil
}

// Text returns a document as a job's input. Bytes that are not UTF-8 are kept,
// so that the job is refused rather than changed.
func Text(document string) stdjson.RawMessage {
	quoted, err := jsontext.AppendQuote(make([]byte, 0, len(document)+len(document)/16+2), document)
	if err != nil {
		return stdjson.RawMessage("\"\xff\"")
	}
	return quoted
}

// Encode writes a job or an outcome as JSON, with raw values compact and their numbers as spelt.
func Encode(v any) ([]byte, error) { return json.Marshal(v, rawJSON) }

// rawJSON copies raw values straight through, which is much faster than their own methods.
var rawJSON = json.JoinOptions(
	json.WithMarshalers(json.MarshalToFunc(func(enc *jsontext.Encoder, raw *stdjson.RawMessage) error {
		return enc.WriteValue(jsontext.Value(*raw))
	})),
	jsontext.PreserveRawStrings(true))

// DecodeJob reads and validates a message. Its errors name the cause without quoting the document.
func DecodeJob(data []byte) (*Job, error) {
	if len(data) > MaxJobBytes {
		return nil, fmt.Errorf("the job has %d bytes; the limit is %d", len(data), MaxJobBytes)
	}
	var j Job
	if err := json.Unmarshal(data, &j, json.RejectUnknownMembers(true)); err != nil {
		return nil, explain(err)
	}
	j.Read = nil
	return &j, j.Validate()
}

func explain(err error) error {
	if e, ok := errors.AsType[*json.SemanticError](err); ok {
		key := strings.ReplaceAll(strings.TrimPrefix(string(e.JSONPointer), "/"), "/", ".")
		switch {
		case errors.Is(err, json.ErrUnknownName):
			return fmt.Errorf("unknown key %.80q", key)
		case key == "":
			return errors.New(`a job is a JSON object, such as {"id":"1","input":"text"}`)
		case key == "deadline":
			return errors.New(`deadline: want a time with its zone, such as "2031-05-04T10:00:00Z"`)
		case key == "budget.timeout" && e.JSONKind != jsontext.KindString:
			return errors.New(`budget.timeout: want a duration with its unit, such as "30s"`)
		case strings.HasPrefix(key, "files.") && strings.HasSuffix(key, ".data"):
			return fmt.Errorf("%s: want the file's bytes in standard base64, with padding and no line breaks", key)
		case key == "files":
			return errors.New(`files: want a list, such as [{"name":"scan.pdf","data":"<base64>"}]`)
		case key == "id", key == "budget.usd", key == "budget.timeout":
			return fmt.Errorf("%s: %w", key, e.Err)
		}
		return fmt.Errorf("%.80s: the value is of the wrong type, or out of range", key)
	}
	if e, ok := errors.AsType[*jsontext.SyntacticError](err); ok {
		return fmt.Errorf("the job is not valid JSON: %.100s, at byte %d", e.Err.Error(), e.ByteOffset)
	}
	return fmt.Errorf("the job is not valid JSON: %w", err)
}

// Validate reports what makes j a bad job for any worker.
func (j *Job) Validate() error {
	hasFiles := len(j.Files) > 0
	switch {
	case len(j.ID) > MaxIDBytes:
		return fmt.Errorf("the id has %d bytes; the limit is %d", len(j.ID), MaxIDBytes)
	case j.Ref != nil && (j.Input != nil || hasFiles):
		return errors.New("a job has an input or a ref, not both")
	case j.Ref != nil:
		return nil
	case !hasFiles && !j.hasInput():
		return errors.New("the job has no input")
	case !hasFiles && blank(j.Input):
		return errors.New("the input is empty")
	case tooDeep(j.Input) || tooDeep(j.Meta) || tooDeep(j.Task):
		return fmt.Errorf("the job is nested deeper than %d levels", MaxDepth)
	}
	if err := validateFiles(j.Files); err != nil {
		return err
	}
	if err := j.validateValidator(); err != nil {
		return err
	}
	_, err := j.Budget.Limits()
	return err
}

func (j *Job) hasInput() bool { return j.Input != nil && string(j.Input) != "null" }

func blank(input []byte) bool {
	if len(input) < 2 || input[0] != '"' {
		return false
	}
	// Most documents show by their first byte that they need not be decoded.
	first := input[1]
	if first > '"' && first < utf8.RuneSelf && first != '\\' {
		return false
	}
	text, _ := jsontext.AppendUnquote(nil, input)
	return strings.TrimSpace(string(text)) == ""
}

func tooDeep(raw []byte) bool {
	if len(raw) <= 2*MaxDepth || raw[0] == '"' {
		return false
	}
	var depth int
	var quoted bool
	for i := 0; i < len(raw) && depth <= MaxDepth; i++ {
		switch c := raw[i]; {
		case c == '\\':
			i++
		case c == '"':
			quoted = !quoted
		case quoted:
		case c == '[' || c == '{':
			depth++
		case c == ']' || c == '}':
			depth--
		}
	}
	return depth > MaxDepth
}

// Limits returns the job's budget: its own keys, then its task's, then the
// defaults, all under the ceiling. A key of its own above the ceiling is an error.
func (j *Job) Limits(task, ceiling budget.Limits) (budget.Limits, error) {
	own, err := j.Budget.Limits()
	if err := errors.Join(err, own.Within(ceiling)); err != nil {
		return budget.Limits{}, err
	}
	own.Deadline = j.Deadline
	return own.Or(task).Or(budget.Default()).Capped(ceiling), nil
}

// Document returns the input as the loop takes it. It has the text of the job's files only if they have been read.
func (j *Job) Document() repair.Input {
	if j.Read != nil {
		return repair.Input{Text: j.Read.Text}
	}
	if !j.hasInput() {
		return repair.Input{}
	}
	if jsontext.Value(j.Input).Kind() == jsontext.KindString {
		text, _ := jsontext.AppendUnquote(make([]byte, 0, len(j.Input)), j.Input)
		return repair.Input{Text: string(text)}
	}
	text, _ := jsontext.AppendFormat(nil, j.Input)
	return repair.Input{Text: string(text), IsJSON: true}
}

// Fingerprint is the hash of the job's input, its files and any inline task. It
// does not depend on spacing, escapes or the order of keys.
func (j *Job) Fingerprint() string {
	if j.Ref != nil {
		return j.Ref.Fingerprint
	}
	h := sha256.New()
	for _, part := range [...][]byte{j.Input, j.Task} {
		if len(part) > 0 && string(part) != "null" {
			h.Write(canonical(part))
		}
		h.Write([]byte{0})
	}
	hashFiles(h, j.Files)
	return hex.EncodeToString(h.Sum(nil)[:16])
}

// canonical spells a value in one way. Most documents are so already: only these two escapes have another form.
func canonical(value []byte) []byte {
	isString := value[0] == '"' && value[len(value)-1] == '"'
	if isString && !bytes.Contains(value, []byte(`\u`)) && !bytes.Contains(value, []byte(`\/`)) {
		return value
	}
	spelt, _ := jsontext.AppendFormat(make([]byte, 0, len(value)), value, jsontext.ReorderRawObjects(true))
	return spelt
}
