package main

import (
	"cmp"
	"fmt"
	"os"
	"slices"
	"strings"

	"github.com/spf13/cobra"

	"github.com/emend/emend/consumer/wire"
	"github.com/emend/emend/internal/config"
	"github.com/emend/emend/internal/scaffold"
)

func (a *app) initCommand() *cobra.Command {
	var plan scaffold.Plan
	cmd := &cobra.Command{
		Use:   "init NAME",
		Short: "Write a task, a config and a sample job to start from",
		Long: `Init writes the task NAME.yaml, the sample job NAME.jsonl and the config emend.yaml,
which run as they are. In .emend it puts the schemas by which an editor completes
their keys. The task extracts by your JSON Schema, or picks one of your labels; with
neither it is a small example to change. No file that exists is overwritten.`,
		Example: `  emend init order
  emend init invoice --schema invoice.schema.json
  emend init ticket --labels billing,delivery,other --model gpt-4o-mini`,
		Args: cobra.ExactArgs(1),
		RunE: func(cmd *cobra.Command, args []string) error {
			plan.Name = args[0]
			plan.Config = cmp.Or(a.configPath, config.DefaultPath)
			if cmd.Flags().Changed("labels") && len(plan.Labels) < 2 {
				return usagef("--labels needs two or more, with commas between them")
			}
			for i, label := range plan.Labels {
				plan.Labels[i] = strings.TrimSpace(label)
			}
			return a.initTask(plan, cmd.Flags().Changed("model"))
		},
	}
	flags := cmd.Flags()
	flags.StringVar(&plan.SchemaFile, "schema", "", "the `FILE` of a JSON Schema, as Pydantic or Zod write it")
	flags.StringSliceVar(&plan.Labels, "labels", nil, "the `LABELS` to pick from, with commas between them")
	flags.StringVar(&plan.Model, "model", "gpt-4o-mini", "the provider's `NAME` for the config's model")
	cmd.MarkFlagsMutuallyExclusive("schema", "labels")
	return cmd
}

func (a *app) initTask(plan scaffold.Plan, modelNamed bool) error {
	switch err := wire.ValidTask(plan.Name); {
	case err != nil:
		return usage(err)
	case plan.Name == wire.InlineTask:
		return usagef("the name %q is reserved for jobs that bring their own task", plan.Name)
	case plan.Model == "":
		return usagef("--model needs a name")
	}
	files, err := plan.Write()
	if err != nil {
		return usage(err)
	}
	for _, f := range files {
		verb := "wrote"
		if f.Kept {
			verb = "kept "
		}
		fmt.Fprintln(a.stdout, verb, oneLine(f.Path))
	}
	a.adviseAfterInit(plan, modelNamed)
	return nil
}

// adviseAfterInit allows for a config that was there before.
func (a *app) adviseAfterInit(plan scaffold.Plan, modelNamed bool) {
	cfg, err := config.Load(plan.Config)
	if err != nil {
		a.say("The config needs mending: %v", err)
		return
	}
	files, _ := cfg.TaskFiles() // with an error, there are none
	isTask := func(file string) bool { return os.SameFile(fileAt(file), fileAt(plan.TaskFile())) }
	if !slices.ContainsFunc(files, isTask) {
		a.say("For `serve` and `worker`, add %s to `tasks` in %s.", plan.TaskFile(), plan.Config)
	}
	flags := flagText("config", a.configPath) + flagText("task", plan.TaskFile())
	if len(cfg.Models) == 0 || (modelNamed && cfg.Models[0].Model != plan.Model) {
		flags += flagText("model", plan.Model)
	}
	a.say("With OPENAI_API_KEY set, and OPENAI_BASE_URL for another provider, try it:\n  emend run%s %s",
		flags, plan.SampleFile())
}
