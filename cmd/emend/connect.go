package main

import (
	"context"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"strings"

	"github.com/nats-io/nats.go"
	"github.com/spf13/cobra"

	"github.com/emend/emend/internal/config"
	"github.com/emend/emend/internal/embedded"
	"github.com/emend/emend/internal/store"
)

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

// stateCommand is [app.storeCommand] for a command that, given --state, works on the folder of a stopped run or serve.
func (a *app) stateCommand(cmd *cobra.Command, run func(ctx context.Context, cfg *config.Config, s *store.Store, args []string) error) *cobra.Command {
	var dir string
	onBroker := a.storeCommand(cmd, run).RunE
	cmd.PersistentFlags().StringVar(&dir, "state", "", "use the `DIR` of a stopped run (--state) or serve (--data), and no broker")
	cmd.MarkFlagsMutuallyExclusive("state", "nats")
	cmd.RunE = func(cmd *cobra.Command, args []string) error {
		if dir == "" {
			return onBroker(cmd, args)
		}
		cfg, err := a.config()
		if err != nil {
			return err
		}
		return withState(cmd.Context(), cfg, dir, func(s *store.Store) error { return run(cmd.Context(), cfg, s, args) })
	}
	return cmd
}

// withState serves a data folder, on no port, for as long as use runs.
func withState(ctx context.Context, cfg *config.Config, dir string, use func(*store.Store) error) error {
	if _, err := os.Stat(filepath.Join(dir, "jetstream")); err != nil {
		return usagef("%s is not the folder of an `emend run --state` or an `emend serve --data`: %w", dir, err)
	}
	server, err := embedded.Start(embedded.Config{Dir: dir, Sync: true})
	if err != nil {
		return err
	}
	defer server.Close()
	nc, err := server.Connect()
	if err != nil {
		return fmt.Errorf("connecting to the embedded server: %w", err)
	}
	defer nc.Close()
	cfg.NATS.Domain, cfg.NATS.Replicas = "", 0
	s, err := store.Open(ctx, nc, cfg.NATS.Layout)
	if err != nil {
		return err
	}
	return use(s)
}
