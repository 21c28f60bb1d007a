package api

import (
	"errors"
	"fmt"
	"net/http"
	"strconv"
	"strings"
	"time"

	"github.com/emend/emend/client"
	"github.com/emend/emend/consumer/wire"
)

// writeTime is how long a client has to take a response, however long its request took.
const writeTime = time.Minute

// response is a status, with a body to send as JSON unless that is nil.
type response struct {
	status   int
	body     any
	location string
}

func (r response) write(w http.ResponseWriter) {
	_ = http.NewResponseController(w).SetWriteDeadline(time.Now().Add(writeTime)) // or else the server's holds
	h := w.Header()
	h.Set("Cache-Control", "no-store")
	if r.location != "" {
		h.Set("Location", r.location)
	}
	if r.status == http.StatusTooManyRequests || r.status == http.StatusServiceUnavailable {
		h.Set("Retry-After", "1")
	}
	if r.body == nil {
		w.WriteHeader(r.status)
		return
	}
	data, err := wire.Encode(r.body)
	if err != nil {
		failure(refuse(http.StatusInternalServerError, "the answer cannot be written as JSON")).write(w)
		return
	}
	data = append(data, '\n')
	h.Set("Content-Type", "application/json")
	h.Set("Content-Length", strconv.Itoa(len(data)))
	h.Set("X-Content-Type-Options", "nosniff")
	w.WriteHeader(r.status)
	_, _ = w.Write(data) // a client that has gone needs no answer
}

// refusal is an error that knows its status.
type refusal struct {
	error
	status int
}

func refuse(status int, format string, args ...any) error {
	return &refusal{error: fmt.Errorf(format, args...), status: status}
}

func badRequest(format string, args ...any) error {
	return refuse(http.StatusBadRequest, format, args...)
}

func failure(err error) response {
	body := map[string]string{"error": strings.ToValidUTF8(err.Error(), "\uFFFD")}
	return response{status: statusOf(err), body: body}
}

// statusOf takes any error that it does not know for the broker's, after which a request is worth repeating.
func statusOf(err error) int {
	if r, ok := errors.AsType[*refusal](err); ok {
		return r.status
	}
	switch {
	case errors.Is(err, client.ErrBadJob), errors.Is(err, client.ErrCursor):
		return http.StatusBadRequest
	case errors.Is(err, client.ErrDropped):
		return http.StatusGone
	case errors.Is(err, client.ErrFull):
		return http.StatusTooManyRequests
	}
	return http.StatusServiceUnavailable
}
