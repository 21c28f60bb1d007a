package deploy_test

import (
	"bytes"
	"errors"
	"fmt"
	"io"
	"net"
	"net/http"
	"net/http/httptest"
	"net/url"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"strconv"
	"strings"
	"testing"

	"github.com/nats-io/nats.go"

	"github.com/emend/emend/consumer/wire"
	"github.com/emend/emend/internal/natstest"
	"github.com/emend/emend/internal/store"
	"github.com/emend/emend/repair/repairtest"
)

const token = "12ab-token-that-looks-like-a-number"

// start runs a program until the test ends.
func start(t *testing.T, env []string, program string, args ...string) *exec.Cmd {
	var output bytes.Buffer
	cmd := exec.CommandContext(t.Context(), program, args...)
	cmd.Env, cmd.Stdout, cmd.Stderr = append(os.Environ(), env...), &output, &output
	must(t, cmd.Start())
	t.Cleanup(func() {
		if _ = cmd.Wait(); t.Failed() {
			t.Logf("%s:\n%.4000s", program, &output)
		}
	})
	return cmd
}

// adapt copies a shipped file into dir, with what matches pattern replaced.
func adapt(t *testing.T, dir, file, pattern, with string) string {
	path := filepath.Join(dir, filepath.Base(file))
	must(t, os.WriteFile(path, []byte(regexp.MustCompile(pattern).ReplaceAllLiteralString(read(t, file), with)), 0o600))
	return path
}

// startCluster runs three nodes from the shipped files, and returns their URLs.
func startCluster(t *testing.T) (nodes []*exec.Cmd, urls []string) {
	var listens, routes []string
	for i := range 3 {
		listens = append(listens, natstest.FreeAddress(t))
		routes = append(routes, strconv.Quote("nats://route:hop@"+listens[i]))
	}
	for i, listen := range listens {
		dir, address := t.TempDir(), natstest.FreeAddress(t)
		host, port, _ := net.SplitHostPort(address)
		adapt(t, dir, "nats/server.conf", "/var/lib/nats", dir)
		nodes = append(nodes, start(t, []string{
			fmt.Sprint("NATS_NAME=n", i), "NATS_TOKEN=" + strconv.Quote(token), "NATS_CLUSTER_LISTEN=" + strconv.Quote(listen),
			"NATS_ROUTE_PASSWORD=hop", "NATS_ROUTES=[" + strings.Join(routes, ",") + "]",
		}, "nats-server", "-c", adapt(t, dir, "nats/cluster.conf", "^", ""), "-a", host, "-p", port))
		urls = append(urls, "nats://"+address)
	}
	return nodes, urls
}

// answers reports whether a page has the text.
func answers(page, text string) bool {
	resp, err := http.Get(page)
	if err != nil {
		return false
	}
	defer resp.Body.Close()
	body, _ := io.ReadAll(resp.Body)
	return resp.StatusCode == http.StatusOK && strings.Contains(string(body), text)
}

func TestTheShippedFilesRunTogether(t *testing.T) {
	if os.Getenv("EMEND_TEST_DEPLOY") == "" {
		t.Skip("check.sh runs this, with the programs that it needs")
	}
	nodes, urls := startCluster(t)
	servers, s := strings.Join(urls, ","), (*store.Store)(nil)
	nc, err := nats.Connect(servers, nats.Token(token), nats.RetryOnFailedConnect(true), nats.MaxReconnects(-1))
	must(t, err)
	defer nc.Close()
	natstest.Eventually(t, "three nodes", func() bool {
		s, err = store.Open(t.Context(), nc, wire.Layout{})
		return err == nil
	})
	for _, u := range urls {
		if _, err := nats.Connect(u); !errors.Is(err, nats.ErrAuthorization) {
			t.Errorf("connecting without the token: %v", err)
		}
	}

	// Jobs pass at once, after a repair, and not at all.
	model := httptest.NewServer(repairtest.Func(func(c repairtest.Call) repairtest.Turn {
		isRepair := strings.Contains(c.Text(), "nonsense")
		if strings.HasSuffix(c.Input(), "9") || strings.HasSuffix(c.Input(), "5") && !isRepair {
			return repairtest.Turn{Text: "nonsense"}
		}
		return repairtest.Turn{Text: "billing"}
	}))
	defer model.Close()
	worker := natstest.FreeAddress(t)
	env := []string{"NATS_URL=" + servers, "NATS_TOKEN=" + token, "EMEND_REVIEW_TOKEN=" + token, "OPENAI_BASE_URL=" + model.URL}
	start(t, env, "emend", "worker", "--config", "emend.yaml", "--http", worker)
	natstest.Eventually(t, "a ready worker", func() bool { return answers("http://"+worker+"/readyz", "ok") })

	dir, prometheus := t.TempDir(), natstest.FreeAddress(t)
	adapt(t, dir, "prometheus/alerts.yaml", "^", "")
	settings := adapt(t, dir, "prometheus/prometheus.yaml", `(?s)dns_sd_configs:.*`, fmt.Sprintf("scrape_interval: 1s\n    static_configs: [{targets: [%q]}]", worker))
	start(t, nil, "prometheus", "--config.file", settings, "--storage.tsdb.path", dir, "--web.listen-address", prometheus)
	finds := func(query string) bool {
		return answers("http://"+prometheus+"/api/v1/query?query="+url.QueryEscape(query), `"value"`)
	}
	natstest.Eventually(t, "a scrape", func() bool { return finds("emend_queue_read == 1") })

	// One node fails, and the jobs that follow are answered all the same.
	must(t, nodes[0].Process.Kill())
	const jobs = 30
	for i := range jobs {
		natstest.Eventually(t, "a stored job", func() bool {
			return s.Queue.Enqueue(t.Context(), "triage", &wire.Job{ID: wire.ID(strconv.Itoa(i)), Input: wire.Text(fmt.Sprint("ticket ", i))}) == nil
		})
	}
	natstest.Eventually(t, "all outcomes", func() bool {
		n, err := s.Outcomes.Count(t.Context(), s.Layout.Outcomes(wire.AnyKind, "triage", "*"))
		return err == nil && n == jobs
	})
	natstest.Eventually(t, "a pause", func() bool {
		return s.Fleet.Pause(t.Context(), "triage", store.Pause{Hold: store.Hold{Cause: "paused"}}) == nil
	})

	variables := strings.NewReplacer(`\"`, `"`, "$task", ".+", "$__rate_interval", "5m")
	for _, query := range append(find(t, "grafana/dashboard.json", `"expr": "(.+)"}`), find(t, "kubernetes/keda.yaml", `query: (.+)`)...) {
		natstest.Eventually(t, "data for "+query, func() bool { return finds(variables.Replace(query)) })
	}
	lint := exec.Command("promtool", "check", "metrics")
	scrape, err := http.Get("http://" + worker + "/metrics")
	must(t, err)
	defer scrape.Body.Close()
	lint.Stdin = scrape.Body
	if out, err := lint.CombinedOutput(); err != nil {
		t.Errorf("promtool: %v\n%s", err, out)
	}
}
