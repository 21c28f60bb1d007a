package consumer

import (
	"context"
	"maps"
	"slices"
	"strconv"
	"strings"
	"sync"
	"time"

	"github.com/go-json-experiment/json"

	"github.com/emend/emend/internal/clock"
	"github.com/emend/emend/internal/store"
)

// sharedState is this worker's copy of the fleet's state, kept current by one
// watch, so that no job pays a round trip for it.
type sharedState struct {
	w      *Worker
	loaded chan struct{}

	mu        sync.RWMutex
	pauses    map[string]*store.Pause
	cancels   map[string]uint64
	decisions map[string][]byte
	resumed   string
}

func newSharedState(w *Worker) *sharedState {
	return &sharedState{
		w: w, loaded: make(chan struct{}), pauses: map[string]*store.Pause{}, cancels: map[string]uint64{},
		decisions: map[string][]byte{},
	}
}

// rewatch is how often the watch starts afresh, in case it has missed a deletion whose marker expired.
const rewatch = 30 * time.Second

func (s *sharedState) watch(ctx context.Context) {
	loaded := sync.OnceFunc(func() { close(s.loaded) })
	for ctx.Err() == nil {
		_ = s.w.persist(ctx, "watching the fleet's state", func() error {
			round, cancel := context.WithTimeout(ctx, rewatch)
			defer cancel()
			go s.endOnReconnect(round, cancel)
			stale := s.keys()
			err := s.w.store.State.Watch(round, func(key string, value []byte) {
				delete(stale, key)
				s.apply(key, value)
			}, func() {
				for key := range stale {
					s.apply(key, nil)
				}
				loaded()
			})
			if round.Err() != nil {
				return nil
			}
			return err
		})
		clock.Sleep(ctx, 10*time.Millisecond)
	}
}

// endOnReconnect ends a watch that a restarted broker has forgotten, sooner than its heartbeats would.
func (s *sharedState) endOnReconnect(ctx context.Context, cancel func()) {
	nc := s.w.store.Conn()
	for before := nc.Stats().Reconnects; clock.Sleep(ctx, 250*time.Millisecond); {
		if nc.Stats().Reconnects != before {
			cancel()
		}
	}
}

// keys returns those whose deletion matters.
func (s *sharedState) keys() map[string]bool {
	s.mu.RLock()
	defer s.mu.RUnlock()
	keys := map[string]bool{}
	for task := range s.pauses {
		keys[store.PauseKey+task] = true
	}
	for job := range s.decisions {
		keys[store.DecisionKey+job] = true
	}
	return keys
}

func (s *sharedState) apply(key string, value []byte) {
	kind, name, _ := strings.Cut(key, ".")
	switch kind + "." {
	case store.PaceKey:
		s.w.board.apply(name, value)
	case store.PauseKey:
		s.applyPause(name, value)
	case store.DecisionKey:
		s.mu.Lock()
		s.decisions[name] = value
		if value == nil {
			delete(s.decisions, name)
		}
		s.mu.Unlock()
	case store.CancelKey:
		seq, _ := strconv.ParseUint(string(value), 10, 64)
		s.mu.Lock()
		fresh := seq != 0 && seq != s.cancels[name]
		s.cancels[name] = seq
		s.mu.Unlock()
		if fresh {
			s.w.handBackAll(name)
		}
	case store.ResumeKey + ".":
		if value != nil && string(value) != s.resumed {
			s.resumed = string(value)
			s.w.fleet.Resume()
		}
	case store.ErasureKey + ".":
		s.w.probes.NoteErasure(string(value))
	}
}

// readErasure returns the mark of the latest erasure of a job, which is empty before the first.
func (w *Worker) readErasure(ctx context.Context) (string, error) {
	mark, err := w.store.State.Get(ctx, store.ErasureKey)
	return string(mark), store.IgnoreMissing(err)
}

func (s *sharedState) applyPause(task string, value []byte) {
	var p *store.Pause
	if value != nil {
		p = new(store.Pause)
		_ = json.Unmarshal(value, p) // one that cannot be read still pauses
	}
	s.mu.Lock()
	old := s.pauses[task]
	s.pauses[task] = p
	if p == nil {
		delete(s.pauses, task)
	}
	s.mu.Unlock()
	if !samePause(old, p) {
		s.w.pauseChanged(task)
	}
}

func samePause(a, b *store.Pause) bool {
	if a == nil || b == nil {
		return a == b
	}
	return a.Version == b.Version
}

// pause returns what pauses a version of a task, or nil.
func (s *sharedState) pause(task, version string) *store.Pause {
	s.mu.RLock()
	defer s.mu.RUnlock()
	if p := s.pauses[task]; p != nil && (p.Version == "" || p.Version == version) {
		return p
	}
	return nil
}

func (s *sharedState) cancelledUpTo(task string) uint64 {
	s.mu.RLock()
	defer s.mu.RUnlock()
	return s.cancels[task]
}

// deciding reports whether a reviewer's decision on the job waits for room.
func (s *sharedState) deciding(task, key string) bool {
	s.mu.RLock()
	defer s.mu.RUnlock()
	return len(s.decisions) > 0 && s.decisions[task+"."+key] != nil
}

func (s *sharedState) waitingDecisions() [][]byte {
	s.mu.RLock()
	defer s.mu.RUnlock()
	return slices.Collect(maps.Values(s.decisions))
}
