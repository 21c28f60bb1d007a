package main

import (
	"fmt"

	"github.com/spf13/cobra"

	"github.com/emend/emend/internal/config"
)

func (a *app) tokenCommand() *cobra.Command {
	var dataDir string
	var producer bool
	cmd := &cobra.Command{
		Use:   "token",
		Short: "Print the token that `serve` asks of NATS clients, or of producers over HTTP",
		Long: `Token prints the NATS token of "emend serve", for programs other than emend, whose
commands find it by themselves. If there is none yet, it makes the one that serve will use.
With --producer it prints the token for serve's HTTP API, which gives no right to review.`,
		Example: `  export EMEND_TOKEN=$(emend token --producer)
  export NATS_TOKEN=$(emend token)
  NATS_URL="nats://$(emend token)@127.0.0.1:4222" ./producer`,
		Args: cobra.NoArgs,
		RunE: func(*cobra.Command, []string) error {
			cfg, err := a.config()
			if err != nil {
				return err
			}
			token, file, err := cfg.NATS.ServeToken(dataDir)
			if err != nil {
				return usage(err)
			}
			switch {
			case producer && len(cfg.HTTP.Producers) > 0:
				return usagef("the config has http.producers, so serve takes only their tokens")
			case producer && file == "":
				return usagef("serve makes a producer's token only along with its own NATS token: " +
					"add http.producers to the config, each with a name and a token_env")
			case producer:
				token = config.ProducerToken(token)
			case token == "":
				return usagef("serve makes a token only for an address on loopback: set nats.token_env")
			}
			_, err = fmt.Fprintln(a.stdout, token)
			return err
		},
	}
	cmd.Flags().StringVar(&dataDir, "data", config.DefaultDataDir,
		"serve's data `DIR`, which has the token if you have no home folder")
	cmd.Flags().BoolVar(&producer, "producer", false, "print the token for the HTTP API")
	a.natsFlag(cmd)
	return cmd
}
