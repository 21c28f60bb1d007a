package main

import (
	"bufio"
	"cmp"
	"context"
	"fmt"
	"strings"

	"github.com/emend/emend/internal/review"
	"github.com/emend/emend/internal/store"
	"github.com/emend/emend/repair"
)

func (a *app) printTranscript(ctx context.Context, d *review.Desk, r *store.Record) error {
	t, err := d.Transcript(ctx, r)
	if err != nil {
		return err
	}
	if a.asJSON {
		return a.printJSON(t)
	}
	// All text is indented, so that none can pass for a heading.
	w := bufio.NewWriter(a.stdout)
	for i, call := range t.Calls {
		if i > 0 {
			fmt.Fprintln(w)
		}
		purpose := oneLine(string(call.Purpose))
		if call.Part > 0 && call.Purpose != repair.PurposeSettle {
			purpose += fmt.Sprintf(" of part %d", call.Part)
		}
		fmt.Fprintf(w, "Call %d of %d: %s, %s\n", i+1, len(t.Calls), purpose, oneLine(call.Model))
		for _, m := range call.Messages {
			fmt.Fprint(w, printable(section(oneLine(string(m.Role)), m.Content)))
		}
		fmt.Fprint(w, printable(section("images", strings.Join(call.Images, "\n"))))
		if call.Reply != nil {
			fmt.Fprint(w, printable(section("reply", cmp.Or(*call.Reply, "(empty)"))))
		}
		fmt.Fprint(w, printable(section("error", call.Error)))
	}
	if err := w.Flush(); err != nil {
		return err
	}
	if len(t.Calls) == 0 {
		a.say("No model answered this job.")
	}
	for _, note := range t.Notes {
		a.say("Note: %s.", note)
	}
	return nil
}
