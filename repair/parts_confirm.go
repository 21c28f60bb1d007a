package repair

import (
	"context"
	"encoding/json"
	"fmt"
	"slices"
	"strings"
	"unicode"

	"github.com/emend/emend/internal/jsonvalue"
	"github.com/emend/emend/internal/schemawalk"
	"github.com/emend/emend/repair/rescue"
	"github.com/emend/emend/repair/split"
)

// One yes outweighs any number of parts that saw nothing, so the more parts there are, the likelier a wrong one is.
// Its quote proves only that the words are there. So each yes is put to the model once more, alone with its passages.

// askToConfirm opens a part for each yes of the merged value that has not had one.
func (r *run) askToConfirm(ctx context.Context, merged split.Merged) error {
	asked := r.Parts.confirmations()
	mayShowMore := r.task.Template == nil || !r.job.Input.IsJSON // a template may hide what stands beside a quote
	for path, passages := range merged.Yeses(r.passagesSize(), mayShowMore) {
		if slices.ContainsFunc(asked, func(part EndedPart) bool { return part.Confirms == path }) {
			continue
		}
		if _, err := r.stepPart(ctx, r.Parts.open(OpenPart{Part: passages, Confirms: path})); err != nil {
			return err
		}
	}
	return nil
}

func (p *Parts) confirmations() (parts []EndedPart) {
	for _, part := range p.Ended[p.Outdated:] {
		if part.Confirms != "" {
			parts = append(parts, part)
		}
	}
	return parts
}

// unconfirmed returns a problem for each yes that was asked about in vain. That does not make it a no.
func (p *Parts) unconfirmed() (problems []Problem) {
	for _, part := range p.confirmations() {
		if part.Doubt != "" {
			message := "a part of the input gives true, but " + part.Doubt
			problems = append(problems, Problem{Path: part.Confirms, Message: message, Check: CheckConflict})
		}
	}
	return problems
}

// doubtIn says why the outcome of a confirmation is no yes, or is empty.
func doubtIn(out *Outcome) string {
	switch {
	case out.Status == Fallback:
		return "that could not be confirmed: " + out.Detail
	case string(out.Value) != "true":
		return "the model does not confirm that from the passages that were quoted for it"
	}
	return ""
}

// confirmer returns the task that asks whether some passages show the yes/no at a path to be true.
func (t *Task) confirmer(path string) *Task {
	keys := jsonvalue.Tokens(path)
	place := schemawalk.Root(t.parts().schema)
	for _, key := range keys {
		place = place.Step(key)
	}
	claim := strings.Join(keys, ".")
	for _, description := range place.Values("description") {
		claim += fmt.Sprintf(" (%v)", description)
	}
	question := "\n\nClaim: " + claim + "\nDo these passages explicitly state this? Reply only yes or no."
	return &Task{
		Name: t.Name, Version: t.Version, Instructions: t.Instructions, Output: yesOrNo{},
		MaxOutput: t.MaxOutput, Temperature: t.Temperature,
		Template: func(_ Input, text string) (string, error) { return text + question, nil },
	}
}

// yesOrNo is the [Output] of a confirmer.
type yesOrNo struct{}

func (yesOrNo) Prompt() string {
	return "This time you only check one claim against passages of a longer document. Reply only yes or no."
}

func (yesOrNo) Schema() json.RawMessage { return nil }

func (yesOrNo) Read(reply string, _ bool) Reading {
	text, _, _ := rescue.Text(reply, func(string) bool { return true })
	words := strings.FieldsFunc(strings.ToLower(text), func(r rune) bool { return !unicode.IsLetter(r) })
	opening := words[:min(len(words), 3)]
	saysBoth := slices.Contains(opening, "yes") && slices.Contains(opening, "no") // as the question does
	if len(words) == 0 || words[0] != "yes" && words[0] != "no" || saysBoth {
		return unreadable("reply only yes or no")
	}
	return Reading{Value: parseValue(fmt.Append(nil, words[0] == "yes"))}
}
