package api

import (
	"bytes"
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"io"
	"mime"
	"mime/multipart"
	"net/http"
	"os"
	"time"

	"github.com/emend/emend/consumer/wire"
)

const (
	// maxBodyBytes is the size of all the bodies that one process reads and queues at once.
	maxBodyBytes = 4 * wire.MaxJobBytes

	// roomTime is how long a body waits for its turn.
	roomTime = 10 * time.Second

	// smallBody needs no turn, so that slow uploads hold up no ordinary job. Connections are limited too.
	smallBody = 64 << 10
)

// withBody reads a body of at most limit bytes, which count against the process's room until use returns.
func (s *server) withBody(r *request, limit int64, use func(body []byte) error) error {
	if encoding := r.Header.Get("Content-Encoding"); encoding != "" && encoding != "identity" {
		return refuse(http.StatusUnsupportedMediaType, "send the body as it is, with no Content-Encoding")
	}
	if r.ContentLength > limit {
		return tooLarge(limit)
	}
	size := r.ContentLength
	if size < 0 {
		size = limit
	}
	if size > smallBody {
		turn, cancel := context.WithTimeout(r.Context(), roomTime)
		defer cancel()
		if s.bodies.Acquire(turn, size) != nil {
			return refuse(http.StatusTooManyRequests, "other uploads fill the %d MiB for them", maxBodyBytes>>20)
		}
		defer s.bodies.Release(size)
	}

	body := bytes.NewBuffer(make([]byte, 0, max(r.ContentLength, 0)+bytes.MinRead))
	_, err := body.ReadFrom(http.MaxBytesReader(r.writer, r.Body, limit))
	switch {
	case errors.As(err, new(*http.MaxBytesError)):
		return tooLarge(limit)
	case errors.Is(err, os.ErrDeadlineExceeded):
		return refuse(http.StatusRequestTimeout, "the body took too long to arrive")
	case err != nil:
		return badRequest("the body cannot be read: %w", err)
	}
	return use(withoutBOM(body.Bytes()))
}

func withoutBOM(text []byte) []byte { return bytes.TrimPrefix(text, []byte("\uFEFF")) }

func tooLarge(limit int64) error {
	return refuse(http.StatusRequestEntityTooLarge, "the body is larger than the limit of %d KiB", limit>>10)
}

// jobJSON returns the job in a body. Whatever is not a multipart form is taken for JSON, as `curl -d` sends it.
func jobJSON(contentType string, body []byte) ([]byte, error) {
	mediaType, parameters, _ := mime.ParseMediaType(contentType)
	if mediaType != "multipart/form-data" {
		return body, nil
	}
	keys, err := readForm(multipart.NewReader(bytes.NewReader(body), parameters["boundary"]))
	if err != nil {
		return nil, err
	}
	job, err := wire.Encode(keys)
	if err != nil {
		return nil, badRequest("the form has a field or a file name that is not UTF-8")
	}
	if len(job) > wire.MaxJobBytes {
		return nil, refuse(http.StatusRequestEntityTooLarge,
			"with its files in base64 the job has %d bytes; the limit is %d", len(job), wire.MaxJobBytes)
	}
	return job, nil
}

// maxParts leaves room for a job's keys, and for one file too many, of which the job's own error tells.
const maxParts = 2 * wire.MaxFiles

// readForm returns the keys of the job in a form. A part with a file name is a file; any other is a key.
func readForm(form *multipart.Reader) (map[string]any, error) {
	keys := map[string]any{}
	var files []wire.File
	for range maxParts {
		part, err := form.NextPart()
		if err == io.EOF { //nolint:errorlint // a form that is cut short gives an error that wraps it
			return keys, nil
		}
		var data []byte
		if err == nil {
			data, err = io.ReadAll(part)
		}
		if err != nil {
			return nil, badRequest("the multipart form cannot be read: %w", err)
		}
		name := part.FormName()
		if isFile := part.FileName() != "" || name == "file" || name == "files"; isFile {
			files = append(files, wire.File{Name: cmp.Or(part.FileName(), name), Data: data})
			keys["files"] = files
			continue
		}
		if _, repeated := keys[name]; repeated {
			return nil, badRequest("the form has the field %.80q twice", name)
		}
		keys[name], err = fieldValue(name, withoutBOM(data))
		if err != nil {
			return nil, err
		}
	}
	return nil, badRequest("the form has too many parts; a job takes up to %d files", wire.MaxFiles)
}

// fieldValue reads a field as text, unless its key takes more than text.
func fieldValue(name string, data []byte) (any, error) {
	switch name {
	case "meta", "task", "budget", "validator":
		if !json.Valid(data) {
			return nil, badRequest("the form's field %s must be JSON", name)
		}
		return json.RawMessage(data), nil
	}
	return string(data), nil
}
