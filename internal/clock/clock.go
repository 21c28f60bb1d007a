// Package clock waits for a time, or for a context to end.
package clock

import (
	"context"
	"time"
)

// Sleep waits until d has passed or ctx has ended, and reports whether ctx is still running.
func Sleep(ctx context.Context, d time.Duration) bool {
	if d > 0 {
		select {
		case <-time.After(d):
		case <-ctx.Done():
		}
	}
	return ctx.Err() == nil
}
