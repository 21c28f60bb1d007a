// Package extract gets a value of a Go type out of a text, in one call:
//
//	invoice, outcome, err := extract.From[Invoice](ctx, extract.OpenAI("gpt-4o-mini"), text)
//
// The type gives the schema. A reply that breaks it, that does not decode exactly
// into the type, or that fails a [Check] is repaired within a budget. Calls to one
// model share a pace, so rate limits and short outages are waited out.
package extract

import (
	"context"
	"errors"
	"fmt"
	"reflect"
	"strings"

	"github.com/go-json-experiment/json"
	lru "github.com/hashicorp/golang-lru/v2"

	"github.com/emend/emend/repair"
	"github.com/emend/emend/repair/task"
)

// From asks model for the T that text, and any [Files], describe. It is safe for concurrent use.
//
// With a nil error, the value has passed every check. Otherwise it is zero, and the
// error is a [*FallbackError] if no reply was valid, a [*HoldError] if the model
// cannot be called, that of ctx or of a check, or a fault in T or the options.
// Even then the outcome has the usage so far.
func From[T any](ctx context.Context, model repair.Model, text string, options ...Option) (T, repair.Outcome, error) {
	var zero T
	s := settings{target: reflect.TypeFor[T]()}
	for _, option := range options {
		if err := option(&s); err != nil {
			return zero, repair.Outcome{}, fmt.Errorf("extract: %w", err)
		}
	}
	outcome, err := s.run(ctx, model, text)
	if err != nil {
		return zero, outcome, fmt.Errorf("extract: %w", err)
	}
	if outcome.Status == repair.Fallback {
		return zero, outcome, &FallbackError{Outcome: outcome}
	}
	var value T
	if problems := decode(outcome.Value, &value); problems != nil {
		return zero, outcome, fmt.Errorf("extract: %v refuses a value that it took before", s.target)
	}
	return value, outcome, nil
}

// FallbackError says that a job ended without a valid value. Its message quotes neither the text nor a reply.
type FallbackError struct {
	// Outcome has the reason, the best candidate and its problems, and the replies.
	Outcome repair.Outcome
}

func (e *FallbackError) Error() string {
	message := fmt.Sprintf("extract: no valid value (reason: %s, attempts: %d)", e.Outcome.Reason, e.Outcome.Attempts)
	switch e.Outcome.Reason {
	case repair.ReasonUnreadable, repair.ReasonTokens, repair.ReasonUSD, repair.ReasonTimeout, repair.ReasonDeadline:
		return message + ": " + e.Outcome.Detail // in emend's own words
	}
	var failed []string
	for _, p := range e.Outcome.Problems {
		if p.Check != "" {
			failed = append(failed, strings.TrimSuffix(p.Check+" at "+p.Path, " at "))
		}
	}
	if failed == nil {
		return message
	}
	return fmt.Sprintf("%s; failed checks: %.300s", message, strings.Join(failed, ", "))
}

func (s *settings) run(ctx context.Context, model repair.Model, text string) (repair.Outcome, error) {
	t, err := s.task()
	if err != nil {
		return repair.Outcome{}, err
	}
	job := repair.Job{Input: repair.Input{Text: text}, Files: s.files, Budget: s.budget, State: new(repair.State)}
	if strings.TrimSpace(text) == "" && s.files == nil {
		return repair.Outcome{}, errors.New("the text is empty, and there are no files")
	}
	job.Model, err = paced(model, t.Version, s.maxWait)
	if err != nil {
		return repair.Outcome{}, err
	}
	outcome, err := repair.Run(context.WithValue(ctx, settingsKey{}, s), t.Task, job)
	if err != nil {
		outcome.Usage = job.State.Spent.Usage
	}
	return outcome, err
}

// taskKey is all that a compiled task depends on.
type taskKey struct {
	target reflect.Type
	keys   string
}

// cacheSize bounds each of the package's caches.
const cacheSize = 256

func newCache[K comparable, V any]() *lru.Cache[K, V] {
	cache, _ := lru.New[K, V](cacheSize) // fails only on a size below one
	return cache
}

var tasks = newCache[taskKey, *task.Task]()

func (s *settings) task() (*task.Task, error) {
	keys, err := json.Marshal(&s.definition, json.Deterministic(true))
	if err != nil {
		return nil, err
	}
	key := taskKey{s.target, string(keys)}
	if t, ok := tasks.Get(key); ok {
		return t, nil
	}
	t, err := compile(s.target, s.definition)
	if err != nil {
		return nil, fmt.Errorf("%v: %w", s.target, err)
	}
	tasks.Add(key, t)
	return t, nil
}

func compile(target reflect.Type, definition task.Definition) (*task.Task, error) {
	schema, err := schemaOf(target)
	if err != nil {
		return nil, err
	}
	definition.Name = "extract"
	definition.Schema = schema
	data, err := json.Marshal(&definition)
	if err != nil {
		return nil, err
	}
	t, err := task.Parse(optionsName, data, task.Env{})
	if err != nil {
		return nil, errors.New(strings.TrimPrefix(err.Error(), optionsName+":1: ")) // the caller has seen no lines
	}
	t.Checks = append(t.Checks, repair.CheckFunc(checkTyped))
	return t, nil
}

// settingsKey finds a call's settings in its context. Calls share a compiled task, yet each has checks of its own.
type settingsKey struct{}

// checkTyped decodes a value that fits the schema, and gives it to the call's checks.
func checkTyped(ctx context.Context, subject *repair.Subject) ([]repair.Problem, error) {
	for _, p := range subject.Problems {
		if p.Check == repair.CheckSchema {
			return nil, nil
		}
	}
	s, _ := ctx.Value(settingsKey{}).(*settings)
	value := reflect.New(s.target).Interface()
	problems := decode(subject.Output.JSON, value)
	if problems != nil {
		return problems, nil
	}
	for _, check := range s.checks {
		found, err := check(ctx, value)
		if err != nil {
			return nil, err
		}
		problems = append(problems, found...)
	}
	return problems, nil
}
