package check_test

import (
	"encoding/json"
	"testing"

	"github.com/emend/emend/internal/jsonvalue"
	"github.com/emend/emend/internal/shareddata"
	"github.com/emend/emend/repair"
	"github.com/emend/emend/repair/check"
)

func jsonOutputOf(t testing.TB, schema string) repair.Output {
	t.Helper()
	compiled, err := check.CompileSchema([]byte(schema))
	if err != nil {
		t.Fatal(err)
	}
	return check.JSON(compiled)
}

// accepted returns the JSON of a reading that has no problems, and else "".
func accepted(r repair.Reading) string {
	if len(r.Problems) > 0 {
		return ""
	}
	return string(r.Value.JSON)
}

func TestLabelledReplies(t *testing.T) {
	type row struct {
		Name, Kind, Reply, Want string
		Value                   json.RawMessage
		Task                    struct {
			Schema  json.RawMessage
			Labels  []string
			Aliases map[string]string
		}
	}
	for _, c := range shareddata.Rows[row](t, "replies.jsonl") {
		t.Run(c.Name, func(t *testing.T) {
			out, err := check.Labels(c.Task.Labels, c.Task.Aliases)
			if err != nil {
				out = jsonOutputOf(t, string(c.Task.Schema))
			}
			got := out.Read(c.Reply, true)
			if c.Want != "accept" {
				if len(got.Problems) == 0 {
					t.Errorf("accepted %s", got.Value.JSON)
				}
				return
			}
			_, want, _ := jsonvalue.Parse(string(c.Value))
			if len(got.Problems) > 0 || !jsonvalue.Equal(got.Value.Data, want) || (c.Kind == "clean") != (len(got.Fixes) == 0) {
				t.Errorf("got %s, fixes %v, problems %v; want %s", got.Value.JSON, got.Fixes, got.Problems, c.Value)
			}
		})
	}
}
