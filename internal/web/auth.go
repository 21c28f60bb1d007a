package web

import (
	"crypto/hmac"
	"crypto/sha256"
	"encoding/hex"
	"fmt"
	"net/http"
	"strconv"
	"strings"
	"time"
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

// asking returns the reviewer whose bearer token or session came with a request.
func (all reviewers) asking(r *http.Request) (Reviewer, bool) {
	if token, ok := strings.CutPrefix(r.Header.Get("Authorization"), "Bearer "); ok {
		return all.byToken(token)
	}
	cookie, err := r.Cookie(cookieName(r))
	if err != nil {
		return Reviewer{}, false
	}
	expiry, signature, _ := strings.Cut(cookie.Value, ".")
	if unix, err := strconv.ParseInt(expiry, 10, 64); err != nil || unix < time.Now().Unix() {
		return Reviewer{}, false
	}
	return all.bySignature(expiry, signature)
}

func (r Reviewer) session(until time.Time) string {
	expiry := strconv.FormatInt(until.Unix(), 10)
	return expiry + "." + sign(r.Token, expiry)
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
