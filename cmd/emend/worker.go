package main

import (
	"github.com/spf13/cobra"
)

func (a *app) workerCommand() *cobra.Command {
	var s service
	cmd := &cobra.Command{
		Use:   "worker",
		Short: "Work on the jobs of an existing NATS server",
		Long: `Worker takes jobs for the config's tasks, and for the task "inline", from a NATS
server of version 2.11.8 or later. Start more workers to scale.

SIGTERM finishes the calls in flight and hands back all other jobs; a second
signal cuts those calls short. SIGHUP reloads the task files.`,
		Example: `  emend worker --config emend.yaml
  emend worker --nats nats://127.0.0.1:4222 --task invoice.yaml --model gpt-4o-mini`,
		Args: cobra.NoArgs,
		RunE: func(cmd *cobra.Command, _ []string) error {
			cfg, err := a.config()
			if err != nil {
				return err
			}
			if err := s.prepare(a, cfg, engineOptions{}); err != nil {
				return err
			}
			defer s.close()
			nc, err := a.connect(cfg)
			if err != nil {
				return err
			}
			defer nc.Close()
			return s.engine.run(cmd.Context(), nc, s.attend)
		},
	}
	a.natsFlag(cmd)
	s.flags(a, cmd)
	return cmd
}
