package engine

import (
	"cmp"
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"io/fs"
	"net"
	"net/http"
	"os"
	"os/user"
	"path/filepath"
	"strings"

	"github.com/emend/emend/internal/config"
	"github.com/emend/emend/internal/review"
	"github.com/emend/emend/internal/store"
	"github.com/emend/emend/internal/web"
	"github.com/emend/emend/repair/task"
)

// tokenFile, in the data folder, holds the token that was generated at start.
const tokenFile = "review-token"

// page returns the review page of a running engine, and says how to sign in at
// address. The data folder may be empty. Background work ends with ctx.
func (e *Engine) page(ctx context.Context, address, dataDir string) (http.Handler, error) {
	reviewers, err := configuredReviewers(e.cfg)
	if err == nil && len(reviewers) == 0 {
		reviewers, err = e.generateReviewer(pageURL(address), dataDir)
	}
	if err != nil {
		return nil, err
	}
	desk := NewDesk(e.cfg, e.store, func() ([]*task.Task, error) { return e.Tasks(), nil })
	handler, err := web.New(ctx, web.Config{Desk: desk, Reviewers: reviewers, Log: e.log})
	return handler, Usage(err)
}

func configuredReviewers(cfg *config.Config) (reviewers []web.Reviewer, _ error) {
	for _, r := range cfg.HTTP.Reviewers {
		token := strings.TrimSpace(os.Getenv(r.TokenEnv))
		if token == "" {
			return nil, Usagef("reviewer %q has no token: set %s", r.Name, r.TokenEnv)
		}
		reviewers = append(reviewers, web.Reviewer{Name: r.Name, Token: token})
	}
	return reviewers, nil
}

// generateReviewer makes a token for whoever runs emend. It goes to the terminal and the data folder, and never to the log.
func (e *Engine) generateReviewer(url, dataDir string) ([]web.Reviewer, error) {
	token, file := rand.Text(), filepath.Join(dataDir, tokenFile)
	if dataDir != "" {
		if err := writeSecret(file, token); err != nil {
			return nil, fmt.Errorf("saving the review page's token: %w", err)
		}
	}
	switch {
	case e.options.ShowSignIn != nil:
		// A browser sends no fragment, so no proxy logs it.
		e.options.ShowSignIn(url + "/signin#" + token)
	case dataDir != "":
		e.log.Info().Str("url", url).Str("file", file).Msg("sign in to the review page with the token in this file")
	default:
		e.log.Info().Str("url", url).Msg("nobody can sign in to the review page: add http.reviewers to the config, each with a name and a token_env")
		return nil, nil
	}
	return []web.Reviewer{{Name: UserName(), Token: token}}, nil
}

// writeSecret makes the file anew, since one that exists would keep its mode.
func writeSecret(file, secret string) error {
	if err := os.Remove(file); err != nil && !errors.Is(err, fs.ErrNotExist) {
		return err
	}
	return os.WriteFile(file, []byte(secret+"\n"), 0o600)
}

// pageURL is where a browser on this machine finds what listens on address.
func pageURL(address string) string {
	if host, port, err := net.SplitHostPort(address); err == nil && (host == "" || net.ParseIP(host).IsUnspecified()) {
		address = net.JoinHostPort("localhost", port)
	}
	return "http://" + address
}

// UserName is who decides, where nobody has signed in by name.
func UserName() string {
	if u, err := user.Current(); err == nil {
		return u.Username
	}
	return "operator"
}

// NewDesk returns the review queue of s, with the config's models and limits for retries.
func NewDesk(cfg *config.Config, s *store.Store, tasks func() ([]*task.Task, error)) *review.Desk {
	c := review.Config{Tasks: tasks, Ceiling: cfg.Ceiling()}
	for _, m := range cfg.Models {
		c.Models = append(c.Models, cmp.Or(m.Name, m.Model))
	}
	return review.NewDesk(s, c)
}
