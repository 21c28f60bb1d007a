package main

import (
	"regexp"
	"strings"

	"github.com/emend/emend/internal/jobfile"
	"github.com/emend/emend/internal/runstate"
)

// advise says what is kept of a run that has written all its rows, and what to do next.
func (r *fileRun) advise(tally *jobfile.Tally, dir string) {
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
