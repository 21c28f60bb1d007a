package task

import (
	"slices"
	"time"

	"github.com/emend/emend/internal/jsonvalue"
	"github.com/emend/emend/repair"
)

const (
	// maxEntries bounds each list whose entries are compiled or run for every reply.
	maxEntries = 256

	maxTemperature = 2
	maxDelay       = time.Hour
)

// ranges checks the keys that are plain numbers, and the lengths of lists.
func (c *compiler) ranges() error {
	long := present(setting{"rules", len(c.Rules) > maxEntries}, setting{"grounded", len(c.Grounded) > maxEntries},
		setting{"clean", len(c.Clean) > maxEntries}, setting{"examples", len(c.Examples) > maxEntries},
		setting{"remote", len(c.Remote) > maxEntries}, setting{"models", len(c.Models) > maxEntries})
	switch {
	case len(long) > 0:
		return c.file.Errorf("/"+long[0], "%s has more than the limit of %d entries", long[0], maxEntries)
	case c.MinLength < 0:
		return c.file.Errorf("/min_length", "min_length must not be negative")
	case c.MaxLength != 0 && c.MaxLength < c.MinLength:
		return c.file.Errorf("/max_length", "max_length must be above zero, and no less than min_length")
	case c.MaxOutputTokens != nil && *c.MaxOutputTokens <= 0:
		return c.file.Errorf("/max_output_tokens", "max_output_tokens must be above zero")
	case c.Breaker.Window < 0 || c.Breaker.Window > 1_000_000:
		return c.file.Errorf("/breaker/window", "breaker.window must be from 1 to 1000000 jobs")
	case c.Breaker.Rate < 0 || c.Breaker.Rate > 1:
		return c.file.Errorf("/breaker/rate", "breaker.rate must be from 0 to 1, such as 0.95")
	}
	return c.temperature("/temperature", &c.Temperature)
}

func (c *compiler) temperature(pointer string, t *float64) error {
	if t != nil && (*t < 0 || *t > maxTemperature) {
		return c.file.Errorf(pointer, "temperature must be from 0 to %d", maxTemperature)
	}
	return nil
}

func (c *compiler) strategy() error {
	feedbacks := []repair.Feedback{
		"", repair.FeedbackAuto, repair.FeedbackLast, repair.FeedbackHistory, repair.FeedbackNone,
	}
	if !slices.Contains(feedbacks, c.Feedback) {
		return c.file.Errorf("/feedback", "feedback must be auto, last, history or none, not %.80q", c.Feedback)
	}
	if !slices.Contains([]repair.Patch{"", repair.PatchAuto, repair.PatchAlways, repair.PatchNever}, c.Patch) {
		return c.file.Errorf("/patch", "patch must be auto, always or never, not %.80q", c.Patch)
	}
	readModes := []repair.ReadMode{"", repair.ReadAuto, repair.ReadText, repair.ReadImages, repair.ReadBoth}
	if !slices.Contains(readModes, c.Read) {
		return c.file.Errorf("/read", "read must be auto, text, images or both, not %.80q", c.Read)
	}
	t := c.task
	t.Read = c.Read
	t.Feedback = c.Feedback
	t.Patch = c.Patch
	t.Split = repair.Split(c.Split)
	t.Temperature = c.Temperature
	t.NoRescue = c.Rescue != nil && !*c.Rescue
	if c.MaxOutputTokens != nil {
		t.MaxOutput = *c.MaxOutputTokens
	}
	return nil
}

func (c *compiler) budget() (err error) {
	c.task.Budget, err = c.Budget.Limits()
	if err == nil {
		err = c.task.Budget.Within(c.env.Ceiling)
	}
	if err != nil {
		return c.file.Errorf("/budget", "%w", err)
	}
	return nil
}

func (c *compiler) ladder() error {
	steps := c.Models
	if len(steps) == 0 {
		steps = []Step{{}}
	}
	for i, step := range steps {
		at := item("models", i)
		if err := c.temperature(at+"/temperature", step.Temperature); err != nil {
			return err
		}
		delay := time.Duration(step.Delay)
		if delay < 0 || delay > maxDelay {
			return c.file.Errorf(at+"/delay", "delay must be from 0s to 1h")
		}
		if c.env.Model == nil {
			continue
		}
		model, err := c.env.Model(step.Model)
		if err != nil {
			return c.file.Errorf(at, "%w", err)
		}
		if profile := model.Profile(); profile.Price == nil && c.task.Budget.Or(c.env.Ceiling).USD > 0 {
			return c.file.Errorf("/budget/usd",
				"a limit in usd needs a price for the model %q; give it one in the config", profile.Name)
		}
		c.task.Steps = append(c.task.Steps, repair.Step{
			Model:        model,
			Instructions: step.Instructions,
			Temperature:  step.Temperature,
			Delay:        delay,
		})
	}
	return nil
}

func (c *compiler) fallback() (err error) {
	if c.Fallback == nil {
		return nil
	}
	c.task.Fallback, _, err = jsonvalue.Parse(string(c.Fallback.Value))
	if err != nil {
		return c.file.Errorf("/fallback/value", "fallback needs a value: %w", err)
	}
	return nil
}
