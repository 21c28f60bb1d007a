//go:build unix

package main

import (
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"slices"
	"strings"
	"syscall"
	"testing"

	"github.com/emend/emend/consumer/wire"
	"github.com/emend/emend/internal/natstest"
	"github.com/emend/emend/internal/store"
	"github.com/emend/emend/repair/repairtest"
)

// watchedWorker is a worker process with an HTTP listener and the task "mood".
type watchedWorker struct {
	*process
	site    *site
	broker  *natstest.Server
	store   *store.Store
	address string
}

func startWatchedWorker(t *testing.T, model *repairtest.Model, env ...string) *watchedWorker {
	w := &watchedWorker{broker: natstest.Start(t), address: natstest.FreeAddress(t)}
	w.site = newSite(t, append(env, "NATS_URL="+w.broker.URL, "OPENAI_BASE_URL="+serveModel(t, model))...)
	w.site.write("emend.yaml", "tasks: [mood.yaml]")
	w.site.write("mood.yaml", "{name: mood, labels: [good, bad]}")
	w.process = w.site.start("worker", "--model", "m", "--http", w.address)
	w.await(`"ready"`)
	w.store = w.broker.Store()
	return w
}

func (w *watchedWorker) enqueue(task, id, text string) {
	w.t.Helper()
	if err := w.store.Queue.Enqueue(w.t.Context(), task, &wire.Job{ID: wire.ID(id), Input: fmt.Appendf(nil, "%q", text)}); err != nil {
		w.t.Fatal(err)
	}
}

// awaitHTTP waits until a path answers with the status and all the texts.
func (w *watchedWorker) awaitHTTP(path string, status int, texts ...string) {
	w.t.Helper()
	for _, text := range texts {
		natstest.Eventually(w.t, fmt.Sprintf("%d and %q at %s", status, text, path), func() bool {
			resp, err := http.Get("http://" + w.address + path)
			if err != nil {
				w.t.Fatal(err)
			}
			defer resp.Body.Close()
			body, _ := io.ReadAll(resp.Body)
			return resp.StatusCode == status && strings.Contains(string(body), text)
		})
	}
}

func TestReadinessFollowsTheBroker(t *testing.T) {
	t.Parallel()
	w := startWatchedWorker(t, repairtest.Func(echo))
	w.awaitHTTP("/readyz", 200, "ok")
	w.awaitHTTP("/signin", 200, "<html")
	w.broker.Stop()
	w.awaitHTTP("/readyz", 503, "not connected")
	w.awaitHTTP("/healthz", 200, "ok")
	w.awaitHTTP("/metrics", 200, "emend_nats_connected 0", `emend_jobs_total{status="fallback",task="mood"} 0`)
	w.broker.Restart()
	w.awaitHTTP("/readyz", 200, "ok")
	w.awaitHTTP("/metrics", 200, "emend_queue_read 1")
}

func TestHTTPOutlastsTheDrain(t *testing.T) {
	t.Parallel()
	answer := make(chan struct{})
	w := startWatchedWorker(t, repairtest.Script(repairtest.Turn{Text: "good", Wait: answer}))
	w.enqueue("mood", "1", "text")
	w.awaitHTTP("/metrics", 200, `emend_calls_in_flight{model="m"} 1`)
	w.signal(syscall.SIGTERM)
	w.awaitHTTP("/readyz", 503, "draining")
	w.awaitHTTP("/healthz", 200, "ok")
	w.awaitHTTP("/metrics", 200, `emend_backlog_jobs{state="running",task="mood"} 1`)
	close(answer)
	if status := w.wait(); status != 0 {
		t.Errorf("exit status %d after the drain", status)
	}
	if _, err := w.store.Outcomes.Current(t.Context(), "mood", wire.Key("1")); err != nil {
		t.Errorf("the job in flight has no outcome: %v", err)
	}
}

func TestAHoldShowsInMetricsAndLeavesTheWorkerReady(t *testing.T) {
	t.Parallel()
	w := startWatchedWorker(t, repairtest.Script(repairtest.Turn{Status: 401}))
	w.enqueue("mood", "1", "text")
	w.awaitHTTP("/metrics", 200, `emend_holds{cause="bad_key",lasting="true",model="m",task="mood"} 1`, `emend_held{task="mood"} 1`)
	w.awaitHTTP("/readyz", 200, "ok")
}

func TestHangupReloadsTasks(t *testing.T) {
	t.Parallel()
	w := startWatchedWorker(t, repairtest.Func(echo))
	passed := 0
	passes := func(text string) {
		t.Helper()
		passed++
		w.enqueue("mood", fmt.Sprint(passed), text)
		w.awaitHTTP("/metrics", 200, fmt.Sprintf(`emend_jobs_total{status="first_try",task="mood"} %d`, passed))
	}

	w.site.write("mood.yaml", "{name: mood, labels: [calm, angry]}")
	w.site.write("topic.yaml", "{name: topic, labels: [sport, art]}")
	w.site.write("emend.yaml", "tasks: [mood.yaml, topic.yaml]")
	w.signal(syscall.SIGHUP)
	w.await("reloaded the task files")
	w.enqueue("topic", "1", "art")
	w.awaitHTTP("/metrics", 200, `emend_jobs_total{status="first_try",task="topic"} 1`)
	passes("calm")

	// One bad file keeps the good change beside it out too.
	w.site.write("mood.yaml", "{name: mood, labels: [up, down]}")
	for _, bad := range [][3]string{{"topic.yaml", "name: topic\nlables: [a]", "topic.yaml:2"}, {"emend.yaml", "taks: []", "emend.yaml:1"}} {
		w.site.write(bad[0], bad[1])
		w.signal(syscall.SIGHUP)
		w.await(bad[2])
		w.awaitHTTP("/metrics", 200, "emend_reload_failed 1")
		passes("calm")
	}

	w.site.write("emend.yaml", "tasks: [mood.yaml]")
	w.signal(syscall.SIGHUP)
	w.awaitHTTP("/metrics", 200, "emend_reload_failed 0")
	natstest.Eventually(t, "no worker for the removed task", func() bool {
		all, _ := w.store.Fleet.Status(t.Context())
		return slices.ContainsFunc(all, func(s store.TaskStatus) bool { return s.Task == "topic" && s.Workers == 0 })
	})
	w.enqueue("topic", "2", "art")
	passes("up")
	w.awaitHTTP("/metrics", 200, `emend_backlog_jobs{state="queued",task="topic"} 1`)
}

func TestAnUnusableHTTPAddressStopsTheStart(t *testing.T) {
	t.Parallel()
	taken := httptest.NewServer(http.NotFoundHandler())
	defer taken.Close()
	s := newSite(t, "OPENAI_BASE_URL="+taken.URL, "NATS_URL=nats://"+natstest.FreeAddress(t))
	for address, status := range map[string]int{taken.Listener.Addr().String(): exitFailed, "8080": exitUsage} {
		for _, command := range []string{"worker", "serve"} {
			if got := s.run(status, command, "--model", "m", "--http", address).stderr.String(); !strings.Contains(got, address) || strings.Contains(got, "NATS") {
				t.Errorf("%s --http %s says %q", command, address, got)
			}
		}
	}
}

func TestAReviewerWithoutATokenStopsTheStart(t *testing.T) {
	t.Parallel()
	s := newSite(t, "OPENAI_BASE_URL=http://"+natstest.FreeAddress(t), "NATS_URL=nats://"+natstest.FreeAddress(t))
	s.write("emend.yaml", "http: {listen: '127.0.0.1:0', reviewers: [{name: a, token_env: UNSET_TOKEN}]}")
	s.run(exitUsage, "worker", "--model", "m").await("UNSET_TOKEN")
}

func TestSpansAreSentBeforeExit(t *testing.T) {
	t.Parallel()
	var exports syncBuffer
	collector := httptest.NewServer(http.HandlerFunc(func(_ http.ResponseWriter, r *http.Request) { _, _ = io.Copy(&exports, r.Body) }))
	defer collector.Close()
	w := startWatchedWorker(t, repairtest.Func(echo), "OTEL_EXPORTER_OTLP_ENDPOINT="+collector.URL, "OTEL_BSP_SCHEDULE_DELAY=600000")
	w.enqueue("mood", "1", "good")
	w.awaitHTTP("/metrics", 200, `emend_jobs_total{status="first_try",task="mood"} 1`)
	w.signal(syscall.SIGTERM)
	w.wait()
	if got := exports.String(); !strings.Contains(got, "process mood") || !strings.Contains(got, "chat m") {
		t.Errorf("the collector got %q", got)
	}
}
