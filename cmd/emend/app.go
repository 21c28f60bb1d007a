package main

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"sync/atomic"
	"time"

	"github.com/nats-io/nats.go"
	"github.com/rs/zerolog"
	"github.com/spf13/cobra"

	"github.com/emend/emend/consumer/wire"
	"github.com/emend/emend/internal/config"
	"github.com/emend/emend/internal/engine"
)

// app is what all commands share.
type app struct {
	// progress is set once a bar is shown.
	progress atomic.Pointer[progress]

	stdin          io.Reader
	stdout, stderr io.Writer
	log            zerolog.Logger

	// interrupted is closed at the first signal, and hurry ends at the second.
	interrupted <-chan struct{}
	hurry       context.Context

	// began says that the command line was sound.
	began bool

	configPath, logLevel, natsURL, model string
	asJSON                               bool
}

func (a *app) begin(cmd *cobra.Command) error {
	level, err := zerolog.ParseLevel(a.logLevel)
	if err != nil {
		return fmt.Errorf("--log-level is debug, info, warn or error, and not %q", a.logLevel)
	}
	if err := errors.Join(cmd.ValidateRequiredFlags(), cmd.ValidateFlagGroups()); err != nil {
		return err
	}
	a.interrupted = cmd.Context().Done()
	out := a.stderr
	if isTerminal(out) {
		out = zerolog.ConsoleWriter{
			Out: out, TimeFormat: time.TimeOnly, NoColor: os.Getenv("NO_COLOR") != "", FormatPrepare: printableMessage,
		}
	}
	a.log = zerolog.New(out).Level(level).With().Timestamp().Logger()
	a.began = true
	return nil
}

// printableMessage keeps a terminal from obeying what a log message quotes.
func printableMessage(event map[string]any) error {
	if message, ok := event[zerolog.MessageFieldName].(string); ok {
		event[zerolog.MessageFieldName] = printable(message)
	}
	return nil
}

// engineOptions is what every command's engine takes from the program.
func (a *app) engineOptions() engine.Options {
	o := engine.Options{Log: a.log, Version: version(), Hurry: a.hurry, Say: a.say, ShowBatches: a.showBatches()}
	if isTerminal(a.stderr) {
		o.ShowSignIn = func(link string) { a.say("\nReview page: %s\n", link) }
	}
	return o
}

// Flags that only some commands take.

func (a *app) natsFlag(cmd *cobra.Command) {
	cmd.PersistentFlags().StringVar(&a.natsURL, "nats", "",
		"NATS `URL` (default $NATS_URL, the config's, or "+nats.DefaultURL+")")
}

func (a *app) modelFlag(cmd *cobra.Command) {
	cmd.Flags().StringVar(&a.model, "model", "",
		"the default model: a `NAME` from the config, or a provider's model at $OPENAI_BASE_URL with $OPENAI_API_KEY")
}

// checksFlag is --nats for a command that runs an [engine.Solo].
func (a *app) checksFlag(cmd *cobra.Command) {
	cmd.Flags().StringVar(&a.natsURL, "nats", "", "the NATS `URL` at which the task's remote checks answer")
}

func (a *app) jsonFlag(cmd *cobra.Command) {
	cmd.Flags().BoolVar(&a.asJSON, "json", false, "print JSON")
}

// taskFirst has a command's first argument, if there is one, be a task's name.
func taskFirst(count cobra.PositionalArgs) cobra.PositionalArgs {
	return cobra.MatchAll(count, func(_ *cobra.Command, args []string) error {
		if len(args) == 0 {
			return nil
		}
		return wire.ValidTask(args[0])
	})
}

// config reads the config, with the flags and the environment laid over it.
func (a *app) config() (*config.Config, error) {
	cfg, err := config.Load(a.configPath)
	if err != nil {
		return nil, usage(err)
	}
	cfg.NATS.URL = cmp.Or(a.natsURL, os.Getenv("NATS_URL"), cfg.NATS.URL)
	cfg.Prefer(a.model)
	return cfg, nil
}
