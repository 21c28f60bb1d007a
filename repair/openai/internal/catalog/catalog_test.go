package catalog

import (
	"strings"
	"testing"
	"time"
)

func TestEveryEntryIsUsable(t *testing.T) {
	if _, err := time.Parse(time.DateOnly, Date()); err != nil || len(table().Models) < 100 {
		t.Fatalf("the table has %d models and the date %q", len(table().Models), Date())
	}
	for key := range table().Models {
		provider, name, _ := strings.Cut(key, "/")
		m := Find(provider, name)
		if m == nil || m.Price.Input <= 0 || m.Price.Output <= 0 || m.Price.Validate() != nil {
			t.Errorf("%s: %+v", key, m)
		}
	}
}
