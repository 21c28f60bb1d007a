package main

import (
	"context"
	"fmt"
	"regexp"
	"strings"

	"github.com/emend/emend/budget"
	"github.com/emend/emend/internal/jobfile"
	"github.com/emend/emend/internal/runstate"
	"github.com/emend/emend/repair/openai"
)

// advise says what is kept of a run that has written all its rows, and what to do next.
func (r *batchRun) advise(tally *jobfile.Tally, dir string) {
	if r.sample > 0 && tally.Rows > 0 {
		scale := float64(r.input.Rows) / float64(tally.Rows)
		r.say("All %s would take about %s.", plural(r.input.Rows, "row"), describeUsage(tally.Used, scale))
	}
	if r.state == "" {
		r.say("Another run pays only for new rows, unless --fresh: the answers are kept for %d days in %s",
			runstate.KeepDays, dir)
	}
	if tally.Fallbacks() > 0 {
		config := flagText("config", r.configPath)
		list := flagText("state", dir) + config
		serve := flagText("data", dir) + config
		for _, file := range r.taskFiles() {
			serve += flagText("task", file)
		}
		serve += flagText("model", r.model)
		r.say("Review the fallbacks with `emend review list%s` or `emend serve%s`; "+
			"the same command then writes the output with your decisions.", list, serve)
	}
}

var plainWord = regexp.MustCompile(`^[\pL\pN_./:@+-]+$`)

// flagText is a flag to paste into a shell, after a space, or nothing if it has no value.
func flagText(name, value string) string {
	if value == "" {
		return ""
	}
	if !plainWord.MatchString(value) {
		value = "'" + strings.ReplaceAll(value, "'", `'\''`) + "'"
	}
	return " --" + name + " " + value
}

// foresee prints a forecast, and names the rows that cannot run.
func (r *batchRun) foresee(ctx context.Context) error {
	forecaster := jobfile.Forecaster{
		Task: r.engine.Task, Env: r.engine.Env(), Contexts: map[string]int64{}, Terms: map[string]openai.Terms{},
	}
	for _, client := range r.engine.Clients() {
		model := client.Profile()
		forecaster.Contexts[model.Name] = model.ContextTokens
		forecaster.Terms[model.Name] = client.Terms()
	}
	var tally jobfile.Tally
	f, err := forecaster.Forecast(ctx, r.input.Records(), func(bad jobfile.Record) {
		row := &jobfile.Row{Record: bad}
		tally.Add(row)
		r.reportBad(&tally, row)
	})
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
	table := [][]any{
		{"rows", f.Rows}, {"bad rows", f.Bad}, {"repeated rows", f.Repeats},
		{"input tokens, about", f.InputTokens}, {"output tokens, at most", f.MaxOutputTokens},
	}
	if f.InputUSD != nil {
		table = append(table, []any{"cost", dollarRange(*f.InputUSD, *f.MaxUSD)})
	}
	for _, s := range f.Savings {
		table = append(table, []any{savingTitle(s), dollarRange(s.MinUSD, s.MaxUSD)})
	}
	if err := r.printTable(table); err != nil {
		return err
	}
	if f.InputUSD == nil {
		r.say("The model has no known price, so the cost is unknown.")
	}
	if f.InputUSD != nil && f.PriceDate != "" {
		r.say("The list prices are those of %s; a model's `price` in the config replaces them.", f.PriceDate)
	}
	r.say("This is for first attempts at all rows, saved or not; --sample N measures real replies and repairs.")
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
