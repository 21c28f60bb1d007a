//go:build linux

package faults

import (
	"fmt"
	"os"
	"strings"
	"testing"
	"time"
)

// peakMemory is the most that the process has had resident, in MiB.
func (p *process) peakMemory() float64 {
	status, err := os.ReadFile(fmt.Sprintf("/proc/%d/status", p.cmd.Process.Pid))
	if err != nil {
		p.t.Fatal(err)
	}
	var kib float64
	_, line, _ := strings.Cut(string(status), "VmHWM:")
	if _, err := fmt.Sscan(line, &kib); err != nil {
		p.t.Fatal(err)
	}
	return kib / 1024
}

// cpuTime is what the process has used so far, in user and system mode.
func (p *process) cpuTime() time.Duration {
	stat, err := os.ReadFile(fmt.Sprintf("/proc/%d/stat", p.cmd.Process.Pid))
	if err != nil {
		p.t.Fatal(err)
	}
	const tick, userField = 10 * time.Millisecond, 13
	var user, system time.Duration
	if _, err := fmt.Sscan(strings.Join(strings.Fields(string(stat))[userField:], " "), &user, &system); err != nil {
		p.t.Fatal(err)
	}
	return (user + system) * tick
}

// One node, one worker, a provider that answers at once, and no faults.
func TestWorkerMemoryIsFlat(t *testing.T) {
	if os.Getenv(runEnv) != "memory" {
		t.Skip("set " + runEnv + " to memory")
	}
	const step, steps, growth = 100_000, 10, 1.25
	jobs := newJobs(*seed, step*steps)
	for i := range jobs {
		jobs[i].delay, jobs[i].large = 0, false
	}
	r := newRig(t, 1, &provider{jobs: jobs}, false)
	ctx, cancel := within(t.Context(), 25*time.Minute)
	defer cancel()
	var peaks []float64
	for done := step; done <= len(jobs); done += step {
		r.feed(ctx, jobs[done-step:done], func(*job) {})
		if !until(ctx, func() bool { return r.messages(ctx, r.store.Outcomes.Stream()) == done }) {
			t.Fatalf("gave up waiting for %d outcomes", done)
		}
		peaks = append(peaks, r.workers[0].peakMemory())
		t.Logf("%7d jobs: at most %.1f MiB resident", done, peaks[len(peaks)-1])
	}
	if peaks[steps-1] > growth*peaks[0] {
		t.Errorf("want the last peak within %v times the first", growth)
	}
}
