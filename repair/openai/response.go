package openai

import (
	"bytes"
	"io"
	"net/http"
	"sync"
)

const (
	maxText      = 4 << 20
	maxBody      = 2 * maxText // room for escapes and reasoning
	maxErrorBody = 1 << 20
	maxPooled    = 64 << 10
)

// A response is an HTTP response, read to its end or to the size limit.
type response struct {
	status int
	header http.Header
	body   []byte

	// overflow says that body is only the start.
	overflow bool
}

// buffers each hold a request's body and then its response's.
var buffers sync.Pool

func newBuffer(size int) []byte {
	if b, ok := buffers.Get().(*[]byte); ok && size <= cap(*b) && cap(*b) <= 2*size {
		return (*b)[:0]
	}
	return make([]byte, 0, size+size/16) // so that it also fits the next, slightly longer job
}

func (r *response) ok() bool { return r.status/100 == 2 }

// fill reads the body of from, into spare if that is large enough.
func (r *response) fill(from *http.Response, spare []byte) error {
	limit := int64(maxBody)
	if !r.ok() {
		limit = maxErrorBody
	}
	buf := bytes.NewBuffer(spare[:0])
	buf.Grow(int(min(max(from.ContentLength, 0), maxErrorBody)) + bytes.MinRead)
	n, err := buf.ReadFrom(io.LimitReader(from.Body, limit+1))
	r.body, r.overflow = buf.Bytes(), n > limit
	if !r.ok() {
		return nil // an error's status stands even when its body is cut
	}
	return err
}

// release gives up the body, which must not be used again.
func (r *response) release() {
	if cap(r.body) <= maxPooled {
		buffers.Put(new(r.body))
	}
	r.body = nil
}
