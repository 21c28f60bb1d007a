// Package web is the review page: the queue, an editor for each item, the
// results, a dashboard, and the JSON API that the page and scripts decide through.
//
// Everything needs sign-in. Nothing is loaded from outside, and documents and
// replies are only ever text. No outcome is read until someone has signed in.
package web

import (
	"cmp"
	"context"
	"crypto/rand"
	"embed"
	"net/http"
	"time"

	"github.com/rs/zerolog"

	"github.com/emend/emend/internal/review"
)

//go:embed static templates
var files embed.FS

const policy = "default-src 'none'; script-src 'self'; style-src 'self'; img-src 'self'; connect-src 'self'; " +
	"form-action 'self'; base-uri 'none'; frame-ancestors 'none'; require-trusted-types-for 'script'"

// Config is what the page needs.
type Config struct {
	Desk *review.Desk

	// Reviewers may sign in. With none, the page says how to add them.
	Reviewers []Reviewer

	Log zerolog.Logger

	// pace, unless zero, replaces the usual one.
	pace pace
}

// pace is how long things take on the page.
type pace struct {
	// undo is how long a decision can be undone.
	undo time.Duration

	// glance is how long a value must have been in view to be decided. A second press within it is a slip.
	glance time.Duration

	// refresh is how often an open page brings itself up to date.
	refresh time.Duration
}

var usualPace = pace{undo: 6 * time.Second, glance: 700 * time.Millisecond, refresh: 2 * time.Second}

// Page is the review page, to be mounted at the root.
type Page struct {
	http.Handler
	pending *pending
}

// Close publishes the decisions that could still be undone, and returns when that is done.
func (p *Page) Close() { p.pending.close() }

type server struct {
	desk      *review.Desk
	reviewers reviewers
	log       zerolog.Logger
	pace      pace
	live      *live
	pending   *pending
}

// request is one from a reviewer who has signed in.
type request struct {
	*http.Request
	reviewer string
}

// New returns the page. Its background work ends with ctx.
func New(ctx context.Context, c Config) (*Page, error) {
	s := &server{desk: c.Desk, reviewers: c.Reviewers, log: c.Log, pace: cmp.Or(c.pace, usualPace)}
	s.live = newLive(ctx, c.Desk, c.Log, s.pace.refresh)
	s.pending = newPending(c.Desk, s.live, c.Log, s.pace.undo)
	if err := s.reviewers.validate(); err != nil {
		return nil, err
	}
	mux := http.NewServeMux()
	mux.Handle("GET /static/{file}", static())
	mux.HandleFunc("GET /signin", func(w http.ResponseWriter, _ *http.Request) {
		s.askToSignIn(w, http.StatusOK, "/", false)
	})
	mux.HandleFunc("POST /signin", s.signIn)
	mux.HandleFunc("POST /signout", s.signOut)

	mux.Handle("GET /{$}", s.page(s.queue))
	mux.Handle("GET /next", s.page(s.next))
	mux.Handle("GET /items/{task}/{key}", s.page(s.item))
	mux.Handle("GET /items/{task}/{key}/pages/{index}", s.page(s.picture))
	mux.Handle("GET /items/{task}/{key}/files/{index}", s.page(s.download))
	mux.Handle("GET /dashboard", s.page(s.dashboard))
	mux.Handle("GET /live", s.page(s.surroundings))
	mux.Handle("GET /results", s.page(s.results))
	mux.Handle("GET /results/{task}/{key}", s.page(s.result))
	mux.Handle("GET /transcript/{task}/{key}", s.page(s.transcript))
	mux.Handle("GET /examples/{task}/{key}", s.page(s.examples))
	mux.Handle("POST /dismiss", s.api(s.dismiss))
	mux.Handle("POST /warnings/{action}", s.api(s.warnings))

	mux.Handle("GET /api/items", s.api(s.list))
	mux.Handle("GET /api/items/{task}/{key}", s.api(s.show))
	mux.Handle("POST /api/items/{task}/{key}/check", s.api(s.onItem(s.check)))
	mux.Handle("POST /api/items/{task}/{key}/approve", s.api(s.onItem(s.approve)))
	mux.Handle("POST /api/items/{task}/{key}/retry", s.api(s.onItem(s.retry)))
	mux.Handle("POST /api/items/{task}/{key}/discard", s.api(s.onItem(s.discard)))
	mux.Handle("POST /api/items/{task}/{key}/undo", s.api(s.undo))
	mux.Handle("POST /api/results/{task}/{key}/reopen", s.api(s.reopen))
	mux.Handle("POST /api/retry", s.api(s.inBulk(s.retryAll)))
	mux.Handle("POST /api/discard", s.api(s.inBulk(s.discardAll)))
	return &Page{guarded(http.NewCrossOriginProtection().Handler(mux)), s.pending}, nil
}

func guarded(next http.Handler) http.Handler {
	return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		h := w.Header()
		h.Set("Content-Security-Policy", policy)
		h.Set("X-Content-Type-Options", "nosniff")
		h.Set("Referrer-Policy", "same-origin")
		h.Set("Cross-Origin-Resource-Policy", "same-origin")
		h.Set("Cache-Control", "no-store")
		next.ServeHTTP(w, r)
	})
}

// static lets browsers keep the files for as long as this process runs.
func static() http.Handler {
	tag := `"` + rand.Text() + `"`
	return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		w.Header().Set("Cache-Control", "no-cache")
		w.Header().Set("ETag", tag)
		http.ServeFileFS(w, r, files, "static/"+r.PathValue("file"))
	})
}
