package web

import (
	"net/http"
	"net/url"
	"strings"
	"time"
)

type signInView struct {
	frame
	Next         string
	Wrong, NoOne bool
}

func (s *server) askToSignIn(w http.ResponseWriter, status int, next string, wrong bool) {
	w.Header().Set("WWW-Authenticate", "Bearer")
	s.render(w, status, "signin", signInView{
		frame: frame{Title: "Sign in", Script: "signin"}, Next: next, Wrong: wrong, NoOne: len(s.reviewers) == 0,
	})
}

func (s *server) signIn(w http.ResponseWriter, r *http.Request) {
	r.Body = http.MaxBytesReader(w, r.Body, 16<<10)
	next := localPath(r.PostFormValue("next"))
	reviewer, ok := s.reviewers.byToken(strings.TrimSpace(r.PostFormValue("token")))
	if !ok {
		s.askToSignIn(w, http.StatusUnauthorized, next, true)
		return
	}
	setSession(w, r, reviewer.session(time.Now().Add(sessionLife)))
	http.Redirect(w, r, next, http.StatusSeeOther)
}

func (s *server) signOut(w http.ResponseWriter, r *http.Request) {
	if err := s.endSession(r); err != nil {
		s.render(w, statusOf(err), "notice", noticeView{
			frame: frame{Title: "You are still signed in", Script: "page"}, Text: inPlainWords(err),
		})
		return
	}
	setSession(w, r, "")
	http.Redirect(w, r, "/signin", http.StatusSeeOther)
}

// localPath keeps only the path and query of a link, so that signing in never leads off the site.
func localPath(link string) string {
	u, err := url.Parse(link)
	if err != nil {
		return "/"
	}
	return (&url.URL{Path: "/" + strings.TrimLeft(u.Path, "/"), RawQuery: u.RawQuery}).String()
}
