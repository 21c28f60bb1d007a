package main

import (
	"encoding/json"
	"net/http"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/emend/emend/internal/natstest"
	"github.com/emend/emend/repair/repairtest"
)

const moodJob = `{"id": "a//b", "input": "good", "task": {"labels": ["good", "bad"]}`

type apiAnswer struct {
	Value, Error, Ticket string
	Check                struct{ ID string }
}

// callAPI posts a body, or gets if it is empty.
func callAPI(t *testing.T, url, token, body string, want int) (a apiAnswer) {
	t.Helper()
	method := http.MethodPost
	if body == "" {
		method = http.MethodGet
	}
	r, err := http.NewRequestWithContext(t.Context(), method, "http://"+url, strings.NewReader(body))
	if err != nil {
		t.Fatal(err)
	}
	r.Header.Set("Authorization", "Bearer "+token)
	response, err := http.DefaultClient.Do(r)
	if err != nil {
		t.Fatal(err)
	}
	defer response.Body.Close()
	_ = json.NewDecoder(response.Body).Decode(&a) // some answers are a page, or have no body
	if response.StatusCode != want {
		t.Fatalf("%s: status %d, want %d: %+v", url, response.StatusCode, want, a)
	}
	return a
}

func TestServeTakesJobsWithItsProducerTokenAlone(t *testing.T) {
	t.Parallel()
	address := natstest.FreeAddress(t)
	s := newSite(t, "NATS_URL="+natstest.FreeAddress(t), "OPENAI_BASE_URL="+serveModel(t, repairtest.Func(echo)))
	serve := s.start("serve", "--model", "m", "--http", address)
	serve.await(`"ready"`)
	token := strings.TrimSpace(s.run(0, "token", "--producer").stdout.String())
	natsToken := strings.TrimSpace(s.run(0, "token").stdout.String())

	callAPI(t, address+"/api/jobs/inline", natsToken, moodJob+"}", http.StatusUnauthorized)
	callAPI(t, address+"/api/jobs/inline", token, moodJob+"}", http.StatusAccepted)
	if a := callAPI(t, address+"/api/jobs/inline/a//b?wait=1m", token, "", http.StatusOK); a.Value != "good" {
		t.Errorf("got %+v", a)
	}
	callAPI(t, address+"/api/items", token, "", http.StatusUnauthorized)
	callAPI(t, address, token, "", http.StatusUnauthorized)
	if strings.Contains(serve.stderr.String(), token) {
		t.Error("the token is in the log")
	}
}

func TestAWorkerServesProducersWithinItsRole(t *testing.T) {
	t.Parallel()
	const token, reviewers = "a-token-for-a-producer", "a-token-for-a-reviewer"
	s := newSite(t, "REVIEWER="+reviewers, "OPENAI_BASE_URL="+serveModel(t, repairtest.Func(echo)))
	startBrokerWithRoles(t, s, strings.NewReplacer("  #http ", "  "))
	address := natstest.FreeAddress(t)
	roleConfig, err := os.ReadFile(filepath.Join(s.dir, "worker.yaml"))
	if err != nil {
		t.Fatal(err)
	}
	s.write("emend.yaml", string(roleConfig)+`
http: {producers: [{name: billing, token_env: PRODUCER}], reviewers: [{name: support, token_env: REVIEWER}]}`)
	args := []string{"worker", "--model", "m", "--http", address}
	for wrong, cause := range map[string]string{"": "set PRODUCER", "short": "16 characters", reviewers: "could review"} {
		s.env = append(s.env, "PRODUCER="+wrong)
		s.run(exitUsage, args...).await(cause)
	}
	s.env = append(s.env, "PRODUCER="+token)
	worker := s.start(args...)
	worker.await(`"ready"`)

	callAPI(t, address+"/api/jobs/inline", reviewers, moodJob+"}", http.StatusUnauthorized)
	callAPI(t, address+"/api/items", token, "", http.StatusUnauthorized)
	a := callAPI(t, address+"/api/jobs/inline?wait=1m", token, moodJob+`, "validator": {}}`, http.StatusAccepted)
	callAPI(t, address+"/api/verdicts/"+a.Check.ID, token, `{"problems": []}`, http.StatusNoContent)
	callAPI(t, address+"/api/jobs/inline/a//b?wait=1m&ticket="+a.Ticket, token, "", http.StatusOK)
	callAPI(t, address+"/api/results/inline?wait=1m", token, "", http.StatusOK)
	if strings.Contains(worker.stderr.String(), "Violation") {
		t.Errorf("the worker was refused something:\n%s", worker.stderr.String())
	}
}
