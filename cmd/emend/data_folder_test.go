//go:build linux

package main

import (
	"bytes"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"strings"
	"sync/atomic"
	"syscall"
	"testing"

	"golang.org/x/sys/unix"

	"github.com/emend/emend/internal/natstest"
	"github.com/emend/emend/repair/repairtest"
)

// newMoodSite has the task "mood", whose dead workers' jobs would wait for an hour.
func newMoodSite(t *testing.T, model *repairtest.Model) *site {
	s := newSite(t, "NATS_URL=nats://"+natstest.FreeAddress(t), "OPENAI_BASE_URL="+serveModel(t, model))
	s.write("emend.yaml", "{tasks: [mood.yaml], nats: {ack_wait: 1h}}")
	s.write("mood.yaml", "{name: mood, labels: [good, bad]}")
	return s
}

func (s *site) serveMood() *watchedWorker {
	w := &watchedWorker{site: s, address: natstest.FreeAddress(s.t)}
	w.process = s.start("serve", "--model=m", "--data=data", "--http", w.address)
	w.await("HTTP is listening")
	return w
}

func (s *site) writeMoods(name string, n int) {
	rows := "id,input\n"
	for i := range n {
		rows += fmt.Sprintf("%d,row %d\n", i, i)
	}
	s.write(name, rows)
}

// hasText reports whether a file in a folder of the site has text.
func (s *site) hasText(dir, text string) (found bool) {
	err := filepath.WalkDir(filepath.Join(s.dir, dir), func(path string, _ fs.DirEntry, _ error) error {
		data, _ := os.ReadFile(path)
		found = found || bytes.Contains(data, []byte(text))
		return nil
	})
	if err != nil {
		s.t.Fatal(err)
	}
	return found
}

// limitFiles has every write past so many bytes of a file fail, as on a full disk.
func (p *process) limitFiles(bytes uint64) {
	limit := unix.Rlimit{Cur: bytes, Max: unix.RLIM_INFINITY}
	if err := unix.Prlimit(p.Process.Pid, unix.RLIMIT_FSIZE, &limit, nil); err != nil {
		p.t.Skip("the size of files cannot be limited: ", err)
	}
}

// gatedModel answers once open is closed, and counts its calls.
func gatedModel(open chan struct{}, calls *atomic.Int32) *repairtest.Model {
	return repairtest.Func(func(repairtest.Call) repairtest.Turn {
		calls.Add(1)
		return repairtest.Turn{Text: "good", Wait: open}
	})
}

func TestServeHoldsOnAFullDiskAndThenPaysNothingTwice(t *testing.T) {
	t.Parallel()
	open := make(chan struct{})
	var calls atomic.Int32
	s := newMoodSite(t, gatedModel(open, &calls))
	w := s.serveMood()
	s.writeMoods("in.csv", 5)
	s.run(0, "submit", "--task=mood", "in.csv")
	natstest.Eventually(t, "a call", func() bool { return calls.Load() > 0 })
	w.limitFiles(1)
	close(open)

	w.awaitHTTP("/readyz", 503, "disk")
	w.awaitHTTP("/metrics", 200, `emend_holds{cause="disk"`)
	if status := s.run(0, "status").stdout.String(); !strings.Contains(status, "the disk of data") {
		t.Errorf("status says:\n%s", status)
	}
	s.write("more.csv", "id,input\nmore,text\n")
	if said := s.run(exitFailed, "submit", "--task=mood", "more.csv").stderr.String(); !strings.Contains(said, "the disk of data") {
		t.Errorf("submit says:\n%s", said)
	}

	w.limitFiles(unix.RLIM_INFINITY)
	w.awaitHTTP("/readyz", 200, "ok")
	w.awaitHTTP("/metrics", 200, `emend_jobs_total{status="first_try",task="mood"} 5`)
	if calls.Load() != 5 {
		t.Errorf("%d calls for 5 jobs", calls.Load())
	}
}

func TestARunOnAFullDiskGivesUpAfterItsMaxWait(t *testing.T) {
	t.Parallel()
	open := make(chan struct{})
	var calls atomic.Int32
	s := newMoodSite(t, gatedModel(open, &calls))
	s.writeMoods("in.csv", 5)
	run := []string{"run", "--task=mood.yaml", "--model=m", "--state=state", "--max-wait=1s", "in.csv"}
	p := s.start(run...)
	natstest.Eventually(t, "a call", func() bool { return calls.Load() > 0 })
	p.limitFiles(1)
	close(open)
	p.await("the work is held by disk")
	if status := p.wait(); status != exitFailed {
		t.Errorf("exit status %d", status)
	}
	if rows := strings.Count(s.run(0, run...).stdout.String(), `"good"`); rows != 5 {
		t.Errorf("the next run writes %d of 5 rows", rows)
	}
}

func TestForgetLeavesNoTextInTheFolderOfAServeOrARun(t *testing.T) {
	t.Parallel()
	const secret = "Confidential-Text"
	s := newMoodSite(t, repairtest.Func(echo))
	s.write("in.csv", "id,input\nkept,neither\nprivate,"+secret+"\n")
	s.write("other.csv", "id,input\nother,text\n")
	s.serveMood()
	s.run(0, "submit", "--task=idle", "other.csv")
	s.start("submit", "--task=mood", "in.csv", "--wait").wait()
	s.start("run", "--task=mood.yaml", "--model=m", "--state=state", "in.csv").wait()

	for dir, flags := range map[string][]string{"data": nil, "state": {"--state=state"}} {
		if !s.hasText(dir, secret) {
			t.Fatalf("the job is not in %s", dir)
		}
		s.run(0, append([]string{"forget", "mood", "private", "--yes"}, flags...)...)
		if s.hasText(dir, secret) {
			t.Errorf("the text is still in %s", dir)
		}
		s.run(0, append([]string{"get", "mood", "kept"}, flags...)...)
	}
}

func TestHeldJobsGoOnAfterACleanRestartOfServe(t *testing.T) {
	t.Parallel()
	var up atomic.Bool
	s := newMoodSite(t, repairtest.Func(func(repairtest.Call) repairtest.Turn {
		if up.Load() {
			return repairtest.Turn{Text: "good"}
		}
		return repairtest.Turn{Status: 503}
	}))
	w := s.serveMood()
	s.writeMoods("in.csv", 5)
	s.run(0, "submit", "--task=mood", "in.csv")
	w.awaitHTTP("/metrics", 200, `emend_held{task="mood"} 1`)
	w.signal(syscall.SIGTERM)
	w.wait()
	up.Store(true)
	s.serveMood().awaitHTTP("/metrics", 200, `emend_jobs_total{status="first_try",task="mood"} 5`)
}
