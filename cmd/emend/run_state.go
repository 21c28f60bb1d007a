package main

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"

	"github.com/nats-io/nats.go"

	"github.com/emend/emend/consumer/wire"
	"github.com/emend/emend/internal/batch"
	"github.com/emend/emend/internal/config"
	"github.com/emend/emend/internal/embedded"
	"github.com/emend/emend/internal/engine"
	"github.com/emend/emend/internal/store"
	"github.com/emend/emend/repair"
	"github.com/emend/emend/repair/task"
)

// runState is a run's folder, and the server on it, which opens no port.
type runState struct {
	dir    string
	server *embedded.Server
	conn   *nats.Conn
}

func (r *batchRun) openState(paths []string) (s *runState, err error) {
	if s = (&runState{dir: r.state}); s.dir == "" {
		s.dir = r.defaultState(paths)
	}
	if s.server, err = embedded.Start(embedded.Config{Dir: s.dir, Log: r.log}); err != nil {
		return nil, err
	}
	if s.conn, err = s.server.Connect(engine.ConnectionLog(r.log)...); err != nil {
		s.server.Close()
		return nil, err
	}
	return s, nil
}

// defaultState is a folder that the same command finds again, and that runs on other inputs or models do not share.
func (r *batchRun) defaultState(paths []string) string {
	command := []string{r.model, r.configPath, r.files.IDColumn, strings.Join(r.files.InputColumns, "\x01"), r.input.Piped()}
	for _, path := range slices.Concat([]string{r.taskFile}, paths) {
		absolute, _ := filepath.Abs(path)
		command = append(command, cmp.Or(absolute, path))
	}
	name := "run-" + r.engine.Task.Name + "-" + wire.Key(strings.Join(command, "\x00"))[:12]
	if cache, err := os.UserCacheDir(); err == nil && os.MkdirAll(filepath.Join(cache, "emend"), 0o700) == nil {
		return filepath.Join(cache, "emend", name)
	}
	return filepath.Join(os.TempDir(), fmt.Sprintf("emend-%d-%s", os.Getuid(), name)) // a container may have no home
}

func (s *runState) resume(ctx context.Context, cfg *config.Config, t *task.Task) (batch.Plan, error) {
	st, err := store.Open(ctx, s.conn, cfg.NATS.Layout)
	if err != nil {
		return batch.Plan{}, err
	}
	maker := batch.Maker{Task: t.Name, Version: t.Version, Settings: cfg.Identity()}
	for _, step := range t.Steps {
		maker.Models = append(maker.Models, step.Model.Profile().Name)
	}
	for _, m := range cfg.Models {
		maker.Models = append(maker.Models, m.Failover...)
	}
	plan, err := batch.Resume(ctx, st, maker)
	if errors.Is(err, batch.ErrNotARun) {
		err = usagef("--state %s: %w: name another folder", s.dir, err)
	}
	return plan, err
}

func (s *runState) close() {
	s.conn.Close()
	s.server.Close()
}

// closeState ends a run that has written all its rows, and deletes a folder of its own choice that has no further use.
func (r *batchRun) closeState(s *runState, tally *batch.Tally) error {
	s.close()
	switch {
	case tally.Statuses[repair.Fallback] > 0:
		config := flagText("config", r.configPath)
		r.say("Review the fallbacks with `emend review list%s` or `emend serve%s`; the same command then writes the output with your decisions.",
			flagText("state", s.dir)+config, flagText("data", s.dir)+config+flagText("task", r.taskFile)+flagText("model", r.model))
	case r.state != "":
	case tally.Bad > 0 && r.input.Piped() == "": // a pipe with other content gets another folder
		r.say("Mend the bad rows and run the same command. Rows with ids keep their answers, which are in %s", s.dir)
	case r.rows() < r.input.Rows:
		r.say("The sample's answers are kept for the full run, in %s", s.dir)
	case tally.Decided > 0:
		r.say("The review decisions are kept until you delete %s", s.dir)
	default:
		return os.RemoveAll(s.dir)
	}
	return nil
}

var plainWord = regexp.MustCompile(`^[\pL\pN_./:@+-]+$`)

// flagText is a flag to paste into a shell, after a space, or nothing if it has no value.
func flagText(name, value string) string {
	if value == "" {
		return ""
	} else if !plainWord.MatchString(value) {
		value = "'" + strings.ReplaceAll(value, "'", `'\''`) + "'"
	}
	return " --" + name + " " + value
}
