//go:build !unix

package document

import "time"

var processStart = time.Now()

// processTime takes the process to have a core at all times.
func processTime() time.Duration { return time.Since(processStart) }
