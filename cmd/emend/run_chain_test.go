package main

import (
	"encoding/csv"
	"slices"
	"strings"
	"testing"

	"github.com/emend/emend/consumer/wire"
	"github.com/emend/emend/repair/repairtest"
)

// newChainSite has n.yaml, which starts "big" above 10. That lists the digits, and starts "last".
func newChainSite(t *testing.T) runSite {
	s := newRunSite(t, func(c repairtest.Call) repairtest.Turn {
		switch {
		case !strings.Contains(c.Text(), "List the digits"):
			return echo(c)
		case c.Input() == "99":
			return repairtest.Turn{Text: "no"}
		}
		return repairtest.Turn{Text: `{"digits":["` + strings.Join(strings.Split(c.Input(), ""), `","`) + `"]}`}
	})
	s.write("n.yaml", `{name: n, schema: {type: integer}, budget: {attempts: 1}, then: [{task: big, when: "output > 10"}]}`)
	s.write("big.yaml", `{name: big, instructions: List the digits., budget: {attempts: 1}, then: [last],
  schema: {type: object, required: [digits], properties: {digits: {type: array}}}}`)
	s.write("last.yaml", `{name: last, pattern: ".+"}`)
	return s
}

func TestRunFollowsAChain(t *testing.T) {
	s := newChainSite(t)
	s.write("in.csv", "id,input\na,1\nb,23\nc,23\nd,99\ne,x\n")
	const answered = `a=1 b=23 b={"digits":["2","3"]} b="23" c=23 c={"digits":["2","3"]} c="23" d=99 `
	p := s.expect(3, answered+"d=attempts e=attempts", 4+2+1, "--state=state")
	p.await("--task n.yaml --task big.yaml --task last.yaml")
	p.await("big: 2 first_try, 1 fallback")

	s.write("d.json", `{"digits":[]}`)
	s.write("e.json", "50")
	s.run(0, "review", "approve", "big", "d", "--state=state", "--value=d.json")
	s.run(0, "review", "approve", "n", "e", "--state=state", "--value=e.json")
	s.expect(0, answered+`d={"digits":[]} d="99" e=50 e={"digits":["x"]} e="x"`, 3, "--state=state")

	stats := s.run(0, "stats", "n", "--state=state").stdout.String()
	for _, task := range []string{"n", "big", "last"} {
		if !strings.Contains(stats, "\n"+task+" ") {
			t.Errorf("stats has no line for %s:\n%s", task, stats)
		}
	}

	s.write("in.csv", "id,input\nb,23\n")
	s.write("last.yaml", `{name: last, pattern: "[0-9]+"}`)
	const chain = `b=23 b={"digits":["2","3"]} b="23"`
	s.expect(0, chain, 1, "--state=state")
	s.expect(0, chain, 3, "--state=state", "--fresh")
}

func TestAChainIsOneRowOfATable(t *testing.T) {
	s := newChainSite(t)
	s.write("in.csv", "id,input\na,1\nb,23\n")
	table := func(more ...string) string {
		out := s.run(0, runArgs(append(more, "--format=csv")...)...).stdout.String()
		rows, err := csv.NewReader(strings.NewReader(out)).ReadAll()
		if err != nil {
			t.Fatal(err)
		}
		var cells []string
		for _, row := range rows[1:] {
			for _, name := range []string{"id", "value", "big.status", "big.value.digits", "last.value"} {
				cells = append(cells, row[slices.Index(rows[0], name)])
			}
		}
		return strings.Join(cells, "|")
	}
	if got, want := table(), `a|1||||b|23|first_try|["2","3"]|23`; got != want {
		t.Errorf("got %s, want %s", got, want)
	}
	if got, want := table("--explode=/digits"), `a|1||||b|23|first_try|2|23|b|23|first_try|3|23`; got != want {
		t.Errorf("got %s, want %s", got, want)
	}
}

func TestEveryTaskOfAChainBorrowsFromOtherRuns(t *testing.T) {
	s := newChainSite(t)
	s.write("in.csv", "id,input\na,23\n")
	s.write("other.csv", "id,input\nb,23\n")
	s.expect(0, `a=23 a={"digits":["2","3"]} a="23"`, 3)
	p := s.expectOn(0, `b=23 b={"digits":["2","3"]} b="23"`, 0, "other.csv")
	if n := strings.Count(p.stdout.String(), `"reused":"`+wire.Key("a")); n != 3 {
		t.Errorf("%d outcomes are marked as reused", n)
	}
}

func TestABrokenChainIsRefusedBeforeAnyCall(t *testing.T) {
	s := newChainSite(t)
	s.write("in.csv", "id,input\na,23\n")
	for last, want := range map[string]string{
		`{name: last, pattern: ".+", then: [n]}`:    "cycle",
		`{name: last, pattern: ".+", then: [none]}`: `last.yaml:1: then: there is no task "none"`,
	} {
		s.write("last.yaml", last)
		s.expect(2, "", 0).await(want)
		s.run(2, "check", "n.yaml").await(want)
	}
}
