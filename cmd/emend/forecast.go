package main

import (
	"context"
	"fmt"
	"slices"

	"github.com/emend/emend/budget"
	"github.com/emend/emend/internal/engine"
	"github.com/emend/emend/internal/eval"
	"github.com/emend/emend/internal/jobfile"
	"github.com/emend/emend/repair/openai"
)

const forecastHelp = "estimate tokens and cost, and make no call"

// foresee prints a run's forecast.
func (r *fileRun) foresee(ctx context.Context) error {
	f, err := r.forecastOf(ctx, r.engine, r.input.Records())
	if err != nil {
		return err
	}
	if len(r.engine.Next) > 0 {
		r.say("This leaves out the tasks that %s starts, which depend on its results; --sample N measures them.",
			r.engine.Task.Name)
	}
	if r.asJSON {
		return r.printJSON(&f)
	}
	if err := r.printForecast(f); err != nil {
		return err
	}
	r.say("This is for first attempts at all rows, saved or not; --sample N measures real replies and repairs.")
	return nil
}

// trialForecast is that of one task on one model.
type trialForecast struct {
	File string `json:"file"`
	jobfile.Forecast
}

// foresee prints a forecast for each trial.
func (v *evaluation) foresee(ctx context.Context, trials []*trial, cases []eval.Case) error {
	var forecasts []trialForecast
	for _, t := range trials {
		f, err := v.forecastOf(ctx, t.engine, jobfile.Jobs(jobsOf(cases)...))
		if err != nil {
			return err
		}
		// An evaluation pays for each case, whatever the task says of reuse.
		f.Savings = slices.DeleteFunc(f.Savings, func(s jobfile.Saving) bool { return s.Kind == jobfile.ByReuse })
		forecasts = append(forecasts, trialForecast{File: t.label(), Forecast: f})
	}
	if v.asJSON {
		return v.printJSON(map[string][]trialForecast{"tasks": forecasts})
	}
	for _, f := range forecasts {
		if err := v.printForecast(f.Forecast, []any{"task", f.File}); err != nil {
			return err
		}
	}
	v.say("This is for first attempts; --sample N measures real replies and repairs.")
	return nil
}

// forecastOf names the rows that cannot run.
func (a *app) forecastOf(ctx context.Context, e *engine.Solo, records jobfile.Records) (jobfile.Forecast, error) {
	forecaster := jobfile.Forecaster{
		Task: e.Task, Env: e.Env(), Contexts: map[string]int64{}, Terms: map[string]openai.Terms{},
	}
	for _, client := range e.Clients() {
		model := client.Profile()
		forecaster.Contexts[model.Name] = model.ContextTokens
		terms := client.Terms()
		forecaster.Terms[model.Name] = terms
		if terms.LacksFlex {
			a.say("%s has no known flex price, so this is at its list price, and its provider may refuse the tier.", model.Name)
		}
	}
	var tally jobfile.Tally
	return forecaster.Forecast(ctx, records, func(bad jobfile.Record) {
		row := &jobfile.Row{Record: bad}
		tally.Add(row)
		a.reportBad(&tally, row)
	})
}

func (a *app) printForecast(f jobfile.Forecast, heading ...[]any) error {
	table := slices.Concat(heading, [][]any{
		{"rows", f.Rows}, {"bad rows", f.Bad}, {"repeated rows", f.Repeats},
		{"input tokens, about", f.InputTokens}, {"output tokens, at most", f.MaxOutputTokens},
	})
	if f.InputUSD != nil {
		table = append(table, []any{"cost", dollarRange(*f.InputUSD, *f.MaxUSD)})
	}
	for _, s := range f.Savings {
		table = append(table, []any{savingTitle(s), dollarRange(s.MinUSD, s.MaxUSD)})
	}
	if err := a.printTable(table); err != nil {
		return err
	}
	if f.InputUSD == nil {
		a.say("The model has no known price, so the cost is unknown.")
	}
	if f.InputUSD != nil && f.PriceDate != "" {
		a.say("The list prices are those of %s; a model's `price` in the config replaces them.", f.PriceDate)
	}
	return nil
}

func dollarRange(from, to budget.USD) string {
	return fmt.Sprint("from ", budget.Rounded(from.Float()), " to ", budget.Rounded(to.Float()))
}

// savingTitle says whether a saving is in the cost already, or else how to get it.
func savingTitle(s jobfile.Saving) string {
	switch {
	case s.Counted:
		return "already saved by " + s.Kind
	case s.Kind == jobfile.ByCache:
		return "the prompt cache may save"
	case s.Kind == jobfile.ByReuse:
		return "reuse: true would save"
	}
	return "--tier " + s.Kind + " would save"
}
