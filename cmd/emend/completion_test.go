package main

import (
	"strings"
	"testing"
)

func TestCompletion(t *testing.T) {
	s := newSite(t)
	s.write("emend.yaml", "models: [{name: fast, model: a}, {model: b}]\ntasks: [tasks/*.yaml]")
	s.write("other.yaml", "tasks: [tasks/2.yaml]")
	s.write("tasks/1.yaml", "{name: invoice, labels: [a, b], models: [fast]}")
	s.write("tasks/2.yaml", "{name: mood, labels: [a, b]}")
	s.write("tasks/3.yaml", "name: [broken")

	// The last word is cobra's directive: 0 files, 4 no files, 8 these extensions, 16 folders.
	for line, want := range map[string]string{
		"pause ":                      "invoice mood inline :4",
		"status in":                   "invoice inline :4",
		"pause --config other.yaml ":  "mood inline :4",
		"pause --config absent.yaml ": ":4",
		"forget mood ":                ":4",
		"review approve m":            "mood :4",
		"submit --task m":             "mood :4",
		"submit --task mood ":         ":0",
		"run --task ":                 "yaml yml json :8",
		"check ":                      "yaml yml json :8",
		"worker --model ":             "fast b :4",
		"worker --nats ":              ":4",
		"worker --log-level ":         "debug info warn error :4",
		"serve --data ":               ":16",
	} {
		out := s.run(0, strings.Split("__completeNoDesc "+line, " ")...).stdout.String()
		if got := strings.Join(strings.Fields(out), " "); got != want {
			t.Errorf("emend %s<Tab> = %q, want %q", line, got, want)
		}
	}
}
