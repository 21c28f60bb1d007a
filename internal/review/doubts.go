package review

import (
	"cmp"
	"fmt"
	"maps"
	"slices"

	"github.com/go-json-experiment/json/jsontext"

	"github.com/emend/emend/repair"
)

// Doubts names the fields of the candidate to look at first, the least sure first:
// that one, and any other that scored below the task's threshold.
func (it *Item) Doubts() (doubts []repair.Problem) {
	scores := maps.Clone(it.FieldConfidence)
	for path := range it.FieldConfidence {
		parent := string(jsontext.Pointer(path).Parent())
		if it.FieldConfidence[path] <= it.FieldConfidence[parent] { // which explains the parent's score
			delete(scores, parent)
		}
	}
	tooLow := map[string]bool{}
	for _, p := range it.Problems {
		tooLow[p.Path] = p.Check == repair.CheckConfidence
	}
	leastSure := func(a, b string) int { return cmp.Or(cmp.Compare(scores[a], scores[b]), cmp.Compare(a, b)) }
	for i, path := range slices.SortedFunc(maps.Keys(scores), leastSure) {
		if i == 0 && scores[path] < 1 {
			doubts = append(doubts, doubt(path, "the least sure", scores[path]))
		} else if tooLow[path] {
			doubts = append(doubts, doubt(path, "unsure", scores[path]))
		}
	}
	return doubts
}

func doubt(path, how string, score float64) repair.Problem {
	message := fmt.Sprintf("is %s, with a confidence of %v", how, score)
	return repair.Problem{Path: path, Message: message, Check: repair.CheckConfidence}
}
