package engine

import (
	"context"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"strings"

	"github.com/nats-io/nats.go"
	"github.com/rs/zerolog"

	"github.com/emend/emend/internal/config"
	"github.com/emend/emend/internal/embedded"
	"github.com/emend/emend/internal/store"
)

// Connect fails at once when there is no broker; a connection that was made is kept up for ever.
func Connect(cfg *config.Config, log zerolog.Logger) (*nats.Conn, error) {
	servers, err := cfg.NATS.Servers()
	if err != nil {
		return nil, Usage(err)
	}
	options, err := cfg.NATSOptions()
	if err != nil {
		return nil, Usage(err)
	}
	nc, err := signIn(cfg.NATS, append(options, ConnectionLog(log)...))
	if err == nil {
		return nc, nil
	}
	var hosts []string
	for _, u := range servers {
		hosts = append(hosts, u.Host)
	}
	cure := "check the credentials and TLS settings under `nats` in the config"
	if errors.Is(err, nats.ErrAuthorization) {
		cure += "; for another user's `emend serve`, " +
			"put what `emend token` prints for them in the URL, as nats://TOKEN@HOST"
	}
	if errors.Is(err, nats.ErrNoServers) || strings.Contains(err.Error(), "dial ") {
		cure = "start one with `emend serve` or `nats-server -js`, or name yours with --nats URL"
	}
	return nil, fmt.Errorf("cannot connect to NATS at %s (%w): %s", strings.Join(hosts, ", "), err, cure)
}

// signIn tries the token that `serve` has generated for the address first. Another server may be there by now.
func signIn(n config.NATS, options []nats.Option) (*nats.Conn, error) {
	if token := n.GeneratedToken(); token != "" {
		nc, err := nats.Connect(n.Address(), append(options, nats.Token(token))...)
		if !errors.Is(err, nats.ErrAuthorization) {
			return nc, err
		}
	}
	return nats.Connect(n.Address(), options...)
}

// ConnectionLog returns the options that have a connection log its troubles.
func ConnectionLog(log zerolog.Logger) []nats.Option {
	return []nats.Option{
		nats.NoCallbacksAfterClientClose(),
		nats.DisconnectErrHandler(func(_ *nats.Conn, err error) {
			log.Warn().Err(err).Msg("the NATS connection is lost; reconnecting")
		}),
		nats.ReconnectHandler(func(*nats.Conn) { log.Info().Msg("reconnected to NATS") }),
		nats.ErrorHandler(func(_ *nats.Conn, _ *nats.Subscription, err error) {
			log.Error().Err(err).Msg("NATS reports an error")
		}),
	}
}

// WithFolder serves the data folder of a stopped run or serve, on no port, for as long as use runs.
func WithFolder(
	ctx context.Context, cfg *config.Config, dir string, log zerolog.Logger, use func(*store.Store) error,
) error {
	if _, err := os.Stat(filepath.Join(dir, "jetstream")); err != nil {
		return Usagef("%s is not the folder of an `emend run --state` or an `emend serve --data`: %w", dir, err)
	}
	server, err := embedded.Start(embedded.Config{Dir: dir, Sync: true, Log: log})
	if err != nil {
		return err
	}
	defer server.Close()
	nc, err := server.Connect()
	if err != nil {
		return fmt.Errorf("connecting to the embedded server: %w", err)
	}
	defer nc.Close()
	cfg.NATS.Domain = ""
	cfg.NATS.Replicas = 0
	s, err := store.Open(ctx, nc, cfg.NATS.Layout)
	if err != nil {
		return err
	}
	if err := s.Kept.Expire(ctx); err != nil { // no worker has, while the folder was closed
		return err
	}
	return use(s)
}
