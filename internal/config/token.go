package config

import (
	"cmp"
	"crypto/rand"
	"crypto/sha256"
	"encoding/hex"
	"errors"
	"fmt"
	"io/fs"
	"net"
	"os"
	"path/filepath"
	"runtime"
	"strings"

	"github.com/gofrs/flock"
)

// DefaultDataDir is where `serve` keeps its data unless it is told otherwise.
const DefaultDataDir = "emend-data"

// ListenAddress is where `serve` listens: at the first server's host and port.
func (n NATS) ListenAddress() (string, error) {
	servers, err := n.Servers()
	if err != nil {
		return "", err
	}
	return net.JoinHostPort(servers[0].Hostname(), cmp.Or(servers[0].Port(), "4222")), nil
}

// ServeToken returns what `serve` asks of its clients. That is the token in the URL or in
// token_env; or else, on loopback, one that is generated once and kept in the file returned.
// The data folder takes that file if the user has no config folder.
func (n NATS) ServeToken(dataDir string) (token, file string, err error) {
	servers, err := n.Servers()
	if err != nil {
		return "", "", err
	}
	if user := servers[0].User; user != nil {
		if _, hasPassword := user.Password(); hasPassword {
			return "", "", errors.New("serve knows no users: take the name and password out of the NATS address")
		}
		return user.Username(), "", nil
	}
	if n.TokenEnv != "" || !n.isLoopback() {
		token, err = n.Token()
		return token, "", err
	}
	for _, file = range n.tokenFiles(dataDir) {
		token, err = ensureToken(file)
		if err == nil {
			return token, file, nil
		}
	}
	return "", "", fmt.Errorf("keeping a token for NATS: %w", err)
}

// ProducerToken is the token that `serve` takes over HTTP when the config has no producers.
// It follows from the generated NATS token, which cannot be worked out from it.
func ProducerToken(generated string) string {
	sum := sha256.Sum256([]byte("producer " + generated))
	return hex.EncodeToString(sum[:16])
}

// GeneratedToken returns the token that this user's `serve` has made for the
// address, or "". There is none if the config or the URL has a token of its own.
func (n NATS) GeneratedToken() string {
	servers, err := n.Servers()
	if err != nil || len(servers) > 1 || servers[0].User != nil || n.TokenEnv != "" {
		return ""
	}
	for _, file := range n.tokenFiles(DefaultDataDir) {
		if token := readToken(file); token != "" && n.isLoopback() {
			return token
		}
	}
	return ""
}

func (n NATS) isLoopback() bool {
	address, _ := n.ListenAddress() // an empty one is no loopback
	resolved, err := net.ResolveTCPAddr("tcp", address)
	return err == nil && resolved.IP.IsLoopback()
}

// tokenFiles lists where a generated token may be, best first. Each port has
// its own, so that no other server on this machine is shown it.
func (n NATS) tokenFiles(dataDir string) (files []string) {
	address, _ := n.ListenAddress()
	_, port, _ := net.SplitHostPort(address)
	name := "nats-token-" + port
	if dir, err := os.UserConfigDir(); err == nil {
		files = append(files, filepath.Join(dir, "emend", name))
	}
	return append(files, filepath.Join(dataDir, name))
}

// readToken returns "" unless the file has a token that only its owner can read.
func readToken(file string) string {
	info, err := os.Stat(file)
	if err != nil || !isPrivate(info) {
		return ""
	}
	data, _ := os.ReadFile(file) // what cannot be read is no token
	return strings.TrimSpace(string(data))
}

// isPrivate takes a file on Windows on trust: it has no such mode, and its folder decides.
func isPrivate(info fs.FileInfo) bool {
	return runtime.GOOS == "windows" || info.Mode().Perm()&0o077 == 0
}

// ensureToken returns the token in file, and makes one if there is none or others could read it.
func ensureToken(file string) (string, error) {
	if token := readToken(file); token != "" {
		return token, nil
	}
	if err := os.MkdirAll(filepath.Dir(file), 0o700); err != nil {
		return "", err
	}
	// Processes that start together must agree on one token.
	lock := flock.New(filepath.Join(filepath.Dir(file), "nats-token.lock"))
	if err := lock.Lock(); err != nil {
		return "", err
	}
	defer lock.Close()
	if token := readToken(file); token != "" {
		return token, nil
	}
	token := rand.Text()
	return token, WriteSecret(file, token)
}

// WriteSecret writes a line to a file that only its owner can read. It makes the
// file anew, since one that exists would keep its mode.
func WriteSecret(file, secret string) error {
	if err := os.Remove(file); err != nil && !errors.Is(err, fs.ErrNotExist) {
		return err
	}
	return os.WriteFile(file, []byte(secret+"\n"), 0o600)
}
