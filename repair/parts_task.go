package repair

import (
	"bytes"
	"crypto/sha256"
	"encoding/hex"
	"encoding/json"
	"slices"
	"strings"

	"github.com/emend/emend/repair/split"
)

// A PartialOutput is an [Output] whose values can be given a part at a time.
// With any other, each part of a long input gives a whole value or none.
type PartialOutput interface {
	Output

	// Partial returns the output for a part, in which every key is optional, or nil if there is none.
	Partial() Output
}

// A PartCheck is a [Check] that may judge the parts of a long input. Any other judges only their merged value.
type PartCheck interface {
	Check

	// JudgesParts reports whether a merged value is sure to pass once each part's value has, on that part's text.
	JudgesParts() bool
}

func judgesParts(c Check) bool {
	partCheck, ok := c.(PartCheck)
	return ok && partCheck.JudgesParts()
}

// What the model is told of a part.
const (
	partNote     = "The input is only one part of a longer document."
	optionalNote = "Give only what this part states, and leave out every key that it says nothing about. " +
		"Do not guess, count or add up."

	// tellingPart is the [Task.Abstain] of a part that could not otherwise say that it has nothing.
	tellingPart = "a part that tells the answer"
)

// PartialSchemaPrompt is [SchemaPrompt] for optional, the schema for a part of a value that fits whole.
// It keeps the outline of the whole, which a small model needs.
func PartialSchemaPrompt(whole, optional json.RawMessage) string {
	prompt := SchemaPrompt(optional)
	if form := outline(whole); form != outline(optional) {
		prompt += "\nGive the keys that this part states" + form
	}
	return prompt
}

// partTasks are the tasks by which the parts of a task's long inputs are read.
// Only the first part can tell that the document is of another kind.
type partTasks struct {
	first, later *Task

	// schema is that of the whole value, decoded, or nil.
	schema     any
	promptHash string
}

func (t *Task) parts() *partTasks {
	t.partsOnce.Do(func() {
		later := t.partTask()
		first := later
		if t.Abstain != "" {
			first = t.partTask()
			first.Abstain = t.Abstain
		}
		sum := sha256.Sum256([]byte(first.compiled().prefix[0].Text))
		t.partTasks = partTasks{first, later, parseValue(t.Output.Schema()).Data, hex.EncodeToString(sum[:6])}
	})
	return &t.partTasks
}

// partTask is the task without what needs the whole input or the whole value.
func (t *Task) partTask() *Task {
	part := t.withOutput(t.Output)
	part.Instructions = joinLines(strings.TrimSpace(t.Instructions), partNote)
	part.Abstain = ""
	part.Checks = slices.DeleteFunc(slices.Clone(t.Checks), func(c Check) bool { return !judgesParts(c) })
	if t.Confidence != nil {
		part.Confidence = &Confidence{Votes: t.Confidence.Votes}
	}
	var partial Output
	if whole, ok := t.Output.(PartialOutput); ok {
		partial = whole.Partial()
	}
	_, isChoice := t.Output.(Choice)
	switch isListOfLabels := isChoice && t.Output.Schema() != nil; {
	case partial != nil:
		part.Output = partial
		part.Instructions += " " + optionalNote
	case !isListOfLabels:
		part.Abstain = tellingPart
	}
	return part
}

// withOutput copies what a task asks, and how it has replies judged and repaired.
func (t *Task) withOutput(out Output) *Task {
	return &Task{
		Name: t.Name, Version: t.Version, Instructions: t.Instructions, Output: out, Checks: t.Checks,
		Examples: t.Examples, Template: t.Template, MaxOutput: t.MaxOutput, Temperature: t.Temperature,
		Abstain: t.Abstain, Confidence: t.Confidence, Feedback: t.Feedback, Patch: t.Patch, NoRescue: t.NoRescue,
		Split: t.Split,
	}
}

func joinLines(a, b string) string { return strings.TrimPrefix(a+"\n"+b, "\n") }

// promptTokens is what a part's request has beside the part.
func (p *partTasks) promptTokens(profile Profile, count counter) int64 {
	prompt := p.later.compiled()
	return profile.input(&Request{Messages: prompt.prefix, Format: prompt.format}, count) + 2*messageFraming
}

// forPart returns the task that reads one part, which has that text.
func (t *Task) forPart(part OpenPart, text string, isFirst bool) *Task {
	shared := t.parts().later
	if isFirst {
		shared = t.parts().first
	}
	own := shared.withOutput(shared.Output)
	own.once.Do(func() { own.prompt = *shared.compiled() })
	if _, isChoice := shared.Output.(Choice); !isChoice && shared.Output.Schema() != nil {
		own.Output = partOutput{shared.Output, text, t.parts().schema}
	}
	if part.Question != "" { // its answer counts only where it repeats a value that has passed
		own.Checks = nil
	}
	return own
}

// partOutput takes a placeholder for what it is: a key that the part leaves out.
type partOutput struct {
	Output
	text   string
	schema any
}

func (o partOutput) Read(reply string, mend bool) Reading {
	r := o.Output.Read(reply, mend)
	if r.Value.JSON == nil {
		return r
	}
	without := split.WithoutPlaceholders(r.Value.JSON, o.text, o.schema)
	if bytes.Equal(without, r.Value.JSON) {
		return r
	}
	again := o.Output.Read(string(without), false)
	again.Fixes = r.Fixes
	return again
}

// hasNothingToSay reports whether a part's model has said that the part does not tell the answer.
func (r *run) hasNothingToSay() bool {
	if r.task.Abstain != tellingPart || len(r.History) == 0 || r.wasCutOff() {
		return false
	}
	return r.task.abstention(r.History[len(r.History)-1].Reply) != ""
}
