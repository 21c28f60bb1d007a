package openai_test

import (
	"errors"
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"slices"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/emend/emend/budget"
	"github.com/emend/emend/repair"
	"github.com/emend/emend/repair/openai"
	"github.com/emend/emend/repair/repairtest"
)

func batchesAt(t *testing.T, provider http.Handler, cfg openai.Config) *openai.Batches {
	t.Helper()
	server := httptest.NewServer(provider)
	t.Cleanup(server.Close)
	cfg.BaseURL = server.URL + cfg.BaseURL
	cfg.Model = "standard"
	cfg.Tier = budget.Batch
	m, err := openai.New(cfg)
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(m.Close)
	return m.Batches()
}

func aLine(t *testing.T, b *openai.Batches) openai.Line {
	t.Helper()
	messages := []repair.Message{{Role: repair.System, Text: "Count."}, {Role: repair.User, Text: "two\nlines"}}
	line, err := b.Line("line-1", &repair.Request{Messages: messages, MaxOutput: 100}, nil)
	if err != nil {
		t.Fatal(err)
	}
	return line
}

func TestBatchesGoWhereEachProviderHasThem(t *testing.T) {
	tests := []struct{ dialect, base, create, list, lineURL, keyHeader string }{
		{"openai", "/v1", "/v1/batches", "/v1/batches?limit=100", "/v1/chat/completions", "Authorization"},
		{"groq", "", "/openai/v1/batches", "/openai/v1/batches?limit=100", "/v1/chat/completions", "Authorization"},
		{"azure", "", "/openai/v1/batches", "/openai/v1/batches?limit=100", "/chat/completions", "Api-Key"},
		{
			"azure", "/openai/deployments/standard?api-version=1",
			"/openai/batches?api-version=1", "/openai/batches?api-version=1&limit=100", "/chat/completions", "Api-Key",
		},
	}
	for _, tt := range tests {
		t.Run(tt.dialect+tt.base, func(t *testing.T) {
			var mu sync.Mutex
			var asked []string
			provider := repairtest.NewBatches(repairtest.Script())
			b := batchesAt(t, http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
				if !strings.HasSuffix(r.Header.Get(tt.keyHeader), "the-key") || r.Header.Get("Team") != "billing" {
					t.Errorf("%s has the header %v", r.URL, r.Header)
				}
				mu.Lock()
				asked = append(asked, r.URL.RequestURI())
				mu.Unlock()
				provider.ServeHTTP(w, r)
			}), openai.Config{
				Dialect: tt.dialect, BaseURL: tt.base, APIKey: "the-key", Headers: map[string]string{"Team": "billing"},
				Batch: openai.BatchConfig{Model: "for-batches"},
			})
			line := aLine(t, b)
			for _, want := range []string{`"url":"` + tt.lineURL + `"`, `"model":"for-batches"`, `"temperature":0`} {
				if !strings.Contains(string(line.Data), want) {
					t.Errorf("the line lacks %s: %s", want, line.Data)
				}
			}
			file, uploadErr := b.Upload(t.Context(), "name", line.Data)
			created, createErr := b.Create(t.Context(), "name", file)
			found, findErr := b.Find(t.Context(), "name", "another file", time.Now())
			if err := errors.Join(uploadErr, createErr, findErr); err != nil || found.ID != created.ID || !found.Accepted() {
				t.Fatalf("created %+v, and found %+v: %v", created, found, err)
			}
			mu.Lock()
			defer mu.Unlock()
			if !slices.Equal(asked[1:], []string{tt.create, tt.list}) {
				t.Errorf("it asked for %v", asked)
			}
		})
	}
}

func TestAResultIsReadInEachFormThatServersWrite(t *testing.T) {
	const completion = `{"choices":[{"message":{"content":"7"},"finish_reason":"stop"}],"usage":{"prompt_tokens":10,"completion_tokens":2}}`
	tests := []struct{ name, line, want string }{
		{"a reply", `"response":{"status_code":200,"body":` + completion + `},"error":null`, "7, 12 tokens"},
		{"a quoted body", fmt.Sprintf(`"response":{"status_code":200,"body":%q}`, completion), "7, 12 tokens"},
		{"no status", `"response":{"body":` + completion + `}`, "7, 12 tokens"},
		{"expired", `"response":null,"error":{"code":"batch_expired","message":"late"}`, "again, 0 tokens"},
		{"an error alone", `"error":{"code":"request_failed","message":"oops"}`, "server_error, 0 tokens"},
		{"nothing at all", `"response":null`, "server_error, 0 tokens"},
		{
			"too long", `"response":{"status_code":400,"body":{"error":{"code":"context_length_exceeded","message":"long"}}}`,
			"context_length, 0 tokens",
		},
		{
			"a status beside its error", `"response":{"status_code":400},"error":{"code":"content_filter","message":"no"}`,
			"content_filter, 0 tokens",
		},
	}
	for _, tt := range tests {
		t.Run(tt.name, func(t *testing.T) {
			b := batchesAt(t, http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) {
				_, _ = io.WriteString(w, "\ufeff"+`{"custom_id":"line-1",`+tt.line+"}\r\n\n"+`{"custom_id":"line-2","respo`)
			}), openai.Config{})
			var results []openai.Result
			err := b.Results(t.Context(), "file", func(r openai.Result) { results = append(results, r) })
			if err != nil || len(results) != 1 {
				t.Fatalf("got %v, %v", results, err)
			}
			reply, _, err := b.Read(aLine(t, b).Form, results[0])
			got := reply.Text
			if failure, ok := errors.AsType[*repair.CallError](err); ok {
				got = failure.Cause
			} else if errors.Is(err, openai.ErrSendAgain) {
				got = "again"
			}
			billed, _ := b.Billed(results[0])
			if got = fmt.Sprintf("%s, %d tokens", got, billed.Tokens); got != tt.want {
				t.Errorf("got %q, want %q", got, tt.want)
			}
		})
	}
}

func TestAFailedBatchNamesItsLimitAndHidesTheKey(t *testing.T) {
	const key = "sk-0123456789abcdef"
	b := batchesAt(t, http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) {
		_, _ = io.WriteString(w, `{"id":"b","status":"failed","errors":{"data":[{"code":"token_limit_exceeded",`+
			`"message":"Enqueued token limit reached for `+key+`. Limit: 2,000,000 enqueued tokens."}]}}`)
	}), openai.Config{APIKey: key})
	batch, err := b.Get(t.Context(), "b")
	if err != nil {
		t.Fatal(err)
	}
	f := batch.Failure
	if f.Cause != openai.CauseQueuedTokens || openai.StatedQueuedTokens(f) != 2_000_000 || strings.Contains(f.Detail, key) {
		t.Errorf("the failure is %+v", *f)
	}
}
