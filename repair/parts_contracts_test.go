package repair_test

import (
	"encoding/json"
	"fmt"
	"os"
	"slices"
	"strings"
	"testing"

	"github.com/emend/emend/internal/shareddata"
	"github.com/emend/emend/repair"
	"github.com/emend/emend/repair/repairtest"
)

type contract struct {
	ID, File, Task string
	Truth          map[string]any
	Evidence       map[string][][2]int
}

var clauses = []string{
	"exclusivity", "non_compete", "termination_for_convenience", "anti_assignment", "audit_rights", "cap_on_liability", "insurance",
}

// read gives what a part shows: a clause or the law if one of its passages is there whole, and the parties that it names.
func (c contract) read(text, part string) turn {
	passage := func(key string) string {
		for _, at := range c.Evidence[key] {
			if strings.Contains(part, text[at[0]:at[1]]) {
				return text[at[0]:at[1]]
			}
		}
		return ""
	}
	folded := strings.ToLower(strings.Join(strings.Fields(part), " "))
	parties := slices.DeleteFunc(slices.Clone(c.Truth["parties"].([]any)), func(party any) bool {
		return !strings.Contains(folded, strings.ToLower(party.(string)))
	})
	value := map[string]any{"parties": parties, "governing_law": nil}
	if passage("governing_law") != "" {
		value["governing_law"] = c.Truth["governing_law"]
	}
	for _, clause := range clauses {
		value[clause] = passage(clause) != ""
		if part != text {
			value[clause+"_quote"] = passage(clause)
		}
	}
	reply, _ := json.Marshal(value)
	return turn{Text: string(reply)}
}

func TestRealContractsLoseNothingByBeingReadInParts(t *testing.T) {
	properties := `parties: {type: array, items: {type: string}}, governing_law: {type: string}`
	for _, clause := range clauses {
		properties += ", " + clause + ": {type: boolean}"
	}
	for _, c := range shareddata.Rows[contract](t, "data/documents/truth.jsonl") {
		if c.Task != "contract" || !strings.HasSuffix(c.File, ".txt") {
			continue
		}
		data, err := os.ReadFile(shareddata.Path(t, "data/documents/"+c.File))
		if err != nil {
			t.Fatal(err)
		}
		text := string(data)
		model := repairtest.Func(func(call repairtest.Call) turn {
			if asksToConfirm(call) {
				return turn{Text: "yes"}
			}
			return c.read(text, call.Input())
		})
		var want, got map[string]any
		_ = json.Unmarshal([]byte(c.read(text, text).Text), &want)
		for _, tokens := range []int{2000, 6000} {
			file := fmt.Sprintf("name: contract\nsplit: {tokens: %d}\nschema: {type: object, properties: {%s}}", tokens, properties)
			out := run(t, taskOf(t, file, model), repair.Job{Input: repair.Input{Text: text}})
			got = nil
			_ = json.Unmarshal(out.Value, &got)
			if parties, ok := got["parties"].([]any); ok { // they come in the order in which parts name them
				order := want["parties"].([]any)
				slices.SortFunc(parties, func(a, b any) int { return slices.Index(order, a) - slices.Index(order, b) })
			}
			if fmt.Sprint(got) != fmt.Sprint(want) || out.Parts < 2 {
				t.Errorf("%s in %d parts: %s %v\n got %v\nwant %v", c.ID, out.Parts, out.Detail, out.Problems, got, want)
			}
			t.Logf("%s: %d bytes, %d parts, %d input tokens", c.ID, len(text), out.Parts, out.Usage.InputTokens)
		}
	}
}
