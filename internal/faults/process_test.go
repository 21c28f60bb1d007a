//go:build linux

package faults

import (
	"os"
	"os/exec"
	"path/filepath"
	"runtime/debug"
	"slices"
	"sync"
	"syscall"
	"testing"

	"github.com/emend/emend/internal/natstest"
)

// build compiles a main package of this module, or of one that it requires.
func build(t *testing.T, pkg string, race bool) string {
	t.Helper()
	program, args := filepath.Join(t.TempDir(), "program"), []string{"build", "-buildvcs=false"}
	if race {
		args = append(args, "-race")
	}
	if out, err := exec.Command("go", append(args, "-o", program, pkg)...).CombinedOutput(); err != nil {
		t.Fatalf("building %s: %v\n%s", pkg, err, out)
	}
	return program
}

func serverProgram(t *testing.T) string {
	if program := os.Getenv(natstest.ServerEnv); program != "" {
		return program
	}
	return build(t, "github.com/nats-io/nats-server/v2", false)
}

// emendProgram has the race detector if this test has.
func emendProgram(t *testing.T) string {
	info, _ := debug.ReadBuildInfo()
	return build(t, "github.com/emend/emend/cmd/emend", slices.Contains(info.Settings, debug.BuildSetting{Key: "-race", Value: "true"}))
}

// process is a program that can be started again and again, and ends with its test.
type process struct {
	t    *testing.T
	args []string
	log  *os.File

	mu     sync.Mutex
	cmd    *exec.Cmd
	exited chan struct{}
}

func newLog(t *testing.T, name string) *os.File {
	t.Helper()
	log, err := os.Create(filepath.Join(t.ArtifactDir(), name+".log"))
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() { log.Close() })
	return log
}

func startProcess(t *testing.T, name string, args ...string) *process {
	p := &process{t: t, args: args, log: newLog(t, name)}
	t.Cleanup(func() { p.end(syscall.SIGKILL) })
	p.start()
	return p
}

// start does nothing if the process runs, and otherwise reports true.
func (p *process) start() bool {
	p.mu.Lock()
	defer p.mu.Unlock()
	if p.cmd != nil {
		select {
		case <-p.exited:
		default:
			return false
		}
	}
	cmd, exited := exec.Command(p.args[0], p.args[1:]...), make(chan struct{})
	cmd.Stdout, cmd.Stderr = p.log, p.log
	cmd.Env = []string{}                                               // no NATS_URL, proxy or key of the caller's
	cmd.SysProcAttr = &syscall.SysProcAttr{Pdeathsig: syscall.SIGKILL} // a test that times out runs no cleanup
	if err := cmd.Start(); err != nil {
		p.t.Errorf("starting %s: %v", p.args[0], err)
		return false
	}
	p.cmd, p.exited = cmd, exited
	go func() {
		_ = cmd.Wait() // what matters is in the log
		close(exited)
	}()
	return true
}

// signal returns a channel that is closed once the process has exited.
func (p *process) signal(s syscall.Signal) <-chan struct{} {
	p.mu.Lock()
	defer p.mu.Unlock()
	_ = p.cmd.Process.Signal(s) // it may have exited
	return p.exited
}

func (p *process) end(s syscall.Signal) { <-p.signal(s) }

func (p *process) output() string {
	out, err := os.ReadFile(p.log.Name())
	if err != nil {
		p.t.Error(err)
	}
	return string(out)
}
