package extract

import (
	"context"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"reflect"
	"time"

	"github.com/emend/emend/budget"
	"github.com/emend/emend/internal/yamlfile"
	"github.com/emend/emend/repair"
	"github.com/emend/emend/repair/task"
)

// An Option changes one call of [From]. It can be used for any number of them, at the same time too.
type Option func(*settings) error

// optionsName stands for a file's name in errors about the task that the options make.
const optionsName = "options"

type settings struct {
	target     reflect.Type
	definition task.Definition
	budget     budget.Limits
	maxWait    time.Duration
	files      []repair.File

	// checks each take a pointer to a target.
	checks []func(ctx context.Context, value any) ([]Problem, error)
}

// Problem is one thing wrong with a value: a message for the model, and a JSON Pointer to the part at fault.
type Problem = repair.Problem

// Instructions start the system message.
func Instructions(text string) Option {
	return func(s *settings) error {
		s.definition.Instructions = text
		return nil
	}
}

// Grounded names values that must occur in the text, by JSON Pointers such as "/total" or "/lines/*/amount".
func Grounded(pointers ...string) Option {
	return func(s *settings) error {
		s.definition.Grounded = append(s.definition.Grounded, pointers...)
		return nil
	}
}

// Check refuses a value for which check returns an error, whose text the model is told. Each error of an
// [errors.Join] is a problem of its own. A check may be called many times, and must change nothing.
func Check[T any](check func(T) error) Option {
	return CheckContext(func(_ context.Context, value T) ([]Problem, error) { return problemsOf(check(value)), nil })
}

func problemsOf(err error) []Problem {
	if err == nil {
		return nil
	}
	joined, ok := err.(interface{ Unwrap() []error })
	if !ok || len(joined.Unwrap()) == 0 || errors.Join(joined.Unwrap()...).Error() != err.Error() {
		return []Problem{{Message: err.Error()}}
	}
	var problems []Problem
	for _, part := range joined.Unwrap() {
		problems = append(problems, problemsOf(part)...)
	}
	return problems
}

// CheckContext is [Check] for a function that places its problems, or that asks a service.
// Its error means that it cannot judge now, and ends the call.
func CheckContext[T any](check func(context.Context, T) ([]Problem, error)) Option {
	return func(s *settings) error {
		if takes := reflect.TypeFor[T](); takes != s.target {
			return fmt.Errorf("a check takes %v, but the value is %v", takes, s.target)
		}
		s.checks = append(s.checks, func(ctx context.Context, value any) ([]Problem, error) {
			typed, _ := value.(*T)
			return check(ctx, *typed)
		})
		return nil
	}
}

// Files has the documents at these paths read after the text, which may then be empty: PDFs, images, mails and
// office files. A page with no text of its own needs a model that takes images.
func Files(paths ...string) Option {
	return func(s *settings) error {
		for _, path := range paths {
			data, err := os.ReadFile(path)
			if err != nil {
				return err
			}
			s.files = append(s.files, repair.File{Name: filepath.Base(path), Data: data})
		}
		return nil
	}
}

// FileData is [Files] for a document in memory. Evidence and messages call it name.
func FileData(name string, data []byte) Option {
	return func(s *settings) error {
		s.files = append(s.files, repair.File{Name: name, Data: data})
		return nil
	}
}

// Attempts is the most replies that are judged. The default is 3.
func Attempts(n int) Option {
	return func(s *settings) error {
		if n < 1 {
			return fmt.Errorf("attempts must be at least 1, and not %d", n)
		}
		s.budget.Attempts = n
		return nil
	}
}

// Budget limits what the call spends. Its zero fields change nothing.
func Budget(limits budget.Limits) Option {
	return func(s *settings) error {
		if limits.Attempts < 0 || limits.Tokens < 0 || limits.USD < 0 || limits.Timeout < 0 {
			return errors.New("a budget cannot be negative")
		}
		s.budget = limits.Or(s.budget)
		return nil
	}
}

// MaxWait is how long an outage or a rate limit may stop the call before it ends in a [*HoldError].
// The default is 2 minutes, or 20 seconds for an outage of a model that has never answered.
func MaxWait(d time.Duration) Option {
	return func(s *settings) error {
		if d <= 0 {
			return fmt.Errorf("the longest wait must be above zero, and not %v", d)
		}
		s.maxWait = d
		return nil
	}
}

// Keys sets keys of a task file, in YAML or JSON, such as "abstain: an invoice" or "confidence: {votes: 3}".
// The type gives the schema and the call gives the model, so keys for those are refused, as are those for workers.
func Keys(yaml string) Option {
	return func(s *settings) error {
		d := &s.definition
		if _, err := yamlfile.Decode(optionsName, []byte(yaml), d); err != nil {
			return err
		}
		switch {
		case d.Schema != nil:
			return errors.New("the type gives the schema: take the key out")
		case d.Models != nil:
			return errors.New("the call gives the model: take the key models out")
		case d.Learn != nil || d.Remote != nil || d.Source != nil || d.Keep != 0 || d.Then != nil:
			return errors.New("learn, remote, source, keep and then need a task file")
		}
		return nil
	}
}
