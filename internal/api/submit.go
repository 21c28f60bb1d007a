package api

import (
	"errors"
	"fmt"
	"net/http"

	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"

	"github.com/emend/emend/client"
	"github.com/emend/emend/consumer/wire"
	"github.com/emend/emend/internal/remote"
)

// maxBulkJobs is the most jobs in one request.
const maxBulkJobs = 1000

// submit queues one job, and waits for its outcome if it is asked to.
func (s *server) submit(r *request) (response, error) {
	if _, err := s.findTask(r); err != nil {
		return response{}, err
	}
	var t ticket
	var inbox *remote.Inbox
	err := s.withBody(r, wire.MaxJobBytes, func(body []byte) error {
		data, err := jobJSON(r.Header.Get("Content-Type"), body)
		if err != nil {
			return err
		}
		job, err := s.admit(r.name, data)
		if err != nil {
			return badRequest("bad job: %w", err)
		}
		if job.Validator != nil { // before a worker can have the job, so that it finds the caller at once
			t.Validates = true
			inbox, err = s.listenAsCaller(r.name, string(job.ID), job.Fingerprint())
			if err != nil {
				return err
			}
		}
		t.Ticket, err = s.client.SubmitWith(r.Context(), r.name, *job, client.Options{Again: r.again})
		return err
	})
	if inbox != nil {
		defer inbox.Close()
	}
	if err != nil {
		return response{}, err
	}
	if r.wait == 0 && t.Standing != client.Answered {
		return t.receipt().response(), nil
	}
	return s.await(r, t, inbox)
}

// admit reads a job, and refuses one that a worker would file as bad.
func (s *server) admit(task string, data []byte) (*wire.Job, error) {
	job, err := wire.DecodeJob(data)
	switch {
	case err != nil:
		return nil, err
	case job.Ref != nil:
		return nil, errors.New("ref is not for HTTP: send the whole job")
	case job.Retry != nil:
		return nil, errors.New("retry is a reviewer's to set")
	case job.After != 0:
		return nil, errors.New("after is not for HTTP: to have a job done anew, submit it with again=true")
	}
	return job, s.Admit(task, job)
}

// submitAll queues many jobs, in order. If one is bad it queues none.
func (s *server) submitAll(r *request) (response, error) {
	if _, err := s.findTask(r); err != nil {
		return response{}, err
	}
	var receipts []receipt
	err := s.withBody(r, wire.MaxJobBytes, func(body []byte) error {
		jobs, err := s.admitAll(r.name, body)
		if err != nil {
			return badRequest("%w", err)
		}
		tickets, err := s.queue(r, jobs)
		if err != nil {
			return fmt.Errorf("the first %d of %d jobs are queued: %w", len(tickets), len(jobs), err)
		}
		for i, t := range tickets {
			receipts = append(receipts, ticket{Ticket: t, Validates: jobs[i].Validator != nil}.receipt())
		}
		return nil
	})
	return response{status: http.StatusAccepted, body: map[string][]receipt{"jobs": receipts}}, err
}

// queue spares a lone job the cost of beginning a batch.
func (s *server) queue(r *request, jobs []wire.Job) ([]client.Ticket, error) {
	options := client.Options{Again: r.again}
	if len(jobs) > 1 {
		return s.client.Batch(r.name, options).Submit(r.Context(), jobs)
	}
	t, err := s.client.SubmitWith(r.Context(), r.name, jobs[0], options)
	if err != nil {
		return nil, err
	}
	return []client.Ticket{t}, nil
}

func (s *server) admitAll(task string, body []byte) ([]wire.Job, error) {
	var bulk struct {
		Jobs limitedList `json:"jobs"`
	}
	err := json.Unmarshal(body, &bulk, json.RejectUnknownMembers(true))
	if e, ok := errors.AsType[*jsontext.SyntacticError](err); ok {
		return nil, fmt.Errorf("the body is not valid JSON, at byte %d", e.ByteOffset)
	}
	if err != nil || len(bulk.Jobs) == 0 {
		return nil, fmt.Errorf(`want {"jobs": […]}, with 1 to %d jobs`, maxBulkJobs)
	}
	jobs := make([]wire.Job, len(bulk.Jobs))
	for i, data := range bulk.Jobs {
		job, err := s.admit(task, data)
		if err != nil {
			return nil, fmt.Errorf("bad job %d of %d: %w", i+1, len(jobs), err)
		}
		jobs[i] = *job
	}
	return jobs, nil
}

// limitedList is a JSON array that is refused at its first item too many, before millions take up memory.
type limitedList []jsontext.Value

func (l *limitedList) UnmarshalJSONFrom(dec *jsontext.Decoder) error {
	if start, err := dec.ReadToken(); err != nil || start.Kind() != jsontext.KindBeginArray {
		return errors.Join(err, errors.New("not a list"))
	}
	for dec.PeekKind() != jsontext.KindEndArray {
		if len(*l) == maxBulkJobs {
			return errors.New("too many items")
		}
		item, err := dec.ReadValue()
		if err != nil {
			return err
		}
		*l = append(*l, item.Clone())
	}
	_, err := dec.ReadToken()
	return err
}
