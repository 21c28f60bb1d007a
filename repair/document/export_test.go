package document

import (
	"testing"
	"time"
)

func init() { pageTime = 10 * time.Minute } // so that a busy machine fails no test

// SetPageTime changes the time limit of a PDF's page for one test.
func SetPageTime(t *testing.T, limit time.Duration) {
	old := pageTime
	pageTime = limit
	t.Cleanup(func() { pageTime = old })
}

// Starve has it seem, for one test, that the process gets no core.
func Starve(t *testing.T) {
	cpuTime = func() time.Duration { return 0 }
	t.Cleanup(func() { cpuTime = processTime })
}
