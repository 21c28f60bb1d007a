package quality

import (
	"encoding/csv"
	"encoding/json"
	"fmt"
	"math/rand/v2"
	"os"
	"slices"
	"testing"

	"github.com/emend/emend/consumer/wire"
	"github.com/emend/emend/internal/eval"
	"github.com/emend/emend/internal/shareddata"
)

var strategies = []struct{ name, keys string }{
	{"No retry", "rescue: false\nbudget: {attempts: 1}"},
	{"Blind retry", "rescue: false\nfeedback: none"},
	{"Feedback", "rescue: false"},
	{"Feedback with rescue", ""},
}

func TestStrategies(t *testing.T) {
	model := liveModel(t)
	for name, load := range map[string]func(*testing.T) dataset{"receipts": receipts, "banking77": banking77} {
		t.Run(name, func(t *testing.T) {
			d := load(t)
			var scorers []*eval.Scorer
			for range strategies {
				scorers = append(scorers, d.scorer(t))
			}
			// Case by case, so that a local server has the case's prompt at hand for every strategy.
			for _, c := range d.cases {
				for i, s := range strategies {
					out, _ := run(t, d.task(t, s.keys), model, c)
					must(t, scorers[i].Add(t.Context(), &wire.Outcome{Outcome: out}))
				}
			}
			printScoreHeader("Strategy")
			for i, s := range strategies {
				printScore(s.name, scorers[i].Score())
			}
		})
	}
}

// banking77 is the first query of each label, in a fixed random order.
func banking77(t *testing.T) dataset {
	file, err := os.Open(shareddata.Path(t, "data/banking77.csv"))
	must(t, err)
	defer file.Close()
	rows, err := csv.NewReader(file).ReadAll()
	must(t, err)
	var labels []string
	var cases []eval.Case
	for _, row := range rows[1:] {
		if text, label := row[0], row[1]; !slices.Contains(labels, label) {
			labels, cases = append(labels, label), append(cases, newCase(label, text, label))
		}
	}
	rand.New(rand.NewPCG(7, 7)).Shuffle(len(cases), func(i, j int) { cases[i], cases[j] = cases[j], cases[i] })
	list, err := json.Marshal(labels)
	must(t, err)
	return dataset{
		definition: fmt.Sprintf("name: intent\ninstructions: Classify the bank customer's query.\nmax_output_tokens: 24\nlabels: %s", list),
		cases:      cases[:min(*sampleSize, len(cases))],
	}
}
