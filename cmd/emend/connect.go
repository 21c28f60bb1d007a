package main

import (
	"context"

	"github.com/spf13/cobra"

	"github.com/emend/emend/internal/config"
	"github.com/emend/emend/internal/engine"
	"github.com/emend/emend/internal/store"
)

// storeRunner is the body of a command that works on emend's data.
type storeRunner func(ctx context.Context, cfg *config.Config, s *store.Store, args []string) error

// storeCommand completes a command that works on a running broker's data.
func (a *app) storeCommand(cmd *cobra.Command, run storeRunner) *cobra.Command {
	a.natsFlag(cmd)
	cmd.RunE = func(cmd *cobra.Command, args []string) error {
		cfg, err := a.config()
		if err != nil {
			return err
		}
		nc, err := engine.Connect(cfg, a.log)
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

// stateCommand is [app.storeCommand] for a command that, given --state, works on
// the folder of a stopped run or serve.
func (a *app) stateCommand(cmd *cobra.Command, run storeRunner) *cobra.Command {
	var dir string
	onBroker := a.storeCommand(cmd, run).RunE
	cmd.PersistentFlags().StringVar(&dir, "state", "",
		"use the `DIR` of a stopped run (--state) or serve (--data), and no broker")
	cmd.MarkFlagsMutuallyExclusive("state", "nats")
	cmd.RunE = func(cmd *cobra.Command, args []string) error {
		if dir == "" {
			return onBroker(cmd, args)
		}
		cfg, err := a.config()
		if err != nil {
			return err
		}
		return engine.WithFolder(cmd.Context(), cfg, dir, a.log, func(s *store.Store) error {
			return run(cmd.Context(), cfg, s, args)
		})
	}
	return cmd
}
