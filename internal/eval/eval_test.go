package eval

import (
	"fmt"
	"slices"
	"strings"
	"testing"

	"github.com/emend/emend/consumer/wire"
	"github.com/emend/emend/internal/jobfile"
	"github.com/emend/emend/internal/shareddata"
	"github.com/emend/emend/repair"
	"github.com/emend/emend/repair/task"
)

func scorerFor(t *testing.T, form string, o Options, truth string) (*Scorer, error) {
	t.Helper()
	compiled, err := task.Parse("task", []byte("{name: t, "+form+"}"), task.Env{})
	if err != nil {
		t.Fatal(err)
	}
	cases, err := Read(jobfile.Jobs(wire.Job{Input: wire.Text("text"), Meta: []byte(`{"Truth":` + truth + `}`)}), "truth")
	if err != nil {
		t.Fatal(err)
	}
	return NewScorer(compiled, cases, o)
}

func scoreOf(t *testing.T, s *Scorer, values ...string) Score {
	t.Helper()
	for _, value := range values {
		if err := s.Add(t.Context(), &wire.Outcome{Outcome: repair.Outcome{Status: repair.FirstTry, Value: []byte(value)}}); err != nil {
			t.Fatal(err)
		}
	}
	return s.Score()
}

func TestComparison(t *testing.T) {
	for _, tt := range []struct {
		name, truth, value string
		usually, exactly   bool
	}{
		{"numbers by value", `{"a":9.50}`, `{"a":95e-1}`, true, true},
		{"numbers beyond a float", `{"a":9007199254740993}`, `{"a":9007199254740992}`, false, false},
		{"case and white space", `{"a":" Acme\n Tools"}`, `{"a":"ACME tools"}`, true, false},
		{"a composed accent", `{"a":"caf\u00e9"}`, `{"a":"cafe\u0301"}`, true, false},
		{"a lost accent", `{"a":"café"}`, `{"a":"cafe"}`, false, false},
		{"a lost space", `{"a":"1 2"}`, `{"a":"12"}`, false, false},
		{"a number in a cell", `{"a":"9.00"}`, `{"a":9}`, true, false},
		{"a boolean in a cell", `{"a":true}`, `{"a":"TRUE"}`, true, false},
		{"two texts stay text", `{"a":"1.10"}`, `{"a":"1.1"}`, false, false},
		{"leading zeros", `{"a":"007"}`, `{"a":7}`, false, false},
		{"null and absent", `{"a":null}`, `{}`, true, false},
		{"null and zero", `{"a":null}`, `{"a":0}`, false, false},
		{"a missing field", `{"a":{"b":1}}`, `{"a":1}`, false, false},
		{"an unlabelled field", `{"a":1}`, `{"a":1,"b":2}`, true, true},
		{"an extra item", `{"a":[1]}`, `{"a":[1,2]}`, false, false},
		{"another order", `{"a":[1,2]}`, `{"a":[2,1]}`, false, false},
		{"an empty list and none", `{"a":[]}`, `{}`, true, false},
		{"an object in a cell", `"{\"a/b\":[1]}"`, `{"a/b":[1]}`, true, true},
	} {
		t.Run(tt.name, func(t *testing.T) {
			for exact, want := range map[bool]bool{false: tt.usually, true: tt.exactly} {
				s, err := scorerFor(t, "schema: {type: object}", Options{Exact: exact}, tt.truth)
				if err != nil {
					t.Fatal(err)
				}
				if got := scoreOf(t, s, tt.value); (got.Correct == 1) != want || got.Correct+got.ValidButWrong != 1 {
					t.Errorf("exact %t: %+v", exact, got)
				}
			}
		})
	}
}

func TestALabelFindsItsField(t *testing.T) {
	const twoEnums = "schema: {properties: {a: {enum: [x]}, b: {enum: [x]}}}"
	for _, tt := range []struct {
		form    string
		options Options
		truth   string
		want    string
	}{
		{"labels: [x, z]", Options{}, `"x"`, `field ""`},
		{"pattern: '.*'", Options{}, `"[1]"`, `field ""`},
		{"schema: {properties: {a: {type: string}}}", Options{}, `"x"`, `field "/a"`},
		{"schema: {properties: {a: {type: string}, b: {enum: [x]}}}", Options{}, `"x"`, `field "/b"`},
		{twoEnums, Options{Column: "b"}, `"x"`, `field "/b"`},
		{twoEnums, Options{Column: "b", Field: "/a"}, `"x"`, `field "/a"`},
		{twoEnums, Options{}, `"x"`, "--field"},
		{twoEnums, Options{}, `{"a":{}}`, "the truth is empty"},
	} {
		s, err := scorerFor(t, tt.form, tt.options, tt.truth)
		got := fmt.Sprint(err)
		if err == nil {
			got = fmt.Sprintf("field %q", scoreOf(t, s, `"x"`).Fields[0].Path)
		}
		if !strings.Contains(got, tt.want) {
			t.Errorf("%+v: got %s", tt, got)
		}
	}
}

func TestCompareNeedsMoreThanChance(t *testing.T) {
	for _, want := range []Comparison{{0, 0, false}, {0, 5, false}, {0, 6, true}, {12, 3, true}, {30, 20, false}} {
		wins := func(first bool) Score {
			return Score{right: slices.Concat([]bool{true, false}, slices.Repeat([]bool{first}, want.OnlyFirst), slices.Repeat([]bool{!first}, want.OnlySecond))}
		}
		if got := Compare(wins(true), wins(false)); got != want {
			t.Errorf("got %+v, want %+v", got, want)
		}
	}
}

func TestAThresholdIsMetAtItsExactValue(t *testing.T) {
	for correct := 1; correct <= 1000; correct++ {
		share, err := ParseShare(fmt.Sprintf("%d.%d%%", correct/10, correct%10))
		missed := func(n int) int {
			return len(Thresholds{MinAccuracy: share, MinFieldAccuracy: share}.Missed(Score{Cases: 1000, Correct: n, Fields: []Field{{Labelled: 1000, Correct: n}}}))
		}
		if err != nil || missed(correct) != 0 || missed(correct-1) != 2 {
			t.Fatalf("at %v: %d and %d missed, %v", share, missed(correct), missed(correct-1), err)
		}
	}
	for _, text := range []string{"90", "101%", "-0.1", "NaN", ""} {
		if _, err := ParseShare(text); err == nil {
			t.Errorf("%q is accepted", text)
		}
	}
}

func TestPublicDataSetsReadAsCases(t *testing.T) {
	for _, tt := range []struct {
		file, input, truth string
		cases              int
	}{{"receipts.jsonl", "", "truth", 200}, {"banking77.csv", "text", "category", 308}} {
		input, err := jobfile.Open(t.Context(), []string{shareddata.Path(t, "data/"+tt.file)}, nil, jobfile.Options{InputColumns: strings.Fields(tt.input)})
		if err != nil {
			t.Fatal(err)
		}
		if cases, err := Read(input.Records(), tt.truth); err != nil || len(cases) != tt.cases {
			t.Errorf("%s: %d cases, %v", tt.file, len(cases), err)
		}
	}
}
