package config

import (
	"os"
	"path/filepath"
	"slices"

	"github.com/emend/emend/repair/task"
)

// ChainFiles returns the given task files, followed by those of the tasks that their `then` leads to. Such a task is
// one of the config's, or is in a file of its name beside the one that names it. What cannot be found
// or read is left out, for [LoadTasks] and [task.InChainOrder] to report.
func (c *Config) ChainFiles(given ...string) []string {
	files := slices.Clone(given)
	found := map[string]bool{}
	for _, file := range given {
		if d, err := task.Read(file); err == nil {
			found[d.Name] = true
		}
	}
	for i := 0; i < len(files); i++ {
		d, err := task.Read(files[i])
		if err != nil {
			continue
		}
		for _, next := range d.Then {
			if found[next.Task] {
				continue
			}
			found[next.Task] = true
			if file := c.findTask(next.Task, filepath.Dir(files[i])); file != "" {
				files = append(files, file)
			}
		}
	}
	return files
}

// findTask returns the file of a task, or nothing. A file of that name that cannot be read is taken to be it.
func (c *Config) findTask(name, dir string) string {
	listed, _ := c.TaskFiles() // a worker reports a pattern that matches nothing
	for _, file := range listed {
		if d, err := task.Read(file); err == nil && d.Name == name {
			return file
		}
	}
	for _, ext := range []string{".yaml", ".yml", ".json"} {
		file := filepath.Join(dir, filepath.Base(name)+ext)
		if _, err := os.Stat(file); err != nil {
			continue
		}
		if d, err := task.Read(file); err != nil || d.Name == name {
			return file
		}
	}
	return ""
}
