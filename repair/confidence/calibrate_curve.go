package confidence

import (
	"cmp"
	"slices"
)

// Answer is a valid value whose truth is known.
type Answer struct {
	Confidence float64
	Wrong      bool

	// Flagged says that the value goes to review even when it is sure enough.
	Flagged bool
}

// Case is a job's answers in the order of the ladder. The first that reaches
// the threshold ends the job. A job with no valid value has none.
type Case []Answer

// Point is what one threshold does: of the cases that it publishes, some are wrong.
type Point struct {
	Threshold float64
	Published int
	Wrong     int
}

// Curve has a point for each threshold that makes a difference, the highest first.
type Curve []Point

// CurveOf replays the cases under every threshold. The thresholds follow from the scores alone.
func CurveOf(cases []Case) Curve {
	var changes []Point
	for _, c := range cases {
		changes = append(changes, c.changes()...)
	}
	slices.SortFunc(changes, func(a, b Point) int { return cmp.Compare(b.Threshold, a.Threshold) })
	var curve Curve
	var sum Point
	for i, change := range changes {
		sum = Point{change.Threshold, sum.Published + change.Published, sum.Wrong + change.Wrong}
		if tied := i+1 < len(changes) && changes[i+1].Threshold == change.Threshold; !tied {
			curve = append(curve, sum)
		}
	}
	return curve
}

// changes says how the case adds to the counts as the threshold falls, and earlier answers take the place of later.
func (c Case) changes() []Point {
	var changes []Point
	for _, answer := range c {
		last := len(changes) - 1
		if last >= 0 && answer.Confidence <= changes[last].Threshold {
			continue // no threshold gets this far and stops here
		}
		own := answer.point()
		if last >= 0 {
			changes[last].Published -= own.Published
			changes[last].Wrong -= own.Wrong
		}
		changes = append(changes, own)
	}
	return changes
}

func (a Answer) point() Point {
	switch {
	case a.Flagged:
		return Point{Threshold: a.Confidence}
	case a.Wrong:
		return Point{Threshold: a.Confidence, Published: 1, Wrong: 1}
	}
	return Point{Threshold: a.Confidence, Published: 1}
}

// AUROC is the chance that a right answer has a higher score than a wrong one,
// with a tie as half. It is defined only if there are both.
func AUROC(answers []Answer) (area float64, defined bool) {
	cases := make([]Case, len(answers))
	for i, a := range answers {
		cases[i] = Case{{Confidence: a.Confidence, Wrong: a.Wrong}}
	}
	var above Point
	for _, p := range CurveOf(cases) {
		area += float64(p.Wrong-above.Wrong) * float64(above.right()+p.right()) / 2
		above = p
	}
	pairs := float64(above.right()) * float64(above.Wrong)
	if pairs == 0 {
		return 0, false
	}
	return area / pairs, true
}

func (p Point) right() int { return p.Published - p.Wrong }
