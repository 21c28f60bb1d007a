package main

import (
	"strings"

	"github.com/spf13/cobra"
	"github.com/spf13/pflag"

	"github.com/emend/emend/consumer/wire"
	"github.com/emend/emend/internal/config"
	"github.com/emend/emend/repair/task"
)

var (
	completeYAML    = cobra.FixedCompletions([]string{"yaml", "yml", "json"}, cobra.ShellCompDirectiveFilterFileExt)
	completeFolders = cobra.FixedCompletions(nil, cobra.ShellCompDirectiveFilterDirs)
	completeLevels  = cobra.FixedCompletions([]string{"debug", "info", "warn", "error"},
		cobra.ShellCompDirectiveNoFileComp)
)

// addCompletions goes by the placeholders in each command's help, so a new command needs nothing more.
func (a *app) addCompletions(cmd *cobra.Command) {
	register := func(f *pflag.Flag) {
		if complete := a.flagCompletion(f); complete != nil {
			_ = cmd.RegisterFlagCompletionFunc(f.Name, complete) // fails only if the command has its own
		}
	}
	cmd.PersistentFlags().VisitAll(register)
	cmd.Flags().VisitAll(register)
	if cmd.ValidArgsFunction == nil && !cmd.HasSubCommands() {
		cmd.ValidArgsFunction = a.completeArgument
	}
	for _, sub := range cmd.Commands() {
		a.addCompletions(sub)
	}
}

func (a *app) flagCompletion(f *pflag.Flag) cobra.CompletionFunc {
	placeholder, _ := pflag.UnquoteUsage(f)
	switch {
	case f.Name == "config", f.Name == "task" && placeholder == "FILE":
		return completeYAML
	case f.Name == "task":
		return a.fromConfig(taskNames)
	case f.Name == "model":
		return a.fromConfig(modelNames)
	case f.Name == "log-level":
		return completeLevels
	case placeholder == "DIR":
		return completeFolders
	case placeholder == "FILE", placeholder == "":
		return nil
	}
	return cobra.NoFileCompletions
}

func (a *app) completeArgument(cmd *cobra.Command, args []string, typed string) ([]string, cobra.ShellCompDirective) {
	use := strings.ReplaceAll(cmd.Use, "[", "")
	switch {
	case strings.Contains(use, "TASK_FILE"):
		return completeYAML(cmd, args, typed)
	case takesTaskFirst(cmd) && len(args) == 0:
		return a.fromConfig(taskNames)(cmd, args, typed)
	case strings.Contains(use, "…"):
		return nil, cobra.ShellCompDirectiveDefault
	}
	return nil, cobra.ShellCompDirectiveNoFileComp
}

// fromConfig reads files alone, since a key press must not wait for a broker. What cannot be read is left out.
func (a *app) fromConfig(names func(*config.Config) []string) cobra.CompletionFunc {
	return func(_ *cobra.Command, _ []string, typed string) (matches []string, _ cobra.ShellCompDirective) {
		if cfg, err := config.Load(a.configPath); err == nil {
			for _, name := range names(cfg) {
				if strings.HasPrefix(name, typed) {
					matches = append(matches, name)
				}
			}
		}
		return matches, cobra.ShellCompDirectiveNoFileComp
	}
}

func taskNames(cfg *config.Config) (names []string) {
	files, _ := cfg.TaskFiles()
	tasks, _ := config.LoadTasks(files, task.Env{Ceiling: cfg.Ceiling()})
	for _, t := range tasks {
		names = append(names, t.Name)
	}
	return append(names, wire.InlineTask)
}

func modelNames(cfg *config.Config) (names []string) {
	for _, name := range cfg.ModelNames() {
		names = append(names, printable(name))
	}
	return names
}
