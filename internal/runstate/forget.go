package runstate

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"os"

	"github.com/emend/emend/internal/store"
)

// ForgetCopies erases the outcomes of an input from the folders in the cache that share answers with c.Dir, and
// returns how many messages that was. A later run would otherwise copy them back. A folder that the user has named
// shares with none.
func ForgetCopies(ctx context.Context, c Config, fingerprint string) (erased int, _ error) {
	own, err := readManifest(c.Dir)
	if errors.Is(err, os.ErrNotExist) || fingerprint == "" {
		return 0, nil
	}
	if err != nil {
		return 0, err
	}
	folders := findCache().list(own.Task)
	own = cmp.Or(own.of(c.Task), own)
	for _, other := range folders {
		whole, err := readManifest(other.dir)
		if err != nil {
			return erased, err
		}
		m := whole.of(own.Task)
		isSibling := !isSameFolder(other.dir, c.Dir) && m != nil && m.TaskFile == own.TaskFile
		if !isSibling {
			continue
		}
		err = visit(ctx, other.dir, m, c, func(f *Folder) error {
			n, err := f.forgetInput(ctx, fingerprint)
			erased += n
			return err
		})
		mayHaveCopy := m.offers()(need{input: store.DigestOf(fingerprint)})
		if err != nil && mayHaveCopy {
			return erased, fmt.Errorf("another run's folder may have a copy: %w", err)
		}
	}
	return erased, nil
}

func isSameFolder(a, b string) bool {
	infoA, errA := os.Stat(a)
	infoB, errB := os.Stat(b)
	return errA == nil && errB == nil && os.SameFile(infoA, infoB)
}

// forgetInput erases the jobs that have had an input, under any id, and stops the folder's server if there are some.
func (f *Folder) forgetInput(ctx context.Context, fingerprint string) (erased int, _ error) {
	keys := map[store.Digest]bool{}
	scan := store.Scan{Subjects: []string{f.outcomes()}, HeadersOnly: true}
	err := f.store.Outcomes.Scan(ctx, scan, func(r *store.Record) error {
		if r.Fingerprint() == fingerprint {
			keys[refOfRecord(r).key] = true
		}
		return nil
	})
	if err != nil || len(keys) == 0 {
		return 0, err
	}
	for key := range keys {
		n, err := f.store.Cleanup.Forget(ctx, f.config.Task, fmt.Sprintf("%x", key))
		erased += n
		if err != nil {
			return erased, err
		}
	}
	return erased, f.stopAndErase()
}
