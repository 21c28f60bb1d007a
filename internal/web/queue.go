package web

import (
	"net/http"
	"time"

	"github.com/emend/emend/internal/review"
)

const pageSize = 50

type queueView struct {
	frame
	review.Page
	Filter filter
	Groups []review.Group
	Models []string

	// Loading says that the first scan is still under way.
	Loading bool
}

// Previewed is a path with the query that picks just the items which this view counts.
func (v queueView) Previewed(path string) string {
	return v.Filter.Link(path, "through", v.Through, "at", v.At.Format(time.RFC3339Nano))
}

func (s *server) queue(w http.ResponseWriter, r request) error {
	q, err := parseQuery(r.URL.Query(), pageSize)
	if err != nil {
		return err
	}
	x, whole := s.live.indexSoon(r.Context())
	page, err := x.Page(r.Context(), q)
	if err == nil && len(page.Items) == 0 && page.Total > 0 { // a later page has emptied
		q.After = 0
		page, err = x.Page(r.Context(), q)
	}
	if err != nil {
		return err
	}
	v := queueView{
		frame: s.frame(r, "Queue", "queue"), Page: page, Filter: filterOf(r.URL.Query()),
		Groups: x.Groups(), Models: s.desk.Models(), Loading: !whole,
	}
	v.Script = "queue"
	v.Live = r.URL.RequestURI()
	if v.Loading {
		v.Refresh /= 2
	}
	s.render(w, http.StatusOK, "queue", v)
	return nil
}

// next leads to the next item that wants a person, or back to the queue.
func (s *server) next(w http.ResponseWriter, r request) error {
	q, err := parseQuery(r.URL.Query(), pageSize)
	if err != nil {
		return err
	}
	x, _ := s.live.indexSoon(r.Context())
	page, err := x.Page(r.Context(), q)
	if err != nil {
		return err
	}
	f := filterOf(r.URL.Query())
	link := f.Link("/")
	if page.Next != 0 {
		link = f.Link("/", "after", page.Next) // a whole page is being retried
	}
	for _, item := range page.Items {
		if item.Retrying == nil {
			link = f.Item(item)
			break
		}
	}
	http.Redirect(w, r.Request, link, http.StatusSeeOther)
	return nil
}
