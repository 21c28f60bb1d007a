package parallel_test

import (
	"errors"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"

	"github.com/emend/emend/internal/parallel"
)

func TestEachKeepsToItsLimit(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		began := time.Now()
		err := parallel.Each(make([]int, 10), 4, func(int) error {
			time.Sleep(time.Second)
			return nil
		})
		if took := time.Since(began); err != nil || took != 3*time.Second {
			t.Errorf("10 items, 4 at a time: %v after %v, want 3 rounds", err, took)
		}
	})
}

func TestEachEndsWhatItBeganAndStartsNoMoreAfterAnError(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		broken := errors.New("broken")
		var ended atomic.Int32
		err := parallel.Each([]int{1, 2, 3, 4}, 2, func(n int) error {
			time.Sleep(time.Duration(n) * time.Second)
			ended.Add(1)
			if n == 1 {
				return broken
			}
			return nil
		})
		if !errors.Is(err, broken) || ended.Load() != 2 {
			t.Errorf("got %v with %d ended, want the error and 2", err, ended.Load())
		}
	})
}

func TestEachRaisesAPanicInItsCaller(t *testing.T) {
	defer func() {
		if p, ok := recover().(*parallel.Panic); !ok || p.Value != "oops" || len(p.Stack) == 0 {
			t.Errorf("recovered %v", p)
		}
	}()
	_ = parallel.Each([]int{1, 2}, 2, func(int) error { panic("oops") })
}
