package eval

import (
	"slices"
	"testing"

	"github.com/emend/emend/consumer/wire"
	"github.com/emend/emend/internal/jobfile"
	"github.com/emend/emend/repair"
	"github.com/emend/emend/repair/confidence"
	"github.com/emend/emend/repair/repairtest"
	"github.com/emend/emend/repair/task"
)

// scoreAll scores outcomes of cases that all have one truth. Attempts with no model named are the task's own.
func scoreAll(t *testing.T, form, truth string, outcomes ...repair.Outcome) *Scorer {
	t.Helper()
	model := repairtest.Script(repairtest.Turn{})
	env := task.Env{Model: func(string) (repair.Model, error) { return model, nil }}
	compiled, err := task.Parse("task", []byte("{name: t, "+form+"}"), env)
	if err != nil {
		t.Fatal(err)
	}
	job := wire.Job{Input: wire.Text("text"), Meta: []byte(`{"truth":` + truth + `}`)}
	cases, err := Read(jobfile.Jobs(slices.Repeat([]wire.Job{job}, len(outcomes))...), "truth")
	if err != nil {
		t.Fatal(err)
	}
	s, err := NewScorer(compiled, cases, Options{})
	if err != nil {
		t.Fatal(err)
	}
	for _, o := range outcomes {
		for i := range o.History {
			if o.History[i].Model == "" {
				o.History[i].Model = model.Profile().Name
			}
		}
		if err := s.Add(t.Context(), &wire.Outcome{Outcome: o}); err != nil {
			t.Fatal(err)
		}
	}
	return s
}

func published(value string, whole float64, fields map[string]float64) repair.Outcome {
	return repair.Outcome{
		Status: repair.FirstTry, Value: []byte(value), History: []repair.Attempt{{Confidence: &whole}},
		Score: repair.Score{Confidence: &whole, FieldConfidence: fields},
	}
}

func TestFieldsAndWholesAreRankedByTheirOwnScores(t *testing.T) {
	score := scoreAll(t, "schema: {}, confidence: {}", `{"a":1,"b":{"c":2}}`,
		published(`{"a":1,"b":{"c":2}}`, 0.6, map[string]float64{"/a": 0.9, "/b/c": 0.8}),
		published(`{"a":1,"b":{}}`, 0.7, map[string]float64{"/a": 0.9, "/b": 0.5}),
		repair.Outcome{Status: repair.Fallback, Reason: repair.ReasonAttempts},
	).Score()
	c := score.Confidence
	if c.Wholes.Scored != 2 || *c.Wholes.AUROC != 0 || c.Fields.Scored != 4 || *c.Fields.AUROC != 1 {
		t.Errorf("wholes %+v, fields %+v", c.Wholes, c.Fields)
	}
	if want := []TradeOff{{0.7, 1, 33.33, 1, 100}, {0.6, 2, 66.67, 1, 50}}; !slices.Equal(c.Curve, want) {
		t.Errorf("curve %v, want %v", c.Curve, want)
	}
	if score.FieldAccuracyPercent != 50 {
		t.Errorf("%v%% of fields are right", score.FieldAccuracyPercent)
	}
}

func TestEveryUnsureValueIsJudgedAndAFailoversIsWithheld(t *testing.T) {
	unsure := repair.Outcome{Status: repair.Fallback, Reason: repair.ReasonUnsure, History: []repair.Attempt{
		{Confidence: new(0.2), Value: []byte(`"b"`)},
		{Problems: []repair.Problem{{Message: "no label"}}},
		{Confidence: new(0.3), Value: []byte(`"c"`)},
		{Confidence: new(0.4), Value: []byte(`"a"`), Model: "spare"},
		{Confidence: new(0.5), Value: []byte(`"a"`)},
	}}
	got := scoreAll(t, `labels: [a, b, c], confidence: {}, flag: {when: 'output == "c"'}`, `"a"`, unsure).Cases()[0]
	want := confidence.Case{
		{Confidence: 0.2, Wrong: true}, {Confidence: 0.3, Wrong: true, Flagged: true},
		{Confidence: 0.4, Flagged: true}, {Confidence: 0.5},
	}
	if !slices.Equal(got, want) {
		t.Errorf("got %v, want %v", got, want)
	}
}

func TestAFlagSeesTheTextOfACasesFiles(t *testing.T) {
	model := repairtest.Script(repairtest.Turn{})
	env := task.Env{Model: func(string) (repair.Model, error) { return model, nil }}
	const definition = `{name: t, labels: [a, b], confidence: {}, flag: {when: '!input.contains("PAID")'}}`
	compiled, err := task.Parse("task", []byte(definition), env)
	if err != nil {
		t.Fatal(err)
	}
	c := Case{Job: wire.Job{Files: []repair.File{{Name: "bill.pdf"}}}, Truth: "a"}
	s, err := NewScorer(compiled, []Case{c, c, c}, Options{})
	if err != nil {
		t.Fatal(err)
	}
	history := []repair.Attempt{{Model: model.Profile().Name, Confidence: new(0.5)}}
	unsure := repair.Outcome{Status: repair.Fallback, Candidate: []byte(`"a"`), History: history}
	for i, o := range []*wire.Outcome{
		{Outcome: unsure, Job: &wire.Job{Read: &repair.Contents{Text: "PAID in full"}}},
		{Outcome: repair.Outcome{Status: repair.FirstTry, Value: []byte(`"a"`), History: history}},
		{Outcome: unsure, Job: &wire.Job{Read: &repair.Contents{Text: "Overdue"}}},
	} {
		if err := s.Add(t.Context(), o); err != nil {
			t.Fatal(err)
		}
		if flagged := s.Cases()[i][0].Flagged; flagged != (i == 2) {
			t.Errorf("case %d: flagged is %t", i, flagged)
		}
	}
}

func TestFiguresForEachLabel(t *testing.T) {
	fallback := repair.Outcome{Status: repair.Fallback, Value: []byte(`"a"`)}
	got := scoreAll(t, "labels: [a, b]", `"a"`, published(`"a"`, 1, nil), published(`"b"`, 1, nil), fallback).Score()
	if want := []Label{{"", "a", 3, 1, 1, 100, 33.33}, {"", "b", 0, 1, 0, 0, 0}}; !slices.Equal(got.Labels, want) {
		t.Errorf("got %v, want %v", got.Labels, want)
	}
	if got.Confidence != nil {
		t.Error("a task with no scores has a curve")
	}

	const schema = "schema: {properties: {name: {type: string}, tags: {items: {enum: [x, z]}}}}"
	got = scoreAll(t, schema, `{"name":"n","tags":["x"]}`, published(`{"name":"n","tags":["z","x"]}`, 1, nil)).Score()
	if want := []Label{{"/tags", "x", 1, 1, 1, 100, 100}, {"/tags", "z", 0, 1, 0, 0, 0}}; !slices.Equal(got.Labels, want) {
		t.Errorf("got %v, want %v", got.Labels, want)
	}
}
