package main

import (
	"strings"
	"testing"
)

func TestAForecastCountsFlexOnlyForAModelThatHasIt(t *testing.T) {
	s := newSite(t)
	s.write("n.yaml", `{name: n, schema: {type: integer}}`)
	s.write("in.csv", "id,input\na,1\n")
	forecast := func(model, tier string) *process {
		return s.run(0, "run", "--task=n.yaml", "in.csv", "--forecast", "--model", model, "--tier", tier)
	}
	if table := forecast("gpt-5-mini", "flex").stdout.String(); !strings.Contains(table, "already saved by flex") {
		t.Errorf("a model with flex saves nothing:\n%s", table)
	}
	without := forecast("gpt-4o-mini", "flex")
	without.await("gpt-4o-mini has no known flex price")
	if table, want := without.stdout.String(), forecast("gpt-4o-mini", "standard").stdout.String(); table != want {
		t.Errorf("a model without flex has the forecast\n%s\nwant\n%s", table, want)
	}
}

func TestAForecastSaysThatItLeavesOutTheRestOfAChain(t *testing.T) {
	s := newChainSite(t)
	s.write("in.csv", "id,input\na,23\n")
	for _, format := range []string{"--json=false", "--json"} {
		s.run(0, "run", "--task=n.yaml", "in.csv", "--model=m", "--forecast", format).await("leaves out the tasks that n starts")
	}
}
