package main

import (
	"context"
	"fmt"
	"os"
	"path/filepath"

	"github.com/spf13/cobra"

	"github.com/emend/emend/internal/config"
	"github.com/emend/emend/internal/embedded"
	"github.com/emend/emend/internal/store"
)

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
