package task

import (
	"bytes"
	"cmp"
	"context"
	"crypto/sha256"
	"encoding/binary"
	"errors"
	"fmt"
	"strings"
	"time"

	"github.com/emend/emend/internal/jsonvalue"
	"github.com/emend/emend/internal/schemawalk"
	"github.com/emend/emend/repair"
	"github.com/emend/emend/repair/check"
)

// DefaultRemoteTimeout is how long a validator has to answer, unless its task says otherwise.
const DefaultRemoteTimeout = 5 * time.Second

const maxPlaces = 100

// maxCheckedPaths bounds the time that a huge inline task takes to load. A rule
// on an impossible key beyond it still fails, on every reply.
const maxCheckedPaths = 4096

// item is the JSON Pointer of an entry in one of the file's lists.
func item(list string, i int) string { return fmt.Sprintf("/%s/%d", list, i) }

func (c *compiler) output() (err error) {
	key, err := c.form()
	if err != nil {
		return err
	}
	switch {
	case c.Multiple:
		c.task.Output, err = check.AnyOf(c.Labels, c.Aliases)
	case key == "labels":
		c.task.Output, err = check.OneOf(c.Labels, c.Aliases)
	case key == "pattern":
		c.task.Output, err = check.Pattern(c.Pattern)
	default:
		c.task.Output, err = c.jsonOutput()
	}
	if err != nil {
		return c.file.Errorf("/"+key, "%s: %s", key, strings.TrimPrefix(err.Error(), key+": "))
	}
	if c.MinLength > 0 || c.MaxLength > 0 {
		c.task.Output = check.Length(c.task.Output, c.MinLength, c.MaxLength)
	}
	const plainText = `{"type":"string"}`
	_, schema, err := jsonvalue.Parse(cmp.Or(string(c.task.Output.Schema()), plainText))
	c.reply = schemawalk.Root(schema)
	return err
}

// form returns the one key that gives the form of a reply.
func (c *compiler) form() (string, error) {
	keys := present(setting{c.schemaKey, c.Schema != nil}, setting{"schema_file", c.SchemaFile != ""},
		setting{"labels", len(c.Labels) > 0}, setting{"pattern", c.Pattern != ""})
	lengths := present(setting{"min_length", c.MinLength > 0}, setting{"max_length", c.MaxLength > 0})
	switch {
	case len(keys) == 0:
		return "", c.file.Errorf("", "a task needs one of schema, schema_file, labels and pattern")
	case len(keys) > 1:
		return "", c.file.Errorf("/"+keys[1], "a task has %s or %s, not both", keys[0], keys[1])
	case c.SchemaFile != "":
		return "", c.file.Errorf("/schema_file",
			"schema_file works only in a task that is loaded from a file; use schema")
	case len(c.Aliases) > 0 && len(c.Labels) == 0:
		return "", c.file.Errorf("/aliases", "aliases needs labels")
	case c.Multiple && len(c.Labels) == 0:
		return "", c.file.Errorf("/multiple", "multiple needs labels")
	case len(lengths) > 0 && c.Multiple:
		return "", c.file.Errorf("/"+lengths[0],
			"%s is for replies in plain text; count labels with a rule such as size(output) <= 3", lengths[0])
	case len(lengths) > 0 && c.Schema != nil:
		return "", c.file.Errorf("/"+lengths[0],
			"%s is for replies in plain text; a schema has minLength and maxLength", lengths[0])
	case len(c.Clean) > 0 && c.Schema == nil:
		return "", c.file.Errorf("/clean", "clean needs a schema; a reply in plain text is trimmed anyway")
	}
	return keys[0], nil
}

// setting is a key and whether the file has it.
type setting struct {
	key string
	set bool
}

func present(settings ...setting) (keys []string) {
	for _, s := range settings {
		if s.set {
			keys = append(keys, s.key)
		}
	}
	return keys
}

func (c *compiler) jsonOutput() (repair.Output, error) {
	if c.schemaKey == "schema" && bytes.HasPrefix(c.Schema, []byte(`"`)) {
		return nil, errors.New("want a JSON Schema, got text; the name of a file belongs under schema_file")
	}
	schema, err := check.CompileSchema(c.Schema)
	if err != nil {
		return nil, err
	}
	if err := schema.Vacuous(); err != nil {
		return nil, err
	}
	for _, ignored := range schema.Ignored() {
		c.warn("/"+c.schemaKey, c.schemaKey+": "+ignored)
	}
	return check.JSON(schema), nil
}

func (c *compiler) cleanups() error {
	var cleanups []check.Cleanup
	for i, clean := range c.Clean {
		at, err := check.Select(clean.Path, c.task.Output.Schema())
		switch {
		case err != nil:
			return c.file.Errorf(item("clean", i)+"/path", "clean: %w", err)
		case !clean.Trim && clean.Round == nil:
			return c.file.Errorf(item("clean", i), "clean: want trim: true, or round with a number of places")
		case clean.Round != nil && (*clean.Round < 0 || *clean.Round > maxPlaces):
			return c.file.Errorf(item("clean", i)+"/round", "clean: round must be from 0 to %d places", maxPlaces)
		}
		cleanups = append(cleanups, check.Cleanup{At: at, Trim: clean.Trim, Round: clean.Round})
	}
	if cleanups != nil {
		c.task.Output = check.Clean(c.task.Output, cleanups...)
	}
	return nil
}

func (c *compiler) rules() error {
	var rules check.Rules
	for i, rule := range c.Rules {
		compiled, err := c.rule(rule, item("rules", i), fmt.Sprint("rule ", i+1))
		if err != nil {
			return err
		}
		rules = append(rules, compiled)
	}
	if rules != nil {
		c.task.Checks = append(c.task.Checks, rules)
	}
	return nil
}

// rule compiles the rule at pointer, which messages call name. A key that no
// valid reply has is an error, and one that the schema does not declare a warning.
func (c *compiler) rule(rule check.Rule, pointer, name string) (*check.CompiledRule, error) {
	compiled, err := rule.Compile()
	if err != nil {
		return nil, c.file.Errorf(pointer, "%s: %w", name, err)
	}
	for _, path := range compiled.OutputPaths() {
		c.pathsChecked++
		if c.pathsChecked > maxCheckedPaths {
			break
		}
		gap := c.reply.FindGap(path)
		if gap == nil {
			continue
		}
		cause := gap.String()
		if c.task.Output.Schema() == nil {
			cause = "the reply is plain text, which has no keys"
		}
		if gap.InList() {
			cause += "; count it with size(list), or take a key of each item with list.map(x, x.key)"
		}
		message := fmt.Sprintf("%s: output.%.200s: %s", name, strings.Join(path, "."), cause)
		if gap.Forbidden {
			return nil, c.file.Errorf(pointer, "%s", message)
		}
		c.warn(pointer, message)
	}
	return compiled, nil
}

func (c *compiler) grounded() error {
	var grounded check.Grounded
	for i, path := range c.Grounded {
		at, err := check.Select(path, c.task.Output.Schema())
		if err != nil {
			return c.file.Errorf(item("grounded", i), "grounded: %w", err)
		}
		grounded = append(grounded, at)
	}
	if grounded != nil {
		c.task.Checks = append(c.task.Checks, grounded)
	}
	return nil
}

func (c *compiler) remote() error {
	connect := c.env.Remote
	if connect == nil {
		connect = withoutBroker
	}
	for i, r := range c.Remote {
		if !isSubject(r.Subject) || strings.ContainsAny(r.Subject, "*>") {
			return c.file.Errorf(item("remote", i)+"/subject",
				"remote: want a NATS subject without wildcards, got %.80q", r.Subject)
		}
		if r.Timeout < 0 {
			return c.file.Errorf(item("remote", i)+"/timeout", "remote: timeout must be above zero")
		}
		validator := connect(r.Subject, cmp.Or(time.Duration(r.Timeout), DefaultRemoteTimeout))
		c.task.Checks = append(c.task.Checks, &remoteCheck{validator})
	}
	return nil
}

func withoutBroker(subject string, _ time.Duration) repair.Check {
	return repair.CheckFunc(func(context.Context, *repair.Subject) ([]repair.Problem, error) {
		return nil, fmt.Errorf("the remote check on %s needs a NATS broker", subject)
	})
}

func (c *compiler) flag() error {
	flag := c.auditedFlag()
	if flag == nil {
		return nil
	}
	if flag.Sample < 0 || flag.Sample > 1 {
		return c.file.Errorf("/flag/sample", "flag.sample must be from 0 to 1, such as 0.01 for one job in a hundred")
	}
	var unless check.Rules
	if flag.When != "" {
		message := cmp.Or(flag.Message, "flagged because "+flag.When)
		rule, err := c.rule(check.Rule{Assert: flag.When, Message: message}, "/flag/when", "flag")
		if err != nil {
			return err
		}
		unless = check.Rules{rule.Not()}
	} else if flag.Message != "" {
		return c.file.Errorf("/flag/message", "flag.message needs flag.when")
	}
	c.task.Flag = func(ctx context.Context, s *repair.Subject) string {
		// A value is flagged, not let through, if the condition cannot be evaluated, even as the job is stopped.
		if found, _ := unless.Check(context.WithoutCancel(ctx), s); len(found.Problems) > 0 {
			return found.Problems[0].Message
		}
		if flag.Sample > 0 && draw(s.Input.Text) < flag.Sample {
			return repair.AuditDetail
		}
		return ""
	}
	return nil
}

// draw returns a number in [0, 1) that is the same on every delivery of an input.
func draw(text string) float64 {
	sum := sha256.Sum256([]byte(text))
	return float64(binary.BigEndian.Uint32(sum[:])) / (1 << 32)
}
