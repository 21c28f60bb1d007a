package document_test

import (
	"encoding/json"
	"os"
	"slices"
	"strings"
	"testing"

	"github.com/emend/emend/internal/jsonvalue"
	"github.com/emend/emend/internal/shareddata"
	"github.com/emend/emend/repair"
	"github.com/emend/emend/repair/check"
)

type realFile struct {
	File      string
	Pages     int
	TextLayer bool     `json:"text_layer"`
	NotInText []string `json:"not_in_text"`
	Truth     map[string]any
	data      []byte
}

func realPDFs(t testing.TB) (files []realFile) {
	for _, f := range shareddata.Rows[realFile](t, "data/documents/truth.jsonl") {
		if !strings.HasSuffix(f.File, ".pdf") {
			continue
		}
		var err error
		if f.data, err = os.ReadFile(shareddata.Path(t, "data/documents/"+f.File)); err != nil {
			t.Fatal(err)
		}
		files = append(files, f)
	}
	return files
}

// trueValues lists a truth's names, dates and amounts as JSON. Currencies are printed as signs, and so left out.
func trueValues(key string, truth any, absent []string) (values []string) {
	switch v := truth.(type) {
	case map[string]any:
		for key, inner := range v {
			values = append(values, trueValues(key, inner, absent)...)
		}
	case []any:
		for _, inner := range v {
			values = append(values, trueValues(key, inner, absent)...)
		}
	case string:
		quoted, _ := json.Marshal(v)
		switch {
		case key == "currency", slices.Contains(absent, key), slices.Contains(absent, v):
		case slices.Contains([]string{"total", "net", "tax", "amount", "quantity"}, key):
			values = append(values, v)
		default:
			values = append(values, string(quoted))
		}
	}
	return values
}

func grounds(t *testing.T, text, value string) bool {
	compact, data, err := jsonvalue.Parse(value)
	if err != nil {
		t.Fatal(err)
	}
	subject := &repair.Subject{Input: repair.Input{Text: text}, Output: repair.Value{JSON: compact, Data: data}}
	found, err := check.Grounded{{}}.Check(t.Context(), subject)
	return err == nil && len(found.Evidence) == 1
}

func TestTrueValuesOfRealPDFsGround(t *testing.T) {
	count := 0
	for _, f := range realPDFs(t) {
		d := read(t, f.File, f.data)
		if len(d.Pages) != f.Pages {
			t.Errorf("%s: %d pages, want %d", f.File, len(d.Pages), f.Pages)
		}
		for _, page := range d.Pages {
			if page.Picture == f.TextLayer {
				t.Errorf("%s: page %d is a picture: %t", f.File, page.Number, page.Picture)
			}
		}
		if !f.TextLayer {
			continue
		}
		for _, value := range trueValues("", f.Truth, f.NotInText) {
			count++
			isCredit := strings.Contains(f.File, "avoir") && value[0] != '"' // its page shows amounts as negative
			if !grounds(t, d.Text, value) && (!isCredit || !grounds(t, d.Text, "-"+value)) {
				t.Errorf("%s: %s does not ground", f.File, value)
			}
		}
	}
	t.Logf("%d values", count)
}

func BenchmarkRealPDFs(b *testing.B) {
	files := slices.DeleteFunc(realPDFs(b), func(f realFile) bool { return !f.TextLayer })
	read(b, "a.pdf", files[0].data)
	pages := 0
	for b.Loop() {
		for _, f := range files {
			pages += len(read(b, f.File, f.data).Pages)
		}
	}
	b.ReportMetric(float64(pages)/b.Elapsed().Seconds(), "pages/s")
}
