// Package examples holds the example tasks and jobs that `emend demo` runs.
package examples

import "embed"

// Files has the folders tasks and jobs.
//
//go:embed tasks/*.yaml jobs/*.jsonl
var Files embed.FS
