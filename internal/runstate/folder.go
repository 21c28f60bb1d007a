// Package runstate keeps what `emend run` has paid for, from one run to the next.
//
// A run's state is a [Folder] with an embedded server on it. [Folder.Prepare] finds for
// each row a saved outcome of the same input, under whatever id it was saved, and
// leaves only the other rows to the worker. [Folder.Close] then deletes the
// documents that are no longer needed.
//
// A folder that the user names shares with no other and keeps all its answers. Any other is in
// the user's cache, where it borrows from the other folders of its task file, and expires.
package runstate

import (
	"context"
	"errors"
	"fmt"

	"github.com/nats-io/nats.go"
	"github.com/rs/zerolog"

	"github.com/emend/emend/consumer/wire"
	"github.com/emend/emend/internal/embedded"
	"github.com/emend/emend/internal/store"
)

// Config says which [Folder] to open.
type Config struct {
	// Dir is a folder that the user has named. Empty means one in the cache, named after Command.
	Dir     string
	Command []string

	// Task is the task's name, and TaskFile the absolute path of its file.
	Task, TaskFile string

	Layout  wire.Layout
	Connect []nats.Option
	Log     zerolog.Logger

	// Say gets a line for the user.
	Say func(format string, args ...any)
}

// Folder is a run's state, locked for one command. Its server opens no port.
type Folder struct {
	Dir string

	config Config
	server *embedded.Server
	store  *store.Store

	// cache is nil for a folder that the user has named.
	cache *cache

	// plan is set by [Folder.Prepare].
	plan *Plan

	// In a chain, each later task has a Folder of its own on the same server. Its first is the Folder of the run's
	// first task, which lists them all in next.
	first *Folder
	next  []*Folder
}

// Open makes the folder if need be.
func Open(ctx context.Context, c Config) (*Folder, error) {
	if c.Dir != "" {
		return open(ctx, c.Dir, c)
	}
	return findCache().open(ctx, c)
}

func open(ctx context.Context, dir string, c Config) (*Folder, error) {
	server, err := embedded.Start(embedded.Config{Dir: dir, Log: c.Log})
	if err != nil {
		return nil, err
	}
	nc, err := server.Connect(c.Connect...)
	if err != nil {
		server.Close()
		return nil, fmt.Errorf("connecting to the embedded server: %w", err)
	}
	s, err := store.Open(ctx, nc, c.Layout)
	if err != nil {
		nc.Close()
		server.Close()
		return nil, err
	}
	return &Folder{Dir: dir, config: c, server: server, store: s}, nil
}

// Conn is the connection for the run's worker.
func (f *Folder) Conn() *nats.Conn { return f.store.Conn() }

func (f *Folder) stop() {
	f.Conn().Close()
	f.server.Close()
}

// stopAndErase leaves no trace on the disk of what has been deleted.
func (f *Folder) stopAndErase() error {
	f.Conn().Close()
	return f.server.CloseAndErase()
}

// outcomes is the subject of all the task's outcomes.
func (f *Folder) outcomes() string {
	return f.store.Layout.Outcomes(wire.AnyKind, f.config.Task, "*")
}

// Ending is how far a run has got.
type Ending int

// The endings.
const (
	// Stopped runs are resumed by the same command.
	Stopped Ending = iota

	// Sampled runs have answered the rows that they were to, but not all of the input.
	Sampled

	Finished
)

// Close follows the end of the run's worker. Of the documents it leaves only those
// of review items and approvals, since the next run brings its rows again.
func (f *Folder) Close(ctx context.Context, ending Ending) error {
	closing := context.WithoutCancel(ctx)
	if f.plan == nil || f.store.Embedded.DiskHold(closing) != nil { // the next run tidies up
		f.stop()
		return nil
	}
	err := f.tidy(closing, ending)
	err = errors.Join(err, f.stopAndErase())
	if f.cache != nil {
		f.cache.expire(ctx, f.config)
	}
	if err != nil {
		return fmt.Errorf("deleting the documents in %s: %w", f.Dir, err)
	}
	return nil
}

func (f *Folder) tidy(ctx context.Context, ending Ending) error {
	info := f.plan.info
	if ending != Stopped {
		info.FreshAfter = nil
	}
	for _, next := range f.next {
		if err := next.tidy(ctx, ending); err != nil {
			return err
		}
	}
	if err := clearQueue(ctx, f.store, f.config.Task, info, ending != Finished); err != nil {
		return err
	}
	obsolete := func(r *store.Record) bool {
		expired := f.cache != nil && ending == Finished && isExpired(r)
		return f.plan.supersedes(r) || expired && !f.plan.uses(r)
	}
	_, err := f.prune(ctx, obsolete)
	return err
}

// prune deletes the outcomes that are obsolete, and counts the others.
func (f *Folder) prune(ctx context.Context, obsolete func(*store.Record) bool) (left int, _ error) {
	scan := store.Scan{Subjects: []string{f.outcomes()}, HeadersOnly: true}
	err := f.store.Outcomes.Scan(ctx, scan, func(r *store.Record) error {
		if obsolete(r) {
			return f.store.Outcomes.Drop(ctx, r)
		}
		left++
		return nil
	})
	return left, err
}
