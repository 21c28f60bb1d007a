package main

import (
	"bytes"
	"cmp"
	"context"
	"crypto/sha256"
	"embed"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"strconv"
	"time"

	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"

	"github.com/emend/emend/consumer/wire"
	"github.com/emend/emend/internal/bench/workload"
)

var (
	//go:embed python/*.py
	drivers embed.FS

	//go:embed python/requirements.txt
	requirements []byte
)

// installPython returns an interpreter that has the pinned libraries. Its
// environment is kept in the user's cache, one for each set of pins.
func installPython(ctx context.Context) (string, error) {
	cache, err := os.UserCacheDir()
	if err != nil {
		return "", err
	}
	venv := filepath.Join(cache, "emend-bench", fmt.Sprintf("%.6x", sha256.Sum256(requirements)))
	python, pins := filepath.Join(venv, "bin", "python"), filepath.Join(venv, "requirements.txt")
	if _, err := os.Stat(python); err != nil {
		if err := command(ctx, "python3", "-m", "venv", venv); err != nil {
			return "", err
		}
	}
	if err := os.WriteFile(pins, requirements, 0o600); err != nil {
		return "", err
	}
	return python, command(ctx, python, "-m", "pip", "install", "--quiet", "--requirement", pins)
}

// fromFile drives a Python library. It has no queue, so it reads and writes
// files, and its imports are left out of its CPU time: both favour it.
func fromFile(library string) func(*trial) (time.Time, error) {
	return func(t *trial) (finished time.Time, err error) {
		var jobs []byte
		for n := range t.jobs {
			_, job := t.job(n)
			line, err := wire.Encode(job)
			if err != nil {
				return finished, err
			}
			jobs = append(append(jobs, line...), '\n')
		}
		files := map[string]string{"jobs.jsonl": string(jobs)}
		if err := errors.Join(os.CopyFS(t.dir, drivers), t.write(files)); err != nil {
			return finished, err
		}
		p, err := t.start(nil, t.program("python"), "python/driver.py", library, "--provider", t.providerURL+"/v1",
			"--instructions", workload.Instructions, "--in-flight", strconv.Itoa(t.inFlight),
			"jobs.jsonl", "results.jsonl")
		if err != nil {
			return finished, err
		}
		if err := t.await(p.said(`"finished"`)); err != nil {
			return finished, err
		}
		return t.readReport(p)
	}
}

// readReport judges the results of a driver, whose last line says what they took.
func (t *trial) readReport(p *process) (time.Time, error) {
	var report struct {
		Finished time.Time `json:"finished"`
		CPU      float64   `json:"cpu_seconds"`
	}
	said := p.output()
	if err := json.Unmarshal(said[bytes.LastIndexByte(said, '{'):], &report); err != nil {
		return time.Time{}, err
	}
	t.worker = usage{cpu: time.Duration(report.CPU * float64(time.Second)), rss: t.used([]*process{p}).rss}
	results, err := os.ReadFile(filepath.Join(t.dir, "results.jsonl"))
	for line := range bytes.Lines(results) {
		var result struct {
			ID    string         `json:"id"`
			Value jsontext.Value `json:"value"`
		}
		if err := json.Unmarshal(line, &result); err != nil {
			return time.Time{}, err
		}
		err = cmp.Or(err, t.judge(t.shape, result.ID, result.Value))
	}
	return report.Finished, err
}
