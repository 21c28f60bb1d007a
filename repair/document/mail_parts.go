package document

import (
	"bytes"
	"cmp"
	"io"
	"mime"
	"slices"
	"strings"

	"github.com/emersion/go-message"
	"golang.org/x/net/html/charset"
	"golang.org/x/text/encoding"
	"golang.org/x/text/encoding/charmap"
	"golang.org/x/text/encoding/htmlindex"
)

const (
	maxMailParts   = 1000
	maxMailNesting = 16
)

// A mailPart is a mail or a part of one, without its transfer encoding.
type mailPart struct {
	header      message.Header
	mediaType   string
	params      map[string]string
	disposition string
	name        string
	charset     string // of data, if that is not yet UTF-8
	data        []byte
	parts       []*mailPart
}

func parseMail(data []byte) (*mailPart, error) {
	data = bytes.TrimLeft(data, "\uFEFF\r\n")
	if !bytes.Contains(data, []byte("\n")) { // or else all of it would be one header
		data = bytes.ReplaceAll(data, []byte("\r"), []byte("\n"))
	}
	if startsWith(data, "From ") { // the line that a mailbox puts before each mail
		_, data, _ = bytes.Cut(data, []byte("\n"))
	}
	entity, err := message.Read(bytes.NewReader(data))
	count := 0
	root, err := parsePart(entity, err, 0, &count)
	if err == nil && root.header.Len() == 0 {
		return nil, damaged("mail")
	}
	return root, err
}

// parsePart takes an entity with the error that came with it.
func parsePart(entity *message.Entity, opened error, depth int, count *int) (*mailPart, error) {
	if opened != nil && !message.IsUnknownCharset(opened) {
		return nil, damaged("mail")
	}
	*count++
	if *count > maxMailParts || depth > maxMailNesting {
		return nil, refuse(TooLarge, "a mail of more than %d parts, or %d levels of them", maxMailParts, maxMailNesting)
	}
	p := describePart(entity.Header)
	if opened != nil {
		p.charset = p.params["charset"]
	}
	parts := entity.MultipartReader()
	if parts == nil {
		var err error
		if p.data, err = io.ReadAll(entity.Body); err != nil {
			return nil, damaged("mail")
		}
		return p, nil
	}
	for {
		entity, err := parts.NextPart()
		if err == io.EOF { //nolint:errorlint // a wrapped EOF means that the mail is cut off
			return p, nil
		}
		part, err := parsePart(entity, err, depth+1, count)
		if err != nil {
			return nil, err
		}
		p.parts = append(p.parts, part)
	}
}

func describePart(header message.Header) *mailPart {
	p := &mailPart{header: header}
	p.mediaType, p.params = parseField(cmp.Or(header.Get("Content-Type"), "text/plain"))
	disposition, params := parseField(header.Get("Content-Disposition"))
	p.disposition = disposition
	p.name = decodeHeader(cmp.Or(params["filename"], p.params["name"]))
	return p
}

// parseField keeps the value of a field whose parameters are malformed.
func parseField(field string) (string, map[string]string) {
	value, _, _ := strings.Cut(field, ";")
	_, params, _ := mime.ParseMediaType(field)
	return strings.ToLower(strings.TrimSpace(value)), params
}

func decodeHeader(value string) string {
	decoder := mime.WordDecoder{CharsetReader: charset.NewReaderLabel}
	if decoded, err := decoder.DecodeHeader(value); err == nil {
		value = decoded
	}
	return oneLine(value)
}

// text decodes by the stated charset. What states none and is no UTF-8 is Windows-1252, as in mail programs.
func (p *mailPart) text() (string, error) {
	if p.charset != "" {
		stated, err := htmlindex.Get(p.charset)
		if err != nil {
			return "", refuse(Unknown, "the mail's character set is unknown")
		}
		return decodeText(p.data, stated)
	}
	text, err := decodeText(p.data, encoding.Nop)
	if err != nil && !strings.EqualFold(p.params["charset"], "utf-8") {
		return decodeText(p.data, charmap.Windows1252)
	}
	return text, err
}

func (p *mailPart) isMultipart() bool {
	return strings.HasPrefix(p.mediaType, "multipart/") && p.data == nil
}

func (p *mailPart) isBody() bool {
	return (p.mediaType == "text/plain" || p.mediaType == "text/html") && p.disposition != "attachment" && p.name == ""
}

func (p *mailPart) isEncrypted() bool {
	return p.mediaType == "multipart/encrypted" || strings.HasSuffix(p.mediaType, "pkcs7-mime")
}

// isSignature is also true of the other parts that only programs read.
func (p *mailPart) isSignature() bool {
	return strings.HasSuffix(p.mediaType, "-signature") ||
		slices.Contains([]string{"application/pgp-keys", "application/applefile"}, p.mediaType)
}

func (p *mailPart) isInlinePicture(related bool) bool {
	isPicture := strings.HasPrefix(p.mediaType, "image/") || codecOf(p.data) != nil
	return isPicture && !startsWith(p.data, "%PDF-") && (related || p.disposition != "attachment")
}
