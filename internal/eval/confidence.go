package eval

import (
	"context"
	"fmt"
	"math"
	"slices"
	"strings"

	"github.com/emend/emend/consumer/wire"
	"github.com/emend/emend/internal/jsonvalue"
	"github.com/emend/emend/internal/stats"
	"github.com/emend/emend/repair"
	"github.com/emend/emend/repair/confidence"
)

// Confidence is how well a task's scores tell right from wrong.
type Confidence struct {
	// Wholes and Fields are about each case's last valid value, published or not.
	Wholes Ranking `json:"wholes"`
	Fields Ranking `json:"fields"`

	Curve []TradeOff `json:"curve"`
}

// Ranking is about some values with scores. AUROC is nil unless some are right and some wrong.
type Ranking struct {
	Scored int      `json:"scored"`
	Wrong  int      `json:"wrong"`
	AUROC  *float64 `json:"auroc"`
}

func rank(answers []confidence.Answer) Ranking {
	r := Ranking{Scored: len(answers)}
	for _, a := range answers {
		if a.Wrong {
			r.Wrong++
		}
	}
	if area, defined := confidence.AUROC(answers); defined {
		r.AUROC = new(math.Round(1e4*area) / 1e4)
	}
	return r
}

// TradeOff is the work that a threshold saves, as a share of all cases, and the errors among what it publishes.
type TradeOff struct {
	Threshold        float64 `json:"threshold"`
	Published        int     `json:"published"`
	PublishedPercent float64 `json:"published_percent"`
	Wrong            int     `json:"wrong"`
	WrongPercent     float64 `json:"wrong_percent"`
}

// TradeOffs picks about ten points of a curve, evenly by the work that they save, and those at the given thresholds.
func TradeOffs(curve confidence.Curve, cases int, thresholds ...float64) (list []TradeOff) {
	const steps = 10
	var step int
	for i, p := range curve {
		reached := p.Published * steps / cases
		if reached > step || i == len(curve)-1 || slices.Contains(thresholds, p.Threshold) {
			step = max(step, reached)
			list = append(list, TradeOff{
				Threshold: p.Threshold, Published: p.Published, PublishedPercent: stats.Percent(p.Published, cases),
				Wrong: p.Wrong, WrongPercent: stats.Percent(p.Wrong, p.Published),
			})
		}
	}
	return list
}

// answers collects the values that have a score.
type answers struct {
	cases          []confidence.Case
	wholes, fields []confidence.Answer
}

func (a *answers) report() *Confidence {
	if a.cases == nil {
		return nil
	}
	curve := TradeOffs(confidence.CurveOf(a.cases), len(a.cases))
	return &Confidence{Wholes: rank(a.wholes), Fields: rank(a.fields), Curve: curve}
}

// Cases has the scored values of each case so far, to calibrate on.
func (s *Scorer) Cases() []confidence.Case { return s.answers.cases }

// addAnswers judges each valid value of a job: those that were passed over as unsure, and the one that ended it.
func (s *Scorer) addAnswers(ctx context.Context, c Case, at target, o *wire.Outcome) error {
	var own confidence.Case
	var last confidence.Answer
	var lastMarks []mark
	for _, attempt := range o.History {
		if attempt.Confidence == nil {
			continue
		}
		value, err := valueOf(attempt, o)
		if err != nil {
			return fmt.Errorf("a value for %s: %w", c.Place, err)
		}
		lastMarks = s.mark(at, value.Data)
		last = confidence.Answer{Confidence: *attempt.Confidence, Wrong: anyWrong(lastMarks)}
		last.Flagged = s.withholds(ctx, documentOf(c, o), attempt.Model, value)
		own = append(own, last)
	}
	s.answers.cases = append(s.answers.cases, own)
	if lastMarks == nil || o.Confidence == nil {
		return nil
	}
	s.answers.wholes = append(s.answers.wholes, last)
	for _, m := range lastMarks {
		s.answers.fields = append(s.answers.fields, confidence.Answer{Confidence: scoreAt(o.Score, m), Wrong: !m.right})
	}
	return nil
}

// documentOf returns the text that a case was read as, or nil if that is not known.
// Only a fallback has the text of its files, and in a calibration every case ends as one.
func documentOf(c Case, o *wire.Outcome) *repair.Input {
	switch {
	case len(c.Job.Files) == 0:
		return new(c.Job.Document())
	case o.Job != nil:
		return new(o.Job.Document())
	}
	return nil
}

// withholds reports whether a calibrated task would send a model's value to review, whatever its score.
func (s *Scorer) withholds(ctx context.Context, document *repair.Input, model string, value repair.Value) bool {
	if !s.task.IsOwnAnswer(repair.Job{}, model) {
		return true
	}
	canFlag := s.task.Flag != nil && document != nil
	return canFlag && s.task.Flag(ctx, &repair.Subject{Input: *document, Output: value}) != ""
}

// valueOf is the value of a valid attempt. Unless it was passed over, it is the outcome's.
func valueOf(attempt repair.Attempt, o *wire.Outcome) (value repair.Value, err error) {
	text := attempt.Value
	if text == nil {
		text = o.ValueOrCandidate()
	}
	value.JSON, value.Data, err = jsonvalue.Parse(string(text))
	return value, err
}

// scoreAt is the score of a marked part, or else of the nearest part around it that has one.
func scoreAt(score repair.Score, m mark) float64 {
	for path := m.scoredAt; path != ""; path = path[:strings.LastIndex(path, "/")] {
		if own, ok := score.FieldConfidence[path]; ok {
			return own
		}
	}
	return *score.Confidence
}
