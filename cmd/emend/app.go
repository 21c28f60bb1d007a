package main

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"strings"
	"time"

	"github.com/nats-io/nats.go"
	"github.com/rs/zerolog"
	"github.com/spf13/cobra"

	"github.com/emend/emend/internal/config"
	"github.com/emend/emend/internal/store"
)

// app is what all commands share.
type app struct {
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
		out = zerolog.ConsoleWriter{Out: out, TimeFormat: time.TimeOnly, NoColor: os.Getenv("NO_COLOR") != ""}
	}
	a.log, a.began = zerolog.New(out).Level(level).With().Timestamp().Logger(), true
	return nil
}

// Flags that only some commands take.

func (a *app) natsFlag(cmd *cobra.Command) {
	cmd.PersistentFlags().StringVar(&a.natsURL, "nats", "", "NATS `URL` (default $NATS_URL, the config's, or "+nats.DefaultURL+")")
}

func (a *app) modelFlag(cmd *cobra.Command) {
	cmd.Flags().StringVar(&a.model, "model", "", "the default model: a `NAME` from the config, or a provider's model at $OPENAI_BASE_URL with $OPENAI_API_KEY")
}

func (a *app) jsonFlag(cmd *cobra.Command) {
	cmd.Flags().BoolVar(&a.asJSON, "json", false, "print JSON")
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

// connect fails at once when there is no broker; a connection that was made is kept up for ever.
func (a *app) connect(cfg *config.Config) (*nats.Conn, error) {
	servers, err := cfg.NATS.Servers()
	if err != nil {
		return nil, usage(err)
	}
	options, err := cfg.NATSOptions()
	if err != nil {
		return nil, usage(err)
	}
	nc, err := nats.Connect(cfg.NATS.Address(), append(options, a.connectionLog()...)...)
	if err == nil {
		return nc, nil
	}
	var hosts []string
	for _, u := range servers {
		hosts = append(hosts, u.Host)
	}
	cure := "check the credentials and TLS settings under `nats` in the config"
	if errors.Is(err, nats.ErrNoServers) || strings.Contains(err.Error(), "dial ") {
		cure = "start one with `emend serve` or `nats-server -js`, or name yours with --nats URL"
	}
	return nil, fmt.Errorf("cannot connect to NATS at %s (%w): %s", strings.Join(hosts, ", "), err, cure)
}

func (a *app) connectionLog() []nats.Option {
	return []nats.Option{
		nats.NoCallbacksAfterClientClose(),
		nats.DisconnectErrHandler(func(_ *nats.Conn, err error) { a.log.Warn().Err(err).Msg("the NATS connection is lost; reconnecting") }),
		nats.ReconnectHandler(func(*nats.Conn) { a.log.Info().Msg("reconnected to NATS") }),
		nats.ErrorHandler(func(_ *nats.Conn, _ *nats.Subscription, err error) {
			a.log.Error().Err(err).Msg("NATS reports an error")
		}),
	}
}

// storeCommand completes a command that works on a running broker's data.
func (a *app) storeCommand(cmd *cobra.Command, run func(ctx context.Context, cfg *config.Config, s *store.Store, args []string) error) *cobra.Command {
	a.natsFlag(cmd)
	cmd.RunE = func(cmd *cobra.Command, args []string) error {
		cfg, err := a.config()
		if err != nil {
			return err
		}
		nc, err := a.connect(cfg)
		if err != nil {
			return err
		}
		defer nc.Close()
		s, err := store.Open(cmd.Context(), nc, cfg.NATS.Layout)
		if err != nil {
			return err
		}
		return run(cmd.Context(), cfg, s, args)
	}
	return cmd
}
