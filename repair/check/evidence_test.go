package check_test

import (
	"regexp"
	"strings"
	"testing"

	"github.com/emend/emend/repair/check"
	"github.com/emend/emend/repair/check/internal/selector"
)

// Each want is the input, with brackets around the evidence and the last steps of its paths.
func TestEvidenceIsNearestItsSiblings(t *testing.T) {
	const cafe = `{"l":[{"w":"Coffee","a":5},{"w":"Tea","a":5},{"w":"Cake","a":12}]}`
	tests := []struct{ name, paths, value, want string }{
		{"beside grounded siblings", "/l", cafe, "12 High St, Unit 5 / [Coffee 0/w] [5.00 0/a] / [Tea 1/w] [5.00 1/a] / [Cake 2/w] [12.00 2/a]"},
		{"beside other siblings", "/l/*/a", cafe, "12 High St, Unit 5\nCoffee      [5 0/a]\nTea         [5 1/a]\nCake       [12 2/a]"},
		{"out of order", "/l/*/a", cafe, "Cake [12 2/a]\nTea [5 1/a]\nCoffee [5 0/a]\n12 High St"},
		{"before its name", "/l/*/a", cafe, "Unit 5\n[5 0/a] Coffee\n[5 1/a] Tea\n[12 2/a] Cake\n12 High St"},
		{"an amount by its decimals", "/total", `{"total":12.00}`, "12 High St\nTotal [12.00 total]"},
		{"the total after its lines", "/l/*/a /total", `{"l":[{"w":"Cake","a":12}],"total":12}`, "12 High St\nCake [12 0/a]\nTotal [12 total]"},
		{"on the line with its name", "/shop /total", `{"shop":"Bo","l":[{"a":12}],"total":12}`, "[Bo shop]\nCake 12\nSubtotal 12\n| TOTAL | [12 total] |"},
		{"the total before its lines", "/total /l/*/a", `{"total":12,"l":[{"w":"Cake","a":12}]}`, "Cake [12 0/a]\nTotal [12 total]"},
		{"an entry by its siblings, not its name", "/l/*/total", `{"l":[{"w":"Cake","total":12}]}`, "Cake [12 0/total]\nTotal 12"},
		{"each place once", "/net /total", `{"net":9,"total":9}`, "Net [9 net], total [9 total]"},
		{"a name by its amount", "/l", `{"l":[{"w":"Tea","a":4},{"w":"Tea","a":3}]}`, "Tea House\n[Tea 1/w] [3 1/a]\n[Tea 0/w] [4 0/a]"},
		{"a plain list in order", "/l", `{"l":[2,1,2]}`, "[2 0] [1 1] [2 2] 2"},
	}
	for _, tt := range tests {
		t.Run(tt.name, func(t *testing.T) {
			var paths check.Grounded
			for path := range strings.FieldsSeq(tt.paths) {
				s, err := selector.Parse(path, []byte("{}"))
				if err != nil {
					t.Fatal(err)
				}
				paths = append(paths, s)
			}
			input := bracketed.ReplaceAllString(tt.want, "$1")
			found, err := paths.Check(t.Context(), subjectOf(t, input, tt.value))
			if err != nil || len(found.Problems) > 0 {
				t.Fatalf("%+v, %v", found.Problems, err)
			}
			chars := strings.Split(input, "")
			for _, span := range found.Evidence {
				chars[span.Start] = "[" + chars[span.Start]
				chars[span.End-1] += " " + strings.TrimPrefix(span.Path[1:], "l/") + "]"
			}
			if got := strings.Join(chars, ""); got != tt.want {
				t.Errorf("got  %q\nwant %q", got, tt.want)
			}
		})
	}
}

var bracketed = regexp.MustCompile(`\[(\S+) \S+\]`)
