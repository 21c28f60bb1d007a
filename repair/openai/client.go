package openai

import (
	"bytes"
	"context"
	"crypto/tls"
	"errors"
	"io"
	"net"
	"net/http"
	"net/http/httptrace"
	"net/url"
	"strings"
	"sync/atomic"
	"time"

	goopenai "github.com/sashabaranov/go-openai"

	"github.com/emend/emend/repair"
)

const maxRedirects = 3

// errRead ends go-openai's part in a call. Its own decoding would cost a second
// pass, and lose headers, usage and most providers' errors.
var errRead = errors.New("response already read")

// A client posts bodies to one endpoint. go-openai addresses and signs each
// request, and [client.Do] fills, sends and reads it.
type client struct {
	secrets
	api     *goopenai.Client
	http    *http.Client
	header  http.Header
	query   string
	timeout time.Duration
}

// An exchange is one request and what became of it.
type exchange struct {
	body   []byte
	resp   response
	trace  httptrace.ClientTrace
	reused bool
	sent   atomic.Bool
}

type exchangeKey struct{}

func newClient(cfg Config, base *url.URL, d *dialect) *client {
	c := &client{
		secrets: findSecrets(cfg, base), header: http.Header{}, query: base.RawQuery,
		timeout: time.Duration(cfg.CallTimeout),
		http: &http.Client{CheckRedirect: sameOrigin, Transport: &http.Transport{
			Proxy:               http.ProxyFromEnvironment,
			DialContext:         (&net.Dialer{Timeout: 10 * time.Second}).DialContext,
			TLSHandshakeTimeout: 10 * time.Second,
			ForceAttemptHTTP2:   true,
			// Without pings, a dead HTTP/2 connection would take every later call with it.
			HTTP2:                  &http.HTTP2Config{SendPingTimeout: 30 * time.Second},
			MaxIdleConnsPerHost:    cfg.MaxConns,
			IdleConnTimeout:        55 * time.Second, // under the minute of most load balancers
			DisableCompression:     true,
			ReadBufferSize:         2 << 10,
			MaxResponseHeaderBytes: 256 << 10,
		}},
	}
	for name, value := range cfg.Headers {
		c.header.Set(name, value)
	}
	api := goopenai.DefaultConfig(cfg.APIKey)
	api.BaseURL, _, _ = strings.Cut(base.String(), "?")
	api.HTTPClient = c
	if d == azure && cfg.APIKey != "" {
		api.APIType = goopenai.APITypeCloudflareAzure // Azure's key header, with the path left alone
	}
	c.api = goopenai.NewClientWithConfig(api)
	return c
}

// sameOrigin follows only a redirect that keeps the key and the document where they were sent.
func sameOrigin(next *http.Request, via []*http.Request) error {
	first := via[0].URL
	if len(via) > maxRedirects || next.Method != http.MethodPost ||
		next.URL.Scheme != first.Scheme || next.URL.Host != first.Host {
		return http.ErrUseLastResponse
	}
	return nil
}

// post sends body, which it takes over, and returns the response, whatever its status.
func (c *client) post(ctx context.Context, body []byte) (response, error) {
	timed := ctx
	if deadline, ok := ctx.Deadline(); !ok || time.Until(deadline) > c.timeout {
		var cancel context.CancelFunc
		timed, cancel = context.WithTimeout(ctx, c.timeout)
		defer cancel()
	}
	x, err := c.exchange(timed, body)
	if err != nil && timed.Err() == nil && x.stale(err) {
		c.http.CloseIdleConnections() // the others have been idle for longer still
		x, err = c.exchange(timed, body)
	}
	if err == nil {
		return x.resp, nil
	}
	sent := x.sent.Load() || x.resp.status != 0
	switch {
	case ctx.Err() != nil && sent:
		return response{}, errors.Join(ctx.Err(), &repair.CallError{Fault: repair.Hung, Cause: causeCancelled, Unconfirmed: true})
	case ctx.Err() != nil:
		return response{}, ctx.Err()
	}
	fail := networkFailure(err, sent, timed.Err() != nil)
	fail.Unconfirmed, fail.Detail = sent, c.detail(fail.Detail)
	return response{}, &fail.CallError
}

func (c *client) exchange(ctx context.Context, body []byte) (*exchange, error) {
	x := &exchange{body: body}
	x.trace.GetConn = func(string) { x.sent.Store(false) } // again on a redirect or a failed write
	x.trace.GotConn = func(conn httptrace.GotConnInfo) { x.reused = conn.Reused }
	x.trace.WroteRequest = func(w httptrace.WroteRequestInfo) { x.sent.Store(w.Err == nil) }
	ctx = httptrace.WithClientTrace(context.WithValue(ctx, exchangeKey{}, x), &x.trace)
	if _, err := c.api.CreateChatCompletion(ctx, goopenai.ChatCompletionRequest{}); !errors.Is(err, errRead) {
		return x, err
	}
	return x, nil
}

// Do implements [goopenai.HTTPDoer].
func (c *client) Do(req *http.Request) (*http.Response, error) {
	x := req.Context().Value(exchangeKey{}).(*exchange)
	req.URL.RawQuery = c.query
	for name, values := range c.header {
		req.Header[name] = values
	}
	req.GetBody = func() (io.ReadCloser, error) { return io.NopCloser(bytes.NewReader(x.body)), nil }
	req.Body, _ = req.GetBody()
	req.ContentLength = int64(len(x.body))

	resp, err := c.http.Do(req)
	if err != nil {
		return nil, err
	}
	defer resp.Body.Close()
	x.resp = response{status: resp.StatusCode, header: resp.Header}
	var spare []byte
	if x.sent.Load() && resp.Request.Response == nil {
		spare = x.body // written in full and not redirected, so the transport is done with it
	}
	if err := x.resp.fill(resp, spare); err != nil {
		return nil, err
	}
	return nil, errRead
}

// stale reports whether the server had closed a kept connection before the request
// could reach it. Any later failure may have been billed, and is not sent again here.
func (x *exchange) stale(err error) bool {
	if !x.reused || x.resp.status != 0 {
		return false
	}
	return !x.sent.Load() || strings.Contains(err.Error(), "server closed idle connection") // not exported
}

func networkFailure(err error, sent, timedOut bool) *failure {
	if addressed, ok := errors.AsType[*url.Error](err); ok {
		err = addressed.Err // without the URL, whose query may be secret
	}
	_, untrusted := errors.AsType[*tls.CertificateVerificationError](err)
	cause := causeUnreachable
	switch {
	case timedOut && sent:
		cause = causeTimeout
	case sent:
		cause = causeConnectionLost
	case untrusted || errors.Is(err, http.ErrSchemeMismatch):
		cause = causeTLS
	}
	return newFailure(cause, err.Error())
}
