package repair

import (
	"cmp"
	"context"
	"encoding/json"
	"fmt"
	"slices"
	"strings"

	"github.com/go-json-experiment/json/jsontext"

	"github.com/emend/emend/internal/jsonvalue"
	"github.com/emend/emend/repair/rescue"
)

// Judge reads a reply and runs every check on it, without a model. An error
// means that a check could not judge now. A reply that abstains is not valid.
func (t *Task) Judge(ctx context.Context, in Input, reply string) (Verdict, error) {
	if why := t.abstention(reply); why != "" {
		return Verdict{Reading: unreadable(why)}, nil
	}
	return t.check(ctx, in, t.read(reply))
}

// JudgeValue is [Task.Judge] for a value that a person wrote: nothing is rescued.
func (t *Task) JudgeValue(ctx context.Context, in Input, value json.RawMessage) (Verdict, error) {
	if t.Output.Schema() != nil {
		return t.check(ctx, in, t.Output.Read(string(value), false))
	}
	text, isString := unquote(value)
	if !isString {
		return Verdict{Reading: unreadable("expected a JSON string")}, nil
	}
	return t.check(ctx, in, t.Output.Read(text, false))
}

func unquote(value json.RawMessage) (text string, isString bool) {
	err := json.Unmarshal(value, &text)
	return text, err == nil && jsontext.Value(value).Kind() == jsontext.KindString
}

func (t *Task) read(reply string) Reading {
	if strings.TrimSpace(reply) == "" {
		return unreadable("the reply is empty")
	}
	if !t.NoRescue {
		return t.Output.Read(reply, true)
	}
	strict := t.Output.Read(reply, false)
	if len(strict.Problems) == 0 || strict.Value.JSON == nil {
		return strict
	}
	mended := t.Output.Read(reply, true)
	if len(mended.Fixes) == 0 || slices.ContainsFunc(mended.Fixes, needsRescue) {
		return strict
	}
	return mended
}

// needsRescue reports whether [Task.NoRescue] forbids a fix. A provider's strict mode makes the model write null
// for an optional key that it would leave out, and no repair could change that.
func needsRescue(f Fix) bool { return !f.Declared && f.Kind != rescue.FixOptionalNull }

func unreadable(message string) Reading {
	return Reading{Problems: []Problem{{Message: message, Check: CheckSyntax}}}
}

// check runs the task's checks on the value of a reading, if it has one.
func (t *Task) check(ctx context.Context, in Input, r Reading) (Verdict, error) {
	v := Verdict{Reading: r}
	checks := t.Checks
	if r.Value.JSON == nil {
		checks = nil
	}
	for _, c := range checks {
		found, err := c.Check(ctx, &Subject{Input: in, Output: r.Value, Problems: v.Problems})
		// A check may fail because the value has the wrong shape. That must
		// not hold the job: the reply is refused whatever the check would say.
		refusedAnyway := len(r.Problems) > 0 && ctx.Err() == nil
		if err != nil && !refusedAnyway {
			return v, fmt.Errorf("%w: %w", ErrCheck, err)
		}
		v.Problems = append(v.Problems, found.Problems...)
		v.Evidence = append(v.Evidence, found.Evidence...)
	}
	v.Problems = tidy(v.Problems)
	return v, nil
}

// abstention words the model's reason when a reply says that the input is not
// of the task's kind, and is "" otherwise.
func (t *Task) abstention(reply string) string {
	if t.Abstain == "" || !strings.Contains(reply, AbstainKey) {
		return ""
	}
	why, abstains := t.readAbstention(reply)
	if !abstains {
		return ""
	}
	why = jsonvalue.Clip(cmp.Or(why, "no reason given"), maxMessageBytes)
	return fmt.Sprintf("the model says that the input is not %s: %s", t.Abstain, why)
}

func (t *Task) readAbstention(reply string) (why string, abstains bool) {
	res, _ := rescue.JSON(reply, nil)
	object, _ := res.Data.(map[string]any)
	switch v := object[AbstainKey].(type) {
	case string:
		return v, v != "" || len(object) == 1
	case bool:
		return "", v
	}
	// The word without the JSON around it counts too, unless it is one of the task's own.
	if strings.Contains(t.Output.Prompt(), AbstainKey) {
		return "", false
	}
	text, _, _ := rescue.Text(reply, func(text string) bool { return strings.HasPrefix(text, AbstainKey) })
	rest, found := strings.CutPrefix(text, AbstainKey)
	return strings.Trim(rest, ":-.\" \n"), found
}
