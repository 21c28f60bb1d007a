package api

import (
	"context"
	"net/http"
	"net/http/httptest"
	"strings"
	"testing"

	"golang.org/x/sync/semaphore"
)

func TestARequestBeyondALimitIsToldToTryLater(t *testing.T) {
	full := &server{
		Config:  Config{Producers: []Producer{{Token: "token"}}},
		running: t.Context(), waits: semaphore.NewWeighted(0), bodies: semaphore.NewWeighted(0),
	}
	impatient, cancel := context.WithCancel(t.Context())
	cancel()
	for _, tt := range []struct {
		query, body, cause string
		status             int
	}{
		{"?wait=1s", "{}", "waiting already", http.StatusTooManyRequests},
		{"", strings.Repeat(" ", smallBody+1), "uploads", http.StatusTooManyRequests},
		{"", "{}", "no input", http.StatusBadRequest}, // a small body that does not wait needs no room
	} {
		r := httptest.NewRequestWithContext(impatient, "POST", "/api/jobs/inline"+tt.query, strings.NewReader(tt.body))
		r.Header.Set("Authorization", "Bearer token")
		w := httptest.NewRecorder()
		full.ServeHTTP(w, r)
		if w.Code != tt.status || !strings.Contains(w.Body.String(), tt.cause) {
			t.Errorf("got %d %s, want %d with %q", w.Code, w.Body, tt.status, tt.cause)
		}
	}
}
