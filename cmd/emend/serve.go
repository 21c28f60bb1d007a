package main

import (
	"github.com/spf13/cobra"

	"github.com/emend/emend/internal/config"
)

func (a *app) serveCommand() *cobra.Command {
	var flags serviceFlags
	var dataDir string
	cmd := &cobra.Command{
		Use:   "serve",
		Short: "Run a NATS server, a worker and the review page in one process",
		Long: `Serve is all of emend on one machine. Its NATS server listens where the other
commands connect (--nats), so they and further workers find it. It asks for a token:
that of nats.token_env or, on loopback only, one that it makes and that only you can
read. Your emend commands find that one, and "emend token" prints it for other
clients. Each write reaches the disk before it is acknowledged.`,
		Example: `  emend serve --task invoice.yaml --model gpt-4o-mini
  emend submit --task invoice invoices.jsonl --wait`,
		Args: cobra.NoArgs,
		RunE: func(cmd *cobra.Command, _ []string) error {
			return flags.service(a).Serve(cmd.Context(), dataDir)
		},
	}
	cmd.Flags().StringVar(&dataDir, "data", config.DefaultDataDir, "the `DIR` that holds all data")
	flags.add(a, cmd)
	return cmd
}
