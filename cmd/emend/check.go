package main

import (
	"context"
	"fmt"
	"slices"

	"github.com/spf13/cobra"

	"github.com/emend/emend/internal/config"
	"github.com/emend/emend/internal/engine"
	"github.com/emend/emend/repair/task"
)

type checkOptions struct {
	tasks          []string
	reply, input   string
	strict, prompt bool
}

func (a *app) checkCommand() *cobra.Command {
	var o checkOptions
	cmd := &cobra.Command{
		Use:   "check [TASK_FILE…]",
		Short: "Validate the config and tasks, or try a reply against a task",
		Long: `Check loads the config and its tasks, or the task files named, as a worker would,
and reports their faults and the schema keywords that would be ignored.

With --reply it judges a reply against one task, without a model, and exits 1 if
the reply is not valid. With --prompt it prints what the model would get.`,
		Example: `  emend check
  emend check --task invoice.yaml --reply reply.txt --input invoice.txt
  echo 'Label: Positive.' | emend check --task sentiment.yaml --reply -`,
		RunE: func(cmd *cobra.Command, args []string) error {
			o.tasks = append(o.tasks, args...)
			return a.check(cmd.Context(), o)
		},
	}
	flags := cmd.Flags()
	flags.StringArrayVar(&o.tasks, "task", nil, "a task `FILE`, or the name of a task in the config; may be repeated")
	flags.StringVar(&o.reply, "reply", "", "a `FILE` with a model's reply, or - for stdin")
	flags.StringVar(&o.input, "input", "", "a `FILE` with the document, for grounding and rules, or - for stdin")
	flags.BoolVar(&o.prompt, "prompt", false, "print the first request's messages")
	flags.BoolVar(&o.strict, "strict", false, "fail on warnings too")
	a.natsFlag(cmd)
	a.modelFlag(cmd)
	a.jsonFlag(cmd)
	cmd.MarkFlagsMutuallyExclusive("prompt", "reply")
	cmd.MarkFlagsMutuallyExclusive("prompt", "json")
	return cmd
}

func (a *app) check(ctx context.Context, o checkOptions) error {
	cfg, err := a.config()
	if err != nil {
		return err
	}
	if cfg.Path == "" && len(o.tasks) == 0 {
		return usagef("nothing to check: name a task file, or a config with --config")
	}
	options := a.engineOptions()
	options.NoCalls = true
	e, err := engine.New(cfg, options)
	if err != nil {
		return err
	}
	defer e.Close()
	tasks, err := findTasks(e, o.tasks)
	if err != nil {
		return err
	}
	if o.reply == "" && !o.prompt {
		if err := checkChains(e, tasks, o.tasks); err != nil {
			return err
		}
		return a.reportTasks(e, tasks, o.strict)
	}
	if len(tasks) != 1 {
		return usagef("--reply and --prompt need one task: name it with --task")
	}
	in, err := a.readInput(ctx, o.input)
	if err != nil {
		return usage(err)
	}
	if o.prompt {
		return a.printPrompt(tasks[0], in)
	}
	return a.checkReply(ctx, e, tasks[0], in, o)
}

// findTasks compiles the tasks that are given by file or by their name in the config, or else all of the config's.
func findTasks(e *engine.Engine, wanted []string) ([]*task.Task, error) {
	files, err := taskFiles(e.Config(), wanted)
	if len(wanted) == 0 {
		files, err = e.Config().TaskFiles()
	}
	if err != nil {
		return nil, usage(err)
	}
	tasks, err := config.LoadTasks(files, e.Env())
	return tasks, usage(err)
}

// checkChains finds the cycles and unknown names in `then`. Tasks that were given by themselves
// may lead to any that `run` would find; the config's must lead to each other, as in a worker.
func checkChains(e *engine.Engine, tasks []*task.Task, given []string) error {
	hasLinks := func(t *task.Task) bool { return len(t.Links) > 0 }
	if len(given) > 0 && slices.ContainsFunc(tasks, hasLinks) {
		files, err := taskFiles(e.Config(), given)
		if err != nil {
			return err
		}
		tasks, err = config.LoadTasks(e.Config().ChainFiles(files...), e.Env())
		if err != nil {
			return usage(err)
		}
	}
	_, err := task.InChainOrder(tasks)
	return usage(err)
}

func (a *app) reportTasks(e *engine.Engine, tasks []*task.Task, strict bool) error {
	type checked struct {
		Name     string   `json:"name"`
		Version  string   `json:"version"`
		Warnings []string `json:"warnings"`
	}
	var list []checked
	var warnings []string
	for _, t := range tasks {
		list = append(list, checked{t.Name, t.Version, t.Warnings})
		warnings = append(warnings, t.Warnings...)
	}
	if err := e.MissingKeys(); err != nil {
		a.say("note: %v", err)
	}
	for _, w := range warnings {
		a.say("warning: %s", oneLine(w))
	}
	if strict && len(warnings) > 0 {
		return usagef("%s, with --strict", plural(len(warnings), "warning"))
	}
	if a.asJSON {
		return a.printJSON(map[string]any{"config": e.Config().Path, "tasks": list})
	}
	if e.Config().Path != "" {
		fmt.Fprintf(a.stdout, "ok  config %s\n", oneLine(e.Config().Path))
	}
	for _, t := range list {
		fmt.Fprintf(a.stdout, "ok  task %s, version %s\n", t.Name, t.Version)
	}
	return nil
}
