package stats

import (
	"cmp"
	"fmt"
	"maps"
	"slices"
	"strings"
)

const (
	// keptPaths is how many paths survive when a set has grown to twice as many.
	// Keys come from the model, so there may be no end of them.
	keptPaths = 100

	maxPathLength = 200
	reportedPaths = 20
)

// site is where a problem was, and what found it.
type site struct {
	Path  string `json:"path"`
	Check string `json:"check"`
}

// FoldPath puts * for each list index of a JSON Pointer, so that /lines/3/amount is /lines/*/amount.
func FoldPath(pointer string) string {
	if !strings.ContainsAny(pointer, "0123456789") {
		return pointer
	}
	parts := strings.Split(pointer, "/")
	for i, part := range parts {
		if part != "" && strings.Trim(part, "0123456789") == "" {
			parts[i] = "*"
		}
	}
	return strings.Join(parts, "/")
}

func (s site) folded() site {
	s.Path = FoldPath(s.Path)
	if len(s.Path) > maxPathLength {
		s.Path = fmt.Sprintf("%.*s…", maxPathLength, s.Path)
	}
	return s
}

type pathCount struct{ jobs, fallbacks int64 }

// paths counts the jobs that failed at each site. Rare sites are forgotten when there are too many.
type paths map[site]pathCount

// add counts each site once, however many list items and attempts failed there.
func (p paths) add(history []attempt, fellBack bool) {
	job := paths{}
	for i, a := range history {
		count := pathCount{jobs: 1}
		if fellBack && i == len(history)-1 {
			count.fallbacks = 1
		}
		for _, s := range a.Problems {
			job[s.folded()] = count
		}
	}
	p.merge(job)
}

func (p paths) merge(other paths) {
	for s, n := range other {
		p[s] = pathCount{p[s].jobs + n.jobs, p[s].fallbacks + n.fallbacks}
	}
	if len(p) > 2*keptPaths {
		for _, s := range p.ranked()[keptPaths:] {
			delete(p, s)
		}
	}
}

func (p paths) ranked() []site {
	return slices.SortedFunc(maps.Keys(p), func(a, b site) int {
		return cmp.Or(cmp.Compare(p[b].jobs, p[a].jobs), cmp.Compare(a.Path, b.Path), cmp.Compare(a.Check, b.Check))
	})
}
