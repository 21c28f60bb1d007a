// Package installtest_test installs the last commit as a user would, outside the checkout.
package installtest_test

import (
	"bytes"
	"debug/elf"
	"errors"
	"net/http/httptest"
	"os"
	"os/exec"
	"path/filepath"
	"runtime"
	"strings"
	"testing"

	"github.com/emend/emend/internal/natstest"
	"github.com/emend/emend/repair/repairtest"
)

const module = "github.com/emend/emend"

func must(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

// run returns the output of a command that must succeed.
func run(t *testing.T, dir, program string, args ...string) string {
	t.Helper()
	var stderr bytes.Buffer
	cmd := exec.CommandContext(t.Context(), program, args...)
	cmd.Dir, cmd.Stderr = dir, &stderr
	out, err := cmd.Output()
	if err != nil {
		t.Fatalf("%s: %v\n%s%s", cmd, err, out, &stderr)
	}
	return string(out)
}

func wantText(t *testing.T, got string, wants ...string) {
	t.Helper()
	for _, want := range wants {
		if !strings.Contains(got, want) {
			t.Errorf("%s is not in:\n%s", want, got)
		}
	}
}

// serveModel has the environment name a model that gives these replies in turn.
func serveModel(t *testing.T, first, second string) {
	server := httptest.NewServer(repairtest.Script(repairtest.Turn{Text: first}, repairtest.Turn{Text: second}))
	t.Cleanup(server.Close)
	t.Setenv("OPENAI_BASE_URL", server.URL)
	t.Setenv("OPENAI_API_KEY", "")
}

func TestInstall(t *testing.T) {
	if os.Getenv("EMEND_TEST_INSTALL") == "" {
		t.Skip("set EMEND_TEST_INSTALL=1 to build and install emend, which takes minutes")
	}
	clone := t.TempDir()
	run(t, clone, "git", "clone", "file://"+strings.TrimSpace(run(t, ".", "git", "rev-parse", "--show-toplevel")), ".")
	t.Run("from an archive", func(t *testing.T) { fromArchive(t, clone) })
	t.Run("from a git URL", func(t *testing.T) {
		bin := t.TempDir()
		t.Setenv("GOBIN", bin)
		run(t, clone, "go", "install", "./cmd/emend")
		doesTheMainJob(t, filepath.Join(bin, "emend"))
	})
	t.Run("as a library", func(t *testing.T) { asLibrary(t, clone) })
}

func fromArchive(t *testing.T, clone string) {
	dist, name := t.TempDir(), "emend-v9.8.7-"+runtime.GOOS+"-"+runtime.GOARCH
	t.Setenv("VERSION", "v9.8.7")
	t.Setenv("DIST", dist)
	run(t, dist, filepath.Join(clone, "deploy/release.sh"), runtime.GOOS+"/"+runtime.GOARCH)
	wantText(t, run(t, dist, "sha256sum", "-c", "SHA256SUMS"), name+".tar.gz: OK")
	run(t, dist, "tar", "-xzf", name+".tar.gz")

	emend := filepath.Join(dist, name, "emend")
	if runtime.GOOS == "linux" {
		program, err := elf.Open(emend)
		must(t, err)
		defer program.Close()
		if program.Section(".interp") != nil {
			t.Error("the program is not static")
		}
	}
	wantText(t, run(t, dist, emend, "version"), "emend v9.8.7 ")
	run(t, filepath.Dir(emend), emend, "check", "--config", "deploy/emend.yaml", "examples/tasks/invoice.yaml")
	doesTheMainJob(t, emend)
}

func doesTheMainJob(t *testing.T, emend string) {
	dir := t.TempDir()
	wantText(t, run(t, dir, emend, "demo"), "repaired")
	serveModel(t, "perhaps", "good")
	must(t, errors.Join(
		os.WriteFile(filepath.Join(dir, "mood.yaml"), []byte("{name: mood, labels: [good, bad]}"), 0o600),
		os.WriteFile(filepath.Join(dir, "rows.csv"), []byte("id,input\n007,A fine day\n"), 0o600),
	))
	wantText(t, run(t, dir, emend, "run", "--task", "mood.yaml", "--model", "m", "rows.csv"), `"id":"007"`, `"status":"repaired"`, `"value":"good"`)
}

func asLibrary(t *testing.T, clone string) {
	dir := t.TempDir()
	must(t, os.CopyFS(dir, os.DirFS("testdata")))
	run(t, dir, "go", "mod", "init", "example.com/shop")
	run(t, dir, "go", "mod", "edit", "-require", module+"@v0.0.0", "-replace", module+"="+clone)
	run(t, dir, "go", "build", "-mod=mod", "-o", "bin/", "./...")

	deps := run(t, dir, "go", "list", "-deps", "./library")
	for _, heavy := range []string{"nats-io", "prometheus", "opentelemetry"} {
		if strings.Contains(deps, heavy) {
			t.Errorf("package repair brings in %s", heavy)
		}
	}
	serveModel(t, "perhaps", "good")
	wantText(t, run(t, dir, filepath.Join(dir, "bin/library")), `repaired "good"`)

	serveModel(t, `{"sku":"X-0"}`, `{"sku":"A-17"}`)
	wantText(t, run(t, dir, filepath.Join(dir, "bin/pipeline"), natstest.Start(t).URL), `repaired {"sku":"A-17"} after: no such product`)
}
