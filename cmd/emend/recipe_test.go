//go:build unix

package main

import (
	"os"
	"os/exec"
	"os/user"
	"path/filepath"
	"strconv"
	"strings"
	"syscall"
	"testing"
)

// startPostgres runs a server that listens only on a socket in a folder of its own, and returns how to reach it.
func startPostgres(t *testing.T) (env []string) {
	found, _ := filepath.Glob("/usr/lib/postgresql/*/bin/initdb") // where Debian has it
	if initdb, err := exec.LookPath("initdb"); err == nil && found == nil {
		found = []string{initdb}
	}
	_, noPsql := exec.LookPath("psql")
	_, noJQ := exec.LookPath("jq")
	if found == nil || noPsql != nil || noJQ != nil {
		t.Skip("this needs PostgreSQL's programs and jq")
	}
	dir, err := os.MkdirTemp("", "pg") //nolint:usetesting // a socket needs a short path
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() { _ = os.RemoveAll(dir) })
	owner := ordinaryOwner(t, dir)
	run := func(program string, args ...string) ([]byte, error) {
		cmd := exec.Command(filepath.Join(filepath.Dir(found[0]), program), append([]string{"-D", "data"}, args...)...)
		cmd.Dir = dir
		cmd.SysProcAttr = &syscall.SysProcAttr{Credential: owner}
		return cmd.CombinedOutput()
	}
	if out, err := run("initdb", "--no-sync", "--auth=trust", "--username=test", "--encoding=UTF8", "--locale=C"); err != nil {
		t.Skipf("PostgreSQL cannot be set up here: %v: %s", err, out)
	}
	t.Cleanup(func() { _, _ = run("pg_ctl", "--mode=immediate", "stop") })
	if out, err := run("pg_ctl", "--log=log", "--timeout=120", "-o", "-F -h '' -k "+dir, "start"); err != nil {
		t.Fatalf("%v: %s", err, out)
	}
	return []string{"PGHOST=" + dir, "PGUSER=test", "PGDATABASE=postgres", "PGCLIENTENCODING=UTF8"}
}

// ordinaryOwner gives dir to a user whom PostgreSQL runs for, which root is not. It returns nil for the present user.
func ordinaryOwner(t *testing.T, dir string) *syscall.Credential {
	if os.Geteuid() != 0 {
		return nil
	}
	nobody, err := user.Lookup("nobody")
	if err != nil {
		t.Skip(err)
	}
	uid, _ := strconv.Atoi(nobody.Uid)
	gid, _ := strconv.Atoi(nobody.Gid)
	if err := os.Chown(dir, uid, gid); err != nil {
		t.Skip(err)
	}
	return &syscall.Credential{Uid: uint32(uid), Gid: uint32(gid)}
}

func TestThePostgresRecipeKeepsEachJobsLatestResult(t *testing.T) {
	s := newRunSite(t, echo)
	s.env = append(s.env, startPostgres(t)...)
	recipe, err := filepath.Abs("../../examples/recipes/postgres.sh")
	if err != nil {
		t.Fatal(err)
	}
	shell := func(args ...string) string {
		cmd := exec.Command(args[0], args[1:]...)
		cmd.Dir = s.dir
		cmd.Env = append(os.Environ(), s.env...)
		out, err := cmd.CombinedOutput()
		if err != nil || strings.Contains(string(out), "ERROR") {
			t.Fatalf("%v: %s", err, out)
		}
		return string(out)
	}
	const oddID = `o'brien $$ \é;`
	for _, value := range []string{"1", "12345678901234567890123"} {
		s.write("in.csv", "id,input\n"+oddID+","+value+"\nb,2\nc,none\n")
		s.run(3, runArgs("--state=state")...)
		shell("sh", recipe, "n", "--state=state")
		got := shell("psql", "-At", "-c", "select id, outcome->>'value' from results order by id")
		if want := "b|2\n" + oddID + "|" + value + "\n"; got != want {
			t.Errorf("the table has %q, want %q", got, want)
		}
	}
}
