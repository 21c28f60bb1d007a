package main

import (
	"cmp"
	"context"
	"net"

	"github.com/spf13/cobra"

	"github.com/emend/emend/internal/config"
	"github.com/emend/emend/internal/embedded"
)

const defaultHTTP = "127.0.0.1:8080"

func (a *app) serveCommand() *cobra.Command {
	var s service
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
			cfg, err := a.config()
			if err != nil {
				return err
			}
			server, err := serverConfig(cfg, s.dataDir)
			if err != nil {
				return usage(err)
			}
			cfg.HTTP.Listen = cmp.Or(cfg.HTTP.Listen, defaultHTTP)
			if err := s.prepare(a, cfg, engineOptions{embedded: true}); err != nil {
				return err
			}
			defer s.close()
			return s.engine.runEmbedded(cmd.Context(), server, func(ctx context.Context, server *embedded.Server) error {
				a.log.Info().Str("nats", server.URL()).Str("data", s.dataDir).Msg("NATS is listening")
				return s.attend(ctx)
			})
		},
	}
	cmd.Flags().StringVar(&s.dataDir, "data", "emend-data", "the `DIR` that holds all data")
	a.natsFlag(cmd)
	s.flags(a, cmd)
	return cmd
}

// serverConfig has the server listen where the config's clients connect, for the token that they present.
func serverConfig(cfg *config.Config, dir string) (embedded.Config, error) {
	servers, err := cfg.NATS.Servers()
	if err != nil {
		return embedded.Config{}, err
	}
	c := embedded.Config{Dir: dir, Sync: true, Listen: net.JoinHostPort(servers[0].Hostname(), cmp.Or(servers[0].Port(), "4222"))}
	c.Token, err = cfg.NATS.Token()
	return c, err
}
