package web

import (
	"bytes"
	"errors"
	"html/template"
	"net/http"
	"slices"
	"sync"
	"time"

	"github.com/emend/emend/internal/review"
	"github.com/emend/emend/internal/store"
)

// briefHold is how long a hold that clears by itself stays off the screens other than the dashboard.
const briefHold = 30 * time.Second

// templates are parsed at first use, so that no other command pays for them.
var templates = sync.OnceValue(func() *template.Template {
	return template.Must(template.New("").Funcs(template.FuncMap{
		"age": review.Age, "place": review.Place, "count": count, "plural": plural, "dollars": dollars,
		"price": priceOf, "reason": reasonTitle, "hold": holdTitle, "title": title, "phrases": phrases,
		"indented": indented,
		"add":      func(a, b int) int { return a + b },
		"text":     func(b []byte) string { return string(b) },
		"millis":   func(ms int64) time.Duration { return time.Duration(ms) * time.Millisecond },
	}).ParseFS(files, "templates/*.html"))
})

// frame is what surrounds every page.
type frame struct {
	Title, Reviewer string

	// Section is the page's place in the menu, and Script the module that it loads.
	Section, Script string

	// Open counts the items in the queue, and Unanswered the jobs that have no outcome yet.
	Open       int
	Unanswered uint64

	// Holds are the reasons that work waits, and HoldsUnknown says why they cannot be read.
	Holds        []taskHold
	HoldsUnknown string

	// Failures are the reviewer's decisions that could not be published.
	Failures []failedDecision

	// Live is the link from which the page brings itself up to date, once in each Refresh.
	Live          string
	Refresh, Undo time.Duration
}

// taskHold is a hold, with all the tasks that it keeps waiting.
type taskHold struct {
	store.Hold
	Tasks []string
}

func (s *server) frame(r request, title, section string) frame {
	f := frame{
		Title: title, Reviewer: r.reviewer, Section: section, Script: "page", Open: s.live.soFar().Len(),
		Failures: s.pending.failures(r.reviewer), Live: "/live", Refresh: s.pace.refresh, Undo: s.pace.undo,
	}
	tasks, err := s.live.work()
	if err != nil {
		f.HoldsUnknown = inPlainWords(err)
	}
	for _, t := range tasks {
		f.Unanswered += t.Queued + t.Running + t.Waiting
		for _, h := range t.Holds {
			f.addHold(t.Task, h)
		}
	}
	return f
}

func (f *frame) addHold(task string, h store.Hold) {
	if !h.Lasting && h.Cause != store.CauseDisk && time.Since(h.Since) < briefHold {
		return
	}
	i := slices.IndexFunc(f.Holds, func(have taskHold) bool { return have.Cure == h.Cure && have.Model == h.Model })
	if i < 0 {
		i = len(f.Holds)
		f.Holds = append(f.Holds, taskHold{Hold: h})
	}
	f.Holds[i].Tasks = append(f.Holds[i].Tasks, task)
}

type noticeView struct {
	frame
	Text, Onward string

	// Undoable, unless nil, is the item whose decision the reviewer can still take back.
	Undoable *review.Item
}

func (s *server) page(show func(http.ResponseWriter, request) error) http.Handler {
	return http.HandlerFunc(func(w http.ResponseWriter, plain *http.Request) {
		reviewer, err := s.asking(plain)
		if errors.Is(err, errSignIn) {
			s.askToSignIn(w, http.StatusUnauthorized, plain.URL.RequestURI(), false)
			return
		}
		r := request{plain, reviewer}
		v := noticeView{frame: frame{Title: "That did not work", Script: "page"}}
		if err == nil {
			err = show(w, r)
			if err == nil {
				return
			}
			v.frame = s.frame(r, v.Title, "")
		}
		status := statusOf(err)
		v.Text = inPlainWords(err)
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
