package engine

import (
	"context"
	"crypto/rand"
	"fmt"
	"net"
	"os"
	"os/user"
	"path/filepath"
	"strings"

	"github.com/emend/emend/internal/config"
	"github.com/emend/emend/internal/review"
	"github.com/emend/emend/internal/web"
	"github.com/emend/emend/repair"
	"github.com/emend/emend/repair/task"
)

// tokenFile, in the data folder, holds the token that was generated at start.
const tokenFile = "review-token"

// page returns the review page of a running engine, and says how to sign in at
// address. The data folder may be empty. Background work ends with ctx.
func (e *Engine) page(ctx context.Context, address, dataDir string) (*web.Page, error) {
	reviewers, err := configuredReviewers(e.Config())
	if err == nil && len(reviewers) == 0 {
		reviewers, err = e.generateReviewer(pageURL(address), dataDir)
	}
	if err != nil {
		return nil, err
	}
	desk := review.NewDesk(e.store, review.Config{
		Tasks:   func() ([]*task.Task, error) { return e.Tasks(), nil },
		Models:  func() []string { return e.Config().ModelNames() },
		Model:   func(name string) (repair.Model, error) { return e.setup.Load().models.Get(name) },
		Files:   e.readTasks,
		Ceiling: e.Config().Ceiling(),
	})
	handler, err := web.New(ctx, web.Config{Desk: desk, Reviewers: reviewers, Log: e.log})
	return handler, Usage(err)
}

// closePage publishes the decisions that could still be undone, while there is a connection to do it on.
func (e *Engine) closePage() {
	if l := e.monitor.listener; l != nil {
		if page, ok := l.site.Load().page.(*web.Page); ok {
			page.Close()
		}
	}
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

// generateReviewer makes a token for whoever runs emend. It goes to the terminal
// and the data folder, and never to the log.
func (e *Engine) generateReviewer(url, dataDir string) ([]web.Reviewer, error) {
	token := rand.Text()
	file := filepath.Join(dataDir, tokenFile)
	if dataDir != "" {
		if err := config.WriteSecret(file, token); err != nil {
			return nil, fmt.Errorf("saving the review page's token: %w", err)
		}
	}
	switch {
	case e.options.ShowSignIn != nil:
		// A browser sends no fragment, so no proxy logs it.
		e.options.ShowSignIn(url + "/signin#" + token)
	case dataDir != "":
		e.log.Info().Str("url", url).Str("file", file).
			Msg("sign in to the review page with the token in this file")
	default:
		e.log.Info().Str("url", url).
			Msg("nobody can sign in to the review page: " +
				"add http.reviewers to the config, each with a name and a token_env")
		return nil, nil
	}
	return []web.Reviewer{{Name: UserName(), Token: token}}, nil
}

// pageURL is where a browser on this machine finds what listens on address.
func pageURL(address string) string {
	host, port, _ := net.SplitHostPort(address) // it has been bound
	if net.ParseIP(host).IsUnspecified() {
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
