package task

import (
	"sync"

	"github.com/hashicorp/golang-lru/v2/simplelru"

	"github.com/emend/emend/repair"
)

// The bytes are those of the definitions, to which the compiled forms are proportional.
const (
	maxCachedTasks = 256
	maxCachedBytes = 4 << 20
)

// Inline compiles the definitions that jobs bring, and keeps the most recently
// used. It is safe for concurrent use.
type Inline struct {
	env Env

	mu    sync.Mutex
	cache *simplelru.LRU[string, func() (*Task, error)]
	bytes int
}

// NewInline returns an Inline with an empty cache.
func NewInline(env Env) *Inline {
	in := &Inline{env: env}
	evicted := func(definition string, _ func() (*Task, error)) { in.bytes -= len(definition) }
	in.cache, _ = simplelru.NewLRU(maxCachedTasks, evicted) // fails only on a size below one
	return in
}

// Compile returns the task for the keys of a task file, less its name and all
// that reach outside the job. Callers with equal definitions share one result.
func (in *Inline) Compile(definition []byte) (*Task, error) {
	return in.entry(string(definition))()
}

func (in *Inline) entry(definition string) func() (*Task, error) {
	in.mu.Lock()
	defer in.mu.Unlock()
	compile, ok := in.cache.Get(definition)
	if ok {
		return compile
	}
	compile = sync.OnceValues(func() (*Task, error) { return in.compile([]byte(definition)) })
	if len(definition) <= maxCachedBytes {
		in.cache.Add(definition, compile)
		in.bytes += len(definition)
		for in.bytes > maxCachedBytes {
			in.cache.RemoveOldest()
		}
	}
	return compile
}

func (in *Inline) compile(definition []byte) (*Task, error) {
	c, err := decode("task", definition, in.env)
	if err != nil {
		return nil, err
	}
	keys := present(
		setting{"name", c.Name != ""},
		setting{"schema_file", c.SchemaFile != ""},
		setting{"learn", c.Learn != nil},
		setting{"remote", c.Remote != nil},
		setting{"source", c.Source != nil},
		setting{"then", c.Then != nil},
		setting{"breaker", c.Breaker != Breaker{}},
	)
	if keys != nil {
		return nil, c.file.Errorf("/"+keys[0], "an inline task cannot have %s; that needs a task file", keys[0])
	}
	return c.compile(repair.InlineTask)
}
