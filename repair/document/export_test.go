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

// ReportPages gives the pages that a benchmark has read, by the second and by the second of CPU time.
// It is called before the benchmark's loop, and what it returns after it.
func ReportPages(b *testing.B) (done func(pages int)) {
	start := processTime()
	return func(pages int) {
		b.ReportMetric(float64(pages)/b.Elapsed().Seconds(), "pages/s")
		b.ReportMetric(float64(pages)/(processTime()-start).Seconds(), "pages/cpu-s")
	}
}

// Starve has it seem, for one test, that the process gets no core.
func Starve(t *testing.T) {
	cpuTime = func() time.Duration { return 0 }
	t.Cleanup(func() { cpuTime = processTime })
}
