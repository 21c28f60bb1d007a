package main

import (
	"encoding/json"
	"io"
	"net/http"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/emend/emend/internal/natstest"
)

// newDemoSite has its temporary files go to its own folder, which must end up empty.
func newDemoSite(t *testing.T) *site {
	s := newSite(t)
	s.env = []string{"TMPDIR=" + s.dir, "HOME=" + s.dir}
	t.Cleanup(func() {
		if left, err := os.ReadDir(s.dir); err != nil || len(left) > 0 {
			t.Errorf("the demo left %v behind: %v", left, err)
		}
	})
	return s
}

func TestTheDemoLeavesNothingBehind(t *testing.T) {
	t.Parallel()
	newDemoSite(t).run(0, "demo")
}

func TestTheDemoServesItemsAndAnswersRetries(t *testing.T) {
	t.Parallel()
	s, address := newDemoSite(t), natstest.FreeAddress(t)
	p := s.start("demo", "--serve", "--http", address)
	p.await("Ctrl-C")
	files, _ := filepath.Glob(filepath.Join(s.dir, "*", tokenFile))
	token, err := os.ReadFile(strings.Join(files, ""))
	if err != nil {
		t.Fatal(err)
	}
	call := func(method, path string) []byte {
		r, _ := http.NewRequestWithContext(t.Context(), method, "http://"+address+path, nil)
		r.Header.Set("Authorization", "Bearer "+strings.TrimSpace(string(token)))
		response, err := http.DefaultClient.Do(r)
		if err != nil {
			t.Fatal(err)
		}
		defer response.Body.Close()
		body, err := io.ReadAll(response.Body)
		if err != nil || response.StatusCode != http.StatusOK {
			t.Fatalf("%s: %s %s: %v", path, response.Status, body, err)
		}
		return body
	}

	var page struct {
		Items []struct{ ID, Task, Key string }
	}
	if err := json.Unmarshal(call(http.MethodGet, "/api/items"), &page); err != nil || len(page.Items) != 4 {
		t.Fatalf("the items are %v; want 4: %v", page.Items, err)
	}
	for _, item := range page.Items {
		call(http.MethodPost, "/api/items/"+item.Task+"/"+item.Key+"/retry")
	}
	natstest.Eventually(t, "a retry of each task that ends well, and two that do not", func() bool {
		metrics := string(call(http.MethodGet, "/metrics"))
		return strings.Contains(metrics, `emend_jobs_total{status="fallback",task="invoice"} 5`) &&
			strings.Contains(metrics, `emend_jobs_total{status="first_try",task="invoice"} 2`) &&
			strings.Contains(metrics, `emend_jobs_total{status="first_try",task="sentiment"} 3`)
	})
	if p.signal(os.Interrupt); p.wait() != 0 {
		t.Errorf("exit status %d, want 0", p.wait())
	}
}
