package main

import (
	"fmt"
	"maps"
	"slices"
	"strings"
	"time"

	"github.com/emend/emend/client"
	"github.com/emend/emend/internal/jobfile"
)

// summarize closes a run that has all of its outcomes, and returns [errLeftForReview] if some are not final.
func (a *app) summarize(t *jobfile.Tally, took time.Duration) error {
	line := fmt.Sprintf("%s in %v", plural(t.Rows, "row"), took.Round(100*time.Millisecond))
	if t.Rows > 0 {
		line += ": " + describeOutcomes(t)
	}
	for _, task := range slices.Sorted(maps.Keys(t.Next)) {
		line += "; " + task + ": " + describeOutcomes(t.Next[task])
	}
	a.say("%s. Spent %s.", line, describeUsage(t.Spent, 1))
	if t.Bad+t.Fallbacks() > 0 {
		return errLeftForReview
	}
	return nil
}

func describeOutcomes(t *jobfile.Tally) string {
	var free []string
	if n := t.Standings[client.Answered]; n > 0 {
		free = append(free, fmt.Sprintf("%d answered already", n))
	}
	if t.Reused > 0 {
		free = append(free, fmt.Sprintf("%d reused from equal inputs", t.Reused))
	}
	if len(free) == 0 {
		return t.Outcomes()
	}
	return fmt.Sprintf("%s (%s)", t.Outcomes(), strings.Join(free, ", "))
}
