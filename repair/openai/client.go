package openai

import (
	"context"
	"crypto/tls"
	"errors"
	"net"
	"net/http"
	"net/http/httptrace"
	"net/url"
	"slices"
	"strings"
	"time"

	goopenai "github.com/sashabaranov/go-openai"

	"github.com/emend/emend/repair"
)

const maxRedirects = 3

// A client sends chat requests to one endpoint, through go-openai.
type client struct {
	http    *http.Client
	baseURL string
	query   string
	header  http.Header
	timeout time.Duration
}

// A chat is one request: what go-openai's types can say of it, and the rest.
type chat struct {
	goopenai.ChatCompletionRequest
	fields node
	header http.Header
}

func newClient(cfg Config, base *url.URL) *client {
	transport := &http.Transport{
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
	}
	c := &client{
		http:    &http.Client{CheckRedirect: sameOrigin, Transport: transport},
		query:   base.RawQuery,
		header:  http.Header{},
		timeout: time.Duration(cfg.CallTimeout),
	}
	c.baseURL, _, _ = strings.Cut(base.String(), "?")
	for name, value := range cfg.Headers {
		c.header.Set(name, value)
	}
	return c
}

// sameOrigin follows only a redirect that keeps the key and the document where they were sent.
func sameOrigin(next *http.Request, via []*http.Request) error {
	first := via[0].URL
	same := next.URL.Scheme == first.Scheme && next.URL.Host == first.Host
	if !same || next.Method != http.MethodPost || len(via) > maxRedirects {
		return http.ErrUseLastResponse
	}
	return nil
}

// post returns the response to a request, whatever its status. The error is a
// [*failure], unless ctx has ended.
func (c *client) post(ctx context.Context, req *repair.Request, key credential, request *chat) (response, error) {
	timed := ctx
	if req.Timeout == 0 || req.Timeout > c.timeout { // or else the caller ends it first
		var cancel context.CancelFunc
		timed, cancel = req.WithTimeout(ctx, c.timeout)
		defer cancel()
	}
	x := c.send(timed, key, request)
	if !x.built {
		// go-openai refuses some requests by the model's name, which proves nothing
		// at a gateway or for a deployment. The provider is left to judge.
		request.fields = append(slices.Clip(request.fields), member{"model", encode(request.Model)})
		request.Model = ""
		x = c.send(timed, key, request)
	}
	if x.stale() && timed.Err() == nil {
		c.http.CloseIdleConnections() // the others have been idle for longer still
		x = c.send(timed, key, request)
	}
	switch {
	case x.err == nil:
		return x.response, nil
	case ctx.Err() == nil:
		return response{}, networkFailure(x.err, x.sent(), timed.Err() != nil)
	case x.sent():
		lost := &repair.CallError{Fault: repair.Hung, Cause: causeCancelled, Unconfirmed: true}
		return response{}, errors.Join(ctx.Err(), lost)
	}
	return response{}, ctx.Err()
}

// send makes one try. A go-openai client is only its config, so each try has its own.
func (c *client) send(ctx context.Context, key credential, request *chat) *exchange {
	x := &exchange{client: c, fields: request.fields, header: request.header}
	ctx = httptrace.WithClientTrace(ctx, x.trace())
	_, err := key.client(c.baseURL, x).CreateChatCompletion(ctx, request.ChatCompletionRequest)
	if !x.built {
		x.err = err // any other error is of the network or the status, which x has kept
	}
	return x
}

// client returns a client of go-openai that sends the key.
func (key credential) client(baseURL string, transport goopenai.HTTPDoer) *goopenai.Client {
	config := goopenai.DefaultConfig(key.secret)
	config.BaseURL = baseURL
	config.HTTPClient = transport
	if key.azureHeader {
		config.APIType = goopenai.APITypeCloudflareAzure // Azure's key header, with the path left alone
	}
	return goopenai.NewClientWithConfig(config)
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
	f := newFailure(cause, err.Error())
	f.Unconfirmed = sent
	return f
}
