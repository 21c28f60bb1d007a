package main

import (
	"fmt"

	"github.com/spf13/cobra"

	"github.com/emend/emend/internal/config"
)

func (a *app) tokenCommand() *cobra.Command {
	var dataDir string
	cmd := &cobra.Command{
		Use:   "token",
		Short: "Print the token that `serve` asks of NATS clients",
		Long: `Token prints the NATS token of "emend serve", for programs other than emend, whose
commands find it by themselves. If there is none yet, it makes the one that serve will use.`,
		Example: `  export NATS_TOKEN=$(emend token)
  NATS_URL="nats://$(emend token)@127.0.0.1:4222" ./producer`,
		Args: cobra.NoArgs,
		RunE: func(*cobra.Command, []string) error {
			cfg, err := a.config()
			if err != nil {
				return err
			}
			token, _, err := cfg.NATS.ServeToken(dataDir)
			if err != nil {
				return usage(err)
			}
			if token == "" {
				return usagef("serve makes a token only for an address on loopback: set nats.token_env")
			}
			_, err = fmt.Fprintln(a.stdout, token)
			return err
		},
	}
	cmd.Flags().StringVar(&dataDir, "data", config.DefaultDataDir,
		"serve's data `DIR`, which has the token if you have no home folder")
	a.natsFlag(cmd)
	return cmd
}
