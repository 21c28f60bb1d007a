package document_test

import (
	"encoding/base64"
	"fmt"
	"slices"
	"strings"
	"testing"

	"github.com/emend/emend/repair/document"
	made "github.com/emend/emend/repair/document/documenttest"
)

func multipart(kind string, parts ...string) string {
	return fmt.Sprintf("Content-Type: multipart/%s; boundary=%[1]s\n\n--%[1]s\n%s\n--%[1]s--\n",
		kind, strings.Join(parts, "\n--"+kind+"\n"))
}

func inline(name, mediaType string, data []byte) string {
	return fmt.Sprintf("Content-Type: %s; name=%q\nContent-Transfer-Encoding: base64\n\n%s",
		mediaType, name, base64.StdEncoding.EncodeToString(data))
}

func attached(name, mediaType string, data []byte) string {
	return "Content-Disposition: attachment\n" + inline(name, mediaType, data)
}

func TestMail(t *testing.T) {
	body := multipart("alternative", "\nOpen this in a browser.", multipart("related",
		"Content-Type: text/html; charset=iso-8859-15\nContent-Transfer-Encoding: quoted-printable\n\n"+
			"<table><tr><td>2<td>3.50 =A4</table>",
		inline("logo.png", "image/png", pngOf(corners(200, 60)))))
	forwarded := "Content-Type: message/rfc822\n\nSubject: Order\nContent-Type: text/plain; charset=us-ascii\n\ncaf\xe9"
	mail := "From: billing@example.com\nX-Spam: no\nSubject: =?windows-1252?Q?Geb=FChr?=\n" + multipart("signed",
		multipart("mixed", body,
			attached("=?utf-8?Q?M=C3=A4rz.pdf?=", "application/octet-stream", made.TextPDF("Total 7.00")),
			attached("list.csv", "text/csv; charset=windows-1251", []byte("\xe4\xe0")),
			inline("photo.png", "image/png", pngOf(corners(600, 800))),
			forwarded),
		attached("smime.p7s", "application/pkcs7-signature", []byte{0x30, 0, 1}))
	for _, saved := range []string{mail, strings.ReplaceAll(mail, "\n", "\r\n"), "\uFEFF" + mail} {
		d := read(t, "a.eml", saved)
		wantText(t, d, "=== a.eml ===\nFrom: billing@example.com\nSubject: Gebühr\n\n2\t3.50 €\f"+
			"=== a.eml/März.pdf ===\nTotal 7.00\f=== a.eml/list.csv ===\nда\f=== a.eml/photo.png ===\n\f"+
			"=== a.eml/attachment 1 ===\nSubject: Order\n\ncafé")
		if want := []string{"a.eml/logo.png", "a.eml/smime.p7s"}; !slices.Equal(d.Omitted, want) || !d.Pages[3].Picture {
			t.Errorf("omitted %q, want %q; photo %+v", d.Omitted, want, d.Pages[3])
		}
	}
	if _, err := document.Render(t.Context(), one("a.eml", mail), "a.eml/photo.png", 1, document.Options{}); err != nil {
		t.Error(err)
	}
}

func TestMailNamesWhatItCannotRead(t *testing.T) {
	mail := multipart("mixed", "\nSee inside.", attached("data.bin", "text/plain", []byte{0, 1, 2}))
	_, err := document.Read(t.Context(), one("a.eml", mail), document.Options{})
	wantRefusal(t, err, "a.eml/data.bin", document.Unknown, "")

	nested := strings.Repeat("Content-Type: message/rfc822\n\n", 20) + "Subject: a\n\nb"
	_, err = document.Read(t.Context(), one("a.eml", nested), document.Options{})
	wantRefusal(t, err, "a.eml"+strings.Repeat("/attachment 1", 9), document.TooLarge, "deep")
}

func TestMailWhoseLinesEndInAReturnAlone(t *testing.T) {
	wantText(t, read(t, "a.eml", []byte("Subject: May\rFrom: a@example.com\r\rTotal 5\r")),
		"From: a@example.com\nSubject: May\n\nTotal 5")
}
