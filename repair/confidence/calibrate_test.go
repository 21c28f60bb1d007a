package confidence_test

import (
	"math"
	"math/rand/v2"
	"slices"
	"testing"

	"github.com/emend/emend/repair/confidence"
)

func sameCases(n int, score float64, wrong bool) []confidence.Case {
	return slices.Repeat([]confidence.Case{{{Confidence: score, Wrong: wrong}}}, n)
}

func TestCurveFollowsTheLadderAndKeepsTiesTogether(t *testing.T) {
	got := confidence.CurveOf([]confidence.Case{
		{{Confidence: 0.5, Wrong: true}, {Confidence: 0.9}},
		{{Confidence: 0.9}, {Confidence: 0.7, Wrong: true}},
		{{Confidence: 0.3, Flagged: true}, {Confidence: 0.5}},
		nil,
	})
	want := confidence.Curve{
		{Threshold: 0.9, Published: 2}, {Threshold: 0.5, Published: 3, Wrong: 1}, {Threshold: 0.3, Published: 2, Wrong: 1},
	}
	if !slices.Equal(got, want) {
		t.Errorf("got %v, want %v", got, want)
	}
}

func TestCalibrateAtTheEdgeOfWhatASampleShows(t *testing.T) {
	tests := []struct {
		name              string
		cases             []confidence.Case
		published, needed int
	}{
		{"none", nil, 0, 59},
		{"one too few", sameCases(58, 1, false), 0, 59},
		{"just enough", sameCases(59, 1, false), 59, 0},
		{"one wrong in 92", append(sameCases(91, 1, false), sameCases(1, 1, true)...), 0, 93},
		{"one wrong in 93", append(sameCases(92, 1, false), sameCases(1, 1, true)...), 93, 0},
		{"a tie is not split", append(sameCases(900, 1, false), sameCases(100, 1, true)...), 0, 0},
		{"the unsure are wrong", append(sameCases(900, 1, false), sameCases(100, 0.5, true)...), 900, 0},
		{"the surest few are wrong", append(sameCases(900, 0.9, false), sameCases(3, 1, true)...), 903, 0},
	}
	for _, tt := range tests {
		t.Run(tt.name, func(t *testing.T) {
			curve := confidence.CurveOf(tt.cases)
			point, found := curve.Calibrate(0.05)
			if point.Published != tt.published || found != (tt.published > 0) {
				t.Errorf("got %v, %t; want %d published", point, found, tt.published)
			}
			if needed, _ := curve.CasesNeeded(len(tt.cases), 0.05); !found && needed != tt.needed {
				t.Errorf("needs %d cases, want %d", needed, tt.needed)
			}
		})
	}
}

// A world is a kind of traffic whose true error is known. Each model's score is
// one of levels equally likely values, and is wrong with a chance that depends on it.
type world struct {
	name   string
	levels int
	models []func(score float64) float64

	// least is the part of the ideal threshold's work that 2,000 cases must save.
	least float64
}

func (w world) score(level int) float64 { return (float64(level) + 0.5) / float64(w.levels) }

func (w world) sample(r *rand.Rand, n int) []confidence.Case {
	cases := make([]confidence.Case, n)
	for i := range cases {
		for _, chance := range w.models {
			score := w.score(r.IntN(w.levels))
			cases[i] = append(cases[i], confidence.Answer{Confidence: score, Wrong: r.Float64() < chance(score)})
		}
	}
	return cases
}

// truth is the share of all traffic that each threshold publishes, and the share of that which is wrong.
func (w world) truth() (published, wrong map[float64]float64) {
	published, wrong = map[float64]float64{}, map[float64]float64{}
	errors := make([]float64, len(w.models))
	for level := w.levels - 1; level >= 0; level-- {
		t := w.score(level)
		reach, sum := 1.0, 0.0
		for i, chance := range w.models {
			errors[i] += chance(t) / float64(w.levels)
			sum += reach * errors[i]
			reach *= float64(level) / float64(w.levels)
		}
		published[t] = 1 - reach
		wrong[t] = sum / (1 - reach)
	}
	return published, wrong
}

func TestSimulatedPromisesAreKeptAndNotTimid(t *testing.T) {
	type models = []func(float64) float64
	telling := func(s float64) float64 { return (1 - s) * (1 - s) * (1 - s) }
	flat := func(p float64) models { return models{func(float64) float64 { return p }} }
	worlds := []world{
		{"telling scores", 1000, models{telling}, 0.85},
		{"five tied scores", 5, models{telling}, 0.85},
		{"a ladder", 1000, models{func(s float64) float64 { return (1 - s) * (1 - s) }, telling}, 0.85},
		{"sure and wrong", 1000, models{func(s float64) float64 { return telling(s) + math.Pow(s, 200) }}, 0.5},
		{"blind scores, 2% wrong", 1000, flat(0.02), 0.95},
		{"blind scores, 5.1% wrong", 1000, flat(0.051), 0},
		{"one score, 5.1% wrong", 1, flat(0.051), 0},
	}
	const trials, maxWrong = 400, 0.05
	for _, w := range worlds {
		published, wrong := w.truth()
		var ideal float64
		for threshold, share := range published {
			if wrong[threshold] <= maxWrong {
				ideal = max(ideal, share)
			}
		}
		for _, n := range []int{100, 500, 2000} {
			r := rand.New(rand.NewPCG(1, uint64(n)))
			var broken, saved float64
			for range trials {
				point, found := confidence.CurveOf(w.sample(r, n)).Calibrate(maxWrong)
				if found && wrong[point.Threshold] > maxWrong {
					broken++
				}
				if found {
					saved += published[point.Threshold] / trials
				}
			}
			t.Logf("%-24s %4d cases: kept in %.1f%%, publishes %.0f%% of an ideal %.0f%%",
				w.name, n, 100-100*broken/trials, 100*saved, 100*ideal)
			if broken > 0.05*trials {
				t.Errorf("%s, %d cases: the promise was broken in %v of %d trials", w.name, n, broken, trials)
			}
			if n == 2000 && saved < w.least*ideal {
				t.Errorf("%s: publishes %.2f, where the ideal is %.2f", w.name, saved, ideal)
			}
		}
	}
}

func TestAUROCCountsATieAsHalf(t *testing.T) {
	answers := []confidence.Answer{
		{Confidence: 0.9}, {Confidence: 0.5}, {Confidence: 0.5, Wrong: true}, {Confidence: 0.1, Wrong: true},
	}
	if area, defined := confidence.AUROC(answers); area != 0.875 || !defined {
		t.Errorf("got %v, %t", area, defined)
	}
	if _, defined := confidence.AUROC(answers[:2]); defined {
		t.Error("defined with nothing wrong")
	}
}

func TestIntervalIsClopperPearsons(t *testing.T) {
	for _, tt := range []struct {
		wrong, of int
		low, high float64
	}{{0, 0, 0, 1}, {0, 10, 0, 0.3085}, {10, 10, 0.6915, 1}, {5, 100, 0.0164, 0.1128}, {5e5, 1e6, 0.4990, 0.5010}} {
		low, high := confidence.Interval(tt.wrong, tt.of)
		if math.Abs(low-tt.low) > 1e-4 || math.Abs(high-tt.high) > 1e-4 {
			t.Errorf("%d of %d: %v to %v", tt.wrong, tt.of, low, high)
		}
	}
}

// auditsUntilBroken looks after each wrong audit, and returns limit if the promise of 5% never seems broken.
func auditsUntilBroken(r *rand.Rand, past []bool, rate float64, limit int) int {
	for i := range limit {
		isWrong := r.Float64() < rate
		past = append(past, isWrong)
		if isWrong && confidence.Broken(past, 0.05) {
			return i + 1
		}
	}
	return limit
}

func TestAuditsRarelyCryWolfAndSoonSeeABrokenPromise(t *testing.T) {
	r := rand.New(rand.NewPCG(2, 3))
	var alarms int
	for range 500 {
		if auditsUntilBroken(r, nil, 0.05, 1000) < 1000 {
			alarms++
		}
	}
	t.Logf("%d false alarms in 500 runs of 1,000 audits", alarms)
	if alarms > 5 {
		t.Errorf("%d false alarms in 500", alarms)
	}
	for _, tt := range []struct {
		goodPast int
		rate     float64
		most     int
	}{{0, 0.1, 600}, {0, 0.2, 100}, {0, 0.5, 20}, {5000, 0.2, 200}, {5000, 0.5, 40}} {
		var took []int
		for range 101 {
			took = append(took, auditsUntilBroken(r, make([]bool, tt.goodPast), tt.rate, 2000))
		}
		slices.Sort(took)
		t.Logf("%v wrong after %d right: a median of %d audits", tt.rate, tt.goodPast, took[50])
		if took[50] > tt.most {
			t.Errorf("that is more than %d", tt.most)
		}
	}
}
