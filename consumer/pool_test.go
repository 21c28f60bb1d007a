package consumer

import (
	"context"
	"math/rand/v2"
	"sync"
	"testing"
	"testing/synctest"
	"time"
)

func TestWhatComesFreeGoesToTheTaskThatHasLeast(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		p := newPool(8)
		p.tryAcquire("big", 7)
		p.tryAcquire("small", 1)
		served := make(chan string, 2)
		for _, task := range []string{"big", "small"} {
			go func() {
				if p.acquire(t.Context(), task, 1) == nil {
					served <- task
				}
			}()
			synctest.Wait()
		}
		p.release("big", 1)
		if task := <-served; task != "small" {
			t.Errorf("%s was served first", task)
		}
	})
}

func TestNobodyRunsBesideAJobThatHasTheWholePool(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		p := newPool(8)
		p.tryAcquire("suspect", 8)
		ctx, cancel := context.WithTimeout(t.Context(), time.Minute)
		defer cancel()
		if p.acquire(ctx, "other", 1) == nil {
			t.Error("another task got a slot")
		}
	})
}

func TestAPoolIsOverdrawnByAtMostAnEighthAndEndsEmpty(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		const size = 32
		p, rng := newPool(size), rand.New(rand.NewPCG(1, 2))
		var jobs sync.WaitGroup
		for range 1000 {
			task, n := string(rune('a'+rng.IntN(1+rng.IntN(20)))), 1+rng.Int64N(3)
			start, length := time.Duration(rng.IntN(60_000))*time.Millisecond, time.Duration(rng.IntN(3000))*time.Millisecond
			jobs.Go(func() {
				time.Sleep(start)
				ctx, cancel := context.WithTimeout(t.Context(), 2*length)
				defer cancel()
				if p.acquire(ctx, task, n) != nil {
					return
				}
				p.change(func() {
					if p.used > size+size/8 {
						t.Errorf("%d of %d are in use", p.used, size)
					}
				})
				time.Sleep(length)
				p.release(task, n)
			})
		}
		jobs.Wait()
		if p.used != 0 || len(p.waiters) != 0 {
			t.Errorf("%d are in use and %d wait", p.used, len(p.waiters))
		}
	})
}
