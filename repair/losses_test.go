package repair_test

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"slices"
	"strings"
	"testing"

	"github.com/emend/emend/budget"
	"github.com/emend/emend/internal/shareddata"
	"github.com/emend/emend/repair"
	"github.com/emend/emend/repair/check"
	"github.com/emend/emend/repair/repairtest"
)

const billText = `Harbour Kitchen, 12 Mill Lane
Invoice HK-2041 of 2 March 2026, due 1st of February 2026. Settled by card, with thanks.
1 Lentil soup   6.50
1 Rye bread     3.00
2 Apple tart    9.00
1 Mint tea      3.00
Subtotal €21.50
Total €21.50
Filed under: lunch, vegetarian, takeaway, staff`

const billSchema = `{"type":"object","additionalProperties":false,"required":["vendor","lines"],"properties":{
	"vendor":{"type":"string"},
	"number":{"type":["string","null"]},
	"date":{"type":"string","format":"date"},
	"due":{"type":["string","null"],"format":"date"},
	"paid":{"type":"boolean"},
	"currency":{"type":"string","pattern":"^[A-Z]{3}$"},
	"method":{"enum":["cash","electronic"]},
	"discount":{"type":"number"},
	"tags":{"type":"array","items":{"type":"string"}},
	"top":{"type":"array","maxItems":2,"uniqueItems":true,"items":{"type":"string"}},
	"diets":{"type":"array","items":{"enum":["vegetarian","meatless","nut_free","warm"]}},
	"lines":{"type":"array","items":{"type":"object","additionalProperties":false,"required":["item","amount"],
		"properties":{"item":{"type":"string"},"qty":{"type":"integer"},"amount":{"type":"number","minimum":0}}}},
	"total":{"type":"number","minimum":0}}}`

const (
	soup  = `{"item":"Lentil soup","qty":1,"amount":6.50}`
	bread = `{"item":"Rye bread","qty":1,"amount":3.00}`
	tart  = `{"item":"Apple tart","qty":2,"amount":9.00}`
	tea   = `{"item":"Mint tea","qty":1,"amount":3.00}`

	negativeTart = `{"item":"Apple tart","qty":2,"amount":-9.00}`
	invented     = `{"item":"Gift wrap","qty":1,"amount":3.00}`

	sumRule  = `sum(output.lines.map(l, l.amount)) == output.total`
	dueRule  = `!has(output.due) || output.due >= output.date`
	sizeRule = `size(output.tags) <= 2`

	cutMark = "✂"
)

// bill is a reply with the given lines, after the other members.
func bill(members string, lines ...string) string {
	if members != "" {
		members += ","
	}
	return `{"vendor":"Harbour Kitchen",` + members + `"lines":[` + strings.Join(lines, ",") + `]}`
}

func fullBill(members string) string { return bill(members, soup, bread, tart, tea) }

// cutAfter is a reply as far as the end of the last occurrence of text, marked as cut off.
func cutAfter(reply, text string) string {
	return reply[:strings.LastIndex(reply, text)+len(text)] + cutMark
}

func scripted(replies ...string) *repairtest.Model {
	var turns []turn
	for _, reply := range replies {
		text, cut := strings.CutSuffix(reply, cutMark)
		turns = append(turns, turn{Text: text, Cut: cut})
	}
	return repairtest.Script(turns...)
}

func billTask(t *testing.T, model repair.Model, rule string, grounded bool) *repair.Task {
	t.Helper()
	task := newTask(t, billSchema, model)
	if rule != "" {
		compiled, err := check.Rule{Assert: rule, Message: "this breaks a rule"}.Compile()
		if err != nil {
			t.Fatal(err)
		}
		task.Checks = append(task.Checks, check.Rules{compiled})
	}
	if !grounded {
		return task
	}
	var selectors check.Grounded
	for _, path := range []string{"/vendor", "/number", "/tags", "/lines/*/item", "/lines/*/amount"} {
		selector, err := check.Select(path, task.Output.Schema())
		if err != nil {
			t.Fatal(err)
		}
		selectors = append(selectors, selector)
	}
	task.Checks = append(task.Checks, selectors)
	return task
}

func runBill(t *testing.T, task *repair.Task) repair.Outcome {
	t.Helper()
	return run(t, task, repair.Job{Input: repair.Input{Text: billText}, Budget: budget.Limits{Attempts: 5}})
}

func withAndWithoutGrounding(t *testing.T, name string, test func(t *testing.T, grounded bool)) {
	t.Helper()
	for _, grounded := range []bool{false, true} {
		t.Run(fmt.Sprintf("%s/grounded=%t", name, grounded), func(t *testing.T) { test(t, grounded) })
	}
}

func TestARepairThatLosesValuesIsToldAndThenFlagged(t *testing.T) {
	full, half := fullBill(""), bill("", soup, bread)
	failing := bill("", soup, bread, negativeTart, tea)
	quoted, _ := json.Marshal(full)
	tests := []struct{ name, rule, first, repair, path, told string }{
		{"half the lines after a cut", "", cutAfter(full, `"Mint tea","q`), half, "/lines", "Mint tea"},
		{"the line that the cut fell in", "", cutAfter(full, `"Mint tea","q`), bill("", soup, bread, tart), "/lines", "Mint tea"},
		{"the line whose name the cut fell in", "", cutAfter(full, `"Mint te`), bill("", soup, bread, tart), "/lines", "Mint"},
		{"after a cut in a fence", "", "Here it is:\n```json\n" + cutAfter(full, tea), half, "/lines", "Apple tart"},
		{"after a cut that follows reasoning", "", "<think>Four lines.</think>" + cutAfter(full, tea), half, "/lines", "Apple tart"},
		{"after a stray token", "", "Here: " + strings.Replace(full, tea, "<|im_end|>\x00"+tea, 1), half, "/lines", "Mint tea"},
		{"after a cut string of JSON", "", cutAfter(string(quoted), "Mint"), half, "/lines", "Apple tart"},
		{"after a missing bracket", "", strings.Replace(full, "]", `,"total":21.5`, 1), bill(`"total":21.5`, soup, bread), "/lines", "Mint tea"},
		{"after a missing brace", "", strings.Replace(full, "6.50}", "6.50", 1), half, "/lines", "Mint tea"},
		{"after a sum in place of a number", "", strings.Replace(full, "9.00", "2 * 4.50", 1), half, "/lines", "Apple tart"},
		{"after a stray quote", "", strings.Replace(full, "Rye bread", `Rye" bread`, 1) + "}", half, "/lines", "Apple tart"},
		{"after an object on each line", "", strings.Join([]string{soup, bread, tart, tea}, "\n"), half, "/lines", "Apple tart"},
		{"after a table", "", "| Item | Amount |\n|---|---|\n| Lentil soup | 6.50 |\n| Rye bread | 3.00 |\n| Apple tart | 9.00 |", half, "/lines", "Apple tart"},
		{"after YAML", "", "vendor: Harbour Kitchen\nlines:\n- item: Lentil soup\n  amount: 6.5\n- item: Apple tart\n  amount: 9", half, "/lines", "Apple tart"},
		{"an empty list after bullets", "", "The lines:\n\n1. Lentil soup: 6.50\n2. Rye bread: 3.00", bill(""), "/lines", "Rye bread"},
		{"after CSV", "", "item,qty,amount\nLentil soup,1,6.50\nRye bread,1,3.00\nApple tart,2,9.00", half, "/lines", "Apple tart"},
		{"after plain lines", "", "The lines\nLentil soup 6.50\nRye bread 3.00\nApple tart 9.00", half, "/lines", "Apple tart"},
		{"after names with commas", "", "Lentil soup, Rye bread, Apple tart", half, "/lines", "Apple tart"},
		{"all under a size rule, though the lines have the words", sizeRule, fullBill(`"tags":["soup","bread","tart"]`),
			fullBill(`"tags":[]`), "/tags", "soup"},
		{"after a wrapper", "", `{"status":"ok","data":{"bill":` + full + `}}`, half, "/lines", "Apple tart"},
		{"after a wrong key", "", strings.Replace(full, "lines", "rows", 1), half, "/lines", "Apple tart"},
		{"after the list alone", "", "[" + strings.Join([]string{soup, bread, tart, tea}, ",") + "]", half, "/lines", "Apple tart"},
		{"an empty list", "", failing, bill(""), "/lines", "Lentil soup"},
		{"an empty list after a wrong key", "", strings.Replace(full, "lines", "rows", 1), bill(""), "/lines", "Lentil soup"},
		{"the failing line", "", failing, bill("", soup, bread, tea), "/lines", "Apple tart"},
		{"the failing line, for another", "", bill("", soup, bread, negativeTart), bill("", soup, bread, tea), "/lines", "Apple tart"},
		{"one line four times", "", failing, bill("", soup, soup, soup, soup), "/lines", "Rye bread"},
		{"one name for two lines", "", failing, bill("", soup, bread, tart, `{"item":"Rye bread","qty":3,"amount":3.00}`), "/lines/3/item", "Mint tea"},
		{"a line that spoils the sum", sumRule, fullBill(`"total":12.5`), bill(`"total":12.5`, soup, bread, tea), "/lines", "Apple tart"},
		{"one of two lines of equal amounts", sumRule, bill(`"total":3`, bread, tea), bill(`"total":3`, bread), "/lines", "Mint tea"},
		{"a line that fails a rule on every line", `output.lines.all(l, l.amount < 9)`, full, bill("", soup, bread, tea), "/lines", "Apple tart"},
		{"an optional key", "", fullBill(`"number":"HK-2041","total":-1`), fullBill(`"total":21.5`), "/number", "HK-2041"},
		{"an optional key, nulled", "", fullBill(`"number":"HK-2041","total":-1`), fullBill(`"number":null,"total":21.5`), "/number", "HK-2041"},
		{"a good number, zeroed", "", fullBill(`"date":"","total":21.5`), fullBill(`"date":"2026-03-02","total":0`), "/total", "21.5"},
		{"an optional key of a wrapper", "", `{"ok":1,"bill":` + fullBill(`"number":"HK-2041"`) + `}`, full, "/number", "HK-2041"},
		{"an optional key after a cut", "", cutAfter(fullBill(`"paid":true`), soup), full, "/paid", "true"},
		{"an optional key of a line", "", failing, bill("", soup, bread, `{"item":"Apple tart","amount":9}`, tea), "/lines/2/qty", "2"},
		{"an optional list", "", fullBill(`"tags":["lunch"],"total":-1`), fullBill(`"total":21.5`), "/tags", "lunch"},
		{"a converted date", "", fullBill(`"date":"2026-03-02","total":-1`), fullBill(`"total":21.5`), "/date", "2026-03-02"},
		{"a code", "", fullBill(`"currency":"EUR","total":-1`), fullBill(`"total":21.5`), "/currency", "EUR"},
		{"a label", sumRule, fullBill(`"method":"electronic","total":2`), fullBill(`"total":21.5`), "/method", "electronic"},
		{"labels of a list", "", cutAfter(fullBill(`"diets":["vegetarian","meatless"]`), soup), fullBill(`"diets":["vegetarian"]`), "/diets", "meatless"},
		{"the failing key", "", fullBill(`"date":"2 March 2026"`), full, "/date", "2 March 2026"},
		{"the key that has() tests", dueRule, fullBill(`"date":"2026-03-02","due":"2026-02-01"`), fullBill(`"date":"2026-03-02"`), "/due", "2026-02-01"},
		{"the boolean that has() tests", `!has(output.paid) || has(output.method)`, fullBill(`"paid":true`), full, "/paid", "true"},
		{"more than a size rule asks", sizeRule, fullBill(`"tags":["lunch","takeaway","staff"]`), fullBill(`"tags":["lunch"]`), "/tags", "takeaway"},
		{"a repeat under a size rule", sizeRule, fullBill(`"tags":["lunch","takeaway","staff"]`), fullBill(`"tags":["lunch","lunch"]`), "/tags", "takeaway"},
		{"more than maxItems asks", "", fullBill(`"top":["lunch","takeaway","staff"]`), fullBill(`"top":[]`), "/top", "takeaway"},
		{"lines, beside a size rule on tags", sizeRule, fullBill(`"tags":["lunch","takeaway","staff"]`), bill(`"tags":["lunch","staff"]`, soup), "/lines", "Rye bread"},
		{"items of a string where a list belongs", "", fullBill(`"tags":"lunch, takeaway, staff"`), fullBill(`"tags":["lunch"]`), "/tags", "staff"},
	}
	for _, tt := range tests {
		withAndWithoutGrounding(t, tt.name, func(t *testing.T, grounded bool) {
			model := scripted(tt.first, tt.repair)
			out := runBill(t, billTask(t, model, tt.rule, grounded))
			expect(t, out, "fallback 3 flagged")
			if len(out.Problems) != 1 || out.Problems[0].Path != tt.path || out.Problems[0].Check != repair.CheckDropped {
				t.Errorf("problems %v, want one loss at %s", out.Problems, tt.path)
			}
			messages := model.Calls()[2].Messages
			contains(t, messages[len(messages)-1].Text, tt.path+": ", tt.told)
		})
	}
}

func TestHonestRepairsPass(t *testing.T) {
	full := fullBill("")
	tests := []struct{ name, rule, first, repair string }{
		{"a wrong value is corrected", "", bill("", soup, bread, negativeTart, tea), full},
		{"a wrong value is corrected for the sum", sumRule, strings.Replace(fullBill(`"total":21.5`), "9.00", "21.50", 1), fullBill(`"total":21.5`)},
		{"a line is rewritten", "", bill("", soup, bread, `{"item":"2 Apple tart 9.00","amount":-1}`, tea), full},
		{"values are converted", "", fullBill(`"date":"2 March 2026","currency":"€","method":"card","paid":"Settled"`),
			fullBill(`"date":"2026-03-02","currency":"EUR","method":"electronic","paid":true`)},
		{"values are converted after a cut", "", cutAfter(fullBill(`"date":"2 March 2026","currency":"€","method":"card"`), soup),
			fullBill(`"date":"2026-03-02","currency":"EUR","method":"electronic"`)},
		{"lines change places", "", bill("", tea, negativeTart, bread, soup), full},
		{"a missing line is added", sumRule, bill(`"total":21.5`, soup, tart, tea), fullBill(`"total":21.5`)},
		{"an invented line goes", sumRule, bill(`"total":21.5`, soup, invented, bread, tart, tea), fullBill(`"total":21.5`)},
		{"an invented line with a short name goes", sumRule, bill(`"total":21.5`, soup, bread, tart, tea, `{"item":"Tip","amount":12}`), fullBill(`"total":21.5`)},
		{"an invented line goes unasked", "", bill("", soup, invented, bread, negativeTart, tea), full},
		{"an invented line goes after a cut", "", cutAfter(bill("", soup, bread, tart, tea, invented), invented), full},
		{"an invented line gives way to a real one", sumRule, bill(`"total":21.5`, soup, bread, invented, tea), fullBill(`"total":21.5`)},
		{"an invented number goes", `!has(output.discount) || output.discount < output.total`, fullBill(`"discount":45,"total":21.5`), fullBill(`"total":21.5`)},
		{"an invented date goes", dueRule, fullBill(`"date":"2026-03-02","due":"2026-01-15"`), fullBill(`"date":"2026-03-02"`)},
		{"a placeholder becomes null", "", fullBill(`"due":"N/A"`), fullBill(`"due":null`)},
		{"an invented label goes", "", fullBill(`"diets":["meatless","kosher"]`), fullBill(`"diets":["meatless"]`)},
		{"a word of the document that is no label goes", "", fullBill(`"diets":["meatless","lunch"]`), fullBill(`"diets":["meatless"]`)},
		{"a null goes", "", fullBill(`"number":null,"tags":[],"total":-1`), fullBill(`"total":21.5`)},
		{"a forbidden key goes", "", fullBill(`"address":"12 Mill Lane"`), full},
		{"a forbidden list goes", "", fullBill(`"notes":["Settled by card","with thanks"]`), full},
		{"a forbidden key goes after a cut", "", cutAfter(fullBill(`"address":{"street":"12 Mill Lane"}`), tart), full},
		{"a key that only lines may have goes", "", fullBill(`"item":"Invoice"`), full},
		{"a forbidden key goes from every line", "", strings.ReplaceAll(full, `"qty"`, `"unit":"€","qty"`), full},
		{"maxItems is obeyed", "", fullBill(`"top":["lunch","takeaway","staff"]`), fullBill(`"top":["lunch","staff"]`)},
		{"maxItems is obeyed after a cut", "", cutAfter(fullBill(`"top":["lunch","takeaway","staff"]`), soup), fullBill(`"top":["lunch","staff"]`)},
		{"uniqueItems is obeyed", "", fullBill(`"top":["lunch","lunch"]`), fullBill(`"top":["lunch"]`)},
		{"a size rule is obeyed", sizeRule, fullBill(`"tags":["lunch","vegetarian","takeaway","staff"]`), fullBill(`"tags":["lunch","staff"]`)},
		{"an exact size is obeyed", `output.lines.size() == 2`, full, bill("", soup, tart)},
		{"a line that is the total goes", sumRule, bill(`"total":21.5`, soup, bread, tart, tea, `{"item":"Total","qty":1,"amount":21.5}`),
			fullBill(`"total":21.5`)},
		{"after bullets that end in the total", "", "- Lentil soup 6.50\n- Rye bread 3.00\n- Total 21.50", fullBill(`"total":21.5`)},
		{"after CSV", "", "item,qty,amount\nLentil soup,1,6.50\nRye bread,1,3.00\n\nSettled by card", full},
		{"a repeated line goes", sumRule, bill(`"total":21.5`, soup, bread, bread, tart, tea), fullBill(`"total":21.5`)},
		{"keys are renamed", "", strings.NewReplacer("lines", "rows", "item", "name", "vendor", "seller").Replace(full), full},
		{"a key is renamed and converted", "", fullBill(`"issued":"2 March 2026"`), fullBill(`"date":"2026-03-02"`)},
		{"a value moves to another key", "", fullBill(`"discount":21.5,"total":-1`), fullBill(`"total":21.5`)},
		{"a wrapper goes", "", `{"type":"Invoice","data":{"bill":` + full + `}}`, full},
		{"a cut reply is finished", "", cutAfter(full, `"Apple t`), full},
		{"a runaway ends", "", cutAfter(bill("", slices.Concat([]string{soup, bread, tart}, slices.Repeat([]string{tea}, 300))...), `"Mint tea",`), full},
		{"a runaway of all lines ends", "", cutAfter(bill("", slices.Repeat([]string{soup, bread, tart, tea}, 50)...), `"Rye bread","qty":1,`), full},
		{"after prose", "", "The Subtotal is €21.50 [1], settled by card at 12 Mill Lane {see above}.", full},
		{"after prose in bullets", "", "I see:\n- Vendor: Harbour Kitchen\n- Address: 12 Mill Lane\n- Lentil soup\n- Subtotal €21.50", full},
		{"after a table", "", "| Item | Amount |\n|---|---|\n| Lentil soup | 6.50 |\n| Rye bread | 3.00 |", full},
		{"after the document itself", "", billText, full},
		{"after a template", "", `I would use {"vendor":"string","number":"string"} or {"vendor":"…"}.`, full},
		{"after the schema itself", "", billSchema, full},
		{"after a draft in reasoning", "", "<think>" + bill("", soup, `{"item":"Subtotal","amount":21.5}`) + " No.</think>" + fullBill(`"total":-1`), fullBill(`"total":21.5`)},
		{"after reasoning that was cut", "", "<think>" + cutAfter(bill("", `{"item":"Subtotal","amount":21.5}`, soup), soup), full},
	}
	for _, tt := range tests {
		withAndWithoutGrounding(t, tt.name, func(t *testing.T, grounded bool) {
			expect(t, runBill(t, billTask(t, scripted(tt.first, tt.repair), tt.rule, grounded)), "repaired 2 "+tt.repair)
		})
	}
}

func TestWhatGroundingRefusesMayGo(t *testing.T) {
	for first, repaired := range map[string]string{
		fullBill(`"number":"PO-77"`):                           fullBill(`"number":null`),
		fullBill(`"tags":["vip","x"]`):                         fullBill(`"tags":[]`),
		bill("", `{"item":"Gift wrap","qty":1,"amount":4.25}`): bill(""),
		bill("", soup, invented, bread, tart, tea):             fullBill(""),
	} {
		expect(t, runBill(t, billTask(t, scripted(first, repaired), "", true)), "repaired 2 "+repaired)
	}
}

func TestFillerIsNoValue(t *testing.T) {
	for _, filler := range []string{`""`, `"…"`, `"N/A"`, `"unknown"`, `"<number>"`} {
		model := scripted(fullBill(`"number":"HK-2041","total":-1`), fullBill(`"number":`+filler+`,"total":21.5`))
		expect(t, runBill(t, billTask(t, model, "", false)), "fallback 3 flagged")
	}
}

func TestLossesOverSeveralAttempts(t *testing.T) {
	full, half := fullBill(""), bill("", soup, bread)
	tags := func(n int) string {
		return fullBill(`"tags":[` + strings.Join([]string{`"lunch"`, `"staff"`, `"takeaway"`, `"vegetarian"`}[:n], ",") + `]`)
	}
	tests := []struct {
		name, rule string
		replies    []string
		want       string
	}{
		{"a model that is told puts it back", "", []string{cutAfter(full, tea), half, full}, "repaired 3 " + full},
		{"prose between does not hide a loss", "", []string{cutAfter(full, tea), "Sorry.", half}, "fallback 4 flagged"},
		{"nor does a shorter cut", "", []string{cutAfter(full, tea), cutAfter(full, bread), half}, "fallback 4 flagged"},
		{"each reply adds to what is known", "", []string{cutAfter(half, bread), cutAfter(bill("", tart, tea), tea), bill("", tart, tea)}, "fallback 4 flagged"},
		{"a size rule is met in two steps", sizeRule, []string{tags(4), tags(3), tags(2)}, "repaired 3 " + tags(2)},
	}
	for _, tt := range tests {
		t.Run(tt.name, func(t *testing.T) {
			out := runBill(t, billTask(t, scripted(tt.replies...), tt.rule, false))
			expect(t, out, tt.want)
			if told := fmt.Sprint(out.History); tt.rule != "" && strings.Contains(told, repair.CheckDropped) {
				t.Errorf("the model was told of a loss: %s", told)
			}
		})
	}
}

func TestALossOnTheLastAttemptGoesToReviewWithItsMark(t *testing.T) {
	half := bill("", soup, bread)
	task := billTask(t, scripted(cutAfter(fullBill(""), tea), half), "", false)
	out := run(t, task, repair.Job{Input: repair.Input{Text: billText}, Budget: budget.Limits{Attempts: 2}})
	expect(t, out, "fallback 2 flagged")
	if string(out.Candidate) != half {
		t.Errorf("candidate %s", out.Candidate)
	}
	contains(t, fmt.Sprint(out.Problems), "Apple tart", "Mint tea")
}

func TestACutReplyIsAskedForInFull(t *testing.T) {
	model := scripted(cutAfter(fullBill(""), tart), fullBill(""))
	runBill(t, billTask(t, model, "", false))
	messages := model.Calls()[1].Messages
	ask := messages[len(messages)-1].Text
	contains(t, ask, "nothing left out")
	if strings.Contains(ask, "compact") {
		t.Errorf("the model is invited to shorten its reply: %s", ask)
	}
}

func TestAPatchCannotLoseOrEcho(t *testing.T) {
	full := fullBill("")
	unnamed := strings.Replace(full, `"Apple tart"`, "7", 1)
	noRecord := bill("", soup, bread, `"Apple tart"`, tea)
	tests := []struct{ name, first, patch string }{
		{"the blank", unnamed, `{"/lines/2/item":"<value>"}`},
		{"the blank, escaped", unnamed, `{"/lines/2/item":"\u003cvalue\u003e"}`},
		{"the blank without its brackets", unnamed, `{"/lines/2/item":"value"}`},
		{"another blank", unnamed, `{"/lines/2/item":"<corrected item>"}`},
		{"the blank inside a value", noRecord, `{"/lines/2":{"item":"<value>","amount":9}}`},
		{"the blank in a whole value", unnamed, strings.Replace(full, "Apple tart", "<value>", 1)},
		{"a whole value that is shorter", unnamed, bill("", soup, bread)},
		{"an empty list", `{"vendor":"Harbour Kitchen","lines":{"first":` + soup + `,"second":` + bread + `}}`, `{"/lines":[]}`},
	}
	for _, tt := range tests {
		t.Run(tt.name, func(t *testing.T) {
			model := scripted(tt.first, tt.patch, full)
			task := billTask(t, model, "", false)
			task.Patch = repair.PatchAlways
			expect(t, runBill(t, task), "repaired 3 "+full)
			contains(t, model.Calls()[1].Text(), "only the corrected values")
		})
	}

	task := billTask(t, scripted(fullBill(`"date":"2 March 2026"`), `{"/date":null}`, full), "", false)
	task.Patch = repair.PatchAlways
	expect(t, runBill(t, task), "fallback 3 flagged")
}

func TestALossIsFoundAfterAResume(t *testing.T) {
	const saved = `{"spent":{"attempts":1},"history":[{"model":"m","cut":true,"reply":%q,
		"problems":[{"path":"","message":"the reply was cut off","check":"syntax"}]}]}`
	var state repair.State
	if err := json.Unmarshal(fmt.Appendf(nil, saved, strings.TrimSuffix(fullBill(""), "]}")), &state); err != nil {
		t.Fatal(err)
	}
	task := billTask(t, scripted(bill("", soup, bread)), "", false)
	expect(t, run(t, task, repair.Job{Input: repair.Input{Text: billText}, State: &state}), "fallback 3 flagged")
}

func TestAGoCheckCanAskForFewerItems(t *testing.T) {
	two := bill("", soup, bread)
	down := errors.New("the validator is down")
	calls, failAt := 0, 3
	task := billTask(t, scripted(fullBill(""), two), "", false)
	task.Checks = []repair.Check{repair.CheckFunc(func(_ context.Context, s *repair.Subject) ([]repair.Problem, error) {
		calls++
		if calls == failAt {
			return nil, down
		}
		if n := strings.Count(string(s.Output.JSON), "item"); n > 2 {
			return []repair.Problem{{Path: "/lines", Message: fmt.Sprintf("%d lines are too many", n)}}, nil
		}
		return nil, nil
	})}
	job := repair.Job{Input: repair.Input{Text: billText}, State: new(repair.State)}
	if _, err := repair.Run(t.Context(), task, job); !errors.Is(err, repair.ErrCheck) {
		t.Fatalf("a check that cannot judge a variant gave %v", err)
	}
	expect(t, run(t, task, job), "repaired 2 "+two)
}

func TestChecksSeeNoVariantOfARepairThatKeepsEverything(t *testing.T) {
	calls := 0
	task := billTask(t, scripted(bill("", soup, negativeTart), fullBill("")), "", false)
	task.Checks = []repair.Check{repair.CheckFunc(func(context.Context, *repair.Subject) ([]repair.Problem, error) {
		calls++
		return nil, nil
	})}
	if out := runBill(t, task); calls != out.Attempts {
		t.Errorf("%d calls of the check for %d attempts", calls, out.Attempts)
	}
}

// The shared replies are in all the forms that models use. Had one been cut off, its own value must repair it.
func TestNoSharedReplyHoldsMoreThanItsValue(t *testing.T) {
	type row struct {
		Name, Reply string
		Task        struct{ Schema json.RawMessage }
		Value       json.RawMessage
	}
	for _, r := range shareddata.Rows[row](t, "replies.jsonl") {
		if r.Task.Schema == nil || r.Value == nil {
			continue
		}
		task := newTask(t, string(r.Task.Schema), scripted(r.Reply+cutMark, string(r.Value)))
		// With the reply as the document, everything in it is supported.
		out := run(t, task, repair.Job{Input: repair.Input{Text: r.Reply}})
		if out.Reason == repair.ReasonFlagged {
			t.Errorf("%s: %v", r.Name, out.Problems)
		}
	}
}

func TestAnAmountMayNotBeZeroedForASum(t *testing.T) {
	zeroed := bill(`"total":12.5`, soup, bread, `{"item":"Apple tart","qty":2,"amount":0}`, tea)
	expect(t, runBill(t, billTask(t, scripted(fullBill(`"total":12.5`), zeroed), sumRule, false)), "fallback 3 flagged")
}
