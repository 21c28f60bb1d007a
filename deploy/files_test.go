// Package deploy_test holds the files here to each other and to emend. check.sh runs their own tools.
package deploy_test

import (
	"os"
	"os/exec"
	"regexp"
	"strconv"
	"strings"
	"testing"
	"time"

	"github.com/emend/emend/internal/config"
)

func must(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func read(t *testing.T, file string) string {
	t.Helper()
	text, err := os.ReadFile(file)
	must(t, err)
	return string(text)
}

// find returns the first group of each match in a file, of which there must be one at least.
func find(t *testing.T, file, pattern string) (found []string) {
	t.Helper()
	for _, m := range regexp.MustCompile(pattern).FindAllStringSubmatch(read(t, file), -1) {
		found = append(found, m[1])
	}
	if len(found) == 0 {
		t.Fatalf("%s has no %s", file, pattern)
	}
	return found
}

func TestNothingKillsAWorkerDuringItsGrace(t *testing.T) {
	cfg, err := config.Load("emend.yaml")
	must(t, err)
	for file, pattern := range map[string]string{
		"compose.yaml":           `(?m)^  stop_grace_period: (\d+)s`,
		"kubernetes/worker.yaml": `terminationGracePeriodSeconds: (\d+)`,
		"systemd/emend.service":  `TimeoutStopSec=(\d+)`,
	} {
		// After the grace a worker still hands back jobs and sends its spans.
		wait, err := time.ParseDuration(find(t, file, pattern)[0] + "s")
		if must(t, err); cfg.Grace == 0 || wait < time.Duration(cfg.Grace)+20*time.Second {
			t.Errorf("%s waits %v, and the grace is %v", file, wait, time.Duration(cfg.Grace))
		}
	}
}

func TestKEDAUsesTheTestedQueryAndAThresholdThatAWorkerCanPass(t *testing.T) {
	query := find(t, "kubernetes/keda.yaml", `query: (.+)`)[0]
	if tested := find(t, "prometheus/alerts_test.yaml", `&scale (.+)`)[0]; query != tested {
		t.Errorf("KEDA asks %s, and the test %s", query, tested)
	}
	cfg, err := config.Load("emend.yaml")
	must(t, err)
	if got := find(t, "kubernetes/keda.yaml", `threshold: "(\d+)"`)[0]; got != strconv.Itoa(cfg.Concurrency*3/4) {
		t.Errorf("the threshold is %s, and the concurrency %d", got, cfg.Concurrency)
	}
}

func TestEachAlertHasATestAndARowInTheRunbook(t *testing.T) {
	for _, alert := range find(t, "prometheus/alerts.yaml", `alert: (\w+)`) {
		find(t, "prometheus/alerts_test.yaml", `alertname: (`+alert+`)\n +exp_alerts`)
		find(t, "../docs/operations.md", "\\| `("+alert+")` \\|")
	}
}

func TestComposeMountsFilesThatExist(t *testing.T) {
	for _, path := range find(t, "compose.yaml", `- (\./[^:]+):`) {
		if _, err := os.Stat(path); err != nil {
			t.Error(err)
		}
	}
}

func TestTheImagesContextHasAllThatTheBuildNeeds(t *testing.T) {
	const module = "github.com/emend/emend/"
	packages, err := exec.Command("go", "list", "-deps", "../cmd/emend").Output()
	must(t, err)
	for pkg := range strings.FieldsSeq(string(packages)) {
		if dir, ours := strings.CutPrefix(pkg, module); ours {
			top, _, _ := strings.Cut(dir, "/")
			find(t, "../.dockerignore", `(?m)^!(`+top+`)$`)
		}
	}
}
