package main

import (
	"context"
	"errors"
	"io"

	"github.com/spf13/cobra"

	"github.com/emend/emend/consumer/wire"
	"github.com/emend/emend/internal/config"
	"github.com/emend/emend/internal/recheck"
	"github.com/emend/emend/internal/store"
)

func (a *app) resultsCommand() *cobra.Command {
	var follow, withOutdated bool
	cmd := &cobra.Command{
		Use:   "results [TASK]",
		Short: "Print results as JSON Lines",
		Long: `Results prints the valid results of a task, or of all tasks, oldest first.
Fallbacks are never among them: see "emend review". A job that was done again
has a line for each result, and the last is the current one.

A result from an older version of the task has current_task_version. One whose value
fails today's checks is left out, and the exit status is 3 unless it has been replaced.`,
		Example: `  emend results invoice > invoices.jsonl
  emend results --follow | jq .value`,
		Args: cobra.MaximumNArgs(1),
	}
	cmd.Flags().BoolVarP(&follow, "follow", "f", false, "go on printing results as they come")
	cmd.Flags().BoolVar(&withOutdated, "outdated", false,
		"also print the results that fail today's checks, each with its problems")
	a.jsonFlag(cmd)
	return a.stateCommand(cmd, func(ctx context.Context, _ *config.Config, s *store.Store, args []string) error {
		task := "*"
		if len(args) > 0 {
			task = args[0]
			if err := wire.ValidTask(task); err != nil {
				return usage(err)
			}
		}
		scan := store.Scan{Subjects: []string{s.Layout.Outcomes(wire.Results, task, "*")}, Follow: follow}
		p := resultPrinter{
			app: a, store: s, checker: recheck.NewChecker(s), out: a.dataWriter(), withOutdated: withOutdated,
		}
		err := s.Outcomes.Scan(ctx, scan, func(r *store.Record) error { return p.print(ctx, r) })
		stopped := follow && errors.Is(err, context.Canceled)
		if err != nil && !stopped {
			return err
		}
		return p.finish()
	})
}

// resultPrinter prints results, but for those that fail today's checks.
type resultPrinter struct {
	*app
	store        *store.Store
	checker      *recheck.Checker
	out          io.Writer
	withOutdated bool

	// older counts the results printed that are from other versions, and withheld the jobs that are left with none.
	older, withheld int
}

func (p *resultPrinter) print(ctx context.Context, r *store.Record) error {
	body, err := p.store.Outcomes.Body(ctx, r)
	if err != nil {
		return err
	}
	o, err := wire.DecodeOutcome(body)
	if err != nil {
		return err
	}
	finding, err := p.checker.Check(ctx, o, nil)
	if err != nil {
		return err
	}
	if finding == recheck.Fails && !p.withOutdated {
		return p.withhold(ctx, r, o)
	}
	if o.CurrentVersion != "" {
		p.older++
	}
	if o.CurrentVersion != "" || o.HasFiles() {
		body, err = wire.Encode(o.WithoutFileData())
		if err != nil {
			return err
		}
	}
	_, err = p.out.Write(append(body, '\n'))
	return err
}

// shownWithheld is how many withheld results are named on stderr.
const shownWithheld = 20

func (p *resultPrinter) withhold(ctx context.Context, r *store.Record, o *wire.Outcome) error {
	current, err := p.store.Outcomes.Current(ctx, o.Task, o.Key)
	if err != nil || current.Seq != r.Seq {
		return store.IgnoreMissing(err)
	}
	p.withheld++
	if p.withheld <= shownWithheld {
		p.say("Left out %s %.80q: %s", o.Task, o.ID, oneLine(o.Problems[0].Describe()))
	}
	return nil
}

func (p *resultPrinter) finish() error {
	if p.older > 0 {
		p.say("From an older version of the task, and marked with current_task_version: %s.", plural(p.older, "result"))
	}
	if p.withheld == 0 {
		return nil
	}
	p.say("Left out, for failing today's checks: %s. Submit those jobs again, or see them with --outdated.",
		plural(p.withheld, "result"))
	return errLeftForReview
}
