package quality

import (
	"bytes"
	"crypto/sha256"
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"net/http/httputil"
	"net/url"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/emend/emend/repair"
	"github.com/emend/emend/repair/openai"
	"github.com/emend/emend/repair/repairtest"
)

// cachingProxy returns a base URL that stands for upstream, and sends each
// distinct request there only once. So strategies share the calls that they
// have in common, and a run that was stopped resumes.
func cachingProxy(t *testing.T, upstream, dir string) string {
	target, err := url.Parse(upstream)
	must(t, err)
	must(t, os.MkdirAll(dir, 0o700))
	proxy := &httputil.ReverseProxy{Rewrite: func(r *httputil.ProxyRequest) {
		r.SetURL(target)
		r.Out.Header.Del("Accept-Encoding")
	}}
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		body, err := io.ReadAll(r.Body)
		if err != nil {
			return
		}
		file := filepath.Join(dir, fmt.Sprintf("%x.json", sha256.Sum256(body)))
		response := httptest.NewRecorder()
		if kept, err := os.ReadFile(file); err == nil {
			response.Body.Write(kept)
		} else {
			r.Body = io.NopCloser(bytes.NewReader(body))
			if proxy.ServeHTTP(response, r); response.Code == http.StatusOK {
				if err := os.WriteFile(file, response.Body.Bytes(), 0o600); err != nil {
					t.Error(err)
				}
			}
		}
		w.Header().Set("Content-Type", "application/json")
		w.WriteHeader(response.Code)
		_, _ = response.Body.WriteTo(w)
	}))
	t.Cleanup(server.Close)
	return server.URL
}

func TestOnlyAnsweredRequestsAreCached(t *testing.T) {
	upstream := repairtest.Script(repairtest.Turn{Status: http.StatusBadGateway}, repairtest.Turn{Text: "one"}, repairtest.Turn{Text: "two"})
	server := httptest.NewServer(upstream)
	defer server.Close()
	model, err := openai.New(openai.Config{Model: "m", BaseURL: cachingProxy(t, server.URL, t.TempDir())})
	must(t, err)
	defer model.Close()

	var replies []string
	for _, text := range []string{"a", "a", "b", "a"} {
		reply, _ := model.Complete(t.Context(), &repair.Request{Messages: []repair.Message{{Role: repair.User, Text: text}}, MaxOutput: 10})
		replies = append(replies, reply.Text)
	}
	if got := strings.Join(replies, ","); got != ",one,two,one" {
		t.Errorf("replies %q; want a failure, one, two, and one again", got)
	}
}
