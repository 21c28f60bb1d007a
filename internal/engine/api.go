package engine

import (
	"context"
	"net/http"
	"os"
	"slices"
	"strings"

	"github.com/emend/emend/internal/api"
	"github.com/emend/emend/internal/config"
	"github.com/emend/emend/internal/web"
)

// producersAPI returns the HTTP API of a running engine. Its waits end with ctx.
func (e *Engine) producersAPI(ctx context.Context) (http.Handler, error) {
	producers, err := configuredProducers(e.Config())
	if err != nil {
		return nil, err
	}
	if len(producers) == 0 && e.ownProducer != "" {
		producers = []api.Producer{{Name: UserName(), Token: e.ownProducer, ValidatesAll: true}}
		e.log.Info().Msg("the HTTP API asks for the token that `emend token --producer` prints")
	}
	return api.New(ctx, api.Config{Store: e.store, Producers: producers, Tasks: e.Tasks, Admit: e.worker.Admit})
}

// configuredProducers also reads the reviewers' tokens, which no producer may share.
func configuredProducers(cfg *config.Config) (producers []api.Producer, _ error) {
	reviewers, err := configuredReviewers(cfg)
	if err != nil {
		return nil, err
	}
	for _, p := range cfg.HTTP.Producers {
		token := strings.TrimSpace(os.Getenv(p.TokenEnv))
		switch {
		case token == "":
			return nil, Usagef("producer %q has no token: set %s", p.Name, p.TokenEnv)
		case len(token) < web.MinToken:
			return nil, Usagef("the token of producer %q needs at least %d characters: "+
				"make one with `openssl rand -hex 16`", p.Name, web.MinToken)
		case slices.ContainsFunc(reviewers, func(r web.Reviewer) bool { return r.Token == token }):
			return nil, Usagef("producer %q has a reviewer's token, and so could review: give it its own", p.Name)
		case slices.ContainsFunc(producers, func(other api.Producer) bool { return other.Token == token }):
			return nil, Usagef("producer %q has the token of another producer: give it its own", p.Name)
		}
		producers = append(producers, api.Producer{Name: p.Name, Token: token, Validates: p.Validates})
	}
	return producers, nil
}
