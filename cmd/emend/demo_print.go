package main

import (
	"fmt"
	"os"
	"slices"
	"strings"

	"github.com/emend/emend/consumer/wire"
	"github.com/emend/emend/internal/demo"
	"github.com/emend/emend/internal/jobfile"
	"github.com/emend/emend/repair"
)

// demoWidth is the room for the text of a step.
const demoWidth = 82

// A terminal's codes for colours.
const (
	faint  = "2"
	green  = "1;32"
	yellow = "1;33"
)

func (d *demoRun) paint(colour, text string) string {
	if !isTerminal(d.stdout) || d.asJSON || os.Getenv("NO_COLOR") != "" {
		return text
	}
	return "\x1b[" + colour + "m" + text + "\x1b[0m"
}

// tell writes a line of the story, which gives way on stdout to JSON.
func (d *demoRun) tell(format string, args ...any) {
	out := d.stdout
	if d.asJSON {
		out = d.stderr
	}
	fmt.Fprintf(out, format+"\n", args...)
}

func (d *demoRun) printOpening() {
	replies := "Replies come live from " + oneLine(d.model) + ".\n"
	if d.replay != nil {
		replies = fmt.Sprintf("The model's replies are replayed:\n%s from %s, or %s. ",
			demo.Recorded, d.script.Model, demo.Scripted)
	}
	d.tell("Example jobs on an embedded NATS server. %s↩ is a problem fed back to the model.\n", replies)
}

func (d *demoRun) printClosing(t *jobfile.Tally) {
	d.tell("\n%s: %s. %s in all.", plural(t.Rows, "job"), t.Outcomes(), describeUsage(t.Used, 1))
	if d.replay != nil {
		d.tell("Costs are at an example price of $%.2f in and $%.2f out per million tokens.",
			demo.Price.Input.Float(), demo.Price.Output.Float())
	}
	if !d.serve {
		d.tell("Next: --serve opens the review page, and --model NAME goes live.")
	}
}

// printOutcome writes a heading, and under it a step for each call.
func (d *demoRun) printOutcome(o *wire.Outcome) {
	status := d.paint(green, fmt.Sprintf("✓ %-9s", o.Status))
	var where string
	if o.Status == repair.Fallback {
		status = d.paint(yellow, fmt.Sprintf("✗ %-9s", o.Status))
		where = "  → review queue"
	}
	d.tell("%s  %-9s  %-7s  %-10s  %s%s",
		status, o.Task, o.ID, plural(o.Attempts, "attempt"), shortCost(o.Usage), where)

	origins := slices.Repeat([]demo.Origin{"live"}, len(o.History)+1)
	if d.replay != nil {
		origins = append(slices.Clone(d.replay.Origins(o.ID)), demo.Scripted)
	}
	if len(o.Examples) > 0 {
		d.printStep("-", "", "the prompt has as an example the reviewed job "+strings.Join(o.Examples, ", "))
	}
	if o.RateLimited > 0 {
		d.printStep("-", origins[len(o.History)], "429 Too Many Requests: waited, and used no attempt")
	}
	for i, a := range o.History {
		d.printStep(fmt.Sprint(i+1), origins[i], describeAttempt(o, a, i == len(o.History)-1))
	}
	if n := len(o.Evidence); n > 0 && o.Evidence[0].Box != (repair.Box{}) {
		d.printStep("-", "", fmt.Sprintf("read from %s: the evidence has the page and the box of %s",
			o.Evidence[0].File, plural(n, "value")))
	}
	if o.Status == repair.Fallback && o.Reason != repair.ReasonAttempts {
		d.printStep("-", "", fmt.Sprint(o.Reason, ": ", o.Detail))
	}
}

func (d *demoRun) printCorrection(approval *wire.Outcome, candidate []byte) {
	d.tell("%s  %-9s  %s", d.paint(green, fmt.Sprintf("✎ %-9s", approval.Status)), approval.Task, approval.ID)
	change := string(approval.Value)
	if candidate != nil && string(candidate) != change {
		change = string(candidate) + " → " + change
	}
	d.printStep("-", "reviewer", change+": "+approval.Decision.Reason)
}

func (d *demoRun) printStep(number string, origin demo.Origin, text string) {
	text = oneLine(text)
	if len([]rune(text)) > demoWidth {
		text = fmt.Sprintf("%.*s…", demoWidth-1, text)
	}
	d.tell("  %s %s", d.paint(faint, fmt.Sprintf("%s %-9s", number, origin)), text)
}

func describeAttempt(o *wire.Outcome, a repair.Attempt, last bool) string {
	switch {
	case len(a.Problems) > 0 && last:
		return "✗ " + describeFirst(a.Problems)
	case len(a.Problems) > 0:
		return "↩ " + describeFirst(a.Problems)
	case len(a.Fixes) > 0:
		var kinds []string
		for _, fix := range a.Fixes {
			kinds = append(kinds, fix.Kind)
		}
		return fmt.Sprintf("mended in code (%s): %s", strings.Join(slices.Compact(kinds), ", "), o.Value)
	}
	return string(o.ValueOrCandidate())
}

func describeFirst(problems []repair.Problem) string {
	text := problems[0].Describe()
	if len(problems) > 1 {
		text += fmt.Sprintf(" (and %d more)", len(problems)-1)
	}
	return text
}
