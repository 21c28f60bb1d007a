package main

import (
	"encoding/json"
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"strings"
	"testing"

	"github.com/emend/emend/internal/natstest"
	"github.com/emend/emend/internal/shareddata"
)

// benchSite has a model that says "yes" at once and keeps no record of its calls, and the task "answer".
func benchSite(b *testing.B) *site {
	model := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		_, _ = io.Copy(io.Discard, r.Body)
		fmt.Fprint(w, `{"choices":[{"message":{"content":"yes"},"finish_reason":"stop"}],"usage":{"prompt_tokens":60,"completion_tokens":1}}`)
	}))
	b.Cleanup(model.Close)
	s := newSite(b, "OPENAI_BASE_URL="+model.URL, "NATS_URL="+natstest.Start(b).URL)
	s.write("answer.yaml", answerTask+"budget: {tokens: 1000000}\n")
	return s
}

func (s *site) writeRows(name string, rows, size int) {
	var file strings.Builder
	input := strings.Repeat("Seven sheep stand in the field. ", size/32+1)[:size]
	for i := range rows {
		fmt.Fprintf(&file, "{\"id\":%d,\"input\":%q}\n", i, input)
	}
	s.write(name, file.String())
}

// timeCommand reports a whole process: its time, and rows a second unless rows is zero.
func timeCommand(b *testing.B, name string, s *site, rows int, args func(round int) []string) {
	b.Run(name, func(b *testing.B) {
		s, round := &site{t: b, dir: s.dir, env: s.env}, 0
		for b.Loop() {
			s.run(0, args(round)...)
			round++
		}
		if rows > 0 {
			b.ReportMetric(float64(rows*round)/b.Elapsed().Seconds(), "rows/s")
		}
	})
}

func always(args ...string) func(int) []string { return func(int) []string { return args } }

func BenchmarkStartUp(b *testing.B) {
	s := benchSite(b)
	timeCommand(b, "version", s, 0, always("version"))
	timeCommand(b, "demo", s, 0, always("demo"))
	for i, row := range shareddata.Rows[struct{ Schema json.RawMessage }](b, "data/schemas.jsonl")[:200] {
		s.write(fmt.Sprintf("tasks/%d.json", i), fmt.Sprintf(`{"name":"t%d","schema":%s}`, i, row.Schema))
	}
	s.write("many.yaml", "tasks: [tasks/*.json]")
	timeCommand(b, "check 1 task", s, 0, always("check", "tasks/0.json"))
	timeCommand(b, "check 200 tasks", s, 0, always("check", "--config", "many.yaml"))
}

func BenchmarkFiles(b *testing.B) {
	for _, file := range []struct{ rows, size int }{{1, 200}, {5000, 200}, {50_000, 200}, {20, 1 << 20}} {
		s, name := benchSite(b), fmt.Sprintf("%d rows of %d B", file.rows, file.size)
		s.writeRows("rows.jsonl", file.rows, file.size)
		run := func(round int) []string {
			return []string{"run", "--task", "answer.yaml", "--model", "m", "--state", fmt.Sprint("state", round), "-o", "out.jsonl", "rows.jsonl"}
		}
		timeCommand(b, "run "+name, s, file.rows, run)
		timeCommand(b, "resume "+name, s, file.rows, always(run(0)...))
		timeCommand(b, "submit "+name, s, file.rows, func(round int) []string { return []string{"submit", "--task", fmt.Sprint("t", round), "rows.jsonl"} })
	}
}

func BenchmarkReading(b *testing.B) {
	const rows = 50_000
	s := benchSite(b)
	s.writeRows("rows.jsonl", rows, 200)
	s.start("worker", "--task", "answer.yaml", "--model", "m", "--log-level", "error")
	s.run(0, "submit", "--task", "answer", "--wait", "-o", "out.jsonl", "rows.jsonl")
	timeCommand(b, "submit again", s, rows, always("submit", "--task", "answer", "rows.jsonl"))
	timeCommand(b, "get", s, 0, always("get", "answer", "7"))
	timeCommand(b, "status", s, 0, always("status"))
	timeCommand(b, "results", s, rows, always("results", "answer"))
	timeCommand(b, "stats", s, rows, always("stats"))
}
