package document_test

import (
	"errors"
	"math/rand/v2"
	"reflect"
	"slices"
	"strings"
	"testing"
	"unicode/utf8"

	"github.com/emend/emend/repair/document"
	made "github.com/emend/emend/repair/document/documenttest"
)

func one[T string | []byte](name string, data T) []document.File {
	return []document.File{{Name: name, Data: []byte(data)}}
}

func read[T string | []byte](t testing.TB, name string, data T) *document.Document {
	t.Helper()
	d, err := document.Read(t.Context(), one(name, data), document.Options{})
	if err != nil {
		t.Fatal(err)
	}
	return d
}

func wantText(t *testing.T, d *document.Document, want string) {
	t.Helper()
	if d.Text != want {
		t.Errorf("text:\n%q\nwant:\n%q", d.Text, want)
	}
}

func wantRefusal(t *testing.T, err error, file string, cause document.Cause, detail string) {
	t.Helper()
	e, ok := errors.AsType[*document.Error](err)
	if !ok || e.File != file || e.Cause != cause || !strings.Contains(e.Detail, detail) {
		t.Errorf("got %#v, want %s to be %s, with %q", err, file, cause, detail)
	}
}

func TestTextIsTheSameHoweverItWasSaved(t *testing.T) {
	for _, saved := range []string{"é\n1", "é\r\n1", "é\r1", "\uFEFFé\n1", "\xff\xfe\xe9\x00\r\x00\n\x001\x00", "\xfe\xff\x00\xe9\x00\n\x001"} {
		wantText(t, read(t, "a.txt", saved), "é\n1")
	}
}

func TestSeveralFilesAndTranscripts(t *testing.T) {
	files := slices.Concat(one("a\n.txt", "one\ftwo"), one("b", pngOf(corners(40, 20))), one("b", made.TextPDF("three")))
	d, err := document.Read(t.Context(), files, document.Options{})
	if err != nil {
		t.Fatal(err)
	}
	wantText(t, d, "=== a .txt ===\none\ftwo\f=== b ===\n\f=== b (2) ===\nthree")
	before, _ := d.Box(len(d.Text)-5, len(d.Text))

	d = d.WithTranscripts(map[int]string{2: "seen\fthere"})
	wantText(t, d, "=== a .txt ===\none\ftwo\f=== b ===\nseen\nthere\f=== b (2) ===\nthree")
	for word, want := range map[string]int{"one": 0, "two": 1, "there": 2, "three": 3, "=== b": -1, "\f": -1} {
		if got, ok := d.PageAt(strings.Index(d.Text, word)); ok != (want >= 0) || ok && got != want {
			t.Errorf("%q is on page %d, %t; want %d", word, got, ok, want)
		}
	}
	if after, ok := d.Box(len(d.Text)-5, len(d.Text)); !ok || after != before {
		t.Errorf("the box moved from %v to %v", before, after)
	}
	if _, err := d.Render(t.Context(), 0); !errors.Is(err, document.ErrNoImage) {
		t.Errorf("rendering text: %v", err)
	}
	alone, err := document.Render(t.Context(), files, "b (2)", 1, document.Options{})
	if same, _ := d.Render(t.Context(), 3); err != nil || !reflect.DeepEqual(alone, same) {
		t.Errorf("a page rendered alone differs: %v", err)
	}
}

func TestRefusals(t *testing.T) {
	pdf := string(made.TextPDF("one", "two"))
	locked := strings.Replace(pdf, "/Root", "/ID [(a) (a)] /Encrypt << /Filter /Standard /V 1 /R 2 /P -4 /O ("+
		strings.Repeat("o", 32)+") /U ("+strings.Repeat("u", 32)+") >> /Root", 1)
	picture := string(pngOf(corners(64, 64)))
	tests := []struct {
		name, data string
		cause      document.Cause
		detail     string
	}{
		{"empty.pdf", "", document.Broken, "empty"},
		{"login.pdf", "<html>Sign in</html>", document.Broken, "not that of a .pdf"},
		{"cut.pdf", pdf[:len(pdf)*2/3], document.Broken, "cut off"},
		{"hollow.pdf", "%PDF-1.4\n%%EOF", document.Broken, "damaged"},
		{"lost page.pdf", strings.Replace(pdf, "/Count 2", "/Count 3", 1), document.Broken, "page 3"},
		{"locked.pdf", locked, document.Locked, "password"},
		{"long.pdf", string(made.TextPDF(make([]string, 6)...)), document.TooLarge, "5 pages"},
		{"cut.png", picture[:len(picture)-30], document.Broken, "image"},
		{"vast.png", pngHeader(50_000, 50_000), document.TooLarge, "megapixels"},
		{"photo.jpg", "\x00\x00\x00\x18ftypheic\x00\x00\x00\x00", document.Unknown, "HEIC"},
		{"program", "\x7fELF\x02\x01\x01\x00", document.Unknown, "UTF-8"},
		{"latin.txt", "caf\xe9", document.Unknown, "UTF-8"},
		{"letter.doc", `{\rtf1 a}`, document.Unknown, "RTF"},
		{"long.txt", strings.Repeat("a", 1001), document.TooLarge, "1000 bytes"},
		{"files.zip", string(made.Zip(map[string]string{"a": "b"})), document.Unknown, "unpack"},
		{"cut.docx", string(made.Docx("")[:200]), document.Broken, "damaged"},
		{"torn.docx", string(made.Docx("<w:p>")), document.Broken, "damaged"},
		{"bomb.docx", string(made.Docx(strings.Repeat(" ", 33<<20))), document.TooLarge, "unpacks"},
		{"deep.docx", string(made.Docx(strings.Repeat("<w:p>", 300))), document.TooLarge, "nested"},
		{"locked.xlsx", "\xd0\xcf\x11\xe0" + strings.Join(strings.Split("EncryptedPackage", ""), "\x00"), document.Locked, "password"},
		{"old.xls", "\xd0\xcf\x11\xe0\xa1\xb1", document.Unknown, ".xlsx"},
		{"deep.html", strings.Repeat("<div>", 1000), document.TooLarge, "nested"},
		{"sealed.eml", "Content-Type: application/pkcs7-mime\n\nMIAG", document.Locked, "encrypted"},
		{"cut.eml", strings.TrimSuffix(multipart("mixed", "\nHello"), "--mixed--\n"), document.Broken, "mail"},
	}
	for _, tt := range tests {
		t.Run(tt.name, func(t *testing.T) {
			_, err := document.Read(t.Context(), one(tt.name, tt.data), document.Options{MaxPages: 5, MaxTextBytes: 1000})
			wantRefusal(t, err, tt.name, tt.cause, tt.detail)
		})
	}
}

func TestIsDocument(t *testing.T) {
	for _, tt := range []struct {
		name, head string
		want       bool
	}{
		{"scan", "%PDF-1.7", true}, {"scan.txt", "%PDF-1.7", true}, {"A.EML", "To: a", true},
		{"page", "\n<!DOCTYPE html>", true}, {"1701", "Received: by a\nFrom: b\n", true},
		{"notes", "It starts with %PDF-1.7", false}, {"a.txt", "<html>", false}, {"a", "From: me\nBMW", false},
	} {
		if got := document.IsDocument(tt.name, []byte(tt.head)); got != tt.want {
			t.Errorf("IsDocument(%q, %q) = %t", tt.name, tt.head, got)
		}
	}
}

func TestDamageGivesTextOrARefusal(t *testing.T) {
	samples := slices.Concat(
		one("a.pdf", made.PDF(made.Page{Texts: made.Lines(50, 50, "one 12\ntwo"), Fields: []made.Field{{Value: "a"}}})),
		one("a.tif", tiffOf(4, 8)), one("a.jpg", jpegOf(corners(16, 8), 6)), one("a.png", pngOf(corners(8, 8))),
		one("a.html", "<style>.a{display:none}</style><table><tr><td colspan=2>a<td class=a><ol><li>b</table>"),
		one("a.eml", multipart("mixed", "\nHello", attached("a.txt", "text/plain", []byte("more")))))
	random := rand.New(rand.NewPCG(1, 2))
	for i := range 600 {
		file := samples[i%len(samples)]
		file.Data = slices.Clone(file.Data)
		for range 3 {
			file.Data[random.IntN(len(file.Data))] = byte(random.Uint32())
		}
		d, err := document.Read(t.Context(), []document.File{file}, document.Options{})
		if _, refused := errors.AsType[*document.Error](err); refused {
			continue
		}
		if err != nil {
			t.Fatal(err)
		}
		if !utf8.ValidString(d.Text) || strings.Contains(d.Text, "\x00") || strings.Count(d.Text, "\f") != len(d.Pages)-1 {
			t.Fatalf("%d pages: %q", len(d.Pages), d.Text)
		}
	}
}
