package task

import (
	"cmp"
	"math"
	"slices"

	"github.com/emend/emend/repair"
	"github.com/emend/emend/repair/recall"
)

const (
	// labelNeighbors is how many of the nearest cases name a job's contenders.
	labelNeighbors = 32

	// shownContenders is how many contenders the examples are drawn from.
	shownContenders = 5

	// A case of at least nearlyEqual similarity differs from the input by about a word in ten.
	nearlyEqual = 0.8

	// A task with more than manyLabels lists only the likely ones. Neighbors can rule out a label
	// that has casesToRuleOut, and only when the nearest has similarityToRuleOut.
	manyLabels          = 20
	casesToRuleOut      = 2
	similarityToRuleOut = 0.2

	// In a value's confidence, a contender with evenSupport counts as much as the model does.
	// Its weight grows with the power supportPower of its support.
	evenSupport  = 0.4
	supportPower = 8
)

// A contender is a value that near cases have: those cases, the nearest first.
type contender []recall.Match

func (c contender) support() float64 { return c[0].Support }

// favorNearlyEqual puts the nearest case and its value first, if its input is nearly the job's.
// Otherwise many older cases could outweigh a reviewer's correction of this very input.
func favorNearlyEqual(matches []recall.Match) {
	if len(matches) == 0 || matches[0].Similarity < nearlyEqual {
		return
	}
	var best float64
	for _, m := range matches {
		best = max(best, m.Support)
	}
	for i, m := range matches {
		if m.Class == matches[0].Class {
			matches[i].Support = best
		}
	}
	matches[0].Fit = 1
}

// contenders groups matches by their value, the best supported first, and of equals the nearest.
func contenders(matches []recall.Match) (all []contender) {
	for _, m := range matches {
		i := slices.IndexFunc(all, func(c contender) bool { return c[0].Class == m.Class })
		if i < 0 {
			all = append(all, contender{m})
		} else {
			all[i] = append(all[i], m)
		}
	}
	slices.SortStableFunc(all, func(a, b contender) int { return cmp.Compare(b.support(), a.support()) })
	return all
}

// inTurns takes the nearest case of each contender, then the second nearest of each, and so on.
// A model that sees the contenders side by side chooses better than one that sees the nearest cases, which are alike.
func inTurns(all []contender) (cases []recall.Match) {
	for turn := range labelNeighbors {
		for _, c := range all {
			if turn < len(c) {
				cases = append(cases, c[turn])
			}
		}
	}
	return cases
}

// labelNeighborsOf returns the examples of a job that has labels, the best fit first. After them comes one case of
// each contender that they leave out, for its say in the confidence.
func (l *Learner) labelNeighborsOf(all []contender) []repair.Neighbor {
	shown := l.fitting(inTurns(all[:min(len(all), shownContenders)]))
	slices.SortStableFunc(shown, func(a, b recall.Match) int { return cmp.Compare(b.Fit, a.Fit) })

	kept := slices.Clone(shown)
	perClass := map[string]float64{}
	for _, m := range shown {
		perClass[m.Class]++
	}
	for _, c := range all {
		if perClass[c[0].Class] == 0 {
			perClass[c[0].Class] = 1
			kept = append(kept, c[0])
		}
	}
	neighbors := newNeighbors(kept, len(shown))
	for i, m := range kept {
		neighbors[i].Weight = math.Pow(m.Support/evenSupport, supportPower) / perClass[m.Class]
	}
	return neighbors
}

// likelyLabels returns those of the best contenders, and those that are too seldom reviewed for their absence to
// mean anything. It returns nil to have all listed, which keeps the prompt's start the same.
func (l *Learner) likelyLabels(scope string, all []contender) (likely []string) {
	isNear := func(c contender) bool { return c[0].Similarity >= similarityToRuleOut }
	if len(l.labels) <= manyLabels || !slices.ContainsFunc(all, isNear) {
		return nil
	}
	if !l.multiple { // a list may join labels that no one case has together
		all = all[:min(len(all), shownContenders)]
	}
	add := func(label string) {
		if !slices.Contains(likely, label) {
			likely = append(likely, label)
		}
	}
	for _, c := range all {
		for _, label := range c[0].Labels {
			add(label)
		}
	}
	for _, label := range l.labels {
		if l.index.Count(scope, label) < casesToRuleOut {
			add(label)
		}
	}
	if len(likely) > len(l.labels)/2 {
		return nil
	}
	return likely
}
