package document

import (
	"bytes"
	"context"
	"io"
	"strings"
	"unicode"
	"unicode/utf8"

	"golang.org/x/text/encoding"

	"github.com/emend/emend/internal/charset"
)

// readText reads plain text, whose form feeds are its page breaks.
func readText(_ context.Context, f *fileReader) error {
	text, err := decodeText(f.Data, encoding.Nop)
	if err != nil {
		return err
	}
	for page := range strings.SplitSeq(strings.TrimSuffix(text, PageBreak), PageBreak) {
		if err := f.add(Page{}, tidy(page)); err != nil {
			return err
		}
	}
	return nil
}

// decodeText refuses bytes that are not text in the encoding, or in the one that their byte order mark names.
func decodeText(data []byte, e encoding.Encoding) (string, error) {
	text, err := io.ReadAll(charset.NewReader(bytes.NewReader(data), e))
	if err != nil || !utf8.Valid(text) || bytes.ContainsFunc(text, isBinary) {
		return "", refuse(Unknown, "neither a format that can be read nor valid text: if it is text, save it as UTF-8")
	}
	return string(text), nil
}

// isBinary is true of the control characters that neither editors nor terminals put into text.
func isBinary(r rune) bool { return r < '\a' || (r > '\r' && r < 0x1a) }

// tidy gives text LF line ends, and takes out what cannot be shown. It leaves no [PageBreak].
func tidy(text string) string {
	return strings.Map(func(r rune) rune {
		switch {
		case r == '\n', r == '\r', r == '\f', r == '\v', r == '\u0085':
			return '\n'
		case r == '\t':
			return r
		case unicode.IsControl(r), r == '\uFEFF':
			return -1
		}
		return r
	}, strings.ReplaceAll(text, "\r\n", "\n"))
}
