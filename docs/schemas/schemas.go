// Package schemas holds the JSON Schemas that `emend init` writes out for editors.
package schemas

import _ "embed" // for the files

// The schemas of a task file and of the config. The second refers to the first as task.json.
var (
	//go:embed task.json
	Task []byte

	//go:embed config.json
	Config []byte
)
