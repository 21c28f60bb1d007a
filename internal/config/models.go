package config

import (
	"cmp"
	"errors"
	"fmt"
	"os"
	"regexp"
	"slices"
	"strings"

	"github.com/emend/emend/consumer/wire"
	"github.com/emend/emend/repair/openai"
)

// The variables that serve a model with no base_url of its own.
const (
	envBaseURL = "OPENAI_BASE_URL"
	envAPIKey  = "OPENAI_API_KEY"
)

// ErrNoModel says how to name a model.
var ErrNoModel = errors.New("no model: pass --model NAME (with " + envAPIKey + ", and " + envBaseURL +
	" unless it is OpenAI's), or list `models` in " + DefaultPath)

// envName leaves out what a key looks like, so that one pasted in by mistake is never echoed.
var envName = regexp.MustCompile(`^([A-Z_][A-Z0-9_]{0,63}|[a-z_]{1,32})$`)

// Model is an entry of `models`.
type Model struct {
	openai.Config

	APIKeyEnv string `json:"api_key_env,omitzero"`

	// RPM and TPM are the whole fleet's limits. Zero means that they are learnt.
	RPM int64 `json:"rpm,omitzero"`
	TPM int64 `json:"tpm,omitzero"`

	// Concurrency is the most calls in flight from one worker. Zero means that it adapts to the server.
	Concurrency int `json:"concurrency,omitzero"`

	// Failover names other entries, to be used while this one is out.
	Failover []string `json:"failover,omitzero"`
}

func (m Model) name() string { return cmp.Or(m.Name, m.Model) }

func (m Model) baseURL() string { return cmp.Or(m.BaseURL, os.Getenv(envBaseURL)) }

// keyEnv names the variable that holds the model's key, if it gets one.
func (m Model) keyEnv() string {
	if m.BaseURL == "" && m.APIKeyFile == "" {
		return cmp.Or(m.APIKeyEnv, envAPIKey)
	}
	return m.APIKeyEnv
}

func (c *Config) modelIndex(name string) int {
	return slices.IndexFunc(c.Models, func(m Model) bool { return m.name() == name })
}

// ModelNames lists the models, the default first.
func (c *Config) ModelNames() (names []string) {
	for _, m := range c.Models {
		names = append(names, m.name())
	}
	return names
}

// FailsOver reports whether other models stand in while the named one is out.
func (c *Config) FailsOver(name string) bool {
	i := c.modelIndex(name)
	return i >= 0 && len(c.Models[i].Failover) > 0
}

func (c *Config) validateModels() error {
	for i, m := range c.Models {
		at := fmt.Sprintf("/models/%d", i)
		switch {
		case m.Model == "":
			return c.file.Errorf(at, "a model needs `model`, the provider's name for it")
		case c.modelIndex(m.name()) != i:
			return c.file.Errorf(at, "the model name %q is taken: give this one a `name` of its own", m.name())
		case m.APIKeyEnv != "" && !envName.MatchString(m.APIKeyEnv):
			return c.file.Errorf(at+"/api_key_env",
				"api_key_env is the name of a variable, such as %s, and not the key itself", envAPIKey)
		case m.APIKeyEnv != "" && m.APIKeyFile != "":
			return c.file.Errorf(at+"/api_key_file", "a model has api_key_env or api_key_file, not both")
		case m.RPM < 0 || m.TPM < 0 || m.Concurrency < 0:
			return c.file.Errorf(at, "rpm, tpm and concurrency cannot be negative")
		}
		for _, name := range m.Failover {
			if j := c.modelIndex(name); j < 0 || j == i {
				return c.file.Errorf(at+"/failover",
					"failover must name other entries of `models`, and %q is none", name)
			}
		}
	}
	return nil
}

// Prefer makes a model the default. A name that the config does not have is
// taken as a provider's model, reached through the environment.
func (c *Config) Prefer(name string) {
	if name == "" {
		return
	}
	m := Model{Config: openai.Config{Model: name}}
	i := c.modelIndex(name)
	if i < 0 {
		i = slices.IndexFunc(c.Models, func(m Model) bool { return m.Model == name })
	}
	if i >= 0 {
		m = c.Models[i]
		c.Models = slices.Delete(c.Models, i, i+1)
	}
	c.Models = slices.Insert(c.Models, 0, m)
}

// Identity changes whenever the models' answers might: with a model, its endpoint
// or its settings, but not its key or price.
func (c *Config) Identity() string {
	var b strings.Builder
	for _, m := range c.Models {
		b.WriteString(m.identity())
	}
	return wire.Key(b.String())
}

func (m *Model) identity() string {
	return fmt.Sprintln(m.name(), m.Model, m.baseURL(), m.Mode, m.ExtraBody, m.Failover)
}

// Settings returns [Config.Identity] for one model at a time, with those that it fails over to.
func (c *Config) Settings() func(model string) string {
	settings := map[string]string{}
	for _, m := range c.Models {
		identity := m.identity()
		for _, standby := range c.Models {
			if slices.Contains(m.Failover, standby.name()) {
				identity += standby.identity()
			}
		}
		settings[m.name()] = wire.Key(identity)
	}
	return func(model string) string { return settings[model] }
}
