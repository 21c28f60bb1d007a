package config

import (
	"errors"
	"fmt"
	"io/fs"
	"os"
	"strings"

	"github.com/emend/emend/budget"
	"github.com/emend/emend/repair"
	"github.com/emend/emend/repair/openai"
	"github.com/emend/emend/repair/pace"
)

// Models are the configured models, ready to be called.
type Models struct {
	config *Config
	fleet  *pace.Fleet

	// These are in the order of the config's models.
	clients   []*openai.Model
	endpoints []pace.Endpoint
	paced     []repair.Model
}

// BuildModels makes the models, paced by fleet. Unless it is nil, wrap goes
// around each endpoint, and so sees every single call.
func (c *Config) BuildModels(fleet *pace.Fleet, wrap func(repair.Model) repair.Model) (*Models, error) {
	ms := &Models{config: c, fleet: fleet}
	for i, m := range c.Models {
		client, err := c.newClient(i)
		if err != nil {
			return nil, err
		}
		e := pace.Endpoint{Model: client, Key: client.Endpoint(), CountsCap: client.CountsCap()}
		e.RPM = m.RPM
		e.TPM = m.TPM
		e.Concurrency = m.Concurrency
		if batches := client.Batches(); batches != nil {
			e.Batches = batches
			e.UsesBatches = m.Tier == budget.Batch
		}
		if wrap != nil {
			e.Model = wrap(client)
		}
		ms.clients = append(ms.clients, client)
		ms.endpoints = append(ms.endpoints, e)
	}
	for i, m := range c.Models {
		chain := []pace.Endpoint{ms.endpoints[i]}
		for _, name := range m.Failover {
			chain = append(chain, ms.endpoints[c.modelIndex(name)])
		}
		ms.paced = append(ms.paced, fleet.Model(chain...))
	}
	return ms, nil
}

func (c *Config) newClient(i int) (*openai.Model, error) {
	m := c.Models[i]
	settings := m.Config
	settings.BaseURL = m.baseURL()
	settings.APIKey = m.keyFromEnv()
	settings.APIKeyFile = c.resolve(m.APIKeyFile)
	client, err := openai.New(settings)
	if err != nil && c.Path != "" {
		return nil, c.file.Errorf(fmt.Sprintf("/models/%d", i), "%v", err)
	}
	return client, err
}

// Describe returns a model by name, for its profile alone: nothing paces it. The empty name is the default.
func (c *Config) Describe(name string) (repair.Model, error) {
	i := c.modelIndex(name)
	if name == "" && len(c.Models) > 0 {
		i = 0
	}
	if i < 0 {
		return nil, ErrNoModel
	}
	client, err := c.newClient(i)
	if err != nil {
		return nil, err
	}
	return client, nil
}

func (m Model) keyFromEnv() string { return strings.TrimSpace(os.Getenv(m.keyEnv())) }

// RestoreLimits gives the fleet these models' limits again, after others were built on it and not used.
func (ms *Models) RestoreLimits() {
	for _, e := range ms.endpoints {
		ms.fleet.Model(e)
	}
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
	return nil, fmt.Errorf("no model is named %.80q; there are: %s", name, strings.Join(ms.config.ModelNames(), ", "))
}

// MissingKeys reports each model that cannot be called for lack of its key.
func (ms *Models) MissingKeys() error {
	var faults []error
	for i, m := range ms.config.Models {
		faults = append(faults, missingKey(m, ms.clients[i]))
	}
	return errors.Join(faults...)
}

func missingKey(m Model, client *openai.Model) error {
	if m.APIKeyFile != "" {
		return keyFileFault(m, client)
	}
	needsKey := m.APIKeyEnv != "" || client.NeedsKey() && len(m.Headers) == 0 // a header may be the key
	switch {
	case !needsKey || m.keyFromEnv() != "":
		return nil
	case m.keyEnv() == "":
		return fmt.Errorf("model %s needs a key: name the variable that holds it in api_key_env, "+
			"or the file in api_key_file", m.name())
	}
	return fmt.Errorf("model %s has no key: set %s", m.name(), m.keyEnv())
}

// keyFileFault leaves out the name of a file that cannot be opened, which may be the key itself, pasted in by mistake.
func keyFileFault(m Model, client *openai.Model) error {
	err := client.CheckKeyFile()
	if err == nil {
		return nil
	}
	if unopened, ok := errors.AsType[*fs.PathError](err); ok {
		return fmt.Errorf("model %s has no key: its api_key_file cannot be read: %w", m.name(), unopened.Err)
	}
	return fmt.Errorf("model %s has no key: %w", m.name(), err)
}

// Unpriced reports a model whose cost a money cap could not count.
func (ms *Models) Unpriced(caps pace.Caps) error {
	if max(caps.Total.USD, caps.Hour.USD, caps.Day.USD, ms.config.Ceiling().USD) == 0 {
		return nil
	}
	for i, m := range ms.config.Models {
		if ms.clients[i].Profile().Price == nil {
			return fmt.Errorf("a limit in usd needs a price for model %s: add `price` to its entry in the config",
				m.name())
		}
	}
	return nil
}

// Clients returns the models without their pacing and failover, in the order of the config.
func (ms *Models) Clients() []*openai.Model { return ms.clients }

// Close closes the models' idle connections.
func (ms *Models) Close() {
	for _, client := range ms.clients {
		client.Close()
	}
}
