package web

import (
	"cmp"
	"crypto/hmac"
	"crypto/rand"
	"crypto/sha256"
	"encoding/hex"
	"errors"
	"fmt"
	"net/http"
	"strconv"
	"strings"
	"time"

	"github.com/emend/emend/internal/store"
)

const (
	// MinToken is a length at which guessing is hopeless, so that sign-ins need no rate limit.
	MinToken = 16

	sessionLife = 12 * time.Hour
)

// Reviewer is someone who may sign in. Decisions are recorded under the name.
type Reviewer struct{ Name, Token string }

// reviewers knows who is asking. A session is its expiry time signed with the
// reviewer's token, so it holds on every worker and ends when the token changes.
type reviewers []Reviewer

func (all reviewers) validate() error {
	for i, r := range all {
		if len(r.Token) < MinToken {
			return fmt.Errorf("the token of reviewer %q needs at least %d characters: "+
				"make one with `openssl rand -hex 16`", r.Name, MinToken)
		}
		if twin, ok := all[:i].byToken(r.Token); ok {
			return fmt.Errorf("reviewers %q and %q have the same token, so their decisions could not be told apart",
				twin.Name, r.Name)
		}
	}
	return nil
}

func sign(key, text string) string {
	mac := hmac.New(sha256.New, []byte(key))
	mac.Write([]byte(text))
	return hex.EncodeToString(mac.Sum(nil))
}

// bySignature finds the reviewer whose token gives text that signature, in time that tells nothing of any token.
func (all reviewers) bySignature(text, signature string) (Reviewer, bool) {
	for _, r := range all {
		if hmac.Equal([]byte(sign(r.Token, text)), []byte(signature)) {
			return r, true
		}
	}
	return Reviewer{}, false
}

func (all reviewers) byToken(token string) (Reviewer, bool) {
	return all.bySignature("", sign(token, ""))
}

// bySession returns the reviewer who has signed a session that has not expired.
func (all reviewers) bySession(session string) (Reviewer, bool) {
	text, signature, _ := strings.Cut(session, ".")
	expiry, _, _ := strings.Cut(text, "-")
	if unix, err := strconv.ParseInt(expiry, 10, 64); err != nil || unix < time.Now().Unix() {
		return Reviewer{}, false
	}
	return all.bySignature(text, signature)
}

// session is unlike any other, so that ending one leaves the rest.
func (r Reviewer) session(until time.Time) string {
	text := fmt.Sprint(until.Unix(), "-", rand.Text())
	return text + "." + sign(r.Token, text)
}

func sessionOf(r *http.Request) string {
	if cookie, err := r.Cookie(cookieName(r)); err == nil {
		return cookie.Value
	}
	return ""
}

func signedOutKey(session string) string { return store.SignedOutKey + sign("", session) }

// asking returns the name of the reviewer whose bearer token or session came with a request, or [errSignIn].
func (s *server) asking(r *http.Request) (string, error) {
	if token, ok := strings.CutPrefix(r.Header.Get("Authorization"), "Bearer "); ok {
		if reviewer, ok := s.reviewers.byToken(token); ok {
			return reviewer.Name, nil
		}
		return "", errSignIn
	}
	reviewer, ok := s.reviewers.bySession(sessionOf(r))
	if !ok {
		return "", errSignIn
	}
	_, err := s.desk.Store.State.Get(r.Context(), signedOutKey(sessionOf(r)))
	if errors.Is(err, store.ErrNotFound) {
		return reviewer.Name, nil
	}
	return "", cmp.Or(err, errSignIn)
}

// endSession has every worker refuse the request's session, for as long as it could last.
func (s *server) endSession(r *http.Request) error {
	if _, ok := s.reviewers.bySession(sessionOf(r)); !ok {
		return nil
	}
	return s.desk.Store.State.Put(r.Context(), signedOutKey(sessionOf(r)), []byte("1"), sessionLife)
}

// cookieName differs by port, since browsers share a host's cookies among its ports.
func cookieName(r *http.Request) string { return "emend_" + sign("", r.Host)[:8] }

// setSession stores a session in the browser. The empty one signs out.
func setSession(w http.ResponseWriter, r *http.Request, session string) {
	cookie := &http.Cookie{
		Name: cookieName(r), Value: session, Path: "/", HttpOnly: true, SameSite: http.SameSiteLaxMode,
		Secure: r.TLS != nil || r.Header.Get("X-Forwarded-Proto") == "https",
	}
	if session == "" {
		cookie.MaxAge = -1
	}
	http.SetCookie(w, cookie)
}
