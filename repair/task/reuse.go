package task

import (
	"cmp"
	"crypto/sha256"
	"encoding/hex"
	"fmt"
	"sync"

	"github.com/emend/emend/repair"
)

// Reuses reports whether a job may be given the answer of an equal one.
func (t *Task) Reuses() bool { return t.Definition.Reuse == nil || *t.Definition.Reuse }

// Scope is the part of a job's meta that has a bearing on its answer. Templates and checks never see the meta.
func (t *Task) Scope(meta []byte) string {
	switch {
	case t.Learner != nil:
		return t.Learner.scopeOf(meta)
	case t.Recall != nil: // written in Go, so it may read any of it
		return string(meta)
	}
	return ""
}

// ReuseKey is the same for two jobs only if they ask the same of the same models.
// Model is the job's own, or nil, and fingerprint stands for its input and files.
func (t *Task) ReuseKey(env Env, model repair.Model, meta []byte, fingerprint string) string {
	asking := cmp.Or(t.asking, new(lazyDigest))
	asking.once.Do(func() { asking.sum = t.digestAsking(env) })
	parts := append(make([]byte, 0, 256), asking.sum...)
	parts = append(parts, fingerprint...)
	if model != nil {
		parts = append(parts, describeModel(env, model)...)
	}
	parts = append(parts, 0)
	parts = append(parts, t.Scope(meta)...)
	sum := sha256.Sum256(parts)
	return hex.EncodeToString(sum[:16])
}

type lazyDigest struct {
	once sync.Once
	sum  []byte
}

// digestAsking covers what all of the task's jobs share. The version
// would do for its prompt, but that Go code can change a task once it is compiled.
func (t *Task) digestAsking(env Env) []byte {
	h := sha256.New()
	fmt.Fprintf(h, "%q %q %q %q\n", t.Version, t.Instructions, t.Output.Schema(), t.Examples)
	for _, step := range t.Steps {
		fmt.Fprintf(h, "%s %q\n", describeModel(env, step.Model), step.Instructions)
	}
	return h.Sum(nil)
}

func describeModel(env Env, m repair.Model) string {
	p := m.Profile()
	var settings string
	if env.Settings != nil {
		settings = env.Settings(p.Name)
	}
	return fmt.Sprintf("%q %q %q", p.Name, p.ID, settings)
}
