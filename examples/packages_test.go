package examples_test

import (
	"context"
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"net/http/httputil"
	"net/url"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"github.com/emend/emend/internal/natstest"
	"github.com/emend/emend/repair/repairtest"
)

func testPython(t *testing.T) {
	s := startServe(t)
	tests := s.command("python", "-W", "error", absolute(t, "../client/python/tests/test_client.py"))
	tests.Env = append(tests.Env, "PYTHONPATH="+filepath.Join(tools, "built", "python"))
	s.wantOutput(tests, "\nOK\n")
	for _, from := range []string{"built", "git"} {
		example := s.command("python", absolute(t, "python/main.py"))
		example.Env = append(example.Env, "PYTHONPATH="+filepath.Join(tools, from, "python"))
		s.wantOutput(example, "guest='Lee' arrives=datetime.date(2091, 6, 9)")
	}
}

func testNode(t *testing.T) {
	s := startServe(t)
	s.wantOutput(s.command("node", "--test-reporter=tap", filepath.Join(tools, "built", "client.test.js")), "# fail 0")
	for _, from := range []string{"built", "git"} {
		s.wantOutput(s.command("node", filepath.Join(tools, from, "main.mjs")), "Lee 2091-06-09")
	}
}

func testHTTP(t *testing.T) {
	s := startServe(t)
	check(t, os.WriteFile(filepath.Join(s.dir, "review.txt"), []byte("It is lovely."), 0o600))
	out := s.wantOutput(s.command("sh", "-ec", shellBlocks(t, "producers.md", "## The HTTP API")[1]), `"next"`)
	if results := strings.Count(out, `"status":"first_try"`); results != 4 {
		t.Errorf("the curl lines printed %d results, want 4:\n%s", results, out)
	}
	s.wantOutput(s.command("schemathesis", "--config-file", absolute(t, "schemathesis.toml"),
		"run", absolute(t, "../docs/schemas/openapi.yaml"), "--url", s.url), "Tested: 6")
}

var scripted = regexp.MustCompile(`\nreply (.*)\nif told (.*)\nreply (.*)`)

// followScript gives the first reply that an input names, or the second once it is told the words between them.
func followScript(c repairtest.Call) repairtest.Turn {
	script := scripted.FindStringSubmatch(c.Text())
	switch {
	case script != nil && script[2] != "" && strings.Count(c.Text(), script[2]) > 1:
		return repairtest.Turn{Text: script[3]}
	case script != nil:
		return repairtest.Turn{Text: script[1]}
	case strings.Contains(c.Text(), "should be in the future"):
		return repairtest.Turn{Text: `{"guest": "Lee", "arrives": "2091-06-09"}`}
	case strings.Contains(c.Text(), "Lee booked"):
		return repairtest.Turn{Text: `{"guest": "Lee", "arrives": "2021-05-03"}`}
	}
	return repairtest.Turn{Text: `{"reasoning":"It is praise.","label":"positive","confidence":0.9}`}
}

// serving is an `emend serve` with a scripted model, and what programs need to find it.
type serving struct {
	t        *testing.T
	ctx      context.Context
	dir, url string
	env      []string
}

func startServe(t *testing.T) *serving {
	ctx, cancel := context.WithTimeout(context.Background(), 5*time.Minute)
	model := httptest.NewServer(repairtest.Func(followScript))
	t.Cleanup(model.Close)
	address := natstest.FreeAddress(t)
	s := &serving{t: t, ctx: ctx, dir: t.TempDir(), url: "http://" + address}
	s.env = append(os.Environ(), "XDG_CONFIG_HOME="+s.dir, "NATS_URL="+natstest.FreeAddress(t), "NO_PROXY=127.0.0.1",
		"no_proxy=127.0.0.1", "OPENAI_BASE_URL="+model.URL, "EMEND_URL="+s.url, "EMEND_FLAKY_URL="+flakyProxy(t, s.url))

	args := []string{"serve", "--model", "scripted", "--http", address, "--log-level", "error"}
	args = append(args, "--task", absolute(t, "tasks/sentiment.yaml"))
	for _, name := range []string{"count", "feed", "held", "judged", "judged-too"} {
		definition := "name: " + name + "\nschema: {type: object, required: [n], properties: {n: {type: integer}}}\n"
		if strings.HasPrefix(name, "judged") {
			definition += "remote: [{subject: validators." + name + "}]"
		}
		args = append(args, "--task", write(t, name+".yaml", definition))
	}
	serve := s.command("emend", args...)
	serve.Stderr = t.Output()
	check(t, serve.Start())
	t.Cleanup(func() {
		cancel()
		_ = serve.Wait()
	})
	s.await("/readyz", "^ok")
	check(t, s.command("emend", "pause", "held").Run())
	s.await("/metrics", `cause="paused".*task="held"} [1-9]`)
	token, err := s.command("emend", "token", "--producer").Output()
	check(t, err)
	s.env = append(s.env, "EMEND_TOKEN="+strings.TrimSpace(string(token)))
	return s
}

// await waits until the text at a path matches a pattern.
func (s *serving) await(path, pattern string) {
	want := regexp.MustCompile(pattern)
	natstest.Eventually(s.t, pattern+" at "+path, func() bool {
		response, err := http.Get(s.url + path)
		if err != nil {
			return false
		}
		defer response.Body.Close()
		text, _ := io.ReadAll(response.Body)
		return want.Match(text)
	})
}

// flakyProxy refuses its first request, and loses the answer to its third, which the server has carried out.
func flakyProxy(t *testing.T, target string) string {
	to, err := url.Parse(target)
	check(t, err)
	proxy := httputil.NewSingleHostReverseProxy(to)
	var requests atomic.Int64
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		switch requests.Add(1) {
		case 1:
			_, _ = io.Copy(io.Discard, r.Body)
			http.Error(w, "no backend", http.StatusBadGateway)
		case 3:
			proxy.ServeHTTP(httptest.NewRecorder(), r)
			panic(http.ErrAbortHandler)
		default:
			proxy.ServeHTTP(w, r)
		}
	}))
	t.Cleanup(server.Close)
	return server.URL
}

func (s *serving) command(name string, args ...string) *exec.Cmd {
	cmd := exec.CommandContext(s.ctx, name, args...)
	cmd.Dir = s.dir
	cmd.Env = append([]string(nil), s.env...)
	cmd.WaitDelay = time.Second
	return cmd
}

func (s *serving) wantOutput(cmd *exec.Cmd, want string) string {
	s.t.Helper()
	out, err := cmd.CombinedOutput()
	report := fmt.Sprintf("%s: %v\n%s", cmd, err, out)
	if err != nil || !strings.Contains(string(out), want) {
		s.t.Errorf("want %q from %s", want, report)
	} else {
		s.t.Log(report)
	}
	return string(out)
}

func absolute(t *testing.T, path string) string {
	path, err := filepath.Abs(path)
	check(t, err)
	return path
}
