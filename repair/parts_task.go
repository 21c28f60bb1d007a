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

	// Partial returns the output for a part, which has the [PartialSchema] of its own, or nil if there is none.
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
	quoteNote = "Before each true or false, copy into its " + split.QuoteSuffix + " key a few words of this part " +
		`that show it. If this part does not speak of the matter, give "" and false.`

	// tellingPart is the [Task.Abstain] of a part that could not otherwise say that it has nothing.
	tellingPart = "a part that tells the answer"
)

// PartialSchema returns the schema for a part of a value that fits whole, and the prompt that asks for it.
// The prompt keeps the outline of the whole, which a small model needs.
func PartialSchema(whole json.RawMessage) (schema json.RawMessage, prompt string) {
	quoting := split.WithQuotes(whole)
	schema = split.Optional(quoting)
	prompt = SchemaPrompt(schema)
	if form := outline(quoting); form != outline(schema) {
		prompt += "\nGive the keys that this part states" + form
	}
	if !bytes.Equal(schema, split.Optional(whole)) {
		prompt += "\n" + quoteNote
	}
	return schema, prompt
}

// partTasks are the tasks by which the parts of a task's long inputs are read.
// Only the first part can tell that the document is of another kind.
type partTasks struct {
	first, later *Task

	// schema is that of the whole value, decoded, or nil.
	schema any

	// isPartial says that parts give a [PartialSchema], and so quote for each yes.
	isPartial bool

	promptHash string
}

func (t *Task) parts() *partTasks {
	t.partsOnce.Do(func() {
		var partial Output
		if whole, ok := t.Output.(PartialOutput); ok {
			partial = whole.Partial()
		}
		later := t.partTask(partial)
		first := later
		if t.Abstain != "" {
			first = t.partTask(partial)
			first.Abstain = t.Abstain
		}
		sum := sha256.Sum256([]byte(first.compiled().prefix[0].Text))
		t.partTasks = partTasks{
			first: first, later: later, schema: parseValue(t.Output.Schema()).Data,
			isPartial: partial != nil, promptHash: hex.EncodeToString(sum[:6]),
		}
	})
	return &t.partTasks
}

// partTask is the task without what needs the whole input or the whole value. Partial may be nil.
func (t *Task) partTask(partial Output) *Task {
	part := t.withOutput(t.Output)
	part.Instructions = joinLines(strings.TrimSpace(t.Instructions), partNote)
	part.Abstain = ""
	part.Checks = slices.DeleteFunc(slices.Clone(t.Checks), func(c Check) bool { return !judgesParts(c) })
	if t.Confidence != nil {
		part.Confidence = &Confidence{Votes: t.Confidence.Votes}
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

// forPart returns the task that reads one part, which is that input.
func (t *Task) forPart(part OpenPart, in Input, isFirst bool) *Task {
	if part.Confirms != "" {
		return t.confirmer(part.Confirms)
	}
	shared := t.parts().later
	if isFirst {
		shared = t.parts().first
	}
	own := shared.withOutput(shared.Output)
	own.once.Do(func() { own.prompt = *shared.compiled() })
	if _, isChoice := shared.Output.(Choice); !isChoice && shared.Output.Schema() != nil {
		mustQuote := t.parts().isPartial && part.Question == ""
		own.Output = partOutput{shared.Output, in, t.parts().schema, mustQuote}
	}
	if part.Question != "" { // its answer counts only where it repeats a value that has passed
		own.Checks = nil
	}
	return own
}

// partOutput takes a placeholder for what it is: a key that the part leaves out. It also grounds the part's quotes.
type partOutput struct {
	Output
	in        Input
	schema    any
	mustQuote bool
}

func (o partOutput) Read(reply string, mend bool) Reading {
	r := o.readWithoutPlaceholders(reply, mend)
	if r.Value.JSON == nil || !o.mustQuote {
		return r
	}
	for _, m := range split.Misquotes(r.Value.JSON, o.in.Text, o.in.IsJSON, o.schema) {
		r.Problems = append(r.Problems, Problem{Path: m.Path, Message: m.Message, Check: CheckGrounded})
	}
	return r
}

// wasMisquoted reports whether a path is that of a quote which the part's text does not have. It may be taken back.
func (r *run) wasMisquoted(path string) bool {
	if _, isPart := r.task.Output.(partOutput); !isPart || !strings.HasSuffix(path, split.QuoteSuffix) {
		return false
	}
	isAtPath := func(p Problem) bool { return p.Path == path && p.Check == CheckGrounded }
	return slices.ContainsFunc(r.History, func(a Attempt) bool { return slices.ContainsFunc(a.Problems, isAtPath) })
}

// answerIn returns what is scored of a value. Two readings of a part agree, whatever they quote.
func (t *Task) answerIn(v Value) any {
	if part, ok := t.Output.(partOutput); ok {
		return parseValue(split.WithoutQuotes(v.JSON, part.schema)).Data
	}
	return v.Data
}

func (o partOutput) readWithoutPlaceholders(reply string, mend bool) Reading {
	r := o.Output.Read(reply, mend)
	if r.Value.JSON == nil {
		return r
	}
	without := split.WithoutPlaceholders(r.Value.JSON, o.in.Text, o.schema)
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
