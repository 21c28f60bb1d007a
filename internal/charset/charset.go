// Package charset decodes text files without guessing: they are in UTF-8, unless a byte order mark
// or the caller names another encoding.
package charset

import (
	"io"
	"unicode/utf8"

	"golang.org/x/text/encoding"
	"golang.org/x/text/encoding/unicode"
	"golang.org/x/text/runes"
	"golang.org/x/text/transform"
)

// NewReader decodes r to UTF-8. [encoding.Nop] passes bytes on as they are, valid or not.
// With any other, what the encoding does not have becomes a NUL, for the caller to refuse.
func NewReader(r io.Reader, e encoding.Encoding) io.Reader {
	var decoder transform.Transformer = e.NewDecoder()
	if e != encoding.Nop {
		decoder = transform.Chain(decoder, runes.Map(nulForInvalid))
	}
	return transform.NewReader(r, unicode.BOMOverride(decoder))
}

func nulForInvalid(r rune) rune {
	if r == utf8.RuneError {
		return 0
	}
	return r
}
