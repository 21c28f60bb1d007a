package main

import (
	"cmp"
	"context"
	"fmt"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
)

const module = "github.com/emend/emend"

// tools is the programs that trials run.
type tools struct {
	// bin holds those that are built, and the trials' folders. The others are in found.
	bin   string
	found map[string]string

	// peers names those that can run, and notes says why others cannot.
	peers, notes []string
}

// prepareTools builds the checkout's programs and finds those of the other peers.
func prepareTools(ctx context.Context, bin string, o options) (*tools, error) {
	t := &tools{bin: bin, found: map[string]string{}, peers: slices.Clone(o.peers)}
	if err := command(ctx, "go", "build", "-o", bin, module+"/cmd/emend", module+"/internal/bench/bare",
		module+"/internal/bench/provider", "github.com/nats-io/nats-server/v2"); err != nil {
		return nil, err
	}
	if o.other != "" {
		t.peers = append(t.peers, other.name)
	}
	t.find("other", func() (string, error) { return filepath.Abs(o.other) }, other.name)
	t.find("bento", func() (string, error) { return exec.LookPath("bento") }, bento.name)
	t.find("python", func() (string, error) { return installPython(ctx) }, instructor.name, pydanticAI.name)
	return t, nil
}

// find looks for a program if a peer needs it, and without it leaves those peers out.
func (t *tools) find(program string, look func() (string, error), peers ...string) {
	needs := func(name string) bool { return slices.Contains(peers, name) }
	if !slices.ContainsFunc(t.peers, needs) {
		return
	}
	var err error
	t.found[program], err = look()
	if err != nil {
		t.peers = slices.DeleteFunc(t.peers, needs)
		t.notes = append(t.notes, fmt.Sprintf("Not measured: %s (%v).", strings.Join(peers, " and "), err))
	}
}

func (t *tools) program(name string) string { return cmp.Or(t.found[name], filepath.Join(t.bin, name)) }

func command(ctx context.Context, program string, args ...string) error {
	if out, err := exec.CommandContext(ctx, program, args...).CombinedOutput(); err != nil {
		called := filepath.Base(program) + " " + strings.Join(args[:2], " ")
		return fmt.Errorf("%s: %w: %s", called, err, strings.TrimSpace(string(out)))
	}
	return nil
}
