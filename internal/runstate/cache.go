package runstate

import (
	"context"
	"errors"
	"fmt"
	"math"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"time"

	"github.com/gofrs/flock"

	"github.com/emend/emend/consumer/wire"
	"github.com/emend/emend/internal/store"
	"github.com/emend/emend/repair"
)

// KeepDays is how long a folder in the cache keeps an answer that no run uses.
const KeepDays = 30

const keep = KeepDays * 24 * time.Hour

// isExpired never holds for a review item or a decision.
func isExpired(r *store.Record) bool { return isAnswer(r) && time.Since(r.Time) > keep }

func isAnswer(r *store.Record) bool { return !r.Decided() && r.Status() != repair.Fallback }

// cache holds the folders that no user has named: those in dir whose names start with prefix.
// Each command has its own, so that runs go on side by side and their ids and reviews do not mix.
type cache struct{ dir, prefix string }

// UserCache returns the path of emend's folder in the user's own cache, which may not exist yet.
// Unlike [CachePath] it never falls back on the temporary folder, where others can write.
func UserCache() (string, error) {
	dir, err := os.UserCacheDir()
	if err != nil {
		return "", err
	}
	return filepath.Join(dir, "emend"), nil
}

func findCache() *cache {
	if dir, err := UserCache(); err == nil && os.MkdirAll(dir, 0o700) == nil {
		return &cache{dir: dir, prefix: "run-"}
	}
	return &cache{dir: os.TempDir(), prefix: fmt.Sprintf("emend-%d-run-", os.Getuid())} // a container may have no home
}

// CachePath is the place of a file that all of the user's runs share.
func CachePath(name string) string {
	c := findCache()
	return filepath.Join(c.dir, strings.TrimSuffix(c.prefix, "run-")+name)
}

// visitLock is held by a run that has opened another's folder for a moment.
// The folder's own run waits for that, where it would refuse a folder that is in use.
func visitLock(dir string) *flock.Flock { return flock.New(filepath.Join(dir, "visit.lock")) }

const lockPoll = 20 * time.Millisecond

func (c *cache) open(ctx context.Context, config Config) (*Folder, error) {
	name := c.prefix + config.Task + "-" + wire.Key(strings.Join(config.Command, "\x00"))[:12]
	dir := filepath.Join(c.dir, name)
	if err := os.MkdirAll(dir, 0o700); err != nil {
		return nil, fmt.Errorf("the state folder: %w", err)
	}
	lock := visitLock(dir)
	if _, err := lock.TryLockContext(ctx, lockPoll); err != nil {
		return nil, err
	}
	defer lock.Close()
	f, err := open(ctx, dir, config)
	if err != nil {
		return nil, err
	}
	f.cache = c
	return f, nil
}

// visit opens another run's folder for as long as use takes.
func visit(ctx context.Context, dir string, m *manifest, config Config, use func(*Folder) error) error {
	lock := visitLock(dir)
	if _, err := lock.TryLockContext(ctx, lockPoll); err != nil {
		return err
	}
	defer lock.Close()
	config.Task = m.Task
	config.Layout = wire.Layout{Prefix: m.Prefix}
	f, err := open(ctx, dir, config)
	if err != nil {
		return err
	}
	defer f.stop()
	return use(f)
}

// cached is a folder in the cache.
type cached struct {
	dir  string
	used time.Time
}

// list returns the folders of a task, or of all, that have a manifest. The one that was used last comes first.
func (c *cache) list(task string) []cached {
	var folders []cached
	entries, _ := os.ReadDir(c.dir) // what cannot be listed lends nothing
	for _, entry := range entries {
		if !strings.HasPrefix(entry.Name(), c.prefix+task) {
			continue
		}
		dir := filepath.Join(c.dir, entry.Name())
		if info, err := os.Stat(manifestPath(dir)); err == nil {
			folders = append(folders, cached{dir, info.ModTime()})
		}
	}
	slices.SortFunc(folders, func(a, b cached) int { return b.used.Compare(a.used) })
	return folders
}

// exchange offers a folder's inputs to later runs, and borrows from the other folders of its task file
// their decisions and the answers that it lacks.
func (c *cache) exchange(ctx context.Context, f *Folder, m *matcher) error {
	offer := newManifest(f.config, m)
	if f.first != nil {
		whole, err := readManifest(f.Dir)
		if err != nil {
			return err
		}
		whole.Next = append(whole.Next, offer)
		offer = whole
	}
	if err := offer.write(f.Dir); err != nil {
		return err
	}
	for _, other := range c.list(offer.Task) {
		if other.dir == f.Dir {
			continue
		}
		err := borrow(ctx, other.dir, f.config, m)
		if ctx.Err() != nil {
			return ctx.Err()
		}
		if err != nil {
			f.config.Say("Answers and decisions that another run has saved cannot be used now: %v", err)
		}
	}
	return nil
}

func borrow(ctx context.Context, dir string, config Config, m *matcher) error {
	whole, err := readManifest(dir)
	if err != nil {
		return err
	}
	offer := whole.of(config.Task)
	if offer == nil || offer.TaskFile != wire.Key(config.TaskFile) {
		return nil
	}
	offered := offer.offers()
	if !m.lacks(offered) && !m.mayTakeDecision(offered) {
		return nil
	}
	var after uint64
	if m.options.Fresh {
		after = math.MaxUint64
	}
	return visit(ctx, dir, offer, config, func(lender *Folder) error {
		info, err := readRunInfo(ctx, lender.store, config.Task)
		if err != nil {
			return err
		}
		from, err := lender.readIndex(ctx, info, m.setup, after)
		if err != nil {
			return err
		}
		if err := m.takeDecisions(ctx, from); err != nil {
			return err
		}
		return m.matchByInput(ctx, from)
	})
}

// expiryTime bounds what a run spends on other runs' folders. Later runs go on with the rest.
const expiryTime = 2 * time.Second

// expire deletes the answers in the folders that have long been unused, and each folder that holds nothing else.
func (c *cache) expire(ctx context.Context, config Config) {
	began := time.Now()
	for _, folder := range c.list("") {
		if ctx.Err() != nil || time.Since(began) > expiryTime {
			return
		}
		if time.Since(folder.used) > keep {
			_ = expireFolder(ctx, folder.dir, config) // a later run tries again
		}
	}
}

func expireFolder(ctx context.Context, dir string, config Config) error {
	m, err := readManifest(dir)
	if err != nil {
		return err
	}
	var left int
	err = visit(ctx, dir, m, config, func(f *Folder) error {
		err := f.store.State.Each(ctx, store.RunKey, func(task string, value []byte) error {
			info, err := decodeRunInfo(value)
			if err != nil {
				return err
			}
			if err := clearQueue(ctx, f.store, task, info, false); err != nil {
				return err
			}
			f.config.Task = task
			n, err := f.prune(ctx, isAnswer)
			left += n
			return err
		})
		return errors.Join(err, f.stopAndErase())
	})
	switch {
	case err != nil:
		return err
	case left > 0:
		return m.write(dir) // so that it is left alone for as long again
	}
	return os.RemoveAll(dir)
}
