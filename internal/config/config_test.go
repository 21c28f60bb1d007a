package config_test

import (
	"net/http/httptest"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/emend/emend/internal/config"
	"github.com/emend/emend/repair"
	"github.com/emend/emend/repair/pace"
	"github.com/emend/emend/repair/repairtest"
)

func loadText(t *testing.T, text string) (*config.Config, error) {
	t.Helper()
	path := filepath.Join(t.TempDir(), "emend.yaml")
	if err := os.WriteFile(path, []byte(text), 0o600); err != nil {
		t.Fatal(err)
	}
	return config.Load(path)
}

func TestFaultsAreNamedWithTheirLine(t *testing.T) {
	for text, want := range map[string]string{
		"concurrency: 1\nnats: {ulr: x}":                         `:2: unknown key "ulr"`,
		"concurrency: -1":                                        ":1: concurrency",
		"limits: {tokens: 0}":                                    ":1: limits.tokens is 0",
		"nats: {prefix: a.b}":                                    ":1: the prefix",
		"spend: {day: {usd: -1}}":                                ":1: spend/day",
		"models:\n- {name: a}":                                   ":2: a model needs `model`",
		"models:\n- {model: a}\n- {model: a}":                    ":3: the model name",
		"models:\n- {model: a, failover: [b]}":                   ":2: failover",
		"models:\n- {model: a, api_key_env: sk-secret1}":         ":2: api_key_env",
		"models:\n- {model: a, api_key: sk-secret1}":             `:2: unknown key "api_key"`,
		"models:\n- {model: a, concurrency: -1}":                 ":2: rpm, tpm and concurrency",
		"models:\n- {model: a, api_key_env: A, api_key_file: a}": ":2: a model has api_key_env or",
		"models:\n- {model: a, price: {input: -1}}":              ":2: ",
	} {
		cfg, err := loadText(t, text)
		if err == nil {
			_, err = cfg.BuildModels(pace.NewFleet(pace.FleetConfig{}), nil)
		}
		if err == nil || !strings.Contains(err.Error(), "emend.yaml"+want) || strings.Contains(err.Error(), "secret1") {
			t.Errorf("%q: got %v, want %q", text, err, want)
		}
	}
}

func TestOnlyTheDefaultFileMayBeMissing(t *testing.T) {
	t.Chdir(t.TempDir())
	if cfg, err := config.Load(""); err != nil || cfg.Path != "" {
		t.Errorf("no default file: %v", err)
	}
	if _, err := config.Load("emend.yaml"); err == nil {
		t.Error("a missing file that was named is no error")
	}
}

func TestAModelWithItsOwnURLGetsOnlyTheKeyItNames(t *testing.T) {
	model := repairtest.Script(repairtest.Turn{Text: "ok"})
	server := httptest.NewServer(model)
	defer server.Close()
	t.Setenv("OPENAI_BASE_URL", server.URL)
	t.Setenv("OPENAI_API_KEY", "general")
	t.Setenv("OWN_KEY", "own")
	cfg, err := loadText(t, "models:\n- {model: keyless, base_url: "+server.URL+"}\n- {model: keyed, base_url: "+server.URL+", api_key_env: OWN_KEY}")
	if err != nil {
		t.Fatal(err)
	}
	cfg.Prefer("flag")
	models, err := cfg.BuildModels(pace.NewFleet(pace.FleetConfig{}), nil)
	if err != nil {
		t.Fatal(err)
	}
	defer models.Close()
	for name, want := range map[string]string{"": "Bearer general", "keyless": "", "keyed": "Bearer own"} {
		m, _ := models.Get(name)
		_, err := m.Complete(t.Context(), &repair.Request{Messages: []repair.Message{{Role: repair.System, Text: "hello"}}, MaxOutput: 10})
		calls := model.Calls()
		if got := calls[len(calls)-1].Header.Get("Authorization"); err != nil || got != want {
			t.Errorf("model %q sent %q (%v), want %q", name, got, err, want)
		}
	}
}

func TestAKeyFileIsFoundBesideTheConfigAndReadAgain(t *testing.T) {
	model := repairtest.Script(repairtest.Turn{Text: "ok"})
	server := httptest.NewServer(model)
	defer server.Close()
	t.Setenv("OPENAI_BASE_URL", server.URL)
	t.Setenv("OPENAI_API_KEY", "general")
	cfg, err := loadText(t, "models: [{model: m, api_key_file: token}]")
	if err != nil {
		t.Fatal(err)
	}
	models, err := cfg.BuildModels(pace.NewFleet(pace.FleetConfig{}), nil)
	if err != nil {
		t.Fatal(err)
	}
	defer models.Close()
	if err := models.MissingKeys(); err == nil || strings.Contains(err.Error(), "token") {
		t.Errorf("a missing file, whose name might be the key, gives %v", err)
	}
	m, _ := models.Get("")
	for _, key := range []string{"first", "second"} {
		if err := os.WriteFile(filepath.Join(filepath.Dir(cfg.Path), "token"), []byte(key+"\n"), 0o600); err != nil {
			t.Fatal(err)
		}
		request := &repair.Request{Messages: []repair.Message{{Role: repair.System, Text: "hello"}}, MaxOutput: 10}
		if _, err := m.Complete(t.Context(), request); err != nil || models.MissingKeys() != nil {
			t.Fatal(err, models.MissingKeys())
		}
		calls := model.Calls()
		if got := calls[len(calls)-1].Header.Get("Authorization"); got != "Bearer "+key {
			t.Errorf("sent %q, want the key %s", got, key)
		}
	}
}
