package main

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"net"
	"os"
	"os/exec"
	"path/filepath"
	"time"

	"github.com/prometheus/procfs"
)

// process is a program that runs for one trial, with its output in a file.
type process struct {
	cmd *exec.Cmd
	log string
}

// start runs a program in the trial's folder. If it ends early, so does the trial.
func (t *trial) start(env []string, program string, args ...string) (*process, error) {
	log, err := os.CreateTemp(t.dir, filepath.Base(program)+"-*.log")
	if err != nil {
		return nil, err
	}
	defer log.Close()
	p := &process{cmd: exec.CommandContext(t.ctx, program, args...), log: log.Name()}
	// Without the user's environment, no key, proxy or tuning reaches any peer.
	p.cmd.Env = append([]string{"HOME=" + t.dir}, env...)
	p.cmd.Dir = t.dir
	p.cmd.Stdout, p.cmd.Stderr = log, log
	if err := p.cmd.Start(); err != nil {
		return nil, err
	}
	t.running.Go(func() {
		err := p.cmd.Wait()
		text := p.output()
		t.end(fmt.Errorf("%s ended (%w):\n%s", filepath.Base(program), err, text[max(len(text)-2000, 0):]))
	})
	return p, nil
}

func (p *process) output() []byte {
	text, _ := os.ReadFile(p.log) // a log that cannot be read says nothing
	return text
}

// said is a condition for [trial.await].
func (p *process) said(word string) func() bool {
	return func() bool { return bytes.Contains(p.output(), []byte(word)) }
}

// await returns once reached does, or the trial has ended.
func (t *trial) await(reached func() bool) error {
	for !reached() {
		select {
		case <-t.ctx.Done():
			return context.Cause(t.ctx)
		case <-time.After(25 * time.Millisecond):
		}
	}
	return nil
}

// usage is the user and system time of some processes together, and the highest peak memory among them.
type usage struct {
	cpu time.Duration
	rss uint64
}

// used reads /proc, since the peak that wait(2) reports includes the parent's.
func (t *trial) used(processes []*process) (u usage) {
	for _, p := range processes {
		proc, err := procfs.NewProc(p.cmd.Process.Pid)
		if err != nil {
			t.end(err)
			break
		}
		stat, statErr := proc.Stat()
		status, statusErr := proc.NewStatus()
		if err := errors.Join(statErr, statusErr); err != nil {
			t.end(err)
		}
		u.cpu += time.Duration(stat.CPUTime() * float64(time.Second))
		u.rss = max(u.rss, status.VmHWM)
	}
	return u
}

// freeAddresses returns n different loopback addresses that nothing listens on.
func freeAddresses(n int) (addresses []string, err error) {
	for range n {
		l, err := net.Listen("tcp", "127.0.0.1:0")
		if err != nil {
			return nil, err
		}
		defer l.Close()
		addresses = append(addresses, l.Addr().String())
	}
	return addresses, nil
}
