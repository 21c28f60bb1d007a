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
	"github.com/emend/emend/repair"
	"github.com/emend/emend/repair/openai"
	"github.com/emend/emend/repair/pace"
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

	// Failover names other entries, to be used while this one is out.
	Failover []string `json:"failover,omitzero"`
}

func (m Model) name() string { return cmp.Or(m.Name, m.Model) }

// keyEnv names the variable that holds the model's key, if it gets one.
func (m Model) keyEnv() string {
	if m.BaseURL == "" {
		return cmp.Or(m.APIKeyEnv, envAPIKey)
	}
	return m.APIKeyEnv
}

func (c *Config) modelIndex(name string) int {
	return slices.IndexFunc(c.Models, func(m Model) bool { return m.name() == name })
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
			return c.file.Errorf(at+"/api_key_env", "api_key_env is the name of a variable, such as %s, and not the key itself", envAPIKey)
		case m.RPM < 0 || m.TPM < 0:
			return c.file.Errorf(at, "rpm and tpm cannot be negative")
		}
		for _, name := range m.Failover {
			if j := c.modelIndex(name); j < 0 || j == i {
				return c.file.Errorf(at+"/failover", "failover must name other entries of `models`, and %q is none", name)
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

// Models are the configured models, ready to be called.
type Models struct {
	config  *Config
	clients []*openai.Model
	paced   []repair.Model
}

// BuildModels makes the models, paced by fleet. Unless it is nil, wrap goes
// around each endpoint, and so sees every single call.
func (c *Config) BuildModels(fleet *pace.Fleet, wrap func(repair.Model) repair.Model) (*Models, error) {
	ms := &Models{config: c}
	var endpoints []pace.Endpoint
	for i, m := range c.Models {
		m.APIKey, m.BaseURL = strings.TrimSpace(os.Getenv(m.keyEnv())), cmp.Or(m.BaseURL, os.Getenv(envBaseURL))
		client, err := openai.New(m.Config)
		if err != nil && c.Path == "" {
			return nil, err
		} else if err != nil {
			return nil, c.file.Errorf(fmt.Sprintf("/models/%d", i), "%v", err)
		}
		e := pace.Endpoint{Model: client, Key: client.Endpoint(), RPM: m.RPM, TPM: m.TPM, CountsCap: client.CountsCap()}
		if wrap != nil {
			e.Model = wrap(client)
		}
		ms.clients, endpoints = append(ms.clients, client), append(endpoints, e)
	}
	for i, m := range c.Models {
		chain := []pace.Endpoint{endpoints[i]}
		for _, name := range m.Failover {
			chain = append(chain, endpoints[c.modelIndex(name)])
		}
		ms.paced = append(ms.paced, fleet.Model(chain...))
	}
	return ms, nil
}

// Get returns a model by name; the empty name is the default.
func (ms *Models) Get(name string) (repair.Model, error) {
	if len(ms.paced) == 0 {
		return nil, ErrNoModel
	}
	if name == "" {
		return ms.paced[0], nil
	}
	if i := ms.config.modelIndex(name); i >= 0 {
		return ms.paced[i], nil
	}
	var names []string
	for _, m := range ms.config.Models {
		names = append(names, m.name())
	}
	return nil, fmt.Errorf("no model is named %.80q; there are: %s", name, strings.Join(names, ", "))
}

// MissingKeys reports each model that cannot be called for lack of its key.
func (ms *Models) MissingKeys() error {
	var faults []error
	for i, m := range ms.config.Models {
		switch env := m.keyEnv(); {
		case strings.TrimSpace(os.Getenv(env)) != "" || m.APIKeyEnv == "" && (!ms.clients[i].NeedsKey() || len(m.Headers) > 0):
		case env == "":
			faults = append(faults, fmt.Errorf("model %s needs a key: name the variable that holds it in api_key_env", m.name()))
		default:
			faults = append(faults, fmt.Errorf("model %s has no key: set %s", m.name(), env))
		}
	}
	return errors.Join(faults...)
}

// Unpriced reports a model whose cost a money cap could not count.
func (ms *Models) Unpriced(caps pace.Caps) error {
	for _, m := range ms.config.Models {
		if m.Price == nil && max(caps.Total.USD, caps.Hour.USD, caps.Day.USD, ms.config.Ceiling().USD) > 0 {
			return fmt.Errorf("a limit in usd needs a price for model %s: add `price` to its entry in the config", m.name())
		}
	}
	return nil
}

// Identity changes whenever the models' answers might: with a model, its endpoint or its settings, but not its key or price.
func (c *Config) Identity() string {
	var b strings.Builder
	for _, m := range c.Models {
		fmt.Fprintln(&b, m.name(), m.Model, cmp.Or(m.BaseURL, os.Getenv(envBaseURL)), m.Mode, m.ExtraBody, m.Failover)
	}
	return wire.Key(b.String())
}

// Close closes the models' idle connections.
func (ms *Models) Close() {
	for _, client := range ms.clients {
		client.Close()
	}
}
