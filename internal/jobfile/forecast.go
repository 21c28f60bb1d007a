package jobfile

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"math"

	"github.com/emend/emend/budget"
	"github.com/emend/emend/consumer/wire"
	"github.com/emend/emend/repair"
	"github.com/emend/emend/repair/openai"
	"github.com/emend/emend/repair/task"
)

// Forecast is what the first attempts at some rows would use.
type Forecast struct {
	Rows int `json:"rows"`

	// Bad counts the rows that would get no call. They add nothing to the rest.
	Bad int `json:"bad_rows"`

	// Repeats counts the rows that equal an earlier one. They add nothing either, if the task reuses answers.
	Repeats int `json:"repeated_rows,omitzero"`

	// InputTokens is an estimate, and MaxOutputTokens what the replies' caps allow.
	InputTokens     int64 `json:"input_tokens"`
	MaxOutputTokens int64 `json:"max_output_tokens"`

	// InputUSD is for the input alone, and MaxUSD with replies as long as they may be. Both are nil without a price.
	InputUSD *budget.USD `json:"input_usd,omitzero"`
	MaxUSD   *budget.USD `json:"max_usd,omitzero"`

	// PriceDate is the day of the built-in table, if a price is from there.
	PriceDate string `json:"price_date,omitzero"`

	Savings []Saving `json:"savings,omitempty"`
}

// firstCall is the size of a job's first call.
type firstCall struct {
	input, output int64
	price         *budget.Price
}

// Forecaster knows what a worker would run jobs with.
type Forecaster struct {
	Task *task.Task
	Env  task.Env

	// Contexts has the sizes of the models' contexts, by name. Zero means unknown.
	Contexts map[string]int64

	// Terms has those of the models, by name.
	Terms map[string]openai.Terms
}

// Forecast plans each row's first call, and makes none. It gives bad the rows that cannot run, each with its cause.
func (fc Forecaster) Forecast(ctx context.Context, records Records, bad func(Record)) (Forecast, error) {
	var f Forecast
	b := newBill(fc)
	for r, err := range records {
		if err := cmp.Or(err, ctx.Err()); err != nil {
			return f, err
		}
		f.Rows++
		var calls []firstCall
		if r.Err == nil {
			calls, r.Err = fc.plan(ctx, &r.Job)
		}
		if r.Err != nil {
			f.Bad++
			bad(r)
			continue
		}
		b.add(&f, &r.Job, calls)
	}
	b.close(&f)
	return f, nil
}

// plan takes a job as far as its first call, after any for transcripts. An error says why it would get none.
func (fc Forecaster) plan(ctx context.Context, job *wire.Job) ([]firstCall, error) {
	if job.Task != nil {
		return nil, errors.New(`a row cannot bring its own "task" to a task that has a file`)
	}
	models, err := fc.models(job)
	if err != nil {
		return nil, err
	}
	limits, err := fc.limits(job)
	if err != nil {
		return nil, err
	}
	run := repair.Job{
		Input: job.Document(), Files: job.Files, Meta: job.Meta, Budget: limits,
		Model: standIn{profile: models[0]}, State: new(repair.State),
	}
	transcripts, err := fc.planTranscripts(ctx, run, models)
	if err != nil {
		return nil, err
	}
	calls, out, err := fc.Task.Next(ctx, run)
	if err != nil {
		return nil, err
	}
	if out != nil {
		return nil, fmt.Errorf("it would fall back with no call (%s): %s", out.Reason, out.Detail)
	}
	if run.State.Parts != nil {
		return append(transcripts, fc.planParts(run, calls[0])...), nil
	}
	request := calls[0].Request
	tokens := calls[0].Forecast(fc.Task.Task)
	if size := fc.largestContext(models); tokens >= size {
		return nil, fmt.Errorf("the prompt has about %d tokens, and context_tokens is %d", tokens, size)
	}
	return append(transcripts, firstCall{input: tokens, output: request.MaxOutput, price: models[0].Price}), nil
}

// planParts returns the first call of each part of a long input, given that of the first part.
func (fc Forecaster) planParts(run repair.Job, call repair.Call) (calls []firstCall) {
	for call.Request = range fc.Task.FirstRequestsOfParts(run) {
		input := call.Forecast(fc.Task.Task)
		calls = append(calls, firstCall{input: input, output: call.Reserved.Output, price: call.Price})
	}
	return calls
}

// models returns those that a job may call, in order. With none configured, it is one of which nothing is known.
func (fc Forecaster) models(job *wire.Job) ([]repair.Profile, error) {
	if fc.Env.Model == nil {
		return []repair.Profile{{Vision: true}}, nil
	}
	if job.Model != "" {
		model, err := fc.Env.Model(job.Model)
		if err != nil {
			return nil, fmt.Errorf("model: %w", err)
		}
		return []repair.Profile{model.Profile()}, nil
	}
	var profiles []repair.Profile
	for _, step := range fc.Task.Steps {
		profiles = append(profiles, step.Model.Profile())
	}
	return profiles, nil
}

func (fc Forecaster) limits(job *wire.Job) (budget.Limits, error) {
	limits, err := job.Limits(fc.Task.Budget, fc.Env.Ceiling.Or(budget.DefaultCeiling()))
	if fc.Env.Model == nil {
		limits.USD = 0 // there is no price to hold it against
	}
	return limits, err
}

func (fc Forecaster) largestContext(models []repair.Profile) int64 {
	var largest int64
	for _, model := range models {
		largest = max(largest, cmp.Or(fc.Contexts[model.Name], math.MaxInt64))
	}
	return largest
}

// standIn takes a model's place while a call is planned. It is never called.
type standIn struct {
	repair.Model
	profile repair.Profile
}

func (m standIn) Profile() repair.Profile { return m.profile }
