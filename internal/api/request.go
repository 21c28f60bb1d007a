package api

import (
	"context"
	"net/http"
	"net/url"
	"slices"
	"strings"
	"time"
)

const (
	// MaxWaits is how many requests may wait at once in one process.
	MaxWaits = 2048

	// maxWait is what a longer wait is cut to.
	maxWait = time.Minute
)

// request is one from a known producer.
type request struct {
	*http.Request
	writer   http.ResponseWriter
	producer *Producer

	// name is the path's second segment below /api, which is a task or the id of a check. The rest is a job's id.
	name, id string

	query url.Values
	wait  time.Duration
	again bool
}

// readPath returns the path's key in [endpoints].
func (r *request) readPath() string {
	resource, rest, _ := strings.Cut(strings.TrimPrefix(r.URL.Path, "/api/"), "/")
	r.name, r.id, _ = strings.Cut(rest, "/")
	switch {
	case r.name == "":
		return resource
	case r.id == "":
		return resource + "/*"
	}
	return resource + "/*/id"
}

// readQuery refuses an unknown parameter, since a misspelt one would change the answer unnoticed.
func (r *request) readQuery(known []string) (err error) {
	r.query, err = url.ParseQuery(r.URL.RawQuery)
	if err != nil {
		return badRequest("the query cannot be read: %w", err)
	}
	for name, values := range r.query {
		if !slices.Contains(known, name) {
			return badRequest("unknown parameter %.80q; this request takes %q", name, known)
		}
		if len(values) > 1 {
			return badRequest("the parameter %s is given more than once", name)
		}
	}
	if r.query.Has("wait") {
		wait, err := time.ParseDuration(r.query.Get("wait"))
		if err != nil || wait < 0 {
			return badRequest("wait: want a duration with its unit, such as 30s")
		}
		r.wait = min(wait, maxWait)
	}
	r.again = r.query.Get("again") == "true"
	if r.query.Has("again") && !r.again && r.query.Get("again") != "false" {
		return badRequest("again: want true or false")
	}
	return nil
}

// waiting returns a context that ends with the request's wait, or when the process begins to stop.
func (s *server) waiting(r *request) (context.Context, context.CancelFunc) {
	ctx, cancel := context.WithTimeout(r.Context(), r.wait)
	stop := context.AfterFunc(s.running, cancel)
	return ctx, func() {
		stop()
		cancel()
	}
}

// within returns what wait finds before ctx ends, and otherwise what look finds.
// So even the shortest wait gets whatever is there already.
func within[T any](ctx context.Context, wait, look func() (T, error)) (T, error) {
	if ctx.Err() == nil {
		found, err := wait()
		if err == nil || ctx.Err() == nil {
			return found, err
		}
	}
	return look()
}
