package main

import (
	"fmt"
	"net/http/httptest"
	"os"
	"slices"
	"strings"
	"sync"
	"syscall"
	"testing"

	"github.com/emend/emend/internal/natstest"
	"github.com/emend/emend/repair/repairtest"
)

// batchSite has a task, a config whose batches would gather for an hour, and rows of which the last needs a repair.
type batchSite struct {
	*site
	model    *repairtest.Model
	provider *repairtest.Batches

	// finish lets the provider run its batches.
	finish func()
}

const batchRows = 5

func newBatchSite(t *testing.T) *batchSite {
	t.Parallel()
	wait := make(chan struct{})
	s := &batchSite{site: newSite(t), finish: sync.OnceFunc(func() { close(wait) })}
	t.Cleanup(s.finish)
	s.model = repairtest.Func(func(c repairtest.Call) repairtest.Turn {
		if len(c.Messages) > 2 {
			return repairtest.Turn{Text: `{"n":99}`}
		}
		return echo(c)
	})
	s.provider = repairtest.NewBatches(s.model)
	s.provider.Plan = func(repairtest.Batch) repairtest.BatchPlan { return repairtest.BatchPlan{Wait: wait} }
	server := httptest.NewServer(s.provider)
	t.Cleanup(server.Close)

	s.write("emend.yaml", fmt.Sprintf("models: [{model: scripted, base_url: %q, batch: {gather: 1h, poll: 50ms}}]", server.URL))
	s.write("count.yaml", `{name: count, schema: {type: object, required: [n], properties: {n: {type: integer, minimum: 0}}}}`)
	var rows strings.Builder
	for i := range batchRows {
		fmt.Fprintf(&rows, `{"id":"row%d","input":"{\"n\":%d}"}`+"\n", i, batchRows-2-i)
	}
	s.write("rows.jsonl", rows.String())
	return s
}

var runInBatches = []string{"run", "--task", "count.yaml", "rows.jsonl", "--state", "state", "--tier", "batch"}

// leave starts a run, and stops it once all its rows are with the provider.
func (s *batchSite) leave(by os.Signal) *process {
	p := s.start(runInBatches...)
	natstest.Eventually(s.t, "all rows in batches", func() bool {
		lines := 0
		for _, b := range s.provider.All() {
			lines += b.Lines
		}
		return lines == batchRows
	})
	p.await("Waiting for a batch of")
	p.signal(by)
	p.wait()
	return p
}

func (s *batchSite) expectNoFiles() {
	s.t.Helper()
	if files := s.provider.Files(); len(files) > 0 {
		s.t.Errorf("the provider still has %v", files)
	}
}

func TestARunInBatchesCanBeLeftAndResumed(t *testing.T) {
	for name, by := range map[string]os.Signal{"interrupted": os.Interrupt, "killed": syscall.SIGKILL} {
		t.Run(name, func(t *testing.T) {
			s := newBatchSite(t)
			said := s.leave(by).stderr.String()
			if by == os.Interrupt && !strings.Contains(said, "The provider goes on meanwhile") {
				t.Errorf("it said:\n%s", said)
			}
			if status := s.run(0, "status", "--state", "state").stdout.String(); !strings.Contains(status, "under way, 0 of 5 calls done") {
				t.Errorf("the status is:\n%s", status)
			}
			s.finish()
			out := s.run(0, runInBatches...).stdout.String()
			if strings.Count(out, `"first_try"`) != batchRows-1 || strings.Count(out, `"repaired"`) != 1 {
				t.Errorf("the output is:\n%s", out)
			}
			for _, c := range s.model.Calls() {
				if c.Header.Get(repairtest.BatchHeader) == "" || c.N > batchRows+1 {
					t.Errorf("call %d is one too many, or in no batch", c.N)
				}
			}
			s.expectNoFiles()
		})
	}
}

func TestCancelAndForgetReachTheBatchesOfARunThatWasLeft(t *testing.T) {
	for _, command := range [][]string{{"cancel", "count"}, {"forget", "count", "row0"}} {
		t.Run(command[0], func(t *testing.T) {
			s := newBatchSite(t)
			s.leave(os.Interrupt)
			s.run(0, append(command, "--state", "state", "--yes")...)
			// Should the rows have gone in several batches, forget leaves the others, each with its input.
			sent := s.provider.All()
			left := slices.DeleteFunc(slices.Clone(sent), func(b repairtest.Batch) bool { return b.Status == "cancelled" })
			if files := s.provider.Files(); len(left) == len(sent) || len(files) != len(left) {
				t.Errorf("the provider has the batches %+v and the files %v", sent, files)
			}
		})
	}
}

func TestATierThatCannotBeUsedIsRefusedBeforeAnyCall(t *testing.T) {
	s := newBatchSite(t)
	s.write("emend.yaml", "models: [{model: claude, dialect: anthropic, base_url: 'http://127.0.0.1:1'}]")
	if said := s.run(exitUsage, runInBatches...).stderr.String(); !strings.Contains(said, "anthropic has no batches") {
		t.Errorf("it said:\n%s", said)
	}
	if said := s.run(exitUsage, "run", "--task", "count.yaml", "rows.jsonl", "--tier", "bulk").stderr.String(); !strings.Contains(said, "want standard, flex or batch") {
		t.Errorf("it said:\n%s", said)
	}
}

func TestARunUnderACapSaysWhyItsBatchesCanBeSmall(t *testing.T) {
	s := newBatchSite(t)
	s.finish()
	p := s.run(0, slices.Concat(runInBatches, []string{"--max-tokens", "1000000"})...)
	expectText(t, &p.stderr, "A lower max_output_tokens")
}
