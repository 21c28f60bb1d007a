package repair

import (
	"context"
	"encoding/json"
	"fmt"
	"strings"

	"github.com/emend/emend/repair/rescue"
)

// Judge reads a reply and runs every check on it, without a model. An error
// means that a check could not judge now.
func (t *Task) Judge(ctx context.Context, in Input, reply string) (Verdict, error) {
	return t.check(ctx, in, t.read(reply))
}

// JudgeValue is [Task.Judge] for a value that a person wrote: nothing is rescued.
func (t *Task) JudgeValue(ctx context.Context, in Input, value json.RawMessage) (Verdict, error) {
	reply := string(value)
	if t.Output.Schema() == nil && json.Unmarshal(value, &reply) != nil {
		return Verdict{Reading: unreadable("expected a JSON string")}, nil
	}
	return t.check(ctx, in, t.Output.Read(reply, false))
}

func (t *Task) read(reply string) Reading {
	if strings.TrimSpace(reply) == "" {
		return unreadable("the reply is empty")
	}
	return t.Output.Read(reply, !t.NoRescue)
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

// abstention returns the model's reason when a reply says that the input is
// not of the task's kind.
func (t *Task) abstention(reply string) (why string, ok bool) {
	if t.Abstain == "" || !strings.Contains(reply, abstainKey) {
		return "", false
	}
	res, err := rescue.JSON(reply, nil)
	object, _ := res.Data.(map[string]any)
	switch v := object[abstainKey].(type) {
	case string:
		return clip(v, maxMessageBytes), err == nil && v != ""
	case bool:
		return "no reason given", err == nil && v
	}
	return "", false
}
