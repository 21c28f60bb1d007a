package repair

import (
	"cmp"
	"context"
	"encoding/json"
	"fmt"
	"slices"
	"strings"

	"github.com/go-json-experiment/json/jsontext"

	"github.com/emend/emend/repair/rescue"

	"github.com/emend/emend/internal/jsonvalue"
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
	reply := string(value)
	if t.Output.Schema() == nil && (jsontext.Value(value).Kind() != jsontext.KindString || json.Unmarshal(value, &reply) != nil) {
		return Verdict{Reading: unreadable("expected a JSON string")}, nil
	}
	return t.check(ctx, in, t.Output.Read(reply, false))
}

func (t *Task) read(reply string) Reading {
	if strings.TrimSpace(reply) == "" {
		return unreadable("the reply is empty")
	}
	r := t.Output.Read(reply, !t.NoRescue)
	if t.NoRescue && len(r.Problems) > 0 && r.Value.JSON != nil {
		// A provider's strict mode makes the model write null for an optional
		// key that it would leave out, and no repair could change that.
		mended := t.Output.Read(reply, true)
		other := func(f Fix) bool { return !f.Declared && f.Kind != rescue.FixOptionalNull }
		if len(mended.Fixes) > 0 && !slices.ContainsFunc(mended.Fixes, other) {
			return mended
		}
	}
	return r
}

func unreadable(message string) Reading {
	return Reading{Problems: []Problem{{Message: message, Check: CheckSyntax}}}
}

func (t *Task) check(ctx context.Context, in Input, r Reading) (Verdict, error) {
	v := Verdict{Reading: r}
	if r.Value.JSON != nil {
		broken := len(r.Problems) > 0
		for _, c := range t.Checks {
			found, err := c.Check(ctx, &Subject{Input: in, Output: r.Value, Problems: v.Problems})
			// A check may fail because the value has the wrong shape. That must
			// not hold the job: the reply is refused whatever the check would say.
			if err != nil && (!broken || ctx.Err() != nil) {
				return v, fmt.Errorf("%w: %w", ErrCheck, err)
			}
			v.Problems = append(v.Problems, found.Problems...)
			v.Evidence = append(v.Evidence, found.Evidence...)
		}
	}
	v.Problems = tidy(v.Problems)
	return v, nil
}

// abstention words the model's reason when a reply says that the input is not
// of the task's kind, and is "" otherwise.
func (t *Task) abstention(reply string) string {
	if t.Abstain == "" || !strings.Contains(reply, abstainKey) {
		return ""
	}
	const unexplained = "no reason given"
	var why string
	res, _ := rescue.JSON(reply, nil)
	object, _ := res.Data.(map[string]any)
	switch v := object[abstainKey].(type) {
	case string:
		if why = v; why == "" && len(object) == 1 {
			why = unexplained
		}
	case bool:
		if v {
			why = unexplained
		}
	default: // the word without the JSON around it, unless it is one of the task's own
		text, _, _ := rescue.Text(reply, func(text string) bool { return strings.HasPrefix(text, abstainKey) })
		if rest, ok := strings.CutPrefix(text, abstainKey); ok && !strings.Contains(t.Output.Prompt(), abstainKey) {
			why = cmp.Or(strings.Trim(rest, ":-.\" \n"), unexplained)
		}
	}
	if why == "" {
		return ""
	}
	return fmt.Sprintf("the model says that the input is not %s: %s", t.Abstain, jsonvalue.Clip(why, maxMessageBytes))
}
