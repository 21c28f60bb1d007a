package api

import (
	"encoding/base64"
	"net/http"

	"github.com/go-json-experiment/json"

	"github.com/emend/emend/client"
	"github.com/emend/emend/consumer/wire"
	"github.com/emend/emend/internal/remote"
	"github.com/emend/emend/internal/store"
)

// ticket names one submission, so that a later wait is for that input and no other. It is no secret.
type ticket struct {
	client.Ticket

	// Validates says that whoever waits is also asked to judge the job's values.
	Validates bool `json:"validates,omitzero"`
}

func (t ticket) String() string {
	data, _ := json.Marshal(&t) // its texts have been read from JSON
	return base64.RawURLEncoding.EncodeToString(data)
}

// key is where the job's outcome will be.
func (t ticket) key() string {
	if t.Standing == client.Conflicting {
		return t.MessageKey
	}
	return wire.Key(t.ID)
}

func readTicket(r *request) (t ticket, err error) {
	data, err := base64.RawURLEncoding.DecodeString(r.query.Get("ticket"))
	if err == nil {
		err = json.Unmarshal(data, &t)
	}
	namesJob := t.Task == r.name && (t.ID == r.id || t.key() == r.id)
	if err != nil || !namesJob {
		return t, badRequest("ticket: want the one that came when this job was submitted")
	}
	return t, nil
}

// receipt is what is known of a job that has no outcome yet.
type receipt struct {
	ID       string          `json:"id"`
	Key      string          `json:"key"`
	Task     string          `json:"task"`
	Standing client.Standing `json:"standing,omitzero"`
	Ticket   string          `json:"ticket,omitzero"`

	// Error is set for a job whose id has been answered for another input.
	Error string `json:"error,omitzero"`

	// Holds say why the task's jobs wait.
	Holds []store.Hold `json:"holds,omitempty"`

	// Check is a value that the caller is to judge.
	Check *remote.Question `json:"check,omitzero"`
}

func (t ticket) receipt() receipt {
	r := receipt{ID: t.ID, Key: t.key(), Task: t.Task, Standing: t.Standing, Ticket: t.String()}
	if t.Standing == client.Conflicting {
		r.Error = "id_conflict: this id has been answered for another input or inline task, " +
			"so the job goes to review: submit it under a new id"
	}
	return r
}

// response does not call a conflict accepted, since asking for its id would give the other input's value.
func (r receipt) response() response {
	answer := response{status: http.StatusAccepted, body: &r}
	if r.Error != "" {
		answer.status = http.StatusConflict
	}
	if r.Ticket != "" {
		answer.location = "/api/jobs/" + r.Task + "/" + r.Key + "?ticket=" + r.Ticket
	}
	return answer
}
