package task

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"strings"
	"time"

	"github.com/emend/emend/internal/jsonvalue"
	"github.com/emend/emend/repair"
)

func (c *compiler) prompt() (err error) {
	c.task.Instructions = c.Instructions
	c.warnOfPlaceholders()
	abstain := strings.TrimSpace(c.Abstain)
	switch strings.ToLower(abstain) {
	case "false":
	case "true":
		c.task.Abstain = "of the kind that the instructions are about"
	default:
		c.task.Abstain = abstain
	}
	if c.Template == "" {
		return nil
	}
	c.task.Template, err = compileTemplate(c.Template)
	if err != nil {
		return c.file.Errorf("/template", "%.300s", err)
	}
	return nil
}

// maxExampleTime keeps an inline task from holding a worker with many examples that are each slow to check.
const maxExampleTime = 10 * time.Second

func (c *compiler) examples() error {
	began := time.Now()
	for i, e := range c.Examples {
		if time.Since(began) > maxExampleTime {
			return c.file.Errorf("/examples", "the examples take more than %v to check", maxExampleTime)
		}
		example, err := c.example(e)
		if err != nil {
			return c.file.Errorf(item("examples", i), "example %d: %w", i+1, err)
		}
		c.task.Examples = append(c.task.Examples, example)
	}
	return nil
}

// example refuses what would teach the model a reply that the task rejects.
func (c *compiler) example(e Example) (repair.Example, error) {
	if e.Input == nil || e.Output == nil {
		return repair.Example{}, errors.New("it needs an input and an output")
	}
	text, isString := unquote(e.Input)
	reply := string(e.Output)
	if c.task.Output.Schema() == nil {
		reply, _ = unquote(e.Output)
	}
	verdict, err := c.task.Judge(context.Background(), repair.Input{Text: text, IsJSON: !isString}, reply)
	if err != nil {
		return repair.Example{}, err
	}
	if len(verdict.Problems) > 0 {
		p := verdict.Problems[0]
		return repair.Example{}, fmt.Errorf("its output%s fails the task's checks: %s", p.Path, p.Message)
	}
	// The model is shown the value as it passed, not as it was before any fixes.
	return repair.Example{Input: text, Reply: c.task.ReplyFor(verdict.Value.JSON)}, nil
}

// unquote returns the text of a JSON string, and any other JSON as it is.
func unquote(value json.RawMessage) (text string, isString bool) {
	_, data, _ := jsonvalue.Parse(string(value))
	text, isString = data.(string)
	if isString {
		return text, true
	}
	return string(value), false
}
