package api_test

import (
	"bytes"
	"encoding/json"
	"fmt"
	"io"
	"mime/multipart"
	"net/http"
	"net/url"
	"slices"
	"strings"
	"testing"

	"github.com/emend/emend/client"
	"github.com/emend/emend/consumer/wire"
	"github.com/emend/emend/internal/natstest"
)

func TestARepeatedIDIsTheSameJob(t *testing.T) {
	r := newRig(t)
	const job = `{"id": 7, "input": "one", "meta": {"price": 1.50}}`
	r.pause("count")
	first := r.post(202, "/api/jobs/count", "\uFEFF"+job)
	equal(t, "key", first.Key, wire.Key("7"))
	equal(t, "standing", r.post(202, "/api/jobs/count", job).Standing, "repeated")
	equal(t, "queued jobs", len(r.queued()), 1)
	equal(t, "hold", r.get(202, "/api/jobs/count/7?wait=1ms").Holds[0].Cause, "paused")

	r.server.Restart()
	r.resume("count")
	o := r.another(nil).get(200, first.header.Get("Location")+"&wait=1m")
	equal(t, "value", string(o.Value), `{"n":1}`)
	equal(t, "meta", string(o.Meta), `{"price":1.50}`)
	for _, wait := range []string{"", "?wait=1ns", "?wait=24h"} {
		equal(t, "status", r.post(200, "/api/jobs/count"+wait, job).Status, "first_try")
		equal(t, "id", r.get(200, "/api/jobs/count/"+first.Key+wait).ID, "7")
	}
	equal(t, "calls", len(r.model.Calls()), 1)
	r.post(200, "/api/jobs/count?again=true&wait=1m", job)
	equal(t, "calls after again", len(r.model.Calls()), 2)
}

func TestAnotherInputNeverGetsTheIDsValue(t *testing.T) {
	r := newRig(t)
	r.post(200, "/api/jobs/count?wait=1m", `{"id": "a", "input": "one"}`)
	conflict := r.post(409, "/api/jobs/count", `{"id": "a", "input": "two"}`)
	equal(t, "by ticket", r.get(200, conflict.header.Get("Location")+"&wait=1m").Reason, "id_conflict")
	equal(t, "by key", r.get(200, "/api/jobs/count/"+conflict.Key).Reason, "id_conflict")
	equal(t, "waited for", r.post(200, "/api/jobs/count?wait=1m", `{"id": "a", "input": "3"}`).Reason, "id_conflict")
	r.get(400, "/api/jobs/count/b?ticket="+conflict.Ticket)
}

func TestAnyTextIsAnID(t *testing.T) {
	r := newRig(t)
	for _, id := range []string{"a/b", "a//b/", "https://x/y?z#1", "..", "/", "50% +é😀", "a\nb", "*.>", wire.Key("x")} {
		job, _ := json.Marshal(map[string]string{"id": id, "input": id})
		r.post(202, "/api/jobs/count", string(job))
		escaped := url.PathEscape(id)
		equal(t, "escaped", r.get(200, "/api/jobs/count/"+escaped+"?wait=1m").ID, id)
		equal(t, "with its slashes", r.get(200, "/api/jobs/count/"+strings.ReplaceAll(escaped, "%2F", "/")).ID, id)
	}
}

func TestRefusalsNameTheCauseAndQueueNothing(t *testing.T) {
	r := newRig(t)
	r.pause("count")
	r.pause("inline")
	const good = `{"input": "x"}`
	tests := []struct {
		request, body string
		code          int
		cause         string
	}{
		{"POST jobs/cuont", good, 404, `unknown task "cuont"`},
		{"POST jobs/a.*", good, 404, "no task name"},
		{"GET jobs/cuont/1", "", 404, "unknown task"},
		{"GET results/cuont", "", 404, "unknown task"},
		{"GET results/count/1", "", 404, "no such path"},
		{"GET jobs/count", "", 405, "POST"},
		{"POST jobs/count", "", 400, "not valid JSON"},
		{"POST jobs/count", `[]`, 400, "JSON object"},
		{"POST jobs/count", `{"inptu": "x"}`, 400, `"inptu"`},
		{"POST jobs/count", `{"input": " "}`, 400, "empty"},
		{"POST jobs/count", "{\"input\": \"\xff\"}", 400, "UTF-8"},
		{"POST jobs/count", `{"input": "x", "budget": {"attempts": 99}}`, 400, "attempts"},
		{"POST jobs/count", `{"input": "x", "model": "other"}`, 400, "model"},
		{"POST jobs/count", `{"input": "x", "task": {"labels": ["a"]}}`, 400, `"inline"`},
		{"POST jobs/count", `{"input": "x", "after": 1}`, 400, "again=true"},
		{"POST jobs/count", `{"input": "x", "retry": {"action": "retry", "by": "me"}}`, 400, "reviewer"},
		{"POST jobs/count", `{"ref": {"object": "o", "bytes": 1}}`, 400, "ref"},
		{"POST jobs/count", `{"input": "x", "validator": {}}`, 400, "needs an id"},
		{"POST jobs/inline", good, 400, "definition"},
		{"POST jobs/inline", `{"input": "x", "task": {"schema": {"type": "text"}}}`, 400, "type"},
		{"POST jobs/count?wait=30", good, 400, "unit"},
		{"POST jobs/count?wait=-1s", good, 400, "wait"},
		{"POST jobs/count?timeout=1s", good, 400, `"timeout"`},
		{"POST jobs/count?again=1", good, 400, "again"},
		{"GET jobs/count/%FF", "", 400, "UTF-8"},
		{"GET jobs/count/1?ticket=x", "", 400, "ticket"},
		{"GET results/count?after=x", "", 400, "after"},
		{"GET results/count?after=99&wait=1m", "", 400, "beyond"},
		{"GET results/count?limit=1001", "", 400, "limit"},
		{"POST bulk/count", `{"jobs": [` + good + `, {}]}`, 400, "bad job 2 of 2"},
		{"POST bulk/count", `{"jobs": [` + strings.Repeat(good+",", 1000) + good + `]}`, 400, "1000"},
		{"POST bulk/count", `{"jobs": [`, 400, "not valid JSON"},
		{"GET checks/checked", "", 403, "validates: [checked]"},
		{"POST verdicts/emend.results.count.x", `{"problems": []}`, 404, "id of a check"},
		{"POST verdicts/" + wire.Key(""), `{}`, 400, "problems"},
	}
	for _, tt := range tests {
		method, path, _ := strings.Cut(tt.request, " ")
		a := r.send(method, "/api/"+path, strings.NewReader(tt.body))
		if a.code != tt.code || !strings.Contains(a.Error, tt.cause) {
			t.Errorf("%s %.60s: got %d %q, want %d with %q", tt.request, tt.body, a.code, a.Error, tt.code, tt.cause)
		}
	}
	for _, credentials := range []string{"", "Bearer ", "Bearer " + token + "x", "Basic " + token} {
		r.want(401, r.send("POST", "/api/jobs/count", strings.NewReader(good), "Authorization", credentials))
	}
	r.want(415, r.send("POST", "/api/jobs/count", strings.NewReader(good), "Content-Encoding", "gzip"))
	ofUnknownLength := io.MultiReader(bytes.NewReader(make([]byte, wire.MaxJobBytes+1)))
	r.want(413, r.send("POST", "/api/jobs/count", ofUnknownLength))
	tooLong := bytes.NewReader(make([]byte, wire.MaxJobBytes+1))
	r.want(413, r.send("POST", "/api/jobs/count", tooLong, "Expect", "100-continue"))
	equal(t, "queued jobs", len(r.queued()), 0)
}

func TestAFormIsTheSameJobAsItsJSON(t *testing.T) {
	r := newRig(t)
	r.pause("count")
	var body bytes.Buffer
	form := multipart.NewWriter(&body)
	must(t, form.WriteField("id", "007"))
	must(t, form.WriteField("input", `{"this is": "text"}`))
	must(t, form.WriteField("meta", `{"row": 1}`))
	for _, name := range []string{"b é.pdf", "a.txt"} {
		file, _ := form.CreateFormFile("file", name)
		_, _ = file.Write([]byte("\xff\x00\r\n"))
	}
	must(t, form.Close())
	post := func(body []byte) answer {
		return r.send("POST", "/api/jobs/count", bytes.NewReader(body), "Content-Type", form.FormDataContentType())
	}
	r.want(400, post(body.Bytes()[:body.Len()-20]))
	r.want(400, post(bytes.Replace(body.Bytes(), []byte(`"row"`), []byte("row"), 1)))
	r.want(400, post(bytes.Replace(body.Bytes(), []byte(`"meta"`), []byte(`"mate"`), 1)))
	r.want(202, post(body.Bytes()))
	same := r.post(202, "/api/jobs/count", `{"id": "007", "input": "{\"this is\": \"text\"}",
		"files": [{"name": "b é.pdf", "data": "/wANCg=="}, {"name": "a.txt", "data": "/wANCg=="}]}`)
	equal(t, "standing", same.Standing, "repeated")
	equal(t, "meta", string(r.queued()[0].Meta), `{"row":1}`)
}

func TestACursorGivesEachResultOnce(t *testing.T) {
	r := newRig(t)
	equal(t, "next", r.get(200, "/api/results/count?wait=1ms").Next, "0")
	jobs := []string{`{"id": "fallback", "input": "x", "budget": {"tokens": 1}}`}
	var want, got []string
	for i := range 7 {
		meta := strings.Repeat("m", i/6*(2<<20)) // the last goes through the object store
		jobs = append(jobs, fmt.Sprintf(`{"id": %d, "input": "job %[1]d", "meta": %q}`, i, meta))
		want = append(want, fmt.Sprint(i))
	}
	equal(t, "receipts", len(r.post(202, "/api/bulk/count", `{"jobs": [`+strings.Join(jobs, ",")+`]}`).Jobs), 8)
	var next string
	for len(got) < len(want) {
		page := r.get(200, "/api/results/count?limit=3&wait=1m&after="+next)
		for _, result := range page.Results {
			got = append(got, result.ID)
			next = result.Cursor
		}
		equal(t, "next", page.Next, next)
	}
	slices.Sort(got)
	equal(t, "ids", fmt.Sprint(got), fmt.Sprint(want))
	last := r.get(200, "/api/results/count?after="+next)
	equal(t, "results after the last", len(last.Results), 0)
	equal(t, "next after the last", last.Next, next)
}

func TestACancelledJobIsGone(t *testing.T) {
	r := newRig(t)
	r.pause("count")
	receipt := r.post(202, "/api/jobs/count", `{"input": "x"}`)
	jobs, err := natstest.JetStream(r.store).Stream(t.Context(), r.store.Queue.Stream())
	must(t, err)
	must(t, jobs.Purge(t.Context()))
	r.get(410, receipt.header.Get("Location")+"&wait=1m")
}

func TestAFullQueueAsksToTryLater(t *testing.T) {
	r := newRig(t)
	r.pause("count")
	js := natstest.JetStream(r.store)
	jobs, err := js.Stream(t.Context(), r.store.Queue.Stream())
	must(t, err)
	config := jobs.CachedInfo().Config
	config.MaxMsgs = 1
	_, err = js.UpdateStream(t.Context(), config)
	must(t, err)
	r.post(202, "/api/jobs/count", `{"input": "x"}`)
	equal(t, "Retry-After", r.post(429, "/api/jobs/count", `{"input": "y"}`).header.Get("Retry-After"), "1")
}

func TestStoppingEndsWaits(t *testing.T) {
	r := newRig(t)
	r.pause("count")
	answers := make(chan answer, 1)
	go func() { answers <- r.send("POST", "/api/jobs/count?wait=1m", strings.NewReader(`{"input": "x"}`)) }()
	natstest.Eventually(t, "the job to be queued", func() bool { return len(r.queued()) == 1 })
	r.stop()
	r.want(202, <-answers)
	r.post(http.StatusServiceUnavailable, "/api/jobs/count", `{"input": "y"}`)
}

// BenchmarkJob has one job at a time go through the Go client, and through the API.
func BenchmarkJob(b *testing.B) {
	for _, size := range []int{100, 100_000} {
		text := strings.Repeat("word ", size/5)
		var n int
		job := func() wire.Job {
			n++
			return wire.Job{Input: wire.Text(fmt.Sprint(n, text))}
		}
		b.Run(fmt.Sprint("client/", size), func(b *testing.B) {
			r := newRig(b)
			c, err := client.New(b.Context(), r.server.Connect(), wire.Layout{})
			must(b, err)
			for b.Loop() {
				ticket, err := c.Submit(b.Context(), "count", job())
				must(b, err)
				_, err = c.Wait(b.Context(), ticket)
				must(b, err)
			}
		})
		b.Run(fmt.Sprint("http/", size), func(b *testing.B) {
			r := newRig(b)
			for b.Loop() {
				body, _ := wire.Encode(new(job()))
				r.post(200, "/api/jobs/count?wait=1m", string(body))
			}
		})
	}
}
