package main

import (
	"encoding/json"
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"syscall"
	"testing"

	"github.com/emend/emend/internal/natstest"
	"github.com/emend/emend/repair/repairtest"
)

const answerTask = "name: answer\nlabels: [yes, no]\n"

func TestAWorkerSaysAtOnceWhatItLacks(t *testing.T) {
	t.Parallel()
	nobody := natstest.FreeAddress(t)
	for _, tt := range []struct {
		status int
		args   []string
		cure   string
	}{
		{exitUsage, nil, "--model NAME"},
		{exitUsage, []string{"--model", "m"}, "set OPENAI_API_KEY"},
		{exitFailed, []string{"--config", "local.yaml", "--nats", "nats://user:hunter2@" + nobody}, "emend serve"},
	} {
		s := newSite(t, "NATS_URL=nats://"+nobody)
		s.write("local.yaml", "models: [{model: m, base_url: 'http://"+nobody+"'}]")
		if said := s.run(tt.status, append([]string{"worker"}, tt.args...)...).stderr.String(); !strings.Contains(said, tt.cure) || strings.Contains(said, "hunter2") {
			t.Errorf("%v: said %q, want the cure %q", tt.args, said, tt.cure)
		}
	}
}

func TestSIGTERMFinishesTheCallInFlightAndExitsZero(t *testing.T) {
	t.Parallel()
	asked, answer := make(chan struct{}, 1), make(chan struct{})
	model := repairtest.Func(func(repairtest.Call) repairtest.Turn {
		asked <- struct{}{}
		return repairtest.Turn{Text: "yes", Wait: answer}
	})
	s := newSite(t, "NATS_URL="+natstest.Start(t).URL, "OPENAI_BASE_URL="+serveModel(t, model), "OPENAI_API_KEY=sk-hunter2")
	s.write("answer.yaml", answerTask)
	s.write("jobs.jsonl", `{"id":"1","input":"a private document"}`)
	worker := s.start("worker", "--task", "answer.yaml", "--model", "m")
	s.run(0, "submit", "--task", "answer", "jobs.jsonl")
	<-asked
	worker.signal(syscall.SIGTERM)
	worker.await("stopping")
	close(answer)
	if status := worker.wait(); status != 0 {
		t.Errorf("exit status %d", status)
	}
	if got := s.run(0, "get", "answer", "1").stdout.String(); !strings.Contains(got, `"value":"yes"`) {
		t.Errorf("outcome %s", got)
	}
	log := worker.stderr.String()
	for line := range strings.Lines(log) {
		if !json.Valid([]byte(line)) || strings.Contains(line, "private") || strings.Contains(line, "hunter2") {
			t.Errorf("log line %q", line)
		}
	}
	if strings.Count(log, `"message":"outcome"`) != 1 {
		t.Errorf("log:\n%s", log)
	}
}

func TestServeKeepsItsDataThroughAKill(t *testing.T) {
	t.Parallel()
	model := repairtest.Func(echo)
	s := newSite(t, "NATS_URL=nats://"+natstest.FreeAddress(t), "OPENAI_BASE_URL="+serveModel(t, model))
	s.write("answer.yaml", answerTask)
	serve := []string{"serve", "--task", "answer.yaml", "--model", "m", "--data", "data", "--http", "127.0.0.1:0"}
	first := s.start(serve...)
	first.await("ready")
	if said := s.run(exitFailed, serve...).stderr.String(); !strings.Contains(said, "in use by another emend") {
		t.Errorf("a second server said %q", said)
	}
	if info, err := os.Stat(filepath.Join(s.dir, "data")); err != nil || info.Mode().Perm() != 0o700 {
		t.Errorf("the data folder: %v, %v", info, err)
	}

	for i, input := range []string{"yes", "no"} {
		s.write(fmt.Sprint(i, ".jsonl"), fmt.Sprintf(`{"id":%d,"input":%q}`, i, input))
	}
	s.run(0, "submit", "--task", "answer", "--wait", "0.jsonl")
	s.run(0, "pause", "answer")
	s.run(0, "submit", "--task", "answer", "1.jsonl")
	first.signal(syscall.SIGKILL)
	first.wait()

	s.start(serve...).await("ready")
	if got := s.run(0, "status").stdout.String(); !strings.Contains(got, "answer: paused") {
		t.Errorf("status:\n%s", got)
	}
	s.run(0, "resume", "answer")
	s.run(0, "submit", "--task", "answer", "--wait", "0.jsonl", "1.jsonl")
	if n := len(model.Calls()); n != 2 {
		t.Errorf("%d calls for two jobs", n)
	}
}
