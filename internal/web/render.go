package web

import (
	"bytes"
	"cmp"
	"errors"
	"fmt"
	"html/template"
	"net/http"
	"sync"
	"time"

	"github.com/emend/emend/budget"
	"github.com/emend/emend/consumer/wire"
	"github.com/emend/emend/internal/review"
	"github.com/emend/emend/repair"
)

// templates are parsed at first use, so that no other command pays for them.
var templates = sync.OnceValue(func() *template.Template {
	return template.Must(template.New("").Funcs(template.FuncMap{
		"age": review.Age, "count": count, "dollars": dollars, "reason": reasonTitle, "place": review.Place,
		"add":    func(a, b int) int { return a + b },
		"text":   func(b []byte) string { return string(b) },
		"millis": func(ms int64) time.Duration { return time.Duration(ms) * time.Millisecond },
	}).ParseFS(files, "templates/*.html"))
})

// frame is what surrounds every page.
type frame struct {
	Title, Reviewer string

	// Script names the page, and the module that it loads.
	Script string

	// Open counts the items in the queue.
	Open int

	// Refresh, unless zero, is the seconds until the page loads again.
	Refresh int
}

func (s *server) frame(r request, title, script string) frame {
	return frame{Title: title, Reviewer: r.reviewer, Script: script, Open: s.live.soFar().Len()}
}

type noticeView struct {
	frame
	Text, Onward string
}

func (s *server) page(show func(http.ResponseWriter, request) error) http.Handler {
	return http.HandlerFunc(func(w http.ResponseWriter, plain *http.Request) {
		reviewer, ok := s.reviewers.asking(plain)
		if !ok {
			s.askToSignIn(w, http.StatusUnauthorized, plain.URL.RequestURI(), false)
			return
		}
		r := request{plain, reviewer.Name}
		err := show(w, r)
		if err == nil {
			return
		}
		status := statusOf(err)
		v := noticeView{frame: s.frame(r, "That did not work", "page"), Text: err.Error()}
		if errors.As(err, new(*review.ClosedError)) {
			status = http.StatusNotFound
			v.Title = "This item is closed"
			v.Onward = filterOf(r.URL.Query()).Link("/next")
		}
		s.render(w, status, "notice", v)
	})
}

func (s *server) render(w http.ResponseWriter, status int, name string, view any) {
	var page bytes.Buffer
	if err := templates().ExecuteTemplate(&page, name+".html", view); err != nil {
		s.log.Error().Err(err).Msg("a page cannot be drawn")
		http.Error(w, "the page cannot be drawn; the log says why", http.StatusInternalServerError)
		return
	}
	w.Header().Set("Content-Type", "text/html; charset=utf-8")
	w.WriteHeader(status)
	_, _ = page.WriteTo(w) // the client has gone
}

var reasonTitles = map[repair.Reason]string{
	repair.ReasonUnsure:     "Unsure",
	repair.ReasonUnmerged:   "Parts do not fit together",
	repair.ReasonUnreadable: "Unreadable",
	repair.ReasonAttempts:   "Failed its checks", repair.ReasonFlagged: "Flagged", repair.ReasonTokens: "Out of tokens",
	repair.ReasonUSD: "Out of money", repair.ReasonTimeout: "Out of time", repair.ReasonDeadline: "Past its deadline",
	repair.ReasonRefused: "Model refused", repair.ReasonTooLarge: "Too large", repair.ReasonProvider: "Provider error",
	wire.ReasonCrashed: "Crashed", wire.ReasonBadJob: "Bad job", wire.ReasonIDConflict: "Id conflict",
	wire.ReasonOutdated: "Approved before the task changed", wire.ReasonReopened: "Reopened",
	wire.ReasonAbandoned: "Its caller has gone",
}

func reasonTitle(reason any) string {
	name := fmt.Sprint(reason)
	return cmp.Or(reasonTitles[repair.Reason(name)], name)
}

// count writes a whole number that is not negative with its digits in threes.
func count(n any) string {
	digits := fmt.Sprint(n)
	for i := len(digits) - 3; i > 0; i -= 3 {
		digits = digits[:i] + "," + digits[i:]
	}
	return digits
}

func dollars(usd budget.USD) string { return budget.Rounded(usd.Float()) }
