// Package web is the review page.
package web

import (
	"context"
	"net/http"
)

// Config is what the page needs.
type Config struct{ Reviewers []Reviewer }

// New returns the page.
func New(_ context.Context, c Config) (http.Handler, error) {
	return http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) { http.Error(w, "sign in", http.StatusUnauthorized) }), reviewers(c.Reviewers).validate()
}
