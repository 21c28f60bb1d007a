package api

import (
	"net/http"
	"slices"

	"github.com/go-json-experiment/json"

	"github.com/emend/emend/consumer/wire"
	"github.com/emend/emend/internal/remote"
)

// maxVerdictBytes fits a message on any broker with the default payload limit.
const maxVerdictBytes = 512 << 10

// nextCheck answers with the next value that a task's validator is to judge.
func (s *server) nextCheck(r *request) (response, error) {
	subject, err := s.validatorSubject(r)
	if err != nil {
		return response{}, err
	}
	inbox, err := s.relay.Listen(subject)
	if err != nil {
		return response{}, err
	}
	defer inbox.Close()
	ctx, cancel := s.waiting(r)
	defer cancel()
	question, err := inbox.Next(ctx)
	if question == nil {
		return response{status: http.StatusNoContent}, err
	}
	return response{status: http.StatusOK, body: question}, err
}

// validatorSubject returns a subject of the task's own, so that a request can listen on no other.
func (s *server) validatorSubject(r *request) (string, error) {
	checks, err := s.findTask(r)
	if err != nil {
		return "", err
	}
	if p := r.producer; !p.ValidatesAll && !slices.Contains(p.Validates, r.name) {
		return "", refuse(http.StatusForbidden,
			"producer %q may not judge the values of this task: give it `validates: [%s]` in the config", p.Name, r.name)
	}
	var subjects []string
	for _, check := range checks {
		subjects = append(subjects, check.Subject)
	}
	switch named := r.query.Get("subject"); {
	case len(subjects) == 0:
		return "", refuse(http.StatusNotFound,
			"task %s asks no validator: add `remote: [{subject: validators.%[1]s}]` to its file", r.name)
	case len(subjects) == 1 && named == "":
		return subjects[0], nil
	case slices.Contains(subjects, named):
		return named, nil
	}
	return "", badRequest("subject: want one of the task's remote checks, %q", subjects)
}

// verdict passes a validator's answer on to the worker that asked. Only who was asked knows the check's id.
func (s *server) verdict(r *request) (response, error) {
	if !wire.IsKey(r.name) {
		return response{}, refuse(http.StatusNotFound, "%.80q is not the id of a check", r.name)
	}
	return response{status: http.StatusNoContent}, s.withBody(r, maxVerdictBytes, func(body []byte) error {
		var reply remote.Reply
		if json.Unmarshal(body, &reply, json.RejectUnknownMembers(true)) != nil || reply.Problems == nil {
			return badRequest(`a verdict is {"problems": []}, or has problems such as {"path": "/a", "message": "…"}`)
		}
		return s.relay.Answer(r.name, body)
	})
}
