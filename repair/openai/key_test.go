package openai_test

import (
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/emend/emend/repair"
	"github.com/emend/emend/repair/openai"
	"github.com/emend/emend/repair/repairtest"
)

func keyFile(t *testing.T, path, text string) string {
	t.Helper()
	if path == "" {
		path = filepath.Join(t.TempDir(), "key")
	}
	if err := os.WriteFile(path, []byte(text), 0o600); err != nil {
		t.Fatal(err)
	}
	return path
}

func TestAKeyFileIsReadAgain(t *testing.T) {
	path := filepath.Join(t.TempDir(), "key")
	script := repairtest.Script(valid)
	m := serve(t, openai.Config{APIKeyFile: path}, script)
	endpoint := m.Endpoint()
	wantFailure(t, mustFail(t, m, cityRequest()), repair.Blocked, "bad_key", false)
	if err := m.CheckKeyFile(); err == nil || !strings.Contains(err.Error(), path) {
		t.Errorf("got %v; want an error that names the file", err)
	}
	for i, step := range []struct{ text, want string }{
		{"token-1\n", "token-1"},
		{"\ufefftoken-2\r\n", "token-2"},
		{"", "token-2"},
		{"two\nlines", "token-2"},
		{"token-3", "token-3"},
	} {
		keyFile(t, path, step.text)
		mustReply(t, m, cityRequest())
		if got := script.Calls()[i].Header.Get("Authorization"); got != "Bearer "+step.want {
			t.Errorf("after %q, sent %q", step.text, got)
		}
	}
	if m.Endpoint() != endpoint {
		t.Errorf("the endpoint changed to %s", m.Endpoint())
	}
}

func TestAzureGetsATokenAsBearer(t *testing.T) {
	const token, key = "eyJhbGc.eyJhdWQ.c2ln", "0123456789abcdef0123456789abcdef"
	for _, tt := range []struct {
		cfg            openai.Config
		bearer, header string
	}{
		{openai.Config{APIKey: token}, "Bearer " + token, ""},
		{openai.Config{APIKeyFile: keyFile(t, "", token)}, "Bearer " + token, ""},
		{openai.Config{APIKey: key}, "", key},
		{openai.Config{APIKeyFile: keyFile(t, "", key)}, "", key},
	} {
		script := repairtest.Script(valid)
		tt.cfg.Dialect = "azure"
		mustReply(t, serve(t, tt.cfg, script), cityRequest())
		if h := script.Calls()[0].Header; h.Get("Authorization") != tt.bearer || h.Get("Api-Key") != tt.header {
			t.Errorf("sent %v; want %q and %q", h, tt.bearer, tt.header)
		}
	}
}

func TestNoKeyOfAFileReachesADetail(t *testing.T) {
	path := keyFile(t, "", "")
	m := serve(t, openai.Config{APIKeyFile: path}, repairtest.Func(func(c repairtest.Call) turn {
		key := strings.TrimPrefix(c.Header.Get("Authorization"), "Bearer ")
		return complaint(400, "Region closed for "+key+", ("+key[:20]+"...) and ..."+key[10:])
	}))
	for _, key := range []string{"SECRET-one-0123456789-SECRET", "SECRET-two-9876543210-SECRET"} {
		keyFile(t, path, key)
		if got := mustFail(t, m, probe()).Detail; strings.Contains(got, "SECRET") || !strings.HasPrefix(got, "Region closed") {
			t.Errorf("got %q", got)
		}
	}
}
