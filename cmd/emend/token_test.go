package main

import (
	"errors"
	"os"
	"path/filepath"
	"strings"
	"syscall"
	"testing"

	"github.com/nats-io/nats.go"

	"github.com/emend/emend/internal/natstest"
	"github.com/emend/emend/repair/repairtest"
)

func startServe(s *site) *process {
	s.t.Helper()
	s.write("emend.yaml", "models: [{model: m, base_url: '"+serveModel(s.t, repairtest.Func(echo))+"'}]")
	p := s.start("serve", "--http", "127.0.0.1:0", "--log-level", "debug")
	p.await(`"ready"`)
	return p
}

func wantSignIn(t *testing.T, url string, want error) {
	t.Helper()
	nc, err := nats.Connect(url)
	if !errors.Is(err, want) {
		t.Errorf("connecting: %v, want %v", err, want)
	}
	nc.Close()
}

func TestServeMakesATokenThatOnlyItsOwnersCommandsFind(t *testing.T) {
	t.Parallel()
	address, home := natstest.FreeAddress(t), t.TempDir()
	owner := newSite(t, "NATS_URL="+address, "XDG_CONFIG_HOME="+home)
	serve := startServe(owner)
	wantSignIn(t, "nats://"+address, nats.ErrAuthorization)
	newSite(t, "NATS_URL="+address).run(exitFailed, "status").await("emend token")

	elsewhere := newSite(t, owner.env...)
	elsewhere.run(0, "status")
	token := strings.TrimSpace(elsewhere.run(0, "token").stdout.String())
	wantSignIn(t, "nats://"+token+"@"+address, nil)
	files, _ := filepath.Glob(filepath.Join(home, "emend", "nats-token-*"))
	if len(files) != 1 {
		t.Fatalf("token files: %v", files)
	}
	if info, _ := os.Stat(files[0]); info.Mode().Perm() != 0o600 || strings.Contains(serve.stderr.String(), token) {
		t.Errorf("the token is not private: mode %v", info.Mode())
	}

	// It lasts through a restart, unless others could have read it.
	for _, restart := range []struct {
		mode os.FileMode
		want error
	}{{0o600, nil}, {0o644, nats.ErrAuthorization}} {
		serve.signal(syscall.SIGTERM)
		serve.wait()
		if err := os.Chmod(files[0], restart.mode); err != nil {
			t.Fatal(err)
		}
		serve = startServe(owner)
		wantSignIn(t, "nats://"+token+"@"+address, restart.want)
		elsewhere.run(0, "status")
	}
}

func TestServeWithNoHomeKeepsItsTokenWithItsData(t *testing.T) {
	t.Parallel()
	address := natstest.FreeAddress(t)
	s := newSite(t, "NATS_URL="+address, "XDG_CONFIG_HOME=", "HOME=")
	startServe(s)
	wantSignIn(t, "nats://"+address, nats.ErrAuthorization)
	s.run(0, "status")
}

func TestServeAsksForTheTokenInItsAddress(t *testing.T) {
	t.Parallel()
	address := natstest.FreeAddress(t)
	s := newSite(t, "NATS_URL=nats://our-own@"+address)
	startServe(s)
	wantSignIn(t, "nats://"+address, nats.ErrAuthorization)
	wantSignIn(t, "nats://our-own@"+address, nil)
	s.run(0, "status")
}

func TestServeOnAnyPortKeepsItsTokenUnderThatPort(t *testing.T) {
	t.Parallel()
	s := newSite(t, "NATS_URL=nats://127.0.0.1:0")
	_, url, _ := strings.Cut(startServe(s).stderr.String(), `"nats":"`)
	url, _, _ = strings.Cut(url, `"`)
	wantSignIn(t, url, nats.ErrAuthorization)
	s.run(0, "status", "--nats", url)
}
