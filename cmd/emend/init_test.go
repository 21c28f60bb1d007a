package main

import (
	"os"
	"path/filepath"
	"regexp"
	"strings"
	"testing"

	"github.com/emend/emend/repair/repairtest"
)

func (s *site) content(name string) string {
	data, _ := os.ReadFile(filepath.Join(s.dir, name))
	return string(data)
}

func TestWhatInitWritesRunsAsItIs(t *testing.T) {
	for name, tt := range map[string]struct{ flags, sample, reply string }{
		"nothing": {"", "3 desk lamps", `{"customer":"Alex","product":"desk lamps","quantity":3}`},
		"labels":  {"--labels no,#1,007,a:b", "label is no", `{"label":"007"}`},
		"schema":  {"--schema s.json", `day: 2026-03-04\nkids day: 2026-03-04`, `{"day":"2026-03-04"}`},
	} {
		t.Run(name, func(t *testing.T) {
			model := repairtest.Script(repairtest.Turn{Text: tt.reply})
			s := newSite(t, "OPENAI_BASE_URL="+serveModel(t, model), "XDG_CACHE_HOME="+t.TempDir())
			s.write("s.json", `{"properties": {"day": {"format": "date"}, "kids": {"type": "array", "items": {"$ref": "#"}}}}`)
			said := s.run(0, strings.Fields("init first "+tt.flags)...).stderr.String()
			_, command, _ := strings.Cut(said, "  emend ")
			if out := s.run(0, strings.Fields(command)...).stdout.String(); !strings.Contains(out, `"first_try"`) {
				t.Errorf("%s gives %s", command, out)
			}
			if sample := s.content("first.jsonl"); !strings.Contains(sample, tt.sample) {
				t.Errorf("the sample is %s", sample)
			}
			for _, file := range []string{"first.yaml", "emend.yaml"} {
				schema := regexp.MustCompile(`^# yaml-language-server: \$schema=(.*)`).FindStringSubmatch(s.content(file))
				if schema == nil || !strings.Contains(s.content(schema[1]), `"$schema"`) {
					t.Errorf("%s names no schema that exists: %q", file, schema)
				}
			}

			shown := regexp.MustCompile(`(?m)^# (keep|learn):`)
			if keys := shown.FindAllString(s.content("first.yaml"), -1); len(keys) != 2 {
				t.Errorf("the task shows %q", keys)
			}
			s.write("first.yaml", shown.ReplaceAllString(s.content("first.yaml"), "$1:"))
			s.run(0, "check", "--strict")
		})
	}
}

func TestInitOverwritesNothing(t *testing.T) {
	s := newSite(t)
	s.write("emend.yaml", "concurrency: 3")
	s.write("mine.jsonl", "my jobs")
	s.write("empty.json", `{"total": "number"}`)
	for command, want := range map[string]string{
		"init mine":                  "mine.jsonl exists",
		"init emend":                 "the config's name",
		"init ../up":                 "no task name",
		"init a --schema empty.json": "empty.json: schema: it checks no key",
		"init a --labels x,x":        "labels",
		"init a --labels x":          "two or more",
	} {
		if said := s.run(exitUsage, strings.Fields(command)...).stderr.String(); !strings.Contains(said, want) {
			t.Errorf("%s says %q, want %q", command, said, want)
		}
	}
	if entries, _ := os.ReadDir(s.dir); len(entries) != 3 {
		t.Errorf("refusals have left %v", entries)
	}
	said := s.run(0, "init", "second").stderr.String()
	if !strings.Contains(said, "add second.yaml to `tasks`") || !strings.Contains(said, "--model gpt-4o-mini") {
		t.Errorf("beside a config with no models, init says %q", said)
	}
	if s.content("emend.yaml") != "concurrency: 3" || s.content("mine.jsonl") != "my jobs" {
		t.Error("a file has been overwritten")
	}
}
