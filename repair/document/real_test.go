package document_test

import (
	"encoding/json"
	"os"
	"path"
	"slices"
	"strconv"
	"strings"
	"testing"
	"time"

	"github.com/emend/emend/internal/jsonvalue"
	"github.com/emend/emend/internal/shareddata"
	"github.com/emend/emend/repair"
	"github.com/emend/emend/repair/check"
	"github.com/emend/emend/repair/document"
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

// trueValues lists a truth's names, dates and amounts, each as the JSON of the ways that it may be printed.
// Currencies are left out, since pages print their signs.
func (f realFile) trueValues(pointer string, truth any) (values [][]string) {
	switch v := truth.(type) {
	case map[string]any:
		for key, inner := range v {
			values = append(values, f.trueValues(pointer+"/"+key, inner)...)
		}
	case []any:
		for i, inner := range v {
			values = append(values, f.trueValues(pointer+"/"+strconv.Itoa(i), inner)...)
		}
	case string:
		key := path.Base(pointer)
		isAmount := slices.Contains([]string{"total", "net", "tax", "amount", "quantity"}, key)
		switch {
		case key == "currency", slices.Contains(f.NotInText, pointer):
		case isAmount && strings.Contains(f.File, "avoir"): // a credit note
			return [][]string{{v, "-" + v}}
		case isAmount:
			return [][]string{{v}}
		default:
			return [][]string{spellings(v)}
		}
	}
	return values
}

// spellings gives a date in the usual ways, since grounding compares strings as they are printed.
func spellings(value string) []string {
	quoted, _ := json.Marshal(value)
	all := []string{string(quoted)}
	if date, err := time.Parse(time.DateOnly, value); err == nil {
		for _, layout := range []string{"02/01/2006", "01/02/2006", "02.01.2006", "2-1-2006", "2 January 2006", "January 2, 2006"} {
			all = append(all, strconv.Quote(date.Format(layout)))
		}
	}
	return all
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
		for _, value := range f.trueValues("", f.Truth) {
			count++
			if !slices.ContainsFunc(value, func(printed string) bool { return grounds(t, d.Text, printed) }) {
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
	report := document.ReportPages(b)
	for b.Loop() {
		for _, f := range files {
			pages += len(read(b, f.File, f.data).Pages)
		}
	}
	report(pages)
}
