package stats

import (
	"cmp"
	"fmt"
	"maps"
	"math"
	"slices"

	"github.com/emend/emend/consumer/wire"
	"github.com/emend/emend/repair"
)

// A rate calls for advice only when its whole 95% confidence interval is past the mark.
const (
	minSample = 30

	flatGain    = 0.10 // of the jobs that go on past an attempt, those that are saved
	steadyGain  = 0.25 // of the jobs that reach the last attempt, those that pass it
	oftenFails  = 0.10 // of all jobs, those that fail at one path
	oftenEnds   = 0.02 // of all jobs, those that one limit ends
	pathsToName = 3
)

// interval is Wilson's 95% interval for a rate. A small sample rules nothing out.
func interval(hits, of int64) (low, high float64) {
	if of < minSample {
		return 0, 1
	}
	const z = 1.96
	k, n := float64(hits), float64(of)
	centre, spread := k+z*z/2, z*math.Sqrt(k*(n-k)/n+z*z/4)
	return (centre - spread) / (n + z*z), (centre + spread) / (n + z*z)
}

func surelyAbove(hits, of int64, mark float64) bool {
	low, _ := interval(hits, of)
	return low > mark
}

// advise looks at the newest version of each task, since an older one's faults may be mended.
func advise(cells map[place]*sums) (list []Advice) {
	versions := regroup(cells, func(p place) Label { return Label{Task: p.task, Version: p.version} })
	newest := map[string]*sums{}
	for _, l := range slices.SortedFunc(maps.Keys(versions), func(a, b Label) int {
		return cmp.Or(versions[a].latest.Compare(versions[b].latest), cmp.Compare(a.Version, b.Version))
	}) {
		newest[l.Task] = versions[l]
	}
	delete(newest, wire.InlineTask) // its jobs share no prompt or budget
	for _, task := range slices.Sorted(maps.Keys(newest)) {
		a := adviser{sums: newest[task], task: task, jobs: newest[task].totals().Jobs}
		a.onPaths()
		a.onAttempts()
		a.onLimits()
		list = append(list, a.advice...)
	}
	return list
}

type adviser struct {
	*sums
	task   string
	jobs   int64
	advice []Advice
}

func (a *adviser) say(kind, format string, args ...any) {
	a.advice = append(a.advice, Advice{Task: a.task, Kind: kind, Text: fmt.Sprintf(format, args...)})
}

func (a *adviser) onPaths() {
	ranked := a.paths.ranked()
	for _, at := range ranked[:min(len(ranked), pathsToName)] {
		n := a.paths[at].jobs
		if !surelyAbove(n, a.jobs, oftenFails) {
			return
		}
		what := cmp.Or(at.Path, "The value as a whole") + " fails"
		cure := "say in the instructions what is wanted there, or loosen the check"
		if at.Check == repair.CheckSyntax {
			what = "A reply is unreadable or cut off"
			cure = "ask for the value alone, and see that max_output_tokens leaves room for it"
		}
		a.say("failing_path", "%s in %.0f%% of jobs (%d of %d). That often, the fault is in the prompt: %s.",
			what, Percent(n, a.jobs), n, a.jobs, cure)
	}
}

func (a *adviser) onAttempts() {
	deepest := a.deepest()
	for limit := 1; limit < deepest; limit++ {
		went, beyond := a.between(limit+1, limit+1).made, a.between(limit+1, deepest)
		if _, high := interval(beyond.passed, went); high < flatGain {
			spent, _ := share(beyond.spend, a.spend)
			a.say("fewer_attempts", "The gain flattens after attempt %d: later ones saved %d of %d jobs, "+
				"for %v%% of the spend. Set budget.attempts to %[1]d.",
				limit, beyond.passed, went, spent)
			return
		}
	}
	last, ended := a.between(deepest, deepest), a.reasons[repair.ReasonAttempts]
	if surelyAbove(last.passed, last.made, steadyGain) && surelyAbove(ended, a.jobs, oftenEnds) {
		a.say("more_attempts", "Attempt %d still passes %.0f%% of the jobs that reach it, "+
			"and %d of %d ran out of attempts. Try budget.attempts at %d.",
			deepest, Percent(last.passed, last.made), ended, a.jobs, deepest+1)
	}
}

func (a *adviser) onLimits() {
	for _, limit := range []repair.Reason{repair.ReasonTokens, repair.ReasonUSD, repair.ReasonTimeout} {
		if n := a.reasons[limit]; surelyAbove(n, a.jobs, oftenEnds) {
			a.say("budget", "%d of %d jobs ran into budget.%s before their attempts were used. "+
				"Raise it, or send smaller inputs.", n, a.jobs, limit)
		}
	}
}
