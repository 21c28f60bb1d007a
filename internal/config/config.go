// Package config reads emend.yaml, and builds the models, tasks and NATS options that it describes.
package config

import (
	"errors"
	"fmt"
	"io/fs"
	"maps"
	"path/filepath"
	"slices"
	"strings"
	"time"

	"github.com/emend/emend/budget"
	"github.com/emend/emend/internal/yamlfile"
	"github.com/emend/emend/repair/pace"
	"github.com/emend/emend/repair/task"
)

// DefaultPath is the file that is read, if it exists, when no other is named.
const DefaultPath = "emend.yaml"

// maxConcurrency is far above what one process is good for.
const maxConcurrency = 100_000

// Config is the keys of the file. docs/config.md describes each.
type Config struct {
	NATS        NATS            `json:"nats,omitzero"`
	HTTP        HTTP            `json:"http,omitzero"`
	Concurrency int             `json:"concurrency,omitzero"`
	MaxBytes    int64           `json:"max_bytes,omitzero"`
	Grace       budget.Duration `json:"grace,omitzero"`
	Models      []Model         `json:"models,omitzero"`
	Tasks       []string        `json:"tasks,omitzero"`
	Limits      budget.Spec     `json:"limits,omitzero"`
	Spend       Spend           `json:"spend,omitzero"`

	// Path is the file that was read, or empty.
	Path string `json:"-"`

	file *yamlfile.File
}

// HTTP says where metrics, probes, the review page and the producers' API are served.
type HTTP struct {
	Listen    string     `json:"listen,omitzero"`
	Reviewers []Reviewer `json:"reviewers,omitzero"`
	Producers []Producer `json:"producers,omitzero"`
}

// Producer is a program that may submit jobs and read outcomes over HTTP.
type Producer struct {
	Name     string `json:"name"`
	TokenEnv string `json:"token_env"`

	// Validates lists the tasks whose remote checks it may answer.
	Validates []string `json:"validates,omitzero"`
}

// Reviewer is someone who may sign in to the review page.
type Reviewer struct {
	Name     string `json:"name"`
	TokenEnv string `json:"token_env"`
}

// Spend caps what the whole fleet spends.
type Spend struct {
	Hour pace.Cap `json:"hour,omitzero"`
	Day  pace.Cap `json:"day,omitzero"`
}

// Load reads and validates a config. An empty path means emend.yaml, or no config if there is no such file.
func Load(path string) (*Config, error) {
	optional := path == ""
	if optional {
		path = DefaultPath
	}
	c := &Config{Path: path}
	data, err := yamlfile.Read(path)
	if optional && errors.Is(err, fs.ErrNotExist) {
		c.Path = ""
		err = nil
	}
	if err != nil {
		return nil, err
	}
	c.file, err = yamlfile.Decode(path, data, c)
	if err != nil {
		return nil, err
	}
	return c, c.validate()
}

func (c *Config) validate() error {
	if _, err := c.Limits.Limits(); err != nil {
		return c.file.Errorf("/limits", "%s", strings.ReplaceAll(err.Error(), "budget.", "limits."))
	}
	for pointer, fault := range map[string]bool{
		"/max_bytes": c.MaxBytes < 0, "/grace": c.Grace < 0,
		"/spend/hour": c.Spend.Hour.USD < 0 || c.Spend.Hour.Tokens < 0,
		"/spend/day":  c.Spend.Day.USD < 0 || c.Spend.Day.Tokens < 0,
	} {
		if fault {
			return c.file.Errorf(pointer, "%s cannot be negative", pointer[1:])
		}
	}
	switch {
	case c.Concurrency < 0 || c.Concurrency > maxConcurrency:
		return c.file.Errorf("/concurrency", "concurrency must be from 1 to %d", maxConcurrency)
	case c.NATS.AckWait != 0 && time.Duration(c.NATS.AckWait) < time.Second:
		return c.file.Errorf("/nats/ack_wait", "ack_wait must be at least 1s")
	}
	if err := c.NATS.Validate(); err != nil {
		return c.file.Errorf("/nats", "%v", err)
	}
	for i, r := range c.HTTP.Reviewers {
		if r.Name == "" || !envName.MatchString(r.TokenEnv) {
			return c.file.Errorf(fmt.Sprintf("/http/reviewers/%d", i),
				"a reviewer needs a name, and in token_env the name of the variable that holds the token")
		}
	}
	for i, p := range c.HTTP.Producers {
		if p.Name == "" || !envName.MatchString(p.TokenEnv) {
			return c.file.Errorf(fmt.Sprintf("/http/producers/%d", i),
				"a producer needs a name, and in token_env the name of the variable that holds the token")
		}
	}
	return c.validateModels()
}

// Ceiling is the most that any job's budget may be.
func (c *Config) Ceiling() budget.Limits {
	limits, _ := c.Limits.Limits()
	return limits.Or(budget.DefaultCeiling())
}

// resolve makes a path relative to the config file.
func (c *Config) resolve(path string) string {
	if path == "" || filepath.IsAbs(path) {
		return path
	}
	return filepath.Join(filepath.Dir(c.Path), path)
}

// TaskFiles returns the files that the patterns of `tasks` match.
func (c *Config) TaskFiles() ([]string, error) {
	files := map[string]bool{}
	for i, pattern := range c.Tasks {
		matches, err := filepath.Glob(c.resolve(pattern))
		if err == nil && len(matches) == 0 {
			err = errors.New("no file matches")
		}
		if err != nil {
			return nil, c.file.Errorf(fmt.Sprintf("/tasks/%d", i), "%s: %v", pattern, err)
		}
		for _, m := range matches {
			files[m] = true
		}
	}
	return slices.Sorted(maps.Keys(files)), nil
}

// LoadTasks compiles task files, and reports the faults of all of them together.
func LoadTasks(files []string, env task.Env) ([]*task.Task, error) {
	var tasks []*task.Task
	var faults []error
	from := map[string]string{}
	versions := map[string]string{}
	for _, file := range files {
		t, err := task.Load(file, env)
		switch {
		case err != nil:
			faults = append(faults, err)
		case from[t.Name] == "":
			from[t.Name] = file
			versions[t.Name] = t.Version
			tasks = append(tasks, t)
		case versions[t.Name] != t.Version:
			faults = append(faults, fmt.Errorf("%s: the task name %q is taken by %s", file, t.Name, from[t.Name]))
		}
	}
	return tasks, errors.Join(faults...)
}
