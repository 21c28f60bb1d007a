package store

import (
	"context"
	"slices"
)

const (
	// inGo is stored in place of the definition of a task that only its workers can judge values for.
	inGo = "go"

	// versionKey, with the name of such a task, is the state key of its version.
	versionKey = "version."
)

// Definition is a task as its workers have shared it, for those who lack its file.
type Definition struct {
	// JSON is nil for a task that is InGo.
	JSON []byte

	// InGo says that Go code has a part in judging values, so that only the workers can.
	InGo bool

	// Version is kept only for a task that is InGo; that of any other follows from its JSON.
	Version string
}

// Definition returns what the workers of a task last shared, or [ErrNotFound].
func (s *Store) Definition(ctx context.Context, task string) (Definition, error) {
	data, err := s.State.Get(ctx, DefinitionKey+task)
	if string(data) != inGo {
		return Definition{JSON: data}, err
	}
	version, err := s.State.Get(ctx, versionKey+task)
	return Definition{InGo: true, Version: string(version)}, IgnoreMissing(err)
}

// ShareDefinition stores a task's definition, unless it is there already.
func (s *Store) ShareDefinition(ctx context.Context, task string, d Definition) error {
	if !d.InGo {
		return s.State.putIfChanged(ctx, DefinitionKey+task, d.JSON)
	}
	if err := s.State.putIfChanged(ctx, DefinitionKey+task, []byte(inGo)); err != nil {
		return err
	}
	return s.State.putIfChanged(ctx, versionKey+task, []byte(d.Version))
}

func (s *State) putIfChanged(ctx context.Context, key string, value []byte) error {
	stored, _ := s.Get(ctx, key) // what cannot be read is written
	if slices.Equal(stored, value) {
		return nil
	}
	return s.Put(ctx, key, value, 0)
}
