package runstate

import (
	"fmt"
	"os"
	"path/filepath"
	"slices"

	"github.com/go-json-experiment/json"

	"github.com/emend/emend/consumer/wire"
	"github.com/emend/emend/internal/store"
)

// manifest tells other runs, without a server, whether a folder in the cache is worth opening.
// Its file's time is when the folder was last used.
type manifest struct {
	Task   string `json:"task"`
	Prefix string `json:"prefix,omitzero"`

	// TaskFile is a digest of the path. Tasks of one name in other files may mean something else.
	TaskFile string `json:"task_file"`

	// Inputs is the start of each fingerprint that the folder may have an outcome for.
	Inputs []byte `json:"inputs"`

	// Next has the same for the tasks that follow in a chain.
	Next []*manifest `json:"next,omitempty"`
}

// of returns the part that is about a task, or nil.
func (m *manifest) of(task string) *manifest {
	for _, part := range append([]*manifest{m}, m.Next...) {
		if part.Task == task {
			return part
		}
	}
	return nil
}

const shortDigest = 8

func manifestPath(dir string) string { return filepath.Join(dir, "manifest.json") }

func newManifest(c Config, m *matcher) *manifest {
	inputs := map[store.Digest]bool{}
	for _, r := range m.plan.rows {
		inputs[r.input] = true
	}
	for input := range m.own.answers {
		inputs[input] = true
	}
	for input := range m.own.decisions {
		inputs[input] = true
	}
	made := &manifest{Task: c.Task, TaskFile: wire.Key(c.TaskFile), Prefix: c.Layout.Prefix}
	for input := range inputs {
		made.Inputs = append(made.Inputs, input[:shortDigest]...)
	}
	return made
}

// offers returns a test of whether the folder may meet a need.
func (m *manifest) offers() func(need) bool {
	inputs := make(map[string]bool, len(m.Inputs)/shortDigest)
	for input := range slices.Chunk(m.Inputs, shortDigest) {
		inputs[string(input)] = true
	}
	return func(n need) bool { return inputs[string(n.input[:shortDigest])] }
}

func readManifest(dir string) (*manifest, error) {
	data, err := os.ReadFile(manifestPath(dir))
	if err != nil {
		return nil, err
	}
	m := new(manifest)
	if err := json.Unmarshal(data, m); err != nil {
		return nil, fmt.Errorf("%s: %w", manifestPath(dir), err)
	}
	return m, nil
}

// write replaces the file in one step, since other runs read it without a lock.
func (m *manifest) write(dir string) error {
	data, err := json.Marshal(m)
	if err != nil {
		return err
	}
	next := manifestPath(dir) + ".new"
	if err := os.WriteFile(next, data, 0o600); err != nil {
		return err
	}
	return os.Rename(next, manifestPath(dir))
}
