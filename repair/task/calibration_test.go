package task_test

import (
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/go-json-experiment/json"

	"github.com/emend/emend/repair"
	"github.com/emend/emend/repair/task"
)

// calibratedLoader calibrates a task, and returns a function that loads other text in its place.
func calibratedLoader(t *testing.T, text string) func(string, task.Env) (*task.Task, error) {
	dir := t.TempDir()
	put := func(name string, data []byte) string {
		if err := os.WriteFile(filepath.Join(dir, name), data, 0o600); err != nil {
			t.Fatal(err)
		}
		return filepath.Join(dir, name)
	}
	load := func(text string, env task.Env) (*task.Task, error) {
		return task.Load(put("t.yaml", []byte(text)), env)
	}
	first, err := load(text, task.Env{Calibrating: true})
	if err != nil {
		t.Fatal(err)
	}
	data, err := json.Marshal(task.Calibration{Threshold: new(0.8), MaxWrong: 0.05, Basis: *first.Basis})
	if err != nil {
		t.Fatal(err)
	}
	put("c.json", data)
	put("empty.json", []byte("{}"))
	return load
}

func TestACalibrationIsStaleWhenWhatIsPublishedCanChange(t *testing.T) {
	load := calibratedLoader(t, "{name: t, labels: [a, b]}")
	for keys, want := range map[string]string{
		"name: t, labels: [a, b], confidence: {calibration: c.json}":                                  "",
		"name: t, labels: [a, b], confidence: {calibration: c.json}, flag: {sample: 0.5}":             "",
		"name: t, labels: [a, b], confidence: {calibration: c.json}, flag: {when: 'output == \"a\"'}": "flag.when changed",
		"name: t, labels: [a, c], confidence: {calibration: c.json}":                                  "labels changed",
		"name: t, labels: [a, b], confidence: {calibration: c.json, votes: 3}":                        "confidence changed",
		"name: u, labels: [a, b], confidence: {calibration: c.json}":                                  `for the task "t"`,
		"name: t, labels: [a, b], confidence: {calibration: c.json, min: 0.5}":                        "not both",
		"name: t, labels: [a, b], confidence: {calibration: empty.json}":                              "is no calibration",
	} {
		_, err := load("{"+keys+"}", task.Env{})
		if (err == nil) != (want == "") || !strings.Contains(fmt.Sprint(err), want) {
			t.Errorf("%s: got %v, want %q", keys, err, want)
		}
	}
}

func TestACalibratedTaskIsAuditedAndNamesNoFile(t *testing.T) {
	const text = "{name: t, labels: [a, b], confidence: {calibration: c.json}}"
	loaded, err := calibratedLoader(t, text)(text, task.Env{})
	if err != nil {
		t.Fatal(err)
	}
	var picked int
	for i := range 10000 {
		if loaded.Flag(t.Context(), &repair.Subject{Input: repair.Input{Text: fmt.Sprint(i)}}) == repair.AuditDetail {
			picked++
		}
	}
	if picked < 150 || picked > 250 {
		t.Errorf("%d of 10000 are audited", picked)
	}
	stored, _ := json.Marshal(&loaded.Definition)
	again, err := task.Parse("stored", stored, task.Env{})
	if err != nil || again.Version != loaded.Version || again.Confidence.Min != 0.8 || loaded.Confidence.Min != 0.8 {
		t.Errorf("%s: %v", stored, err)
	}
	if _, err := task.Parse("sent", []byte(text), task.Env{}); err == nil {
		t.Error("a task with no file of its own read one")
	}
}
