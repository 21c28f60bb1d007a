package openai

import (
	"fmt"
	"io"
	"os"
	"regexp"
	"strings"
	"sync/atomic"

	"golang.org/x/net/http/httpguts"
)

const maxKeyFile = 64 << 10

// azureKey is the form of an Azure resource's own keys.
var azureKey = regexp.MustCompile(`^[A-Za-z0-9]{32,}$`)

// A credential is the key for one call.
type credential struct {
	secret string

	// azureHeader says that it goes in the api-key header, and not as a bearer token.
	azureHeader bool
}

// A keySource is a fixed key, or a file that holds a key which may change.
type keySource struct {
	fixed string
	path  string
	azure bool

	// last is the last key that the file held.
	last atomic.Pointer[string]
}

// current returns the key to use now. A file that is being replaced may be
// missing or empty for a moment, so its last key stands until it has another.
func (s *keySource) current() (credential, error) {
	if s.path == "" {
		isToken := strings.HasPrefix(s.fixed, "eyJ") && strings.Contains(s.fixed, ".") // a JWT, as Entra issues
		return credential{secret: s.fixed, azureHeader: s.azure && s.fixed != "" && !isToken}, nil
	}
	read, err := readKeyFile(s.path)
	if err == nil {
		s.last.Store(&read)
	}
	last := s.last.Load()
	if last == nil {
		return credential{}, err
	}
	return credential{secret: *last, azureHeader: s.azure && azureKey.MatchString(*last)}, nil
}

// readKeyFile never quotes the file's text in an error.
func readKeyFile(path string) (string, error) {
	file, err := os.Open(path)
	if err != nil {
		return "", fmt.Errorf("api_key_file: %w", err)
	}
	defer file.Close()
	text, err := io.ReadAll(io.LimitReader(file, maxKeyFile+1))
	if err != nil {
		return "", fmt.Errorf("api_key_file: %w", err)
	}
	key := strings.TrimSpace(strings.TrimPrefix(string(text), "\ufeff"))
	if key == "" || len(text) > maxKeyFile || !httpguts.ValidHeaderFieldValue(key) {
		return "", fmt.Errorf("api_key_file: %s must hold the key alone, on one line", path)
	}
	return key, nil
}
