package store_test

import (
	"testing"
	"time"

	"github.com/emend/emend/internal/store"
)

func TestAHoldQuotesTheProvidersWords(t *testing.T) {
	h := store.Hold{Cause: "rejected", Model: "m", Cure: "mend the task", Detail: "no\n\x1b[2J", Since: time.Now().Add(time.Hour)}
	const want = `rejected on model m: mend the task (the provider says: "no\n\x1b[2J")`
	if got := h.String(); got != want {
		t.Errorf("got %s, want %s", got, want)
	}
}
