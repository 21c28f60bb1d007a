package main

import (
	"fmt"
	"strings"
	"testing"

	"github.com/emend/emend/consumer/wire"
	"github.com/emend/emend/repair/repairtest"
)

func TestRunPaysOnceForEqualRows(t *testing.T) {
	const rows, distinct = 300, 37
	s := newRunSite(t, echo)
	content := "id,input\n"
	var pairs []string
	for i := range rows {
		content += fmt.Sprintf("r%d,%d\n", i, i*i%distinct+i%2*distinct)
		pairs = append(pairs, fmt.Sprintf("r%d=%d", i, i*i%distinct+i%2*distinct))
	}
	const calls = distinct + 1 // the squares leave (distinct+1)/2 remainders, each on even and odd rows
	want := strings.Join(pairs, " ")
	s.write("in.csv", content)
	p := s.expect(0, want, calls, "--state=state")
	if n := strings.Count(p.stdout.String(), `"reused":`); n != rows-calls {
		t.Errorf("%d rows are marked as reused", n)
	}
	p.await(fmt.Sprintf("%d reused", rows-calls))
	stats := s.run(0, "stats", "--state=state", "--json").stdout.String()
	stats = strings.Join(strings.Fields(stats), "")
	if !strings.HasPrefix(stats, fmt.Sprintf(`{"jobs":%d,`, calls)) || !strings.Contains(stats, fmt.Sprintf(`"reused":%d,`, rows-calls)) {
		t.Errorf("stats: %.300s", stats)
	}
	s.expect(0, want, 0, "--state=state")
	s.expect(0, want, calls, "--state=state", "--fresh")
}

func TestRunReusesAcrossRunsOnlyWhatItMay(t *testing.T) {
	s := newRunSite(t, func(c repairtest.Call) repairtest.Turn { return repairtest.Turn{Text: fmt.Sprint(c.N)} })
	s.write("n.yaml", "{name: n, schema: {type: integer}, learn: {scope: tenant}}")
	s.write("in.csv", "id,input,tenant\na,sheep,acme\n")
	s.expect(0, "a=1", 1)
	s.write("other.csv", "id,input,tenant\nb,sheep,acme\nc,sheep,globex\n")
	p := s.expectOn(0, "b=1 c=2", 1, "other.csv")
	if !strings.Contains(p.stdout.String(), `"reused":"`+wire.Key("a")) {
		t.Errorf("got %s", p.stdout.String())
	}
	s.write("in.csv", "id,input,tenant\nnew,sheep,acme\n")
	s.expect(0, "new=3", 1, "--fresh")

	s.write("n.yaml", "{name: n, schema: {type: integer}, learn: {scope: tenant}, reuse: false}")
	s.write("in.csv", "id,input,tenant\nnew,sheep,acme\nnewer,sheep,acme\n")
	s.expect(0, "new=3 newer=4", 1)
}

func TestRunPassesOnNoCorrectedOrForgottenValue(t *testing.T) {
	s := newRunSite(t, func(c repairtest.Call) repairtest.Turn { return repairtest.Turn{Text: fmt.Sprint(c.N)} })
	s.write("n.yaml", "{name: n, schema: {type: integer}, keep: 1d}")
	correct := func(id, value string) {
		s.write("value.json", value)
		s.run(0, "review", "reopen", "n", id, "--by=tester", "--state=state")
		s.run(0, "review", "approve", "n", id, "--value=value.json", "--by=tester", "--state=state")
	}
	s.write("in.csv", "id,input\na,sheep\n")
	s.expect(0, "a=1", 1, "--state=state")
	s.write("in.csv", "id,input\na,sheep\nb,sheep\n")
	s.expect(0, "a=1 b=1", 0, "--state=state")

	correct("a", "50")
	s.expect(0, "a=50 b=50", 0, "--state=state")
	correct("a", "51")
	s.expect(0, "a=51 b=51", 0, "--state=state", "--fresh")

	s.run(0, "forget", "n", "a", "--yes", "--state=state")
	s.write("in.csv", "id,input\nc,sheep\n")
	s.expect(0, "c=2", 1, "--state=state")
}
