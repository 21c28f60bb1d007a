package extract

import (
	"context"
	"errors"
	"fmt"
	"os"
	"reflect"
	"slices"
	"strings"
	"sync/atomic"
	"time"

	"github.com/emend/emend/repair"
	"github.com/emend/emend/repair/openai"
	"github.com/emend/emend/repair/pace"
)

// OpenAI returns the model of that name at $OPENAI_BASE_URL, or else at OpenAI, with the key in $OPENAI_API_KEY.
// [From] reports any fault in those. For other settings, such as a price, use [openai.New].
func OpenAI(name string) repair.Model {
	key := clientKey{name, os.Getenv("OPENAI_BASE_URL"), strings.TrimSpace(os.Getenv("OPENAI_API_KEY"))}
	if client, ok := clients.Get(key); ok {
		return client
	}
	client, err := openai.New(openai.Config{Model: name, BaseURL: key.baseURL, APIKey: key.apiKey})
	if err != nil {
		return unusable{err}
	}
	if client.NeedsKey() && key.apiKey == "" {
		return unusable{fmt.Errorf("model %s has no key: set OPENAI_API_KEY", name)}
	}
	clients.Add(key, client)
	return client
}

type clientKey struct{ model, baseURL, apiKey string }

// clients lets calls share connections, even if each asks [OpenAI] for its model.
var clients = newCache[clientKey, *openai.Model]()

// unusable is a model that could not be set up.
type unusable struct{ err error }

func (u unusable) Complete(context.Context, *repair.Request) (repair.Reply, error) {
	return repair.Reply{}, u.err
}

func (unusable) Profile() repair.Profile { return repair.Profile{} }

// HoldError says that the model cannot be called: for a cause that will not clear
// by itself, such as a bad key, or for one that has outlasted [MaxWait].
type HoldError struct{ Hold pace.Hold }

func (e *HoldError) Error() string {
	cure := e.Hold.Cure
	if !e.Hold.Lasting { // its own cure is for a worker, which goes on waiting
		cure = "the wait has run out; check the model's address, try again later, or raise MaxWait"
	}
	return fmt.Sprintf("the model cannot be called (%s): %s", e.Hold.Cause, cure)
}

// provider is what the calls to one model share.
type provider struct {
	fleet    *pace.Fleet
	answered atomic.Bool
}

var providers = newCache[any, *provider]()

// limited is a model that knows its rate limit, as [openai.Model] does.
type limited interface {
	Endpoint() string
	CountsCap() bool
}

func providerOf(model repair.Model) *provider {
	var key any = model
	if l, ok := model.(limited); ok {
		key = l.Endpoint()
	} else if !reflect.ValueOf(model).Comparable() {
		key = fmt.Sprintf("%T %s", model, model.Profile().Name)
	}
	if known, ok := providers.Get(key); ok {
		return known
	}
	fresh := &provider{fleet: pace.NewFleet(pace.FleetConfig{})}
	if known, ok, _ := providers.PeekOrAdd(key, fresh); ok {
		return known
	}
	return fresh
}

// paced returns the model for one call of [From]. The task's name keeps its failures from holding others.
func paced(model repair.Model, task string, maxWait time.Duration) (repair.Model, error) {
	switch m := model.(type) {
	case nil:
		return nil, errors.New("the model is nil")
	case unusable:
		return nil, m.err
	}
	own, isOwn := model.(*pace.Model)
	if !isOwn && model.Profile().Paced {
		return model, nil
	}
	w := &waiter{Model: own, provider: providerOf(model), task: task, began: time.Now(), maxWait: maxWait}
	if !isOwn {
		l, isLimited := model.(limited)
		endpoint := pace.Endpoint{Model: model, Key: "model", CountsCap: isLimited && l.CountsCap()}
		w.Model = w.provider.fleet.Model(endpoint)
	}
	return w, nil
}

// waiter is a paced model that does not wait for ever, since no operator watches its holds.
type waiter struct {
	*pace.Model
	provider *provider
	task     string
	began    time.Time
	maxWait  time.Duration
}

// Complete implements [repair.Model].
func (w *waiter) Complete(ctx context.Context, req *repair.Request) (repair.Reply, error) {
	const lookAgain = 200 * time.Millisecond // a hold can end at any moment
	for ctx.Err() == nil {
		reply, err := w.try(ctx, req)
		wait, mustWait := errors.AsType[*pace.WaitError](err)
		if !mustWait {
			return reply, err
		}
		// With failover there is a hold for each endpoint, and any of them may clear.
		holds := w.Holds(w.task)
		if wait.Held && len(holds) > 0 && !slices.ContainsFunc(holds, w.mayOutwait) {
			return repair.Reply{}, &HoldError{Hold: holds[0]}
		}
		select {
		case <-time.After(min(max(time.Until(wait.Until), time.Millisecond), lookAgain)):
		case <-ctx.Done():
		}
	}
	return repair.Reply{}, ctx.Err()
}

func (w *waiter) try(ctx context.Context, req *repair.Request) (repair.Reply, error) {
	permit, err := w.Acquire(ctx, w.task, req)
	if err != nil {
		return repair.Reply{}, err
	}
	reply, err := permit.Call(ctx)
	if err == nil {
		w.provider.answered.Store(true)
	}
	return reply, err
}

const (
	defaultWait = 2 * time.Minute

	// firstWait is for the outage of a model that has never answered, which is more likely a wrong address.
	firstWait = 20 * time.Second
)

func (w *waiter) mayOutwait(hold pace.Hold) bool {
	limit := w.maxWait
	switch {
	case hold.Lasting:
		return false
	case limit > 0:
	case w.provider.answered.Load() || hold.Cause == "rate_limit":
		limit = defaultWait
	default:
		limit = firstWait
	}
	return min(time.Since(hold.Since), time.Since(w.began)) < limit
}
