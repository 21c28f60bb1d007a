// Emend turns an unreliable language model into a dependable pipeline stage.
// Run "emend help" for its commands.
package main

import (
	"context"
	"errors"
	"os"
	"os/signal"
	"path/filepath"
	"syscall"

	"github.com/emend/emend/internal/engine"
	"github.com/emend/emend/internal/runstate"
	"github.com/emend/emend/repair/document"
	"github.com/spf13/cobra"
)

// The exit statuses.
const (
	exitFailed = 1
	exitUsage  = 2
	exitReview = 3
)

// errLeftForReview ends a command that did its work and has said that some jobs fell back.
var errLeftForReview = errors.New("jobs are left for review")

// usage and usagef mark a fault in the command line, the config or a task file.
var (
	usage  = engine.Usage
	usagef = engine.Usagef
)

func main() {
	paceCollector()
	a := &app{stdin: os.Stdin, stdout: os.Stdout, stderr: os.Stderr}
	ctx, stop := context.WithCancel(context.Background())
	hurry, hurryUp := context.WithCancel(context.Background())
	a.hurry = hurry
	signals := make(chan os.Signal, 1)
	signal.Notify(signals, os.Interrupt, syscall.SIGTERM)
	go func() { // the first signal asks, the second insists, and the third kills
		<-signals
		stop()
		<-signals
		hurryUp()
		signal.Stop(signals)
	}()
	os.Exit(a.execute(ctx, os.Args[1:]))
}

func (a *app) execute(ctx context.Context, args []string) int {
	root := a.rootCommand()
	root.SetArgs(args)
	root.PersistentPreRunE = func(cmd *cobra.Command, _ []string) error {
		if err := refuseRepeats(cmd, args); err != nil {
			return err
		}
		keepPDFReader(cmd)
		return a.begin(cmd)
	}
	cmd, err := root.ExecuteContextC(ctx)
	_, misused := errors.AsType[engine.UsageError](err)
	switch {
	case err == nil:
		return 0
	case errors.Is(err, errLeftForReview):
		return exitReview
	case !a.began:
		a.say("emend: %s\nSee `%s --help`.", err, cmd.CommandPath())
		return exitUsage
	case misused:
		a.say("emend: %v", err)
		return exitUsage
	case ctx.Err() != nil && errors.Is(err, context.Canceled):
		err = errors.New("interrupted")
	}
	a.say("emend: %v", err)
	return exitFailed
}

func (a *app) rootCommand() *cobra.Command {
	root := &cobra.Command{
		Use:   "emend",
		Short: "Get valid, structured values out of a language model, within a budget",
		Long: `emend calls a language model for each job, checks the reply, says what was wrong
and asks again. Valid values go to results, and all else to a review queue.

Exit status: 0 done, 1 failed, 2 wrong usage or config, 3 done with jobs left for review.`,
		Example: `  emend demo
  emend init invoice --schema invoice.schema.json
  emend run --task invoice.yaml --model gpt-4o-mini invoices.jsonl > results.jsonl`,
		Version: version(), SilenceUsage: true, SilenceErrors: true,
	}
	root.SetOut(a.stdout)
	root.SetErr(a.stderr)
	flags := root.PersistentFlags()
	flags.StringVar(&a.configPath, "config", "", "config `FILE` (default emend.yaml, if it exists)")
	flags.StringVar(&a.logLevel, "log-level", "info", "debug, info, warn or error")

	cobra.EnableCommandSorting = false
	for _, group := range []struct {
		title    string
		commands []*cobra.Command
	}{
		{"Run jobs:", []*cobra.Command{
			a.demoCommand(), a.initCommand(), a.runCommand(), a.serveCommand(), a.workerCommand(),
		}},
		{"Use the queue:", []*cobra.Command{
			a.submitCommand(), a.getCommand(), a.resultsCommand(), a.reviewCommand(), a.rerunCommand(),
			a.tokenCommand(),
		}},
		{"Operate:", []*cobra.Command{
			a.statusCommand(), a.pauseCommand(), a.resumeCommand(), a.cancelCommand(), a.forgetCommand(),
		}},
		{"Improve a task:", []*cobra.Command{
			a.checkCommand(), a.statsCommand(), a.evalCommand(), a.calibrateCommand(),
		}},
	} {
		root.AddGroup(&cobra.Group{ID: group.title, Title: group.title})
		for _, cmd := range group.commands {
			cmd.GroupID = group.title
			root.AddCommand(cmd)
		}
	}
	root.AddCommand(a.versionCommand())
	acceptTaskFiles(root)
	a.addCompletions(root)
	return root
}

// leavesNothing is the annotation of a command that writes nothing to the user's cache.
const leavesNothing = "leaves-nothing"

// keepPDFReader has the compiled PDF reader kept in the user's cache, if there is one.
func keepPDFReader(cmd *cobra.Command) {
	if _, isExempt := cmd.Annotations[leavesNothing]; isExempt {
		return
	}
	if cache, err := runstate.UserCache(); err == nil {
		document.KeepCodeIn(filepath.Join(cache, "pdf-reader"))
	}
}
