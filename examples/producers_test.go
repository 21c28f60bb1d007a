package examples_test

import (
	"bufio"
	"errors"
	"fmt"
	"io"
	"net/http/httptest"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/emend/emend/consumer/wire"
	"github.com/emend/emend/internal/natstest"
	"github.com/emend/emend/internal/store"
	"github.com/emend/emend/repair"
	"github.com/emend/emend/repair/repairtest"
)

// tools is the folder that check.sh fills.
var tools = os.Getenv("EMEND_EXAMPLE_TOOLS")

// awkward has the characters on which JSON encoders differ, and so might fingerprints.
const awkward = "<é😀\u2028\x7f\x01\b\t\\\"/&>"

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
	t.Run("nats CLI", testCLI)
}

func testPython(t *testing.T) {
	// The total is exact only in decimals: as floats these lines make 129.29999999999998.
	const reply = `{"vendor":"Harbour Print Works","iban":"%s","lines":[{"description":"Flyers, 500","amount":120.10},{"description":"Delivery","amount":9.20}],"total":129.30}`
	const want = ` repaired {"vendor":"Harbour Print Works","iban":"GB82WEST12345698765432","lines":[{"description":"Flyers, 500","amount":"120.10"},{"description":"Delivery","amount":"9.20"}],"total":"129.30"}` + "\n"
	r := newRig(t, repairedBy("the check digits do not match", fmt.Sprintf(reply, "GB82WEST12345698765423"), fmt.Sprintf(reply, "GB82WEST12345698765432")))
	definition := r.start("python", "python/main.py", "task")()
	mustFit(t, "task", []byte(definition))
	r.startWorker("--task", write(t, "invoice.json", definition))
	ask := func(file string) func() string { return r.start("python", "python/main.py", "ask", file) }

	// The first reply is paid for, and has to wait: the validator starts only once the worker reports it down.
	file := write(t, "invoice.txt", read(t, "python/invoice.txt")+awkward)
	asked := ask(file)
	natstest.Eventually(t, "the job to be held", func() bool {
		status, _ := r.store.Fleet.Status(r.ctx)
		return slices.ContainsFunc(status, func(s store.TaskStatus) bool { return len(s.Holds) == 1 && s.Holds[0].Cause == "check_down" })
	})
	r.wantCalls(1)
	r.start("python", "python/main.py", "validate")
	r.wantOutput(asked(), file+want)
	if o := r.outcome("invoice", file); o.Attempts != 2 || o.History[0].Problems[0].Check != repair.CheckRemote || o.History[0].Problems[0].Path != "/iban" {
		t.Errorf("want one repair, caused by the validator at /iban: %+v", o.History)
	}
	r.wantOutput(r.firstLine("python", "python/main.py", "results"), file+want)
	r.wantRepeatsTold(file, want, ask)

	document := strings.Repeat(awkward+" 1 2 3 ", 100_000)
	large := write(t, "large.txt", document)
	r.wantOutput(ask(large)(), large+" fallback tokens: "+r.outcome("invoice", large).Detail)
	if r.outcome("invoice", large).Job.Document().Text != document {
		t.Error("the large job did not arrive whole")
	}
	r.wantCalls(2)
}

func testNode(t *testing.T) {
	const reply = `{"summary":"Checkout fails","priority":"%s","contact":"ops@example.com"}`
	right := fmt.Sprintf(reply, "high")
	r := newRig(t, repairedBy("an outage has the priority high", fmt.Sprintf(reply, "low"), right))
	r.startWorker()
	ask := func(file string) func() string {
		return r.start("node", filepath.Join(tools, "node", "build", "main.js"), file)
	}

	file, want := write(t, "ticket.txt", read(t, "node/ticket.txt")+awkward), " repaired "+right+"\n"
	r.wantOutput(ask(file)(), file+want)
	r.wantRepeatsTold(file, want, ask)

	// This job just fits a message, so its fallback, which holds it, does not.
	large := write(t, "large.txt", strings.Repeat("1 ", int(r.store.Conn().MaxPayload())/2-1000))
	r.wantOutput(ask(large)(), large+" fallback tokens: "+r.outcome("inline", large).Detail)
	r.wantCalls(2)
}

func testCLI(t *testing.T) {
	const value = `{"reasoning":"It is praise.","label":"positive","confidence":0.9}`
	r := newRig(t, func(repairtest.Call) repairtest.Turn { return repairtest.Turn{Text: value} })
	r.startWorker("--task", "tasks/sentiment.yaml")
	_, section, _ := strings.Cut(read(t, "../docs/producers.md"), "\n## The nats CLI\n")
	section, _, _ = strings.Cut(section, "\n## ")

	var outcomes int
	for _, block := range regexp.MustCompile("(?s)```sh\n(.*?)```").FindAllStringSubmatch(section, -1) {
		for line := range strings.Lines(r.start("sh", "-ec", block[1])()) {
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

// repairedBy gives the wrong reply until it is told of the problem.
func repairedBy(problem, wrong, right string) func(repairtest.Call) repairtest.Turn {
	return func(c repairtest.Call) repairtest.Turn {
		if len(c.Messages) > 2 && strings.Contains(c.Messages[len(c.Messages)-1].Text, problem) {
			return repairtest.Turn{Text: right}
		}
		return repairtest.Turn{Text: wrong}
	}
}

// wantRepeatsTold asks again under a file's id: with its input, and twice with another.
func (r *rig) wantRepeatsTold(file, want string, ask func(string) func() string) {
	r.t.Helper()
	r.wantOutput(ask(file)(), file+want)
	check(r.t, os.WriteFile(file, []byte("Another text."), 0o600))
	for range 2 {
		r.wantOutput(ask(file)(), file+" fallback id_conflict: ")
	}
}

func (r *rig) wantOutput(got, prefix string) {
	r.t.Helper()
	if !strings.HasPrefix(got, prefix) {
		r.t.Errorf("got output\n%s\nwant\n%s", got, prefix)
	}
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

// firstLine returns the start of the output of a program that does not end by itself.
func (r *rig) firstLine(name string, args ...string) string {
	r.t.Helper()
	stdout, _ := r.spawn(name, args...)
	line, err := bufio.NewReader(stdout).ReadString('\n')
	check(r.t, err)
	return line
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
