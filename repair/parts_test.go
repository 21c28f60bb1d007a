package repair_test

import (
	"context"
	"encoding/json"
	"fmt"
	"math/rand/v2"
	"net/http"
	"regexp"
	"slices"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"github.com/emend/emend/budget"
	"github.com/emend/emend/repair"
	"github.com/emend/emend/repair/repairtest"
	"github.com/emend/emend/repair/task"
)

const statementTask = `
name: statement
schema:
  type: object
  required: [owner, total, frozen, lines]
  properties:
    owner: {type: string}
    total: {type: integer}
    frozen: {type: boolean}
    lines:
      type: array
      minItems: 1
      items: {type: object, required: [item, cost], properties: {item: {type: string}, cost: {type: integer}}}
grounded: [/owner, /total, /lines]
`

// statement is a document of so many rows, of which many are equal, and its value.
func statement(rows int) (in repair.Input, value string) {
	var text strings.Builder
	var lines []string
	total := 0
	text.WriteString("Owner: Zoë Ltd\n\nItem | Cost\n")
	for i := range rows {
		item, cost := []string{"Café", "Rent", "Fuel"}[i*i%3], 10+i%7
		fmt.Fprintf(&text, "%s | %d\n", item, cost)
		lines = append(lines, fmt.Sprintf(`{"item":%q,"cost":%d}`, item, cost))
		total += cost
	}
	fmt.Fprintf(&text, "\nThe account is frozen.\nTotal: %d\n", total)
	value = fmt.Sprintf(`{"owner":"Zoë Ltd","frozen":true,"lines":[%s],"total":%d}`, strings.Join(lines, ","), total)
	return repair.Input{Text: text.String()}, value
}

var (
	statementRow   = regexp.MustCompile(`(\pL+) \| (\d+)`)
	statementTotal = regexp.MustCompile(`Total: (\d+)`)
)

func asksToConfirm(c repairtest.Call) bool { return strings.Contains(c.Text(), "only yes or no") }

// readStatement reads what it is shown without a mistake. Of several totals it takes the last.
func readStatement(c repairtest.Call) turn {
	if asksToConfirm(c) {
		return turn{Text: "yes"}
	}
	text := c.Input()
	var lines []string
	for _, row := range statementRow.FindAllStringSubmatch(strings.ReplaceAll(text, `\n`, "\n"), -1) {
		lines = append(lines, fmt.Sprintf(`{"item":%q,"cost":%s}`, row[1], row[2]))
	}
	total := ""
	for _, found := range statementTotal.FindAllStringSubmatch(text, -1) {
		total = `,"total":` + found[1]
	}
	frozen := fmt.Sprintf(`"frozen":%t`, strings.Contains(text, "frozen"))
	if strings.Contains(text, "frozen") && strings.Contains(c.Text(), "frozen_quote") {
		frozen = `"frozen_quote":"account is frozen",` + frozen
	}
	return turn{Text: fmt.Sprintf(`{"owner":"Zoë Ltd",%s,"lines":[%s]%s}`, frozen, strings.Join(lines, ","), total)}
}

func taskOf(t testing.TB, file string, model repair.Model) *repair.Task {
	t.Helper()
	env := task.Env{Model: func(string) (repair.Model, error) { return model, nil }}
	compiled, err := task.Parse("test.yaml", []byte(file), env)
	if err != nil {
		t.Fatal(err)
	}
	return compiled.Task
}

const inParts = "split: {tokens: 400}\n"

func TestAnInputIsReadInPartsWhenItCannotBeReadWhole(t *testing.T) {
	in, value := statement(600)
	refuse := func(c repairtest.Call) turn {
		if len(c.Input()) > 2000 {
			return turn{Status: http.StatusRequestEntityTooLarge}
		}
		return readStatement(c)
	}
	cutOff := func(c repairtest.Call) turn {
		if reply := readStatement(c); len(reply.Text) < 3000 {
			return reply
		}
		return turn{Text: `{"lines":[`, Cut: true}
	}
	for name, tt := range map[string]struct {
		keys    string
		model   repair.Model
		attempt string
	}{
		"the task says so":        {inParts, repairtest.Func(readStatement), "first_try 1"},
		"the context is known":    {"", billing{repairtest.Func(readStatement), repair.Profile{ContextTokens: 2000}}, "first_try 1"},
		"the provider says so":    {"", repairtest.Func(refuse), "first_try 1"},
		"the answer is still cut": {"", repairtest.Func(cutOff), "repaired 2"},
	} {
		t.Run(name, func(t *testing.T) {
			out := run(t, taskOf(t, statementTask+tt.keys, tt.model), repair.Job{Input: in})
			expect(t, out, tt.attempt+" "+value)
			var used int64
			for _, a := range out.History {
				used += a.Usage.Tokens()
			}
			if out.Parts < 4 || used != out.Usage.Tokens() {
				t.Errorf("%d parts, whose history has %d of %d tokens", out.Parts, used, out.Usage.Tokens())
			}
		})
	}
	out := run(t, taskOf(t, statementTask+"split: never", repairtest.Func(refuse)), repair.Job{Input: in})
	expect(t, out, "fallback 0 too_large")
}

func TestAShortInputIsReadWholeWhateverSplitSays(t *testing.T) {
	in, value := statement(5)
	model := repairtest.Func(readStatement)
	out := run(t, taskOf(t, statementTask+inParts, model), repair.Job{Input: in})
	expect(t, out, "first_try 1 "+value)
	if out.Parts != 0 || !strings.Contains(model.Calls()[0].Text(), `"required"`) {
		t.Errorf("%d parts", out.Parts)
	}
}

func TestEvidenceOfPartsPointsIntoTheWholeText(t *testing.T) {
	in, _ := statement(300)
	model := repairtest.Func(readStatement)
	out := run(t, taskOf(t, statementTask+inParts, model), repair.Job{Input: in})
	if asked := model.Calls()[0].Text(); strings.Contains(asked, `"required"`) || strings.Contains(asked, "minItems") {
		t.Errorf("a part is asked for:\n%.900s", asked)
	}
	text := []rune(in.Text)
	rowStarts := []int{}
	for i, r := range text {
		if r == '\n' {
			rowStarts = append(rowStarts, i+1)
		}
	}
	places := map[string]repair.Span{}
	for _, span := range out.Evidence {
		places[span.Path] = span
	}
	for i := range 300 {
		span := places[fmt.Sprintf("/lines/%d/item", i)]
		if span.Start != rowStarts[i+2] || span.End != span.Start+4 {
			t.Fatalf("line %d starts at %d, and its evidence is %+v", i, rowStarts[i+2], span)
		}
	}
	if total := places["/total"]; total.End != len(text)-1 || len(places) != 603 {
		t.Errorf("%d places, and the total at %+v of %d", len(places), total, len(text))
	}
}

func TestPartsRunSideBySideAndEachHasItsOwnAttemptsAndTime(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		in, value := statement(900)
		model := repairtest.Func(func(c repairtest.Call) turn {
			if len(c.Messages) == 2 && !asksToConfirm(c) {
				return turn{Text: `{"lines":7}`, Delay: time.Minute}
			}
			return turn{Text: readStatement(c).Text, Delay: time.Minute}
		})
		began := time.Now()
		out := run(t, taskOf(t, statementTask+inParts+"budget: {attempts: 2, timeout: 3m}", model), repair.Job{Input: in})
		expect(t, out, "repaired 2 "+value)
		rounds := 2*((out.Parts+repair.SideBySide-1)/repair.SideBySide) + 1 // to confirm the yes
		if took := time.Since(began); len(model.Calls()) != 2*out.Parts+1 || took != time.Duration(rounds)*time.Minute {
			t.Errorf("%d parts took %d calls and %v", out.Parts, len(model.Calls()), took)
		}
	})
}

func TestAPartThatFailsSendsTheJobToReviewWithNoValue(t *testing.T) {
	in, _ := statement(300)
	for reason, failure := range map[string]turn{
		"3 attempts": {Text: `{"total":"much"}`},
		"1 refused":  {Refusal: "no"},
		"3 attempts, for a schema given back": {
			Text: `{"type":"object","properties":{"owner":{"type":"string"},"total":{"type":"integer"}}}`,
		},
	} {
		model := repairtest.Func(func(c repairtest.Call) turn {
			if strings.Contains(c.Input(), "Total") {
				return failure
			}
			return readStatement(c)
		})
		out := run(t, taskOf(t, statementTask+inParts, model), repair.Job{Input: in})
		reason, _, _ = strings.Cut(reason, ",")
		expect(t, out, "fallback "+reason)
		if out.Candidate != nil || !strings.HasPrefix(out.Detail, fmt.Sprintf("part %d, characters ", out.Parts+1)) {
			t.Errorf("candidate %.50s, detail %q", out.Candidate, out.Detail)
		}
	}
}

func TestRulesJudgeTheMergedValueAndNoPart(t *testing.T) {
	in, value := statement(300)
	rule := func(count int) string { return fmt.Sprintf("rules: [{assert: 'size(output.lines) == %d'}]\n", count) }
	model := repairtest.Func(readStatement)
	expect(t, run(t, taskOf(t, statementTask+inParts+rule(300), model), repair.Job{Input: in}), "first_try 1 "+value)

	out := run(t, taskOf(t, statementTask+inParts+rule(301), model), repair.Job{Input: in})
	expect(t, out, "fallback 1 unmerged")
	if string(out.Candidate) != value || out.Problems[0].Check != repair.CheckRule {
		t.Errorf("problems %v", out.Problems)
	}
}

func TestAConflictIsSettledByOneCallOrGoesToReview(t *testing.T) {
	in, value := statement(300)
	in.Text = strings.Replace(in.Text, "Item | Cost\n", "Item | Cost\nTotal: 99\n", 1)
	for answer, want := range map[string]string{"": "", "{}": "fallback 1 unmerged", `{"total":5}`: "fallback 1 unmerged"} {
		model := repairtest.Func(func(c repairtest.Call) turn {
			if strings.Contains(c.Text(), "different values") && answer != "" {
				return turn{Text: answer}
			}
			return readStatement(c)
		})
		out := run(t, taskOf(t, statementTask+inParts, model), repair.Job{Input: in})
		calls := model.Calls()
		calls = slices.DeleteFunc(calls, asksToConfirm)
		contains(t, calls[len(calls)-1].Text(), "Total: 99\n", "Total: 3897", "/total: 99 or 3897")
		if len(calls) != out.Parts+1 {
			t.Errorf("%d calls for %d parts", len(calls), out.Parts)
		}
		if want == "" {
			expect(t, out, "first_try 1 "+value)
			continue
		}
		expect(t, out, want)
		if p := out.Problems[0]; p.Path != "/total" || p.Check != repair.CheckConflict {
			t.Errorf("problems %v", out.Problems)
		}
	}
}

func TestNullsAndPlaceholdersOfPartsThatSawNothingCostNoRepair(t *testing.T) {
	in, value := statement(300)
	in.Text = strings.Replace(in.Text, "\nThe account", strings.Repeat("\nSmall print.", 400)+"\nThe account", 1)
	model := repairtest.Func(func(c repairtest.Call) turn {
		if !asksToConfirm(c) && !strings.Contains(c.Input(), "Total") && len(statementRow.FindString(c.Input())) == 0 {
			return turn{Text: `{"owner":"Not stated","total":null,"frozen":null,"lines":[{"item":"N/A","cost":null}]}`}
		}
		return readStatement(c)
	})
	expect(t, run(t, taskOf(t, statementTask+inParts, model), repair.Job{Input: in}), "first_try 1 "+value)
}

const clauseTask = "name: clause\nschema: {type: object, required: [insured], properties: {insured: {type: boolean}}}\n" + inParts

func TestAYesOfAPartCountsOnlyWithWordsThatThePartHas(t *testing.T) {
	filler := strings.Repeat("The weather was mild.\n", 200)
	in := repair.Input{Text: filler + "Zoë shall insure the goods.\n" + filler}
	for name, tt := range map[string]struct{ first, repaired, want string }{
		"a quote":        {`{"insured_quote":"zoë shall insure","insured":true}`, "", `first_try 1 {"insured":true}`},
		"no quote":       {`{"insured":true}`, `{"insured":true}`, "fallback 3 attempts"},
		"invented words": {`{"insured_quote":"must insure","insured":true}`, `{"insured_quote":"is insured","insured":true}`, "fallback 3 attempts"},
		"a late quote":   {`{"insured":true}`, `{"insured_quote":"Zoë shall insure","insured":true}`, `repaired 2 {"insured":true}`},
		"taken back":     {`{"insured_quote":"must insure","insured":true}`, `{"insured_quote":"","insured":false}`, `repaired 2 {"insured":false}`},
	} {
		model := repairtest.Func(func(c repairtest.Call) turn {
			switch {
			case asksToConfirm(c):
				return turn{Text: "Yes."}
			case !strings.Contains(c.Input(), "Zoë"):
				return turn{Text: `{"insured_quote":"","insured":false}`}
			case strings.Contains(c.Text(), "copy a few words exactly"):
				return turn{Text: tt.repaired}
			}
			return turn{Text: tt.first}
		})
		t.Run(name, func(t *testing.T) {
			out := run(t, taskOf(t, clauseTask, model), repair.Job{Input: in})
			expect(t, out, tt.want)
			var want []repair.Span
			if strings.HasSuffix(tt.want, "true}") {
				want = []repair.Span{{Path: "/insured", Start: len(filler), End: len(filler) + 16}}
			}
			if !slices.Equal(out.Evidence, want) {
				t.Errorf("evidence %+v", out.Evidence)
			}
		})
	}
}

func TestAYesThatItsPassagesDoNotConfirmGoesToReview(t *testing.T) {
	filler := strings.Repeat("The weather was mild.\n", 200)
	in := repair.Input{Text: filler + "Zoë lives in Nevada.\n" + filler + "The end."}
	for answer, doubt := range map[string]string{
		"No, they do not.": "does not confirm", "Perhaps": "could not be confirmed", "Yes or no: no": "could not be confirmed",
	} {
		model := repairtest.Func(func(c repairtest.Call) turn {
			switch {
			case asksToConfirm(c):
				return turn{Text: answer}
			case strings.Contains(c.Input(), "Nevada"):
				return turn{Text: `{"insured_quote":"in Nevada","insured":true}`}
			}
			return turn{Text: `{"insured":false}`}
		})
		out := run(t, taskOf(t, clauseTask, model), repair.Job{Input: in})
		if out.Reason != repair.ReasonUnmerged || string(out.Candidate) != `{"insured":true}` || len(out.Evidence) != 1 {
			t.Fatalf("%s %s with %s at %v", out.Status, out.Reason, out.Candidate, out.Evidence)
		}
		contains(t, fmt.Sprint(out.Problems), "/insured", doubt)
		contains(t, model.Calls()[out.Parts].Text(), "Zoë lives in Nevada.", "Claim: insured\n")
	}
}

func TestAPartThatDoesNotSpeakOfAYesOrNoGivesNoAnswer(t *testing.T) {
	filler := strings.Repeat("The weather was mild.\n", 200)
	in := repair.Input{Text: filler + "Zoë shall insure the goods.\n" + filler + "That clause is void.\n" + filler}
	const (
		yes, no, silent = `{"a_quote":"shall insure","a":true}`, `{"a_quote":"is void","a":false}`, `{"a_quote":"","a":false}`
		boolean         = "{type: object, required: [a], properties: {a: {type: boolean}}, additionalProperties: false}"
		nullable        = "{type: object, required: [a], properties: {a: {type: [boolean, 'null']}}}"
		nested          = "{type: object, required: [o], properties: {o: {anyOf: [" + boolean + ", {type: 'null'}]}}}"
		inMap           = "{type: object, additionalProperties: " + boolean + "}"
	)
	for name, tt := range map[string]struct{ schema, clause, voiding, others, settlement, want string }{
		"null stays null":        {nullable, silent, silent, silent, "", `first_try 1 {"a":null}`},
		"a quoted no is a no":    {nullable, silent, no, silent, "", `first_try 1 {"a":false}`},
		"it makes up no object":  {nested, `{"o":` + silent + `}`, `{"o":null}`, `{"o":null}`, "", `first_try 1 {"o":null}`},
		"it settles no conflict": {boolean, yes, no, silent, silent, "fallback 1 unmerged"},
		"a quoted no does":       {boolean, yes, no, silent, no, `first_try 1 {"a":false}`},
		"a map needs no quote":   {inMap, `{"Zoë":{"a":true}}`, `{}`, `{}`, "", `first_try 1 {"Zoë":{"a":true}}`},
	} {
		model := repairtest.Func(func(c repairtest.Call) turn {
			switch {
			case strings.Contains(c.Text(), "give different values"):
				return turn{Text: tt.settlement}
			case strings.Contains(c.Input(), "Zoë"):
				return turn{Text: tt.clause}
			case strings.Contains(c.Input(), "void"):
				return turn{Text: tt.voiding}
			}
			return turn{Text: tt.others}
		})
		t.Run(name, func(t *testing.T) {
			expect(t, run(t, taskOf(t, "name: clause\nschema: "+tt.schema+"\n"+inParts, model), repair.Job{Input: in}), tt.want)
		})
	}
}

func TestVotesOfAPartAgreeWhateverTheyQuote(t *testing.T) {
	in := repair.Input{Text: strings.Repeat("The goods are insured by the seller.\n", 100)}
	model := repairtest.Func(func(c repairtest.Call) turn {
		if asksToConfirm(c) {
			return turn{Text: "yes"}
		}
		words := strings.Fields(in.Text)[:3+c.N]
		return turn{Text: fmt.Sprintf(`{"insured_quote":%q,"insured":true}`, strings.Join(words, " "))}
	})
	out := run(t, taskOf(t, clauseTask+"confidence: {min: 0.7, votes: 3}", model), repair.Job{Input: in})
	expect(t, out, `first_try 1 {"insured":true}`)
}

func TestLabelsOfParts(t *testing.T) {
	filler := strings.Repeat("The weather was mild.\n", 200)
	topics := regexp.MustCompile(`refund|delivery`)
	one := func(c repairtest.Call) turn {
		if found := topics.FindAllString(c.Input(), -1); found != nil {
			return turn{Text: found[len(found)-1]}
		}
		return turn{Text: `{"not_applicable":"small talk"}`}
	}
	many := func(c repairtest.Call) turn {
		list, _ := json.Marshal(append([]string{}, topics.FindAllString(c.Input(), -1)...))
		return turn{Text: `{"labels":` + string(list) + `}`}
	}
	const file = "name: topic\nlabels: [delivery, refund]\n" + inParts
	both := filler + "A refund?\n" + filler + "No, a delivery.\n"
	for _, tt := range []struct {
		keys, text, want string
		answer           func(repairtest.Call) turn
	}{
		{"", filler + "A refund?\n" + filler, `first_try 1 "refund"`, one},
		{"", both, `first_try 1 "delivery"`, one},
		{"", filler, "fallback 1 unmerged", one},
		{"abstain: a complaint", both, "fallback 1 flagged", one},
		{"multiple: true", both + filler + "A refund!", `first_try 1 ["delivery","refund"]`, many},
	} {
		expect(t, run(t, taskOf(t, file+tt.keys, repairtest.Func(tt.answer)), repair.Job{Input: repair.Input{Text: tt.text}}), tt.want)
	}
}

func TestPartsOfAStructuredInputGoThroughItsTemplate(t *testing.T) {
	in, value := statement(300)
	body, _ := json.Marshal(in.Text)
	in = repair.Input{Text: `{"body":` + string(body) + `,"bank":"First Rural"}`, IsJSON: true}
	model := repairtest.Func(readStatement)
	out := run(t, taskOf(t, statementTask+inParts+"template: 'From {{.fields.bank}}: {{.input}}'", model), repair.Job{Input: in})
	expect(t, out, "first_try 1 "+value)
	calls := model.Calls()
	for _, c := range calls[:out.Parts] {
		contains(t, c.Text(), "From First Rural", "Item | Cost")
	}
	if confirming := calls[out.Parts].Text(); !strings.Contains(confirming, "account is frozen") || strings.Contains(confirming, "Total") {
		t.Errorf("a yes is confirmed by more than its quote, which a template may hide:\n%s", confirming)
	}
}

func TestAValueIsAsSureAsItsLeastSurePart(t *testing.T) {
	in, _ := statement(300)
	for name, tt := range map[string]struct {
		last  func(string) turn
		score float64
	}{
		"sure":      {func(text string) turn { return repairtest.Doubting(text, map[string]float64{"3897": 0.95}) }, 0.9},
		"unsure":    {func(text string) turn { return repairtest.Doubting(text, map[string]float64{"3897": 0.4}) }, 0.35},
		"no signal": {func(text string) turn { return turn{Text: text} }, 0},
	} {
		model := repairtest.Func(func(c repairtest.Call) turn {
			if strings.Contains(c.Input(), "Total") && !asksToConfirm(c) {
				return tt.last(readStatement(c).Text)
			}
			return repairtest.Doubting(readStatement(c).Text, nil)
		})
		out := run(t, taskOf(t, statementTask+inParts+"confidence: {min: 0.8}", model), repair.Job{Input: in})
		score, total, early := *out.Confidence, out.FieldConfidence["/total"], out.FieldConfidence["/lines/0/cost"]
		isPublished := out.Status != repair.Fallback
		if score < tt.score || score > tt.score+0.06 || total < score || total > tt.score+0.06 || early < 0.99 ||
			isPublished != (name == "sure") {
			t.Errorf("%s: %s %s, %v for the whole, %v for the total, %v for a line", name, out.Status, out.Reason, score, total, early)
		}
	}
}

func TestAPartThatSawNothingIsNotSureWithoutASignal(t *testing.T) {
	in := repair.Input{Text: strings.Repeat("The weather was mild.\n", 200)}
	file := "name: clause\nschema: {type: object, required: [frozen], properties: {frozen: {type: boolean}}}\n"
	out := run(t, taskOf(t, file+inParts+"confidence: {min: 0.5}", says("{}")), repair.Job{Input: in})
	expect(t, out, "fallback 1 unsure")
}

func TestPartsNeverOverrunTheBudgetAndStopEarlyIfItWillNotDo(t *testing.T) {
	in, value := statement(1500)
	price := &budget.Price{Input: budget.Dollar, Output: 4 * budget.Dollar}
	newModel := func() *repairtest.Model {
		model := repairtest.Func(readStatement)
		model.Price = price
		return model
	}
	full := run(t, taskOf(t, statementTask+inParts, newModel()), repair.Job{Input: in})
	for seed := range uint64(24) {
		share := 0.05 + 1.5*rand.New(rand.NewPCG(seed, 5)).Float64()
		limits, reason := budget.Limits{Tokens: int64(share * float64(full.Usage.Tokens()))}, repair.ReasonTokens
		if seed%2 == 1 {
			limits, reason = budget.Limits{USD: budget.USD(share * float64(full.Usage.Cost()))}, repair.ReasonUSD
		}
		model := newModel()
		out := run(t, taskOf(t, statementTask+inParts, model), repair.Job{Input: in, Budget: limits})
		if limits.Tokens > 0 && out.Usage.Tokens() > limits.Tokens || limits.USD > 0 && out.Usage.Cost() > limits.USD {
			t.Errorf("%+v is overrun by %+v", limits, out.Usage)
		}
		if share < 0.95 && (out.Reason != reason || len(model.Calls()) > full.Parts/3) {
			t.Errorf("with %.2f of the need: %q after %d of %d parts", share, out.Reason, len(model.Calls()), full.Parts)
		}
		if share > 1.2 && string(out.Value) != value {
			t.Errorf("with %.2f of the need: %s: %s", share, out.Reason, out.Detail)
		}
	}
}

func TestTheCallsOfAStepFitTheBudgetTogether(t *testing.T) {
	in, _ := statement(1500)
	model := repairtest.Func(readStatement)
	job := repair.Job{Input: in, Budget: budget.Limits{Tokens: 45_000}, State: new(repair.State)}
	statements := taskOf(t, statementTask+inParts, model)
	for most := 0; ; {
		calls, out, err := statements.Next(t.Context(), job)
		if out != nil || err != nil {
			if err != nil || out.Status != repair.FirstTry || most < 2 {
				t.Fatalf("%v, %s, with up to %d calls at once", err, out.Detail, most)
			}
			return
		}
		most = max(most, len(calls))
		worst := job.State.Spent.Usage.Tokens()
		for _, c := range calls {
			worst += c.Reserved.Worst.Tokens
			job.State.Send(c.ID)
			reply, err := repair.Send(t.Context(), c.Model, c.Request)
			job.State.Receive(c.ID, reply, err)
		}
		if worst > job.Budget.Tokens {
			t.Fatalf("%d calls could have taken the job to %d tokens", len(calls), worst)
		}
	}
}

// interrupted runs a job until a model has had so many calls, and returns its state after a trip through JSON.
func interrupted(t *testing.T, file string, in repair.Input, calls int) *repair.State {
	t.Helper()
	ctx, stop := context.WithCancel(t.Context())
	defer stop()
	model := repairtest.Func(func(c repairtest.Call) turn {
		if c.N > calls {
			stop()
			return turn{Delay: time.Hour}
		}
		return readStatement(c)
	})
	state := new(repair.State)
	if _, err := repair.Run(ctx, taskOf(t, file, model), repair.Job{Input: in, State: state}); err == nil {
		t.Fatal("the job ended")
	}
	return new(reloaded(t, state))
}

func TestAJobInPartsGoesOnUnlessItsTaskAsksForSomethingElse(t *testing.T) {
	in, value := statement(2500)
	for keys, readsAgain := range map[string]bool{"": false, "temperature: 0.1": false, "instructions: Take care.": true} {
		state := interrupted(t, statementTask+inParts, in, 20)
		received := len(state.WholeHistory())
		model := repairtest.Func(readStatement)
		out := run(t, taskOf(t, statementTask+inParts+keys, model), repair.Job{Input: in, State: state})
		expect(t, out, "first_try 1 "+value)
		want := out.Parts - received
		if readsAgain {
			want = out.Parts
		}
		if len(model.Calls()) != want+1 || received == 0 || out.Usage.UnconfirmedTokens == 0 || len(out.Evidence) != 5003 {
			t.Errorf("with %q: %d calls for %d parts, of which %d were done", keys, len(model.Calls()), out.Parts, received)
		}
	}
}

// BenchmarkParts takes a statement from its text to its merged value. Time and memory per byte should not rise with size.
func BenchmarkParts(b *testing.B) {
	for _, megabytes := range []int{1, 10} {
		b.Run(fmt.Sprint(megabytes, "MB"), func(b *testing.B) {
			var text strings.Builder
			text.WriteString("Owner: Zoë Ltd\n\n")
			for i := 0; text.Len() < megabytes<<20; i++ {
				fmt.Fprintf(&text, "Rent | %d\n%s\n\n", i, strings.Repeat("The terms of this payment are as agreed. ", 10))
			}
			job := repair.Job{Input: repair.Input{Text: text.String() + "Total: 1"}, Budget: budget.Limits{Tokens: 1 << 30}}
			b.SetBytes(int64(text.Len()))
			b.ReportAllocs()
			for b.Loop() {
				out := run(b, taskOf(b, statementTask+"split: {tokens: 8000}", repairtest.Func(readStatement)), job)
				if out.Status != repair.FirstTry {
					b.Fatal(out.Detail)
				}
				b.ReportMetric(float64(out.Parts), "parts")
			}
		})
	}
}
