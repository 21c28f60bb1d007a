package main

import (
	"strings"

	"github.com/spf13/cobra"

	"github.com/emend/emend/consumer/wire"
	"github.com/emend/emend/internal/config"
	"github.com/emend/emend/repair/task"
)

// Wherever a command takes a task, it takes the task's name or its file.

func isFile(path string) bool {
	info := fileAt(path)
	return info != nil && !info.IsDir()
}

// taskFile returns the file of a task that is given by its file, or by its name in the config.
// NAME.yaml and NAME.yml need no config.
func taskFile(cfg *config.Config, given string) (string, error) {
	if isFile(given) || wire.ValidTask(given) != nil {
		return given, nil
	}
	files, err := cfg.TaskFiles()
	if err != nil {
		return "", usage(err)
	}
	var unreadable error
	for _, file := range append(files, given+".yaml", given+".yml") {
		d, err := task.Read(file)
		if err == nil && d.Name == given {
			return file, nil
		}
		if unreadable == nil && isFile(file) {
			unreadable = err
		}
	}
	if unreadable != nil { // which may be the one
		return "", usage(unreadable)
	}
	return "", usagef("%s is neither a file nor a task in the config", given)
}

// taskFiles is [taskFile] for several tasks.
func taskFiles(cfg *config.Config, given []string) ([]string, error) {
	files := make([]string, len(given))
	for i, g := range given {
		file, err := taskFile(cfg, g)
		if err != nil {
			return nil, err
		}
		files[i] = file
	}
	return files, nil
}

// taskName returns the name of a task that is given by its name or its file. What is neither comes back as it is.
func taskName(given string) (string, error) {
	if wire.ValidTask(given) == nil || !isFile(given) {
		return given, nil
	}
	d, err := task.Read(given)
	if err != nil {
		return "", usage(err)
	}
	if d.Name == "" {
		return "", usagef("%s is no task file: it has no name", given)
	}
	return d.Name, nil
}

// takesTaskFirst says that a command's first argument is a task's name, by the placeholders in its help.
func takesTaskFirst(cmd *cobra.Command) bool {
	words := strings.Fields(cmd.Use)
	return len(words) > 1 && strings.Trim(words[1], "[]") == "TASK"
}

// acceptTaskFiles lets a file stand for the name in the first argument of cmd, and of the commands below it.
func acceptTaskFiles(cmd *cobra.Command) {
	for _, sub := range cmd.Commands() {
		acceptTaskFiles(sub)
	}
	if !takesTaskFirst(cmd) {
		return
	}
	validate := cmd.Args
	cmd.Args = func(cmd *cobra.Command, args []string) (err error) {
		if len(args) > 0 {
			args[0], err = taskName(args[0]) // the command runs with this very slice
		}
		if err != nil || validate == nil {
			return err
		}
		return validate(cmd, args)
	}
}
