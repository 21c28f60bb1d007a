package confidence_test

import (
	"encoding/json"
	"fmt"
	"maps"
	"math"
	"math/rand/v2"
	"strings"
	"testing"

	"github.com/emend/emend/repair/confidence"
	"github.com/emend/emend/repair/repairtest"
)

// doubted reads a reply in which the text between « and » is one token, with a probability of a half.
func doubted(marked string) (reply string, doubts *confidence.Doubts) {
	var tokens []confidence.Token
	for i, piece := range strings.Split(strings.ReplaceAll(marked, "»", "«"), "«") {
		tokens = append(tokens, confidence.Token{Text: piece, LogProb: float64(i%2) * math.Log(0.5)})
		reply += piece
	}
	return reply, confidence.NewDoubts(reply, tokens)
}

func TestTokensAreMappedToTheValuesThatTheySpell(t *testing.T) {
	type want = confidence.Likelihood
	tests := []struct {
		name, reply, value string
		want               want
	}{
		{"plain", `{"a":"x«y»«z»","b":12}`, `{"a":"xyz","b":12}`, want{"/a": 0.25, "/b": 1}},
		{"not keys or layout", "«{\n  »\"«a»\"«:» \"x\",«\n  »\"«b»\": true«\n}»", `{"a":"x","b":true}`, want{"/a": 1, "/b": 1}},
		{"where a value ends", `{"a":"x«",»"b":1«,»"c":2}`, `{"a":"x","b":1,"c":2}`, want{"/a": 0.5, "/b": 0.5, "/c": 1}},
		{"a sign", `{"a":«-»5}`, `{"a":-5}`, want{"/a": 0.5}},
		{"equal values", `{"a":7,"b":«7»,"c":[7,«7»,7]}`, `{"a":7,"b":7,"c":[7,7,7]}`,
			want{"/a": 1, "/b": 0.5, "/c": 1, "/c/0": 1, "/c/1": 0.5, "/c/2": 1}},
		{"a value like a key", `{"a":"«b»","b":"a"}`, `{"a":"b","b":"a"}`, want{"/a": 0.5, "/b": 1}},
		{"the end of a list", `{"r":[{"n":"x"«}]»}`, `{"r":[{"n":"x"}]}`, want{"/r": 0.5, "/r/0/n": 1}},
		{"no letters", `{"a":«""»,"b":«[]»,"c":"-"}`, `{"a":"","b":[],"c":"-"}`, want{"/a": 0.5, "/b": 0.5, "/c": 1}},
		{"prose and a fence", "«Sure», a is x:\n```json\n{\"a\":\"«x»\",\"b\":\"y\"}\n```\n«Done»", `{"a":"x","b":"y"}`,
			want{"/a": 0.5, "/b": 1}},
		{"a draft in reasoning", `<think>{"a":"«x»","b":"y"}</think>{"a":"x","b":"«y»"}`, `{"a":"x","b":"y"}`,
			want{"/a": 1, "/b": 0.5}},
		{"an object twice", `{"a":"«x»"} {"a":"x"}`, `{"a":"x"}`, want{"/a": 0.5}},
		{"python", `{'a': «None», b: True, 'c': 'x',}`, `{"a":null,"b":true,"c":"x"}`, want{"/a": 0.5, "/b": 1, "/c": 1}},
		{"case and a wrapper", `{"«Bill»":{"DueDay":"«MON»","n":"1,200"}}`, `{"due_day":"mon","n":1200}`,
			want{"/due_day": 0.5, "/n": 1}},
		{"a dropped null", `{"a":"x","o":«null»,"b":"y"}`, `{"a":"x","b":"y"}`, want{"/a": 1, "/b": 1}},
		{"a rounded number", `{"a":1.2«6»,"b":2}`, `{"a":1.3,"b":2}`, want{"/a": 0.5, "/b": 1}},
		{"encoded twice", `"{\"a\":\"«x»\\ny\",\"b\":\"z\"}"`, `{"a":"x\ny","b":"z"}`, want{"/a": 0.5, "/b": 1}},
		{"escapes", `{"a/b":"Z«\u00fc»rich","c":"東京"}`, `{"a/b":"Zürich","c":"東京"}`, want{"/a~1b": 0.5, "/c": 1}},
		{"a label in its object", `«{"label"»: "«card»_lost"}`, `"card_lost"`, want{"": 0.5}},
		{"an alias", `«refund»`, `"billing"`, want{"": 0.5}},
		{"labels in another order", `«{"labels"»:["«tax»","card"]}`, `["card","tax"]`, want{"": 1, "/0": 1, "/1": 0.5}},
		{"a key that is not there", `{"a":"x"}`, `{"a":"x","b":1}`, want{"/a": 1}},
	}
	for _, tt := range tests {
		reply, doubts := doubted(tt.reply)
		got := doubts.Of(json.RawMessage(tt.value), reply)
		if !maps.Equal(got, tt.want) {
			t.Errorf("%s: got %v, want %v", tt.name, got, tt.want)
		}
	}
}

func TestTokensThatDoNotSpellTheReplyAreNoSignal(t *testing.T) {
	for name, tokens := range map[string][]confidence.Token{
		"none":           nil,
		"only the start": {{Text: `{"a"`, LogProb: -0.1}},
		"probabilities":  {{Text: `{"a":1}`, LogProb: 0.9}},
		"not a number":   {{Text: `{"a":1}`, LogProb: math.NaN()}},
	} {
		if got := confidence.NewDoubts(`{"a":1}`, tokens); got != nil {
			t.Errorf("%s: got %+v", name, got)
		}
	}
	around := []confidence.Token{
		{Text: "hmm", LogProb: -3}, {Text: `{"a":`}, {Text: "1", LogProb: math.Inf(-1), RunnerUp: "2", RunnerUpLogProb: math.NaN()},
		{Text: "}"}, {Text: "<|end|>", LogProb: -2},
	}
	doubts := confidence.NewDoubts(`{"a":1}`, around)
	if _, err := json.Marshal(doubts); err != nil || len(doubts.Tokens) != 1 {
		t.Errorf("got %+v, %v", doubts, err)
	}
}

func TestOnlyTheDoubtedFieldOfARandomValueIsUnsure(t *testing.T) {
	random := rand.New(rand.NewPCG(1, 2))
	var grow func(depth int) any
	grow = func(depth int) any {
		leaves := []any{"k0", "a b", "", "x]: {", nil, true, 0, -1.5, "é\n", []any{}, map[string]any{}}
		if depth == 0 || random.IntN(3) == 0 {
			return leaves[random.IntN(len(leaves))]
		}
		if random.IntN(2) == 0 {
			return []any{grow(depth - 1), grow(depth - 1)}
		}
		return map[string]any{"k0": grow(depth - 1), "k1": grow(depth - 1)}
	}
	for range 500 {
		value := map[string]any{"a": grow(3), "m": map[string]any{"n": grow(2), "o": "needle"}, "z": grow(3)}
		compact, _ := json.Marshal(value)
		indented, _ := json.MarshalIndent(value, "", strings.Repeat(" ", random.IntN(3)))
		turn := repairtest.Doubting(fmt.Sprintf("```json\n%s\n```", indented), map[string]float64{"needle": 0.5})
		got := confidence.NewDoubts(turn.Text, turn.Tokens).Of(compact, turn.Text)
		if !got.Covers(value) || got["/m/o"] != 0.5 {
			t.Fatalf("%s: got %v", compact, got)
		}
		for pointer, p := range got {
			if pointer != "/m/o" && p != 1 {
				t.Fatalf("%s: %s has %v", compact, pointer, p)
			}
		}
	}
}

func BenchmarkLikelihood(b *testing.B) {
	reply := "[" + strings.Repeat(`{"name":"Widget, large","quantity":12,"price":"3.50"},`, 999) + "{}]"
	turn := repairtest.Doubting(reply, map[string]float64{"12": 0.9})
	for b.Loop() {
		confidence.NewDoubts(reply, turn.Tokens).Of(json.RawMessage(reply), reply)
	}
}

func TestAnUnlikelyRunnerUpIsNotKept(t *testing.T) {
	for p, want := range map[float64]string{0.04: "", 0.05: "b"} {
		token := confidence.Token{Text: "a", LogProb: math.Log(1 - p), RunnerUp: "b", RunnerUpLogProb: math.Log(p)}
		if got := confidence.NewDoubts("a", []confidence.Token{token}).Tokens[0].RunnerUp; got != want {
			t.Errorf("at %v the runner-up is %q, want %q", p, got, want)
		}
	}
}

func TestTheProbabilityOfAnotherLabel(t *testing.T) {
	token := func(text string, p float64, runnerUp string, q float64) confidence.Token {
		return confidence.Token{Text: text, LogProb: math.Log(p), RunnerUp: runnerUp, RunnerUpLogProb: math.Log(q)}
	}
	const reply = `{"label": "card_lost"}`
	doubts := confidence.NewDoubts(reply, []confidence.Token{
		token(`{"label":`, 0.5, "fee", 0.4),
		token(` "card`, 0.5, ` "fee`, 0.3),
		token("_", 0.8, `"}`, 0.1),
		token("lost", 0.5, "lo", 0.4),
		token(`"}`, 0.5, "_or", 0.5),
	})
	for other, want := range map[string]float64{
		"fee_charged": 0.3, "card": 0.05, "card_lost_or_stolen": 0.1, "card_lost": 0, "card_locked": 0, "refund": 0,
	} {
		if got := doubts.Instead(reply, "card_lost", other); got != want {
			t.Errorf("%s: %v, want %v", other, got, want)
		}
	}
}
