package task_test

import (
	"context"
	"fmt"
	"math"
	"slices"
	"strings"
	"testing"

	"github.com/emend/emend/repair"
	"github.com/emend/emend/repair/confidence"
	"github.com/emend/emend/repair/repairtest"
	"github.com/emend/emend/repair/task"
)

func TestExamplesShowEachContendingLabel(t *testing.T) {
	cases := `{"id":"fee","input":"a card fee","truth":"billing"}` + "\n"
	for i := range 8 {
		cases += fmt.Sprintf(`{"input":"my card is gone %d","truth":"card"}`+"\n", i)
	}
	out, _ := runLearning(t, learning(t, deskTask, ", examples: 3", cases), about("my card is gone"), saysCard)
	if len(out.Examples) != 3 || slices.Index(out.Examples, "fee") != 2 {
		t.Errorf("examples %q, want two of the nearest label and then the other label's", out.Examples)
	}
}

func TestOnlyANearCaseLowersTheConfidenceMuch(t *testing.T) {
	const file = "{name: desk, labels: [billing, card], confidence: {}, learn: {cases: cases.jsonl%s}}"
	tk := learning(t, file, "", `{"input":"what is this fee on my statement?","truth":"billing"}`)
	confidence := func(input string) float64 {
		out, _ := runLearning(t, tk, about(input), repairtest.Doubting("card", map[string]float64{"card": 0.97}))
		if len(out.Examples) != 1 {
			t.Fatalf("%q was shown %q", input, out.Examples)
		}
		return *out.Confidence
	}
	if got := confidence("this is the third time my card has been stolen"); got < 0.9 {
		t.Errorf("beside an unrelated case, the confidence is %v", got)
	}
	if got := confidence("what is that fee on my statement"); got > 0.2 {
		t.Errorf("against a near case, the confidence is %v", got)
	}
}

// lettered returns a task with 26 labels, each described as given, and two cases of each label up to the last.
func lettered(description string, last rune) (file, cases string, labels []string) {
	var entries []string
	for c := 'a'; c <= 'z'; c++ {
		word := strings.Repeat(string(c), 4)
		labels = append(labels, "label_"+word)
		entries = append(entries, fmt.Sprintf("label_%s: %q", word, description))
		if c <= last {
			cases += fmt.Sprintf(`{"input":"%s","truth":"label_%[1]s"}`+"\n"+`{"input":"%[1]s!","truth":"label_%[1]s"}`+"\n", word)
		}
	}
	return "{name: many, labels: {" + strings.Join(entries, ", ") + "}, learn: {cases: cases.jsonl%s}}", cases, labels
}

func TestOnlyLikelyLabelsAreListed(t *testing.T) {
	for _, tt := range []struct {
		name, description, keys, input string
		lastReviewed                   rune
		want                           int
	}{
		{"the near ones and one that was never reviewed", "", "", "aaaa bbbb", 'y', 3},
		{"all, for a job with no neighbor", "", "", "1234", 'y', 26},
		{"all, after few reviews", "", "", "aaaa", 'a', 26},
		{"none, if the examples show them", "", "", "aaaa bbbb", 'z', 0},
		{"the near ones, if an example is missing", "", ", examples: 1", "aaaa bbbb", 'z', 2},
		{"the near ones, for their descriptions", "a letter", "", "aaaa bbbb", 'z', 2},
	} {
		file, cases, labels := lettered(tt.description, tt.lastReviewed)
		out, calls := runLearning(t, learning(t, file, tt.keys, cases), about(tt.input), repairtest.Turn{Text: "label_mmmm"})
		if out.Status == repair.Fallback {
			t.Errorf("%s: a label that is not listed was refused: %v", tt.name, out.Problems)
		}
		messages := calls[0].Messages
		lists := messages[0].Text + messages[len(messages)-1].Text
		listed := slices.DeleteFunc(labels, func(label string) bool { return !strings.Contains(lists, label) })
		if len(listed) != tt.want {
			t.Errorf("%s: the prompt lists %q", tt.name, listed)
		}
	}
}

// outvoted returns cases in which many older ones near an input have the label card, and the newest, a correction,
// has billing. Other cases of billing are only a little like the input, so they water down its support.
func outvoted(input, corrected string) string {
	cases := fmt.Sprintf(`{"input":"%s!","truth":"card"}`+"\n", input+" again")
	for i := range 12 {
		cases += fmt.Sprintf(`{"input":"%s %d %d","truth":"card"}`+"\n", input, i+100, i+200)
		cases += fmt.Sprintf(`{"input":"a fee for the card at the bank, number %d","truth":"billing"}`+"\n", i)
	}
	return cases + fmt.Sprintf(`{"id":"correction","input":%q,"truth":"billing"}`, corrected)
}

func TestACorrectionOutranksManyOlderCases(t *testing.T) {
	const (
		file  = "{name: desk, labels: [billing, card], confidence: {}, learn: {cases: cases.jsonl%s}}"
		input = "the bank took a fee for the new card that I ordered last week"
	)
	for _, corrected := range []string{input, strings.ToUpper(input), input + " ok"} {
		for _, keys := range []string{"", ", examples: 1"} {
			tk := learning(t, file, keys, outvoted(input, corrected))
			out, _ := runLearning(t, tk, about(input), repairtest.Doubting("card", map[string]float64{"card": 0.99}))
			if out.Examples[0] != "correction" {
				t.Errorf("corrected %q%s: examples %q", corrected, keys, out.Examples)
			}
			if *out.Confidence > 0.71 {
				t.Errorf("corrected %q%s: the older label has confidence %v", corrected, keys, *out.Confidence)
			}
		}
	}
}

func TestAListOfLabelsIsOneContenderInAnyOrder(t *testing.T) {
	const file = "{name: desk, labels: [billing, card], multiple: true, learn: {cases: cases.jsonl%s}}"
	const cases = `{"id":"both","input":"my card has a fee","truth":["billing","card"]}
{"id":"reversed","input":"my card has a fee today","truth":["card","billing"]}
{"id":"none","input":"my card has a nice colour","truth":[]}`
	tk := learning(t, file, ", examples: 2", cases)
	out, _ := runLearning(t, tk, about("my card has a fee"), repairtest.Turn{Text: `["card"]`})
	if !slices.Equal(out.Examples, []string{"both", "none"}) {
		t.Errorf("examples %q", out.Examples)
	}
}

func TestAListThatLacksAReviewedLabelIsUnsure(t *testing.T) {
	const file = "{name: desk, labels: [billing, card], multiple: true, confidence: {}, learn: {cases: cases.jsonl%s}}"
	tk := learning(t, file, "", `{"input":"my card has a fee","truth":["billing","card"]}`)
	for reply, wantSure := range map[string]bool{`["billing","card"]`: true, `["card"]`: false, `[]`: false} {
		out, _ := runLearning(t, tk, about("my card has a fee"), repairtest.Turn{Text: reply})
		if isSure := *out.Confidence > 0.5; isSure != wantSure {
			t.Errorf("%s has confidence %v", reply, *out.Confidence)
		}
	}
}

func TestReviewedCasesDecideBetweenLabelsThatTheModelWaversOn(t *testing.T) {
	const file = "{name: desk, labels: [billing, card], confidence: {}%s, learn: {cases: cases.jsonl}}"
	const cases = deskCases + `{"input":"my card has a fee","truth":"billing"}`
	const onlyIfStolen = `, rules: [{assert: "output != 'card' || input.contains('stolen')", message: not stolen}]`
	for _, tt := range []struct {
		name, keys, input string
		card              float64
		want              string
	}{
		{"near cases have the runner-up", "", "my card got stolen", 0.3, `"card"`},
		{"the model is sure", "", "my card was stolen", 0.04, `"billing"`},
		{"near cases agree with the model", "", "what is this fee on my card?", 0.3, `"billing"`},
		{"no near case has the model's label", "", "stolen", 0.3, `"billing"`},
		{"the runner-up breaks a rule", onlyIfStolen, "I have lost my card today", 0.3, `"billing"`},
	} {
		token := confidence.Token{Text: "billing", LogProb: math.Log(1 - tt.card), RunnerUp: "card", RunnerUpLogProb: math.Log(tt.card)}
		turn := repairtest.Turn{Text: "billing", Tokens: []confidence.Token{token}}
		out, calls := runLearning(t, learning(t, file, tt.keys, cases), about(tt.input), turn)
		if string(out.Value) != tt.want || len(calls) != 1 {
			t.Fatalf("%s: %s after %d calls, want %s", tt.name, out.Value, len(calls), tt.want)
		}
		isMarked := slices.Contains(out.History[0].Fixes, repair.Fix{Kind: repair.FixRunnerUp, Declared: true})
		if isMarked != (tt.want == `"card"`) {
			t.Errorf("%s: fixes %v", tt.name, out.History[0].Fixes)
		}
	}
}

// wavering returns a reply of three tokens. In place of the middle one, the model nearly wrote another.
func wavering(before, token, runnerUp, after string) repairtest.Turn {
	doubted := confidence.Token{Text: token, LogProb: math.Log(0.7), RunnerUp: runnerUp, RunnerUpLogProb: math.Log(0.3)}
	return repairtest.Turn{Text: before + token + after, Tokens: []confidence.Token{{Text: before}, doubted, {Text: after}}}
}

// labelling returns a task in which the cases nearest to "my card got stolen" have the label near.
func labelling(t *testing.T, near, far string) *task.Task {
	t.Helper()
	const file = "{name: desk, labels: [%s], abstain: a question, confidence: {}, learn: {cases: cases.jsonl}}"
	cases := deskCases + `{"input":"my card has a fee","truth":"billing"}`
	cases = strings.NewReplacer(`"card"`, near, `"billing"`, far).Replace(cases)
	return learning(t, file, near+", "+far, cases)
}

func TestTheRunnerUpIsThatOfTheLabelItself(t *testing.T) {
	for _, tt := range []struct {
		name, near, far string
		turn            repairtest.Turn
		want            string
	}{
		{"a later key has its letters", `"yes"`, `"no"`, wavering(`{"label":"`, "no", "yes", `","not_applicable":null}`), "yes"},
		{"a doubt in the reasoning", `"card"`, `"billing"`, wavering("<think>Not ", "billing", "card", "?</think>Billing"), "billing"},
		{"an answer after reasoning", `"card"`, `"billing"`, wavering("<think>billing?</think>", "billing", "card", ""), "card"},
		{"escapes in the cases", `"card"`, `"geb\u00fchr"`, wavering(`{"label":"`, "geb", "card", `ühr"}`), "card"},
	} {
		out, _ := runLearning(t, labelling(t, tt.near, tt.far), about("my card got stolen"), tt.turn)
		if string(out.Value) != `"`+tt.want+`"` {
			t.Errorf("%s: got %s, want %s", tt.name, out.Value, tt.want)
		}
	}
}

func TestARescuedReplyStaysRescuedWithItsRunnerUp(t *testing.T) {
	turn := wavering("**", "billing", "card", "**")
	out, _ := runLearning(t, labelling(t, `"card"`, `"billing"`), about("my card got stolen"), turn)
	if string(out.Value) != `"card"` || out.Status != repair.Rescued {
		t.Errorf("%s %s with the fixes %v", out.Status, out.Value, out.History[0].Fixes)
	}
}

func TestARunnerUpIsCheckedOnce(t *testing.T) {
	tk := labelling(t, `"card"`, `"billing"`)
	var checked []any
	tk.Task = tk.WithCheck(repair.CheckFunc(func(_ context.Context, s *repair.Subject) ([]repair.Problem, error) {
		checked = append(checked, s.Output.Data)
		if s.Output.Data == "card" {
			return []repair.Problem{{Message: "that desk is closed"}}, nil
		}
		return nil, nil
	}))
	runLearning(t, tk, about("my card got stolen"), wavering("", "billing", "card", ""))
	if !slices.Equal(checked, []any{"billing", "card"}) {
		t.Errorf("checked %q", checked)
	}
}
