//go:build linux

package main

import (
	"math"
	"regexp"
	"strings"
	"testing"

	"github.com/go-json-experiment/json"

	"github.com/emend/emend/internal/bench/workload"
)

func TestSmallRunOfTheRealPrograms(t *testing.T) {
	if testing.Short() {
		t.Skip("it builds emend and nats-server")
	}
	var out strings.Builder
	o := options{scenarios: []string{"faults", "idle"}, peers: []string{bare.name, emend.name}, runs: 1, size: 0.1}
	if err := run(t.Context(), &out, o); err != nil {
		t.Fatal(err)
	}
	for _, want := range []string{
		`Bare loop \|.* 100 \| 20 \| 0 \| 100 \| 80 \|`, // calls, wrong, given up, jobs, right
		`emend \|.* 110 \| 0 \| 1 \| 100 \| 99 \|`,
		`emend, .patch: always. \|.* 110 \| 0 \| 1 \| 100 \| 99 \|`,
		`emend, .serve.* 20 \| 20 \|`,
	} {
		if !regexp.MustCompile(want).MatchString(out.String()) {
			t.Errorf("no row matches %s in:\n%s", want, &out)
		}
	}
}

func TestVerdicts(t *testing.T) {
	var (
		shape workload.Shape
		v     verdicts
	)
	answer, _ := json.Marshal(shape.Answer(0))
	for n, value := range [][]byte{answer, answer, []byte("{"), nil} {
		if err := v.judge(shape, workload.ID(n), value); err != nil {
			t.Fatal(err)
		}
	}
	if v.right != 1 || v.wrong != 2 || v.failed != 1 {
		t.Errorf("got %+v; want 1 right, 2 wrong and 1 failed", v)
	}
	if v.judge(shape, workload.ID(0), answer) == nil {
		t.Error("a second outcome for a job was accepted")
	}
}

func TestABatchIsBilledAtHalf(t *testing.T) {
	million := workload.Usage{Input: 1e6, Output: 1e6}
	bill := workload.Bill{First: million, Repair: million, Batched: million}
	if got, want := bill.Dollars(), 1.5*(workload.InputPrice+workload.OutputPrice); math.Abs(got-want) > 1e-9 {
		t.Errorf("got $%v; want $%v", got, want)
	}
}

func TestRatiosAreTakenWithinARound(t *testing.T) {
	rounds := func(counts ...int) (trials []measure) {
		for _, n := range counts {
			trials = append(trials, measure{setup: setup{jobs: n}})
		}
		return trials
	}
	if got, want := jobs.ratio("").cell(rounds(30, 20, 150), rounds(10, 20, 100)), "1.50 (1.00–3.00)"; got != want {
		t.Errorf("got %q; want %q", got, want)
	}
}
