// Package api is the HTTP API for producers: submit, wait, get, read results, and answer checks.
//
// It is a thin layer over package client, and keeps nothing between requests that another
// process would need, so any worker can answer any request. docs/schemas/openapi.yaml describes it.
package api

import (
	"context"
	"crypto/sha256"
	"crypto/subtle"
	"maps"
	"net/http"
	"slices"
	"strings"

	"golang.org/x/sync/semaphore"

	"github.com/emend/emend/client"
	"github.com/emend/emend/consumer/wire"
	"github.com/emend/emend/internal/remote"
	"github.com/emend/emend/internal/store"
	"github.com/emend/emend/repair/task"
)

// Config is what the API needs.
type Config struct {
	Store *store.Store

	// Producers may use the API. With none, every request is told how to add them.
	Producers []Producer

	// Tasks returns this worker's tasks. Those of other workers are known by their stored definitions.
	Tasks func() []*task.Task

	// Admit reports what would make a worker file a job as bad.
	Admit func(task string, job *wire.Job) error
}

// Producer is a program that may submit jobs and read outcomes.
type Producer struct {
	Name, Token string

	// Validates lists the tasks whose remote checks it may answer, unless it ValidatesAll.
	Validates    []string
	ValidatesAll bool
}

type server struct {
	Config
	client *client.Client
	relay  *remote.Relay

	// running ends when the process begins to stop.
	running context.Context

	// waits counts the requests that wait, and bodies the bytes of those that are being read and queued.
	waits, bodies *semaphore.Weighted
}

// New returns the handler for the requests that the API [Owns]. Once ctx ends, waits end and requests get a 503.
func New(ctx context.Context, c Config) (http.Handler, error) {
	producer, err := client.New(ctx, c.Store.Conn(), c.Store.Layout)
	if err != nil {
		return nil, err
	}
	return &server{
		Config: c, client: producer, relay: remote.NewRelay(c.Store.Conn(), c.Store.Layout), running: ctx,
		waits: semaphore.NewWeighted(MaxWaits), bodies: semaphore.NewWeighted(maxBodyBytes),
	}, nil
}

// endpoint is one operation of the API.
type endpoint struct {
	method     string
	parameters []string
	answer     func(*server, *request) (response, error)
}

// endpoints are keyed on their paths below /api. A star is one segment, but an id takes the rest of the path.
var endpoints = map[string]endpoint{
	"jobs/*":     {http.MethodPost, []string{"wait", "again"}, (*server).submit},
	"jobs/*/id":  {http.MethodGet, []string{"wait", "ticket"}, (*server).get},
	"bulk/*":     {http.MethodPost, []string{"again"}, (*server).submitAll},
	"results/*":  {http.MethodGet, []string{"wait", "after", "limit"}, (*server).results},
	"checks/*":   {http.MethodGet, []string{"wait", "subject"}, (*server).nextCheck},
	"verdicts/*": {http.MethodPost, nil, (*server).verdict},
}

// Owns reports whether a request is for this API, and not for the reviewers' one beside it.
func Owns(r *http.Request) bool {
	rest, isAPI := strings.CutPrefix(r.URL.Path, "/api/")
	resource, _, _ := strings.Cut(rest, "/")
	_, known := endpoints[resource+"/*"]
	return isAPI && known
}

// Starting answers in the API's place until the worker is ready.
func Starting(w http.ResponseWriter, _ *http.Request) {
	failure(refuse(http.StatusServiceUnavailable, "the worker is starting")).write(w)
}

func (s *server) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	answer, err := s.answer(w, r)
	if err != nil {
		answer = failure(err)
	}
	answer.write(w)
}

func (s *server) answer(w http.ResponseWriter, raw *http.Request) (response, error) {
	producer, err := s.producerOf(raw)
	if err != nil {
		w.Header().Set("WWW-Authenticate", "Bearer")
		return response{}, err
	}
	r := &request{Request: raw, writer: w, producer: producer}
	e, found := endpoints[r.readPath()]
	switch {
	case !found:
		paths := strings.Join(slices.Sorted(maps.Keys(endpoints)), ", ")
		return response{}, refuse(http.StatusNotFound, "no such path; below /api there are %s", paths)
	case r.Method != e.method:
		w.Header().Set("Allow", e.method)
		return response{}, refuse(http.StatusMethodNotAllowed, "this path takes %s", e.method)
	case s.running.Err() != nil:
		return response{}, refuse(http.StatusServiceUnavailable, "the worker is stopping")
	}
	if err := r.readQuery(e.parameters); err != nil {
		return response{}, err
	}
	if r.wait > 0 {
		if !s.waits.TryAcquire(1) {
			return response{}, refuse(http.StatusTooManyRequests, "%d requests are waiting already", MaxWaits)
		}
		defer s.waits.Release(1)
	}
	return e.answer(s, r)
}

// producerOf finds who is asking, in time that tells nothing of any token.
func (s *server) producerOf(r *http.Request) (*Producer, error) {
	if len(s.Producers) == 0 {
		return nil, refuse(http.StatusUnauthorized,
			"this worker has no producers: add http.producers to its config, each with a name and a token_env")
	}
	scheme, token, _ := strings.Cut(r.Header.Get("Authorization"), " ")
	given := sha256.Sum256([]byte(strings.TrimSpace(token)))
	for i, p := range s.Producers {
		own := sha256.Sum256([]byte(p.Token))
		if subtle.ConstantTimeCompare(given[:], own[:]) == 1 && strings.EqualFold(scheme, "Bearer") {
			return &s.Producers[i], nil
		}
	}
	return nil, refuse(http.StatusUnauthorized, "send a producer's token as Authorization: Bearer; "+
		"it is one of http.producers in the config, or else what `emend token --producer` prints")
}
