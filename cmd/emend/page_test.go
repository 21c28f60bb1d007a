package main

import (
	"net/http"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/emend/emend/internal/natstest"
)

const tokenFile = "review-token"

const pageModel = "models: [{model: m, base_url: 'http://127.0.0.1:1/v1'}]\n"

func TestAGeneratedTokenGoesToAPrivateFileAndNotTheLog(t *testing.T) {
	t.Parallel()
	s, address := newSite(t), natstest.FreeAddress(t)
	s.write("emend.yaml", pageModel)
	s.write("data/"+tokenFile, "the-token-of-an-earlier-start")
	file := filepath.Join(s.dir, "data", tokenFile)
	if err := os.Chmod(file, 0o644); err != nil {
		t.Fatal(err)
	}
	p := s.start("serve", "--data", "data", "--http", address, "--nats", "nats://"+natstest.FreeAddress(t), "--log-level", "debug")
	p.await("HTTP is listening")

	data, err := os.ReadFile(file)
	if err != nil {
		t.Fatal(err)
	}
	token := strings.TrimSpace(string(data))
	callAPI(t, address, token, "", http.StatusOK)
	callAPI(t, address, "the-token-of-an-earlier-start", "", http.StatusUnauthorized)
	if info, _ := os.Stat(file); info.Mode().Perm() != 0o600 || strings.Contains(p.stderr.String()+p.stdout.String(), token) {
		t.Errorf("the token is not private: mode %v", info.Mode())
	}
}

func TestAWorkerTakesTokensFromItsConfig(t *testing.T) {
	t.Parallel()
	const token = "a-token-for-this-test"
	s := newSite(t, "NATS_URL="+natstest.Start(t).URL)
	s.write("emend.yaml", pageModel)
	address := natstest.FreeAddress(t)
	p := s.start("worker", "--http", address)
	p.await("add http.reviewers")
	p.await("HTTP is listening")
	callAPI(t, address, "", "", http.StatusUnauthorized)

	s.write("emend.yaml", pageModel+"http: {reviewers: [{name: support, token_env: SUPPORT_TOKEN}]}")
	address = natstest.FreeAddress(t)
	s.run(exitUsage, "worker", "--http", address).await("set SUPPORT_TOKEN")
	s.env = append(s.env, "SUPPORT_TOKEN="+token)
	s.start("worker", "--http", address).await("HTTP is listening")
	callAPI(t, address, token, "", http.StatusOK)
}
