package main

import (
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/emend/emend/repair/repairtest"
)

func TestRunKeepsOnlySavedAnswersThatMeetTheThreshold(t *testing.T) {
	s := newRunSite(t, func(c repairtest.Call) repairtest.Turn {
		return repairtest.Doubting(c.Input(), map[string]float64{"1": 0.6, "2": 0.95})
	})
	setConfidence := func(block string) { s.write("n.yaml", "{name: n, schema: {type: integer}, confidence: "+block+"}") }
	s.write("in.csv", "id,input\na,1\nb,2\n")
	s.expect(0, "a=1 b=2", 2)
	setConfidence("{}")
	s.expect(0, "a=1 b=2", 2) // the saved answers have no score

	setConfidence("{min: 0.9}")
	for range 2 {
		s.run(exitReview, runArgs("-o", "out.csv")...)
	}
	table, err := os.ReadFile(filepath.Join(s.dir, "out.csv"))
	if err != nil || len(s.model.Calls()) != 5 {
		t.Fatalf("%d calls, %v; want only the unsure row asked again, once", len(s.model.Calls()), err)
	}
	for _, want := range []string{",escalated,confidence\n", "a,1,fallback,,unsure,", ",false,0.6\n", ",false,0.95\n"} {
		if !strings.Contains(string(table), want) {
			t.Errorf("%q is not in:\n%s", want, table)
		}
	}

	setConfidence("{min: 0.5}")
	s.expect(0, "a=1 b=2", 1)
}
