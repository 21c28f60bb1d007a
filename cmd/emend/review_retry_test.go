package main

import (
	"strings"
	"testing"
)

func TestReviewRetryRefusesDollarsWithNoPriceAndWarnsOfAChangedTask(t *testing.T) {
	s := newRunSite(t, echo)
	s.write("in.csv", "id,input\na,x\n")
	s.expect(exitReview, "a=attempts", 3, "--state=state")
	s.write("changed.yaml", "{name: n, schema: {type: boolean}}")
	s.write("workers.yaml", `
tasks: [changed.yaml]
models:
  - {name: unpriced, model: m, base_url: "http://127.0.0.1:1/v1"}
  - {name: priced, model: m, base_url: "http://127.0.0.1:1/v1", price: {input: 1, output: 1}}
`)
	retry := func(status int, want string, args ...string) {
		t.Helper()
		args = append([]string{"review", "retry", "--config=workers.yaml", "--state=state", "--usd=1", "n"}, args...)
		if said := s.run(status, args...).stderr.String(); !strings.Contains(said, want) {
			t.Errorf("%v: no %q in %q", args, want, said)
		}
	}
	retry(exitUsage, "has no price", "a")
	retry(0, "has no price", "--yes")
	retry(0, "Warning: the file of task n has changed", "a", "--model=priced")
}
