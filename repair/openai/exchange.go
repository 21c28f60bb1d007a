package openai

import (
	"bytes"
	"io"
	"maps"
	"net/http"
	"net/http/httptrace"
	"strings"
	"sync"
	"sync/atomic"
)

const (
	maxText      = 4 << 20
	maxBody      = 2 * maxText // room for escapes and reasoning
	maxErrorBody = 1 << 20
)

// A response is an HTTP response, read to its end or to the size limit.
type response struct {
	status int
	header http.Header
	body   []byte

	// overflow says that body is only the start.
	overflow bool
}

func (r *response) ok() bool { return r.status/100 == 2 }

// An exchange is the HTTP layer under go-openai, for one request. It adds what
// go-openai's types cannot say, and keeps the response as it came.
type exchange struct {
	client *client

	// fields are set in the request's body, and header in its header.
	fields node
	header http.Header

	// built says that go-openai made a request, and err is why that got no whole response.
	built    bool
	err      error
	response response

	reusedConn bool
	written    atomic.Bool
}

// Do implements go-openai's HTTPDoer. The body that it returns is an empty
// completion: go-openai's decoder fails on, or drops, much of what providers
// send, so the real body is decoded once, by [parseCompletion].
func (x *exchange) Do(req *http.Request) (*http.Response, error) {
	x.built = true
	x.err = x.roundTrip(req)
	if x.err != nil {
		return nil, x.err
	}
	return &http.Response{
		StatusCode: x.response.status,
		Header:     x.response.header,
		Body:       io.NopCloser(strings.NewReader("{}")),
	}, nil
}

func (x *exchange) roundTrip(req *http.Request) error {
	req.URL.RawQuery = x.client.query
	maps.Copy(req.Header, x.header)
	maps.Copy(req.Header, x.client.header)
	if err := setFields(req, x.fields); err != nil {
		return err
	}
	resp, err := x.client.http.Do(req)
	if err != nil {
		return err
	}
	defer resp.Body.Close()
	return x.keep(resp)
}

// builtBodies has buffers for go-openai's requests, which are needed only until their fields are set.
var builtBodies = sync.Pool{New: func() any { return new(bytes.Buffer) }}

// setFields sets members of the JSON object that is the body of req.
func setFields(req *http.Request, fields node) error {
	if len(fields) == 0 {
		return nil
	}
	built := builtBodies.Get().(*bytes.Buffer)
	defer builtBodies.Put(built)
	built.Reset()
	if _, err := io.Copy(built, req.Body); err != nil {
		return err
	}
	object := parseNode(built.Bytes())
	for _, field := range fields {
		object.put(field)
	}
	body := object.json()
	req.ContentLength = int64(len(body))
	req.Body = io.NopCloser(bytes.NewReader(body))
	req.GetBody = func() (io.ReadCloser, error) { return io.NopCloser(bytes.NewReader(body)), nil }
	return nil
}

func (x *exchange) keep(resp *http.Response) error {
	r := &x.response
	r.status = resp.StatusCode
	r.header = resp.Header
	limit := int64(maxBody)
	if !r.ok() {
		limit = maxErrorBody
	}
	expected := min(max(resp.ContentLength, 0), maxErrorBody)
	body := bytes.NewBuffer(make([]byte, 0, expected+bytes.MinRead))
	n, err := body.ReadFrom(io.LimitReader(resp.Body, limit+1))
	r.body = body.Bytes()
	r.overflow = n > limit
	if !r.ok() {
		return nil // an error's status stands even when its body is cut
	}
	return err
}

// trace watches how far the request gets.
func (x *exchange) trace() *httptrace.ClientTrace {
	return &httptrace.ClientTrace{
		GetConn:      func(string) { x.written.Store(false) }, // again on a redirect or a failed write
		GotConn:      func(conn httptrace.GotConnInfo) { x.reusedConn = conn.Reused },
		WroteRequest: func(w httptrace.WroteRequestInfo) { x.written.Store(w.Err == nil) },
	}
}

// sent reports whether the request may have reached the provider.
func (x *exchange) sent() bool { return x.written.Load() || x.response.status != 0 }

// stale reports whether the server had closed a kept connection before the request
// could reach it. Any later failure may have been billed, and is not sent again here.
func (x *exchange) stale() bool {
	if x.err == nil || !x.reusedConn || x.response.status != 0 {
		return false
	}
	return !x.written.Load() || strings.Contains(x.err.Error(), "server closed idle connection") // not exported
}
