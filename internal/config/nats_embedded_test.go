package config_test

import (
	"os"
	"runtime"
	"strings"
	"testing"

	"github.com/emend/emend/internal/embedded"
)

func TestEmbeddedServerNeedsATokenBeyondLoopback(t *testing.T) {
	for _, listen := range []string{":0", "0.0.0.0:0", "[::]:0"} {
		server, err := embedded.Start(embedded.Config{Dir: t.TempDir(), Listen: listen})
		if err == nil {
			server.Close()
		}
		if err == nil || !strings.Contains(err.Error(), "token_env") {
			t.Errorf("listening on %s gives %v, want a refusal that names token_env", listen, err)
		}
	}
}

func TestEmbeddedServerAsksForItsToken(t *testing.T) {
	t.Setenv("RIGHT", "s3cret")
	t.Setenv("WRONG", "s3cret-of-another")
	s := newSite(t)
	server := must(embedded.Start(embedded.Config{Dir: t.TempDir(), Listen: "127.0.0.1:0", Token: "s3cret"}))
	t.Cleanup(server.Close)
	if _, err := s.open(server.URL(), "token_env: RIGHT"); err != nil {
		t.Error(err)
	}
	for _, keys := range []string{"", "token_env: WRONG"} {
		_, err := s.open(server.URL(), keys)
		s.wantRefusal(keys, err)
	}
}

func TestEmbeddedFolderIsPrivateAndLocked(t *testing.T) {
	c := embedded.Config{Dir: t.TempDir()}
	if err := os.Chmod(c.Dir, 0o755); err != nil {
		t.Fatal(err)
	}
	server := must(embedded.Start(c))
	if mode := must(os.Stat(c.Dir)).Mode().Perm(); mode != 0o700 && runtime.GOOS != "windows" {
		t.Errorf("the folder has mode %o, want 700", mode)
	}
	if _, err := embedded.Start(c); err == nil || !strings.Contains(err.Error(), "in use") {
		t.Errorf("a second server on the folder gives %v", err)
	}
	server.Close()
	must(embedded.Start(c)).Close()
}
