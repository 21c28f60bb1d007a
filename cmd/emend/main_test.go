package main

import (
	"bytes"
	"errors"
	"net/http/httptest"
	"os"
	"os/exec"
	"path/filepath"
	"strconv"
	"strings"
	"sync"
	"testing"

	"github.com/rogpeppe/go-internal/testscript"

	"github.com/emend/emend/internal/natstest"
	"github.com/emend/emend/repair/repairtest"
)

// TestMain puts this test binary on the PATH as "emend".
func TestMain(m *testing.M) {
	for _, name := range []string{"NATS_URL", "OPENAI_BASE_URL", "OPENAI_API_KEY"} {
		if filepath.Base(os.Args[0]) != "emend" {
			os.Unsetenv(name)
		}
	}
	testscript.Main(m, map[string]func(){"emend": main})
}

// TestScripts runs the stories in testdata/script. They have $EXAMPLES, and these commands:
//
//	exits N PROGRAM ARG…   like exec, with that exit status
//	broker                 starts a NATS server, and sets $NATS_URL
//	model                  starts a model that replies with its input, and sets $OPENAI_BASE_URL
func TestScripts(t *testing.T) {
	examples, err := filepath.Abs("../../examples")
	if err != nil {
		t.Fatal(err)
	}
	testscript.Run(t, testscript.Params{
		Dir:   "testdata/script",
		Setup: func(e *testscript.Env) error { e.Setenv("EXAMPLES", examples); return nil },
		Cmds: map[string]func(*testscript.TestScript, bool, []string){
			"exits": func(ts *testscript.TestScript, _ bool, args []string) {
				if got := exitStatus(ts.Exec(args[1], args[2:]...)); strconv.Itoa(got) != args[0] {
					ts.Fatalf("exit status %d, want %s", got, args[0])
				}
			},
			"broker": func(ts *testscript.TestScript, _ bool, _ []string) { ts.Setenv("NATS_URL", natstest.Start(t).URL) },
			"model": func(ts *testscript.TestScript, _ bool, _ []string) {
				ts.Setenv("OPENAI_BASE_URL", serveModel(t, repairtest.Func(echo)))
			},
		},
	})
}

// echo replies with the document, so that a job's input scripts its reply.
func echo(c repairtest.Call) repairtest.Turn { return repairtest.Turn{Text: c.Input()} }

// serveModel returns the base URL of a scripted model.
func serveModel(t testing.TB, m *repairtest.Model) string {
	server := httptest.NewServer(m)
	t.Cleanup(func() {
		server.CloseClientConnections()
		server.Close()
	})
	return server.URL + "/v1"
}

func exitStatus(err error) int {
	if e, ok := errors.AsType[*exec.ExitError](err); ok {
		return e.ExitCode()
	} else if err != nil {
		return -1
	}
	return 0
}

// site is a folder and an environment in which a test runs emend as real processes.
type site struct {
	t   testing.TB
	dir string
	env []string
}

// newSite takes variables as "NAME=value".
func newSite(t testing.TB, env ...string) *site {
	return &site{t: t, dir: t.TempDir(), env: append([]string{"XDG_CONFIG_HOME=" + t.TempDir()}, env...)}
}

// write makes a file in the site's folder.
func (s *site) write(name, content string) {
	s.t.Helper()
	path := filepath.Join(s.dir, name)
	if err := errors.Join(os.MkdirAll(filepath.Dir(path), 0o700), os.WriteFile(path, []byte(content), 0o600)); err != nil {
		s.t.Fatal(err)
	}
}

// process is a running emend. It is killed with its test.
type process struct {
	*exec.Cmd
	t              testing.TB
	stdout, stderr syncBuffer

	// wait returns the exit status.
	wait func() int
}

func (s *site) start(args ...string) *process {
	s.t.Helper()
	p := &process{Cmd: exec.Command("emend", args...), t: s.t}
	p.Dir, p.Env, p.Stdout, p.Stderr = s.dir, append(os.Environ(), s.env...), &p.stdout, &p.stderr
	if err := p.Start(); err != nil {
		s.t.Fatal(err)
	}
	p.wait = sync.OnceValue(func() int { return exitStatus(p.Wait()) })
	s.t.Cleanup(func() {
		_ = p.Process.Kill()
		if p.wait(); s.t.Failed() {
			s.t.Logf("emend %s:\n%.5000s", strings.Join(args, " "), p.stderr.String())
		}
	})
	return p
}

// run waits for a command to exit with the given status.
func (s *site) run(status int, args ...string) *process {
	s.t.Helper()
	p := s.start(args...)
	if got := p.wait(); got != status {
		s.t.Fatalf("emend %s: exit status %d, want %d", strings.Join(args, " "), got, status)
	}
	return p
}

// await returns once the process has written text to stderr.
func (p *process) await(text string) {
	p.t.Helper()
	natstest.Eventually(p.t, strconv.Quote(text)+" on stderr", func() bool { return strings.Contains(p.stderr.String(), text) })
}

func (p *process) signal(sig os.Signal) {
	p.t.Helper()
	if err := p.Process.Signal(sig); err != nil {
		p.t.Fatal(err)
	}
}

type syncBuffer struct {
	mu  sync.Mutex
	buf bytes.Buffer
}

func (b *syncBuffer) Write(p []byte) (int, error) {
	b.mu.Lock()
	defer b.mu.Unlock()
	return b.buf.Write(p)
}

func (b *syncBuffer) String() string {
	b.mu.Lock()
	defer b.mu.Unlock()
	return b.buf.String()
}
