package confidence

import "math"

const (
	// risk is the chance that a sample misleads: promises are made with 95% confidence.
	risk = 0.05

	// mostStarts bounds the places at which testing begins, since they share the risk.
	mostStarts = 4
)

// Calibrate returns the point that publishes the most of those whose share of
// wrong values is under maxWrong, with 95% confidence for all of them at once.
// The curve must come from a random sample, and maxWrong be above 0 and below 1.
//
// The method is Learn then Test, with Wiens's fallback procedure. Thresholds get
// an exact binomial test each, from the highest down. The risk is shared among a
// few starts, which are set without a look at the labels. A test that passes hands
// its risk on to the next, and one that fails loses it. With one start alone, an
// early wrong value would end the search however many right ones came after.
func (c Curve) Calibrate(maxWrong float64) (best Point, found bool) {
	starts := startsFor(c.mostPublished(), maxWrong)
	share := risk / float64(len(starts))
	var level float64
	for _, p := range c {
		for len(starts) > 0 && p.Published >= starts[0] {
			level += share
			starts = starts[1:]
		}
		if level == 0 || atMost(p.Wrong, p.Published, maxWrong) > level {
			level = 0
			continue
		}
		if p.Published >= best.Published { // of equals the lower, which escalates less
			best = p
			found = true
		}
	}
	return best, found
}

func (c Curve) mostPublished() (most int) {
	for _, p := range c {
		most = max(most, p.Published)
	}
	return most
}

// startsFor returns the numbers of published cases at which testing begins. They
// rise by equal factors from the fewest that could pass, and there is one more
// of them each time that the sample doubles.
func startsFor(cases int, maxWrong float64) []int {
	count := 1
	for count < mostStarts && cases>>count >= FewestCases(maxWrong) {
		count++
	}
	first := float64(fewestAt(risk/float64(count), maxWrong))
	starts := make([]int, count)
	for i := range starts {
		starts[i] = int(first * math.Pow(float64(cases)/first, float64(i)/float64(count)))
	}
	return starts
}

// FewestCases is the smallest sample that can back a promise, if none of it is wrong.
func FewestCases(maxWrong float64) int { return fewestAt(risk, maxWrong) }

func fewestAt(level, maxWrong float64) int {
	return int(min(math.Ceil(math.Log(level)/math.Log1p(-maxWrong)), math.MaxInt32))
}

// CasesNeeded estimates the size of a sample that would back the promise, if it
// were like the cases behind the curve. It finds none where errors are so
// frequent that even twenty times as many would not do.
func (c Curve) CasesNeeded(cases int, maxWrong float64) (needed int, found bool) {
	fewest := FewestCases(maxWrong)
	if cases == 0 {
		return fewest, true
	}
	scaled := make(Curve, len(c))
	for needed := max(cases+1, fewest); needed <= 20*max(cases, fewest); needed += 1 + needed/50 {
		for i, p := range c {
			scaled[i] = Point{Published: p.Published * needed / cases, Wrong: (p.Wrong*needed + cases/2) / cases}
		}
		if _, found := scaled.Calibrate(maxWrong); found {
			return needed, true
		}
	}
	return 0, false
}
