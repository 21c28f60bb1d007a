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
	retry(exitUsage, "has no price", "--yes")
	retry(0, "Warning: the file of task n has changed", "a", "--model=priced")
}

func TestReviewRetryOfManySaysByItsStatusThatSomeWereRefused(t *testing.T) {
	s := newRunSite(t, echo)
	s.write("in.csv", `{"id":"a","input":"x"}`+"\n"+`{"id":"b","input":"y","budget":{"attempts":1},"model":"m"}`)
	s.expect(exitReview, "a=attempts b=attempts", 4, "--state=state", "--input-format=jsonl")
	s.write("workers.yaml", `
models:
  - {model: unpriced, base_url: "http://127.0.0.1:1/v1"}
  - {model: m, base_url: "http://127.0.0.1:1/v1", price: {input: 1, output: 1}}
`)
	retry := s.run(exitReview, "review", "retry", "--config=workers.yaml", "--state=state", "--usd=1", "--all", "--yes")
	said := retry.stderr.String()
	if !strings.Contains(said, "Queued 1 item.") || !strings.Contains(said, "Left 1 ") {
		t.Errorf("it said %q", said)
	}
}
