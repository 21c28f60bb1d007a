package api

import (
	"cmp"
	"net/http"
	"strconv"

	"github.com/emend/emend/client"
	"github.com/emend/emend/consumer/wire"
)

// The results in one answer.
const (
	defaultResults = "100"
	maxResults     = 1000
)

type resultPage struct {
	Results []result `json:"results"`
	Next    uint64   `json:"next,string"`
}

type result struct {
	*wire.Outcome
	Cursor uint64 `json:"cursor,string"`
}

// results answers with a task's valid results after a cursor.
func (s *server) results(r *request) (response, error) {
	if _, err := s.findTask(r); err != nil {
		return response{}, err
	}
	after, err := strconv.ParseUint(cmp.Or(r.query.Get("after"), "0"), 10, 63)
	if err != nil {
		return response{}, badRequest("after: want the `next` of an earlier answer, or nothing for the start")
	}
	limit, err := strconv.Atoi(cmp.Or(r.query.Get("limit"), defaultResults))
	if err != nil || limit < 1 || limit > maxResults {
		return response{}, badRequest("limit: want a number from 1 to %d", maxResults)
	}
	ctx, cancel := s.waiting(r)
	defer cancel()
	found, err := within(ctx,
		func() ([]client.Result, error) { return s.client.WaitPage(ctx, r.name, after, limit) },
		func() ([]client.Result, error) { return s.client.Page(r.Context(), r.name, after, limit) })
	page := resultPage{Next: after}
	for _, one := range found {
		page.Results = append(page.Results, result(one))
		page.Next = one.Cursor
	}
	return response{status: http.StatusOK, body: &page}, err
}
