// Package task compiles a task file to a [repair.Task].
//
// Whatever can be known to be wrong without a model is an error at load, with
// its file and line. Only [Load] reads files.
package task

import (
	"crypto/sha256"
	"encoding/hex"
	"fmt"
	"path/filepath"
	"regexp"
	"slices"
	"time"

	"github.com/go-json-experiment/json"

	"github.com/emend/emend/budget"
	"github.com/emend/emend/internal/schemawalk"
	"github.com/emend/emend/internal/yamlfile"
	"github.com/emend/emend/repair"
)

// Env is what a task refers to outside its file. The zero value loads tasks that can judge replies but not run.
type Env struct {
	// Model finds a model by name; "" is the default one. Nil leaves the task without steps.
	Model func(name string) (repair.Model, error)

	// Remote makes the check that asks a validator. If it is nil, such checks return an error.
	Remote func(subject string, timeout time.Duration) repair.Check

	// Settings, unless nil, says how the named model is called, as far as its answers depend on that.
	// Answers are reused only while it stays the same.
	Settings func(model string) string

	// Ceiling is the most that a task's budget may be.
	Ceiling budget.Limits

	// Calibrating loads a task to make a calibration for. Any that it names is left unread.
	Calibrating bool
}

// Task is a compiled task.
type Task struct {
	*repair.Task

	// Definition names no file, so its JSON can be stored and given to [Parse].
	Definition Definition

	// Warnings tell of parts of the schema that have no effect, and of rules on keys that it does not declare.
	Warnings []string

	// Source is nil unless a stream feeds the task.
	Source *Source

	// Links lead to the tasks that a result starts.
	Links []Link

	// Learner is nil unless the task learns.
	Learner *Learner

	// Basis is nil unless the task has a calibration, or was loaded to make one.
	Basis *Basis

	// compiled is nil for a task that was put together in Go.
	compiled *judging

	// asking keeps the part of a reuse key that all jobs share. It too is nil for such a task.
	asking *lazyDigest
}

// Load compiles the task file at path.
func Load(path string, env Env) (*Task, error) {
	c, err := read(path, env)
	if err != nil {
		return nil, err
	}
	return c.namedWithCases(filepath.Dir(path))
}

// Parse compiles a task in YAML or JSON that has no schema_file. Errors call it name.
func Parse(name string, data []byte, env Env) (*Task, error) {
	c, err := decode(name, data, env)
	if err != nil {
		return nil, err
	}
	return c.named()
}

// compiler turns a definition into a task, one group of keys at a time.
type compiler struct {
	Definition
	env  Env
	file *yamlfile.File
	task *Task

	// dir is the folder of the task's file, or empty if it has none.
	dir string

	// meaning is the JSON that the version is a hash of.
	meaning []byte

	// schemaKey is the key that the schema came from.
	schemaKey string

	// reply is what the task's form says of a reply's value.
	reply schemawalk.Place

	// pathsChecked counts the paths of rules that were looked up in reply.
	pathsChecked int
}

// warn notes, once, what is likely a mistake at pointer.
func (c *compiler) warn(pointer, message string) {
	const maxWarnings = 200
	if len(c.task.Warnings) == maxWarnings {
		return
	}
	warning := c.file.Errorf(pointer, "%s", message).Error()
	if !slices.Contains(c.task.Warnings, warning) {
		c.task.Warnings = append(c.task.Warnings, warning)
	}
}

func decode(name string, data []byte, env Env) (c *compiler, err error) {
	c = &compiler{env: env, schemaKey: "schema"}
	c.file, err = yamlfile.Decode(name, data, &c.Definition)
	return c, err
}

// path finds a file that the task names.
func (c *compiler) path(name string) string {
	if filepath.IsAbs(name) {
		return name
	}
	return filepath.Join(c.dir, name)
}

func (c *compiler) readSchema() error {
	path := c.path(c.SchemaFile)
	data, err := yamlfile.Read(path)
	if err != nil {
		return err
	}
	if _, err := yamlfile.Decode(path, data, &c.Schema); err != nil {
		return err
	}
	if c.Schema == nil {
		return fmt.Errorf("%s is empty", path)
	}
	c.SchemaFile = ""
	c.schemaKey = "schema_file"
	return nil
}

var validName = regexp.MustCompile(`^[a-z0-9_-]{1,64}$`)

func (c *compiler) named() (*Task, error) {
	switch {
	case c.Name == "":
		return nil, c.file.Errorf("/name", "a task needs a name")
	case c.Name == repair.InlineTask:
		return nil, c.file.Errorf("/name",
			"the name %q is reserved for jobs that bring their own task", repair.InlineTask)
	case !validName.MatchString(c.Name):
		return nil, c.file.Errorf("/name", "name %.80q must be up to 64 of a-z, 0-9, _ and -", c.Name)
	}
	return c.compile(c.Name)
}

func (c *compiler) compile(name string) (*Task, error) {
	c.task = &Task{Task: &repair.Task{Name: name}, Definition: c.Definition, asking: new(lazyDigest)}
	// Examples come after the local checks, which judge them, and before the remote ones, which must not.
	for _, part := range []func() error{
		c.version, c.ranges, c.output, c.cleanups, c.rules, c.grounded, c.prompt, c.examples, c.remote,
		c.strategy, c.budget, c.ladder, c.confidence, c.calibration, c.fallback, c.flag, c.source, c.learn,
		c.then,
	} {
		if err := part(); err != nil {
			return nil, err
		}
	}
	c.task.compiled = c.task.judging()
	return c.task, nil
}

func (c *compiler) version() error {
	versioned := c.Judging()
	versioned.Confidence = c.Confidence.versioned()
	meaning, err := json.Marshal(&versioned, json.Deterministic(true))
	if err != nil {
		return c.file.Errorf("", "%w", err)
	}
	if len(meaning) > yamlfile.MaxSize {
		return c.file.Errorf("", "the task and its schema are larger than the limit of %d MiB", yamlfile.MaxSize>>20)
	}
	c.meaning = meaning
	sum := sha256.Sum256(meaning)
	c.task.Version = hex.EncodeToString(sum[:6])
	return nil
}
