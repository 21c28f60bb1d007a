package task

import (
	"path/filepath"

	"github.com/emend/emend/internal/yamlfile"
)

// Read returns the keys of the task file at path, with the schema of any schema_file. It compiles nothing.
func Read(path string) (*Definition, error) {
	c, err := read(path, Env{})
	if err != nil {
		return nil, err
	}
	return &c.Definition, nil
}

func read(path string, env Env) (*compiler, error) {
	data, err := yamlfile.Read(path)
	if err != nil {
		return nil, err
	}
	c, err := decode(path, data, env)
	if err != nil {
		return nil, err
	}
	c.dir = filepath.Dir(path)
	if c.SchemaFile != "" && c.Schema == nil {
		if err := c.readSchema(); err != nil {
			return nil, c.file.Errorf("/schema_file", "schema_file: %w", err)
		}
	}
	return c, nil
}
