package engine

import (
	"cmp"
	"context"
	"net"
	"os"
	"os/signal"
	"slices"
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
	server, err := serverConfig(cfg, dir)
	if err != nil {
		return Usage(err)
	}
	s.Options.Embedded = true
	s.Options.HTTP = DefaultHTTP
	if err := s.prepare(cfg); err != nil {
		return err
	}
	defer s.engine.Close()
	return s.engine.RunEmbedded(ctx, server, func(ctx context.Context, server *embedded.Server) error {
		s.engine.log.Info().Str("nats", server.URL()).Str("data", dir).Msg("NATS is listening")
		return s.attend(ctx, dir)
	})
}

// serverConfig has the server listen where the config's clients connect, for the token that they present.
func serverConfig(cfg *config.Config, dir string) (embedded.Config, error) {
	servers, err := cfg.NATS.Servers()
	if err != nil {
		return embedded.Config{}, err
	}
	address := net.JoinHostPort(servers[0].Hostname(), cmp.Or(servers[0].Port(), "4222"))
	token, err := cfg.NATS.Token()
	return embedded.Config{Dir: dir, Sync: true, Listen: address, Token: token}, err
}

// prepare finds all that is wrong with config, tasks and port before anything is started.
func (s *Service) prepare(cfg *config.Config) (err error) {
	s.hangup = make(chan os.Signal, 1)
	signal.Notify(s.hangup, syscall.SIGHUP)
	s.Options.HTTP = cmp.Or(cfg.HTTP.Listen, s.Options.HTTP)
	s.engine, err = New(cfg, s.Options)
	if err != nil {
		return err
	}
	if err := s.load(cfg); err != nil {
		return err
	}
	return s.engine.Listen()
}

// load puts the tasks of cfg and of TaskFiles in force.
func (s *Service) load(cfg *config.Config) error {
	files, err := cfg.TaskFiles()
	if err != nil {
		return Usage(err)
	}
	tasks, err := s.engine.compile(slices.Concat(files, s.TaskFiles)...)
	if err != nil {
		return err
	}
	return s.engine.Use(tasks...)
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

// reload reads the config again for its list of tasks. Its other keys need a restart.
func (s *Service) reload() {
	e := s.engine
	cfg, err := s.LoadConfig()
	if err == nil {
		err = s.load(cfg)
	}
	e.monitor.reloaded(e.Tasks(), err)
	if err != nil {
		e.log.Error().Err(err).Msg("the task files cannot be loaded; the old ones stay in force")
		return
	}
	e.log.Info().Int("tasks", len(e.Tasks())).Msg("reloaded the task files")
}
