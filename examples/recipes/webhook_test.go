package recipes_test

import (
	"context"
	"io"
	"net/http"
	"net/http/httptest"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"github.com/emend/emend/client"
	"github.com/emend/emend/consumer/wire"
	"github.com/emend/emend/examples/recipes"
	"github.com/emend/emend/internal/natstest"
	"github.com/emend/emend/repair"
)

func TestAResultThatTheWebhookRefusesComesAgain(t *testing.T) {
	ctx, cancel := context.WithTimeout(t.Context(), 2*time.Minute)
	defer cancel()
	s := natstest.Start(t).Store()
	for id, status := range map[string]repair.Status{"valid": repair.FirstTry, "in review": repair.Fallback} {
		o := &wire.Outcome{ID: id, Key: wire.Key(id), Task: "n", Outcome: repair.Outcome{Status: status, Value: []byte("7")}}
		draft, err := s.Outcomes.Draft(ctx, o, nil, false)
		if err != nil || s.Outcomes.Write(ctx, draft, 0) != nil {
			t.Fatal("storing an outcome failed: ", err)
		}
	}
	posts := make(chan string, 8)
	var isUp atomic.Bool
	hook := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		body, _ := io.ReadAll(r.Body)
		if !isUp.Load() {
			w.WriteHeader(http.StatusServiceUnavailable)
		}
		posts <- r.Header.Get("Idempotency-Key") + " " + string(body)
	}))
	defer hook.Close()
	c, err := client.New(ctx, s.Conn(), wire.Layout{})
	if err != nil {
		t.Fatal(err)
	}

	if err := recipes.Webhook(ctx, c, "n", hook.URL); err == nil || !strings.Contains(err.Error(), "503") {
		t.Fatalf("got %v", err)
	}
	refused := <-posts
	isUp.Store(true)
	ended := make(chan error, 1)
	go func() { ended <- recipes.Webhook(ctx, c, "n", hook.URL) }()
	select {
	case again := <-posts:
		if again != refused || !strings.Contains(again, `"id":"valid"`) {
			t.Errorf("got %s after %s", again, refused)
		}
		cancel()
		t.Log("the recipe ended with:", <-ended)
	case err := <-ended:
		t.Fatal(err)
	}
}
