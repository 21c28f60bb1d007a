package api

import (
	"errors"
	"net/http"
	"strings"

	"github.com/go-json-experiment/json"

	"github.com/emend/emend/consumer/wire"
	"github.com/emend/emend/internal/store"
	"github.com/emend/emend/repair/task"
)

// findTask returns the remote checks of the request's task, or a 404. A task whose workers
// are all away still counts, so that its jobs queue up through a restart.
func (s *server) findTask(r *request) ([]task.Remote, error) {
	if r.name == wire.InlineTask {
		return nil, nil
	}
	names := []string{wire.InlineTask}
	for _, t := range s.Tasks() {
		if t.Name == r.name {
			return t.Definition.Remote, nil
		}
		names = append(names, t.Name)
	}
	if err := wire.ValidTask(r.name); err != nil {
		return nil, refuse(http.StatusNotFound, "%w", err)
	}
	stored, err := s.Store.Definition(r.Context(), r.name)
	if errors.Is(err, store.ErrNotFound) {
		return nil, refuse(http.StatusNotFound,
			"unknown task %q: no worker has run it; this one has %.500s", r.name, strings.Join(names, ", "))
	}
	if err != nil || stored.JSON == nil {
		return nil, err
	}
	var definition struct {
		Remote []task.Remote `json:"remote"`
	}
	err = json.Unmarshal(stored.JSON, &definition)
	return definition.Remote, err
}
