package embedded

import (
	"context"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"sync/atomic"
	"time"

	"github.com/rs/zerolog"

	"github.com/emend/emend/internal/store"
)

// disk knows whether a write to the data folder has failed. After that a
// stream answers no write, even when there is room again, until the server restarts.
type disk struct {
	dir string
	log zerolog.Logger

	hold atomic.Pointer[store.Hold]

	// failed is signalled for each write that fails.
	failed chan struct{}
}

func newDisk(dir string, log zerolog.Logger) *disk {
	return &disk{dir: dir, log: log, failed: make(chan struct{}, 1)}
}

func (d *disk) fail(why string) {
	const cure = "the disk of %s cannot be written (%s): free some space, and work goes on by itself"
	hold := &store.Hold{Cause: store.CauseDisk, Cure: fmt.Sprintf(cure, d.dir, why), Since: time.Now()}
	if d.hold.CompareAndSwap(nil, hold) {
		d.log.Error().Str("cause", hold.Cause).Msg(hold.Cure)
	}
	select {
	case d.failed <- struct{}{}:
	default:
	}
}

const (
	probeEvery = time.Second
	probeBytes = 1 << 20

	// probeOffset is past the largest file of the server's, so that a limit on files' sizes is found too.
	probeOffset = 8 << 20
)

// probe tries a write.
func (d *disk) probe() error {
	f, err := os.Create(filepath.Join(d.dir, "probe"))
	if err != nil {
		return err
	}
	_, err = f.WriteAt(make([]byte, probeBytes), probeOffset)
	return errors.Join(err, f.Sync(), f.Close(), os.Remove(f.Name()))
}

// awaitRoom reports false if ctx ends first.
func (d *disk) awaitRoom(ctx context.Context) bool {
	for {
		select {
		case <-ctx.Done():
			return false
		case <-time.After(probeEvery):
		}
		if d.probe() == nil {
			return true
		}
	}
}

// recoverFromDiskFaults restarts the server after a failed write, once the disk has room.
func (s *Server) recoverFromDiskFaults(ctx context.Context) {
	for {
		select {
		case <-ctx.Done():
			return
		case <-s.disk.failed:
		}
		if !s.disk.awaitRoom(ctx) {
			return
		}
		err := s.restart(func() error {
			select {
			case <-s.disk.failed: // it was of the server that has stopped
			default:
			}
			return nil
		})
		failedAgain := err != nil || len(s.disk.failed) > 0
		if !failedAgain {
			s.disk.hold.Store(nil)
			s.config.Log.Info().Msg("the disk can be written again")
		}
	}
}
