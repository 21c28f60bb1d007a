package engine

import (
	"cmp"
	"context"
	"net"
	"os"
	"os/signal"
	"syscall"

	"github.com/emend/emend/internal/config"
	"github.com/emend/emend/internal/embedded"
)

// Service is an engine that runs until it is stopped, and reloads at SIGHUP.
type Service struct {
	// LoadConfig reads the config, at the start and at each reload.
	LoadConfig func() (*config.Config, error)

	// TaskFiles are run besides the config's.
	TaskFiles []string

	Options Options

	engine *Engine
	hangup chan os.Signal

	// first is the config as it was read at the start.
	first config.Config
}

// Work runs a worker on the config's broker, until ctx ends.
func (s *Service) Work(ctx context.Context) error {
	cfg, err := s.LoadConfig()
	if err != nil {
		return err
	}
	if err := s.prepare(cfg); err != nil {
		return err
	}
	defer s.engine.Close()
	nc, err := Connect(cfg, s.Options.Log)
	if err != nil {
		return err
	}
	defer nc.Close()
	return s.engine.Run(ctx, nc, func(ctx context.Context) error { return s.attend(ctx, "") })
}

// Serve runs a NATS server with its data in dir, and a worker on it, until ctx ends.
func (s *Service) Serve(ctx context.Context, dir string) error {
	cfg, err := s.LoadConfig()
	if err != nil {
		return err
	}
	s.Options.Embedded = true
	s.Options.HTTP = DefaultHTTP
	if err := s.prepare(cfg); err != nil {
		return err
	}
	defer s.engine.Close()
	server, err := s.serverConfig(cfg.NATS, dir)
	if err != nil {
		return Usage(err)
	}
	return s.engine.RunEmbedded(ctx, server, func(ctx context.Context, server *embedded.Server) error {
		s.engine.log.Info().Str("nats", server.URL()).Str("data", dir).Msg("NATS is listening")
		return s.attend(ctx, dir)
	})
}

// serverConfig has the server listen where the config's clients connect, for the token that they present.
func (s *Service) serverConfig(n config.NATS, dir string) (embedded.Config, error) {
	n, err := withPort(n)
	if err != nil {
		return embedded.Config{}, err
	}
	address, err := n.ListenAddress()
	if err != nil {
		return embedded.Config{}, err
	}
	token, file, err := n.ServeToken(dir)
	if file != "" {
		s.engine.ownProducer = config.ProducerToken(token)
		s.engine.log.Info().Str("file", file).
			Msg("NATS asks for the token in this file; emend's commands find it, and `emend token` prints it")
	}
	return embedded.Config{Dir: dir, Sync: true, Listen: address, Token: token}, err
}

// withPort puts a free port in place of port 0, since a generated token is kept under its port.
func withPort(n config.NATS) (config.NATS, error) {
	servers, err := n.Servers()
	if err != nil || servers[0].Port() != "0" {
		return n, err
	}
	socket, err := net.Listen("tcp", servers[0].Host)
	if err != nil {
		return n, err
	}
	servers[0].Host = socket.Addr().String()
	n.URL = servers[0].String()
	return n, socket.Close()
}

// prepare finds all that is wrong with config, tasks and port before anything is started.
func (s *Service) prepare(cfg *config.Config) (err error) {
	s.first = *cfg
	s.hangup = make(chan os.Signal, 1)
	signal.Notify(s.hangup, syscall.SIGHUP)
	s.Options.HTTP = cmp.Or(cfg.HTTP.Listen, s.Options.HTTP)
	s.engine, err = New(cfg, s.Options)
	if err != nil {
		return err
	}
	if err := s.engine.load(s.engine.setup.Load(), s.TaskFiles); err != nil {
		return err
	}
	return s.engine.Listen()
}

// attend runs beside the worker until ctx ends. The data folder is empty for a worker, which keeps nothing on disk.
func (s *Service) attend(ctx context.Context, dataDir string) error {
	e := s.engine
	if err := e.ServePage(ctx, dataDir); err != nil {
		return err
	}
	e.log.Info().Int("tasks", len(e.Tasks())).Msg("ready")
	for {
		select {
		case <-ctx.Done():
			return nil
		case <-s.hangup:
			s.reload()
		}
	}
}

// reload reads the config and the task files again.
func (s *Service) reload() {
	e := s.engine
	cfg, err := s.LoadConfig()
	if err == nil {
		err = e.reload(cfg, s.TaskFiles)
	}
	e.monitor.reloaded(e.Tasks(), err)
	if err != nil {
		e.log.Error().Err(err).Msg("the reload has failed; the old tasks, models and spend caps stay in force")
		return
	}
	if keys := s.first.NeedRestart(cfg); len(keys) > 0 {
		e.log.Warn().Strs("keys", keys).Msg("these keys of the config have changed, and need a restart")
	}
	e.log.Info().Int("tasks", len(e.Tasks())).Int("models", len(cfg.Models)).
		Msg("reloaded the task files, models and spend caps")
}
