package web

import (
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"net/url"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/go-json-experiment/json"
	"github.com/rs/zerolog"

	"github.com/emend/emend/consumer/wire"
	"github.com/emend/emend/internal/natstest"
	"github.com/emend/emend/internal/review"
	"github.com/emend/emend/internal/review/reviewtest"
)

const orderTask = `
name: order
schema:
  type: object
  additionalProperties: false
  required: [shop, total]
  properties:
    shop: {type: string}
    serial: {type: integer}
    paid: {type: boolean}
    note: {anyOf: [{type: string}, {type: "null"}]}
    lines: {type: array, items: {$ref: "#/$defs/line"}}
    total: {type: number}
  $defs:
    line: {type: object, required: [what, price], properties: {what: {type: string}, price: {type: number}}}
rules: [{assert: output.total > 0, message: the total must be above zero, path: /total}]
grounded: [/shop, /lines/*/what]
budget: {attempts: 1, tokens: 1000000}
`

const (
	document = "Corner Shop, total 12.50"
	wrong    = `{"shop":"Corner Shop","total":0}`
	right    = `{"shop":"Corner Shop","total":12.50}`
)

var support = Reviewer{Name: "support", Token: "a-token-for-these-tests"}

// site is the page on a real broker.
type site struct {
	*reviewtest.Rig
	url   string
	page  *Page
	tasks []string

	// before, unless nil, sees each request before the page does.
	before atomic.Pointer[func(*http.Request)]
}

// testPace leaves it to each test to end the time to undo.
var testPace = pace{undo: time.Hour, glance: time.Millisecond, refresh: time.Second}

func newSite(t testing.TB, tasks ...string) *site {
	s := &site{Rig: reviewtest.Start(t, append(tasks, orderTask)...), tasks: tasks}
	s.serve(testPace)
	return s
}

// serve puts a new page in place of the site's, as another worker would have it.
func (s *site) serve(p pace) {
	page, err := New(s.Context(), Config{Desk: s.Desk, Reviewers: []Reviewer{support}, Log: zerolog.New(s.Output()), pace: p})
	s.Must(err)
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if before := s.before.Load(); before != nil {
			(*before)(r)
		}
		page.ServeHTTP(w, r)
	}))
	s.Cleanup(server.Close)
	s.url, s.page = server.URL, page
}

// cut drops the connection of each request that is picked, until mend is called.
func (s *site) cut(picks func(*http.Request) bool) (mend func()) {
	s.before.Store(new(func(r *http.Request) {
		if picks(r) {
			panic(http.ErrAbortHandler)
		}
	}))
	return func() { s.before.Store(nil) }
}

// stall keeps each request that is picked waiting, until release is called.
func (s *site) stall(picks func(*http.Request) bool) (release func()) {
	released := make(chan struct{})
	s.before.Store(new(func(r *http.Request) {
		if picks(r) {
			<-released
		}
	}))
	release = sync.OnceFunc(func() { close(released) })
	s.Cleanup(release)
	return release
}

// fetch sends a request such as "GET /" with headers as names and values, and follows no redirect.
func (s *site) fetch(status int, request, body string, headers ...string) (string, http.Header) {
	s.Helper()
	method, path, _ := strings.Cut(request, " ")
	r, err := http.NewRequestWithContext(s.Context(), method, s.url+path, strings.NewReader(body))
	s.Must(err)
	for i := 0; i < len(headers); i += 2 {
		r.Header.Set(headers[i], headers[i+1])
	}
	response, err := http.DefaultTransport.RoundTrip(r)
	s.Must(err)
	defer response.Body.Close()
	answer, err := io.ReadAll(response.Body)
	if s.Must(err); response.StatusCode != status {
		s.Fatalf("%s: status %d, want %d: %.500s", request, response.StatusCode, status, answer)
	}
	return string(answer), response.Header
}

// call is fetch with a bearer token, and wants a text in the answer.
func (s *site) call(status int, request, body, want string) string {
	s.Helper()
	answer, _ := s.fetch(status, request, body, "Authorization", "Bearer "+support.Token)
	if !strings.Contains(answer, want) {
		s.Errorf("%s: no %q in %.2000s", request, want, answer)
	}
	return answer
}

func (s *site) signIn(status int, token, next string) http.Header {
	s.Helper()
	_, header := s.fetch(status, "POST /signin", url.Values{"token": {token}, "next": {next}}.Encode(), "Content-Type", "application/x-www-form-urlencoded")
	return header
}

func TestNothingIsShownOrReadWithoutSignIn(t *testing.T) {
	t.Parallel()
	s := newSite(t)
	path := itemPath(s.Fallback("order", "1", document, wrong))
	job := strings.TrimPrefix(path, "/items")
	name, _, _ := strings.Cut(s.signIn(303, support.Token, "/").Get("Set-Cookie"), "=")
	for _, header := range [][]string{
		nil, {"Authorization", "Bearer "}, {"Authorization", "Bearer " + support.Token + "x"},
		{"Cookie", name + "=" + support.session(time.Now().Add(-time.Minute))},
		{"Cookie", name + "=" + Reviewer{Token: "an earlier token"}.session(time.Now().Add(time.Hour))},
	} {
		for _, request := range []string{
			"GET /", "GET /next", "GET /dashboard", "GET " + path, "GET /api/items", "GET /api" + path, "POST /api/retry?through=9", "POST /api/discard?through=9",
			"POST /api" + path + "/check", "POST /api" + path + "/approve", "POST /api" + path + "/retry", "POST /api" + path + "/discard",
			"GET /live", "GET /results", "GET /results" + job, "GET /transcript" + job, "GET /examples" + job, "POST /dismiss", "POST /warnings/retry",
			"POST /api" + path + "/undo", "POST /api/results" + job + "/reopen",
		} {
			if body, h := s.fetch(401, request, "", header...); strings.Contains(body, "Corner") || h.Get("Content-Security-Policy") != policy {
				t.Errorf("%s: %v %s", request, h, body)
			}
		}
	}
	s.signIn(401, "", "/")
	if stream, err := natstest.JetStream(s.Store).Stream(t.Context(), s.Store.Outcomes.Stream()); err != nil || stream.CachedInfo().State.Consumers != 0 {
		t.Errorf("the outcomes are being read: %v", err)
	}
}

func TestASessionIsForThisSiteOnly(t *testing.T) {
	t.Parallel()
	s := newSite(t)
	discard := "POST /api" + itemPath(s.Fallback("order", "1", document, wrong)) + "/discard"
	for next, want := range map[string]string{"/?task=a": "/?task=a", "https://other.test/x": "/x", "///other.test": "/other.test", `/\other.test`: "/%5Cother.test", "": "/"} {
		if got := s.signIn(303, support.Token, next).Get("Location"); got != want {
			t.Errorf("next %q leads to %q, want %q", next, got, want)
		}
	}
	set := s.signIn(303, support.Token, "/").Get("Set-Cookie")
	if strings.Contains(set, support.Token) || !strings.Contains(set, "HttpOnly") {
		t.Errorf("the cookie is %s", set)
	}
	cookie, _, _ := strings.Cut(set, ";")
	s.fetch(403, discard, "", "Cookie", cookie, "Origin", "https://other.test")
	s.fetch(403, discard, "", "Cookie", cookie, "Sec-Fetch-Site", "same-site")
	s.fetch(200, discard, "", "Cookie", cookie, "Origin", s.url)
	if by := s.Outcome("order", "1").Decision.By; by != support.Name {
		t.Errorf("decided by %q", by)
	}
}

func TestASessionThatWasEndedIsRefused(t *testing.T) {
	t.Parallel()
	s := newSite(t)
	ended, _, _ := strings.Cut(s.signIn(303, support.Token, "/").Get("Set-Cookie"), ";")
	other, _, _ := strings.Cut(s.signIn(303, support.Token, "/").Get("Set-Cookie"), ";")
	s.fetch(200, "GET /api/items", "", "Cookie", ended)
	s.fetch(303, "POST /signout", "", "Cookie", ended)
	s.fetch(401, "GET /api/items", "", "Cookie", ended)
	s.fetch(401, "GET /", "", "Cookie", ended)
	s.fetch(200, "GET /", "", "Cookie", other)

	s.serve(testPace)
	name, _, _ := strings.Cut(s.signIn(303, support.Token, "/").Get("Set-Cookie"), "=")
	s.fetch(401, "GET /", "", "Cookie", name+ended[len(name):])
	s.fetch(200, "GET /", "", "Cookie", name+other[len(name):])
}

func TestWeakAndSharedTokensAreRefused(t *testing.T) {
	for _, all := range [][]Reviewer{{{"a", "letmein"}}, {support, {"b", support.Token}}} {
		if _, err := New(t.Context(), Config{Reviewers: all}); err == nil || strings.Contains(err.Error(), all[0].Token) {
			t.Errorf("%v: got %v", all, err)
		}
	}
}

func TestTheAPIDecides(t *testing.T) {
	t.Parallel()
	s := newSite(t)
	it := s.Fallback("order", "1", document, wrong)
	api := "/api" + itemPath(it)
	s.call(200, "GET /api/items?path=/total", "", `"total":1`)
	s.call(200, "GET "+api, "", `"candidate":`+wrong)
	s.call(200, "POST "+api+"/check", `{"value":`+right+`}`, `"problems":[]`)
	s.call(422, "POST "+api+"/approve", "", `"overrulable":true`)
	s.call(400, "POST "+api+"/approve", `{"valeu":1}`, "valeu")
	s.call(400, "POST "+api+"/retry", `{"budget":{"timeout":"10 minutes"}}`, `"timeout cannot be used: want a duration`)
	s.call(400, "POST "+api+"/retry", `{"model":"huge"}`, "no model")
	s.call(409, "POST "+api+"/discard", fmt.Sprintf(`{"seq":%d}`, it.Seq+1), "anew")
	s.call(200, "POST "+api+"/approve", `{"value":`+right+`}`, `"value":`+right)
	s.call(409, "POST "+api+"/discard", "", "already approved by support")
	s.call(404, "GET "+itemPath(it), "", "already approved by support")
	s.call(404, "GET /items/*/*", "", "no longer")
	s.call(200, "GET /", "", "Nothing to review")
	s.call(400, "GET /?older=soon", "", "an age is")
}

func TestBulkGoesInStepsAndKeepsToItsPreview(t *testing.T) {
	t.Parallel()
	s := newSite(t)
	s.Copy(s.Fallback("order", "first", document, wrong), bulkStep)
	var preview review.Page
	s.Must(json.Unmarshal([]byte(s.call(200, "GET /api/items?task=order", "", "")), &preview))
	s.Fallback("order", "later", document, wrong)

	s.call(400, "POST /api/discard?task=order", "", "needs a preview")
	s.call(400, "POST /api/discard?tsak=other&through=999", "", "no filter")
	request := fmt.Sprint("POST /api/discard?task=order&through=", preview.Through)
	var step bulkAnswer
	s.Must(json.Unmarshal([]byte(s.call(200, request, "", fmt.Sprint(`"done":`, bulkStep))), &step))
	s.call(200, fmt.Sprint(request, "&after=", step.Next), "", `{"done":1,"skipped":0,"refused":0}`)
	s.call(200, "GET /api/items", "", `"total":1,`)
	s.Item("order", "later")
}

func TestBulkGoesByTheAgesOfItsPreview(t *testing.T) {
	t.Parallel()
	s := newSite(t, noteTask)
	it := s.notes(1)[0]
	natstest.Eventually(t, "the item to age", func() bool {
		return strings.Contains(s.call(200, "GET /api/items?older=1ms", "", `"at":"`), `"total":1`)
	})
	request := fmt.Sprint("POST /api/discard?older=1ms&through=", it.Seq, "&at=")
	s.call(400, request+"yesterday", "", "yesterday")
	s.call(200, request+it.Time.Format(time.RFC3339Nano), "", `"done":0`)
	s.call(200, request+it.Time.Add(time.Second).Format(time.RFC3339Nano), "", `"done":1`)
}

func TestNextPassesOverRetries(t *testing.T) {
	t.Parallel()
	s := newSite(t)
	first, second := s.Fallback("order", "1", document, wrong), s.Fallback("order", "2", document, wrong)
	s.Stop()
	s.call(200, "POST /api"+itemPath(first)+"/retry", "", `"id":"1"`)
	s.call(409, "POST /api"+itemPath(first)+"/retry", "", "being retried")
	s.call(200, "GET /api/items", "", `"retrying"`)
	s.call(303, "GET /next?task=order", "", itemPath(second)+"?task=order")
	s.call(303, fmt.Sprint("GET /next?after=", second.Seq), "", `href="/"`)
}

// BenchmarkFullQueue is what the page does with 100,000 open items.
func BenchmarkFullQueue(b *testing.B) {
	s := newSite(b)
	s.Copy(s.Fallback("order", "first", strings.Repeat(document, 20), wrong), 100_000)
	s.Stop()
	began := time.Now()
	s.call(200, "GET /api/items", "", `"total":100001`)
	b.Logf("the index was read in %v", time.Since(began))
	for name, path := range map[string]string{"list": "/", "filtered": "/?path=/total&id=9&after=90000", "item": "/items/order/" + wire.Key("copy-99999")} {
		b.Run(name, func(b *testing.B) {
			for b.Loop() {
				s.call(200, "GET "+path, "", "copy-")
			}
		})
	}
	var n int
	b.Run("approve and next", func(b *testing.B) {
		for ; b.Loop(); n++ {
			s.call(200, "POST /api/items/order/"+wire.Key(fmt.Sprint("copy-", n))+"/approve", `{"value":`+right+`}`, "approved")
			s.call(303, "GET /next", "", "/items/")
		}
	})
}
