package eval

import (
	"math"

	"github.com/emend/emend/budget"
	"github.com/emend/emend/consumer/wire"
	"github.com/emend/emend/internal/stats"
	"github.com/emend/emend/repair"
)

// Score is how one task did. Its percentages are of all cases.
type Score struct {
	File    string `json:"file"`
	Task    string `json:"task"`
	Version string `json:"task_version"`

	// Of the cases, Valid passed the task's checks. Of those, Correct match their truth in every field.
	Cases           int     `json:"cases"`
	Valid           int     `json:"valid"`
	Correct         int     `json:"correct"`
	ValidButWrong   int     `json:"valid_but_wrong"`
	ValidPercent    float64 `json:"valid_percent"`
	AccuracyPercent float64 `json:"accuracy_percent"`

	Statuses map[repair.Status]int `json:"statuses"`
	Fields   []Field               `json:"fields"`
	Attempts int                   `json:"attempts"`
	Usage    budget.Usage          `json:"usage"`

	// USDPerCorrect is nil when the price is unknown, or no case is correct.
	USDPerCorrect    *budget.USD `json:"usd_per_correct"`
	TokensPerCorrect int64       `json:"tokens_per_correct"`

	TokensPerJob int64 `json:"tokens_per_job"`

	// FieldAccuracyPercent is that of all labelled fields together.
	FieldAccuracyPercent float64 `json:"field_accuracy_percent"`

	Labels []Label `json:"labels,omitempty"`

	// Confidence is nil unless the task gives scores.
	Confidence *Confidence `json:"confidence,omitzero"`

	Misses []Miss `json:"misses,omitempty"`

	// right has an entry for each case.
	right []bool
}

// Field is the accuracy at one path, with * for list indexes. At a list's own path it is that of the length.
type Field struct {
	Path            string  `json:"path"`
	Labelled        int     `json:"labelled"`
	Correct         int     `json:"correct"`
	AccuracyPercent float64 `json:"accuracy_percent"`
}

// Miss is a case that fell back, with a reason and problems, or whose valid value is wrong.
type Miss struct {
	ID       string           `json:"id"`
	Place    string           `json:"place"`
	Reason   repair.Reason    `json:"reason,omitzero"`
	Problems []repair.Problem `json:"problems,omitempty"`
	Wrong    []Difference     `json:"wrong,omitempty"`
}

// Difference is a part of a value that does not match the truth.
type Difference struct {
	Path    string `json:"path"`
	Want    any    `json:"want"`
	Got     any    `json:"got"`
	Missing bool   `json:"missing,omitzero"`
}

func (s *Score) add(o *wire.Outcome, miss Miss) {
	s.Cases++
	s.Statuses[o.Status]++
	s.Attempts += o.Attempts
	s.Usage = s.Usage.Plus(o.Usage)
	right := o.Status != repair.Fallback && miss.Wrong == nil
	s.right = append(s.right, right)
	if !right {
		s.Misses = append(s.Misses, miss)
	}
}

func (s *Score) derive() {
	s.Valid = s.Cases - s.Statuses[repair.Fallback]
	s.Correct = s.Cases - len(s.Misses)
	s.ValidButWrong = s.Valid - s.Correct
	s.ValidPercent = stats.Percent(s.Valid, s.Cases)
	s.AccuracyPercent = stats.Percent(s.Correct, s.Cases)
	cost := stats.Cost{InputTokens: s.Usage.InputTokens, OutputTokens: s.Usage.OutputTokens, USD: s.Usage.USD}
	s.USDPerCorrect, s.TokensPerCorrect = cost.Per(int64(s.Correct))
	_, s.TokensPerJob = cost.Per(int64(s.Cases))
	var all Field
	for i, f := range s.Fields {
		s.Fields[i].AccuracyPercent = stats.Percent(f.Correct, f.Labelled)
		all.Correct += f.Correct
		all.Labelled += f.Labelled
	}
	s.FieldAccuracyPercent = stats.Percent(all.Correct, all.Labelled)
}

// Comparison counts the cases that only one of two tasks got right.
type Comparison struct {
	OnlyFirst  int `json:"only_first"`
	OnlySecond int `json:"only_second"`

	// Significant says that chance would give so uneven a split less than one time in twenty.
	Significant bool `json:"significant"`
}

// Compare applies McNemar's test to two scores on the same cases.
func Compare(first, second Score) (c Comparison) {
	for i, right := range first.right {
		if right && !second.right[i] {
			c.OnlyFirst++
		} else if !right && second.right[i] {
			c.OnlySecond++
		}
	}
	a, b := float64(c.OnlyFirst), float64(c.OnlySecond)
	c.Significant = math.Abs(a-b)-1 > 1.96*math.Sqrt(a+b)
	return c
}
