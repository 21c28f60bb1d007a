package spelling_test

import (
	"testing"

	"github.com/emend/emend/internal/spelling"
)

func TestNearest(t *testing.T) {
	names := []string{"budget", "base_url", "id", "$ref"}
	for word, want := range map[string]string{"budgte": "budget", "baseURL": "base_url", "ref": "$ref", "max_budget": "budget", "if": "", "colour": "", "": ""} {
		if got := spelling.Nearest(word, names); got != want {
			t.Errorf("%q suggests %q, want %q", word, got, want)
		}
	}
}
