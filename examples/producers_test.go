package examples_test

import (
	"errors"
	"fmt"
	"io"
	"net/http/httptest"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/emend/emend/consumer/wire"
	"github.com/emend/emend/repair/repairtest"
)

// tools is the folder that check.sh fills.
var tools = os.Getenv("EMEND_EXAMPLE_TOOLS")

func TestProducers(t *testing.T) {
	if tools == "" {
		t.Skip("needs Python, Node and the nats CLI: run examples/check.sh")
	}
	bin := t.TempDir()
	if out, err := exec.Command("go", "build", "-o", bin, "../cmd/emend").CombinedOutput(); err != nil {
		t.Fatalf("%v\n%s", err, out)
	}
	t.Setenv("PATH", strings.Join([]string{bin, filepath.Join(tools, "bin"), filepath.Join(tools, "venv", "bin"), os.Getenv("PATH")}, string(os.PathListSeparator)))
	t.Setenv("PYTHONDONTWRITEBYTECODE", "1")
	t.Run("python", testPython)
	t.Run("node", testNode)
	t.Run("curl and OpenAPI", testHTTP)
	t.Run("nats CLI", testCLI)
}

func testCLI(t *testing.T) {
	const value = `{"reasoning":"It is praise.","label":"positive","confidence":0.9}`
	r := newRig(t, func(repairtest.Call) repairtest.Turn { return repairtest.Turn{Text: value} })
	r.startWorker("--task", "tasks/sentiment.yaml")

	var outcomes int
	for _, block := range shellBlocks(t, "protocol.md", "### The nats CLI") {
		for line := range strings.Lines(r.start("sh", "-ec", block)()) {
			if o, err := wire.DecodeOutcome([]byte(line)); err == nil && o.ID == "review-1" && string(o.Value) == value {
				outcomes++
			}
		}
	}
	if outcomes != 2 {
		t.Errorf("the lines printed the result %d times, want once by its key and once through the durable consumer", outcomes)
	}
	r.wantCalls(1)
}

// shellBlocks returns the shell code in one section of a page of the docs.
func shellBlocks(t *testing.T, page, heading string) (blocks []string) {
	_, section, _ := strings.Cut(read(t, "../docs/"+page), heading+"\n")
	section, _, _ = strings.Cut(section, "\n## ")
	for _, match := range regexp.MustCompile("(?s)```sh\n(.*?)```").FindAllStringSubmatch(section, -1) {
		blocks = append(blocks, match[1])
	}
	return blocks
}

// startWorker runs `emend worker` on the model over HTTP, and returns once it takes jobs.
func (r *rig) startWorker(args ...string) {
	model := httptest.NewServer(r.model)
	r.t.Cleanup(model.Close)
	r.watchJobs()
	config := write(r.t, "emend.yaml", fmt.Sprintf("models: [{model: scripted, base_url: %q}]", model.URL))
	r.start("emend", append([]string{"worker", "--config", config}, args...)...)
	r.settle(r.store.Queue.Stream(), wire.InlineTask)
}

// start runs a program, and returns a function that waits for its success and gives its output.
func (r *rig) start(name string, args ...string) (output func() string) {
	r.t.Helper()
	stdout, wait := r.spawn(name, args...)
	return func() string {
		r.t.Helper()
		text, err := io.ReadAll(stdout)
		check(r.t, errors.Join(err, wait()))
		return string(text)
	}
}

// spawn starts a program that is killed with the test. It knows no server but the rig's, and no saved nats context.
func (r *rig) spawn(name string, args ...string) (stdout io.Reader, wait func() error) {
	r.t.Helper()
	cmd := exec.CommandContext(r.ctx, name, args...)
	cmd.Env = append(os.Environ(), "NATS_URL="+r.server.URL, "NATS_CONTEXT=", "XDG_CONFIG_HOME="+r.t.TempDir())
	cmd.Stderr, cmd.WaitDelay = r.t.Output(), time.Second
	stdout, err := cmd.StdoutPipe()
	check(r.t, errors.Join(err, cmd.Start()))
	wait = sync.OnceValue(cmd.Wait)
	r.t.Cleanup(func() {
		_ = cmd.Process.Kill()
		_ = wait()
	})
	return stdout, wait
}
