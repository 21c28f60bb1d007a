package main

import "github.com/spf13/cobra"

func (a *app) serveCommand() *cobra.Command {
	var flags serviceFlags
	var dataDir string
	cmd := &cobra.Command{
		Use:   "serve",
		Short: "Run a NATS server, a worker and the review page in one process",
		Long: `Serve is all of emend on one machine. Its NATS server listens where the other
commands connect (--nats), so they and further workers find it. It listens beyond
loopback only with a token (nats.token_env). Each write reaches the disk before
it is acknowledged.`,
		Example: `  emend serve --task invoice.yaml --model gpt-4o-mini
  emend submit --task invoice invoices.jsonl --wait`,
		Args: cobra.NoArgs,
		RunE: func(cmd *cobra.Command, _ []string) error {
			return flags.service(a).Serve(cmd.Context(), dataDir)
		},
	}
	cmd.Flags().StringVar(&dataDir, "data", "emend-data", "the `DIR` that holds all data")
	flags.add(a, cmd)
	return cmd
}
