package task_test

import (
	"encoding/json"
	"testing"

	"github.com/emend/emend/internal/jsonvalue"
	"github.com/emend/emend/internal/shareddata"
	"github.com/emend/emend/repair"
	"github.com/emend/emend/repair/task"
)

// labelledCase is a reply with the value that it should give, which is null if it should be asked again.
type labelledCase struct {
	ID, Input, Reply string
	Task             map[string]json.RawMessage
	Want             json.RawMessage
}

func (c labelledCase) judge(t *testing.T) repair.Verdict {
	t.Helper()
	c.Task["name"] = json.RawMessage(`"case"`)
	if c.Task["instructions"] == nil {
		c.Task["instructions"] = json.RawMessage(`"Answer from the document."`)
	}
	definition, err := json.Marshal(c.Task)
	if err != nil {
		t.Fatal(err)
	}
	loaded, err := task.Parse(c.ID, definition, task.Env{})
	if err != nil {
		return repair.Verdict{Reading: repair.Reading{Problems: []repair.Problem{{Message: err.Error()}}}}
	}
	verdict, err := loaded.Judge(t.Context(), repair.Input{Text: c.Input}, c.Reply)
	if err != nil {
		t.Fatalf("%s: %v", c.ID, err)
	}
	return verdict
}

func TestNoLabelledCasePassesWithAWrongValue(t *testing.T) {
	var answers, passed int
	for _, c := range shareddata.Rows[labelledCase](t, "cases.jsonl") {
		_, want, err := jsonvalue.Parse(string(c.Want))
		if err != nil {
			t.Fatalf("%s: %v", c.ID, err)
		}
		if want != nil {
			answers++
		}
		got := c.judge(t)
		switch {
		case len(got.Problems) > 0 && want != nil:
			t.Logf("%s: the right answer is refused: %s", c.ID, got.Problems[0].Message)
		case len(got.Problems) > 0:
		case want != nil && jsonvalue.Equal(got.Value.Data, want):
			passed++
		default:
			t.Errorf("%s: %s passed; want %s", c.ID, got.Value.JSON, c.Want)
		}
	}
	t.Logf("%d of %d right answers pass", passed, answers)
	if answers == 0 || passed*10 < answers*9 {
		t.Error("that is less than 90%")
	}
}
