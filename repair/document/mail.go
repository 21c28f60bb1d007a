package document

import (
	"bytes"
	"cmp"
	"context"
	"fmt"
	"slices"
	"strings"
)

// looksLikeMail takes the start of a file in lower case.
func looksLikeMail(start []byte) bool {
	isField := func(name string) bool {
		return startsWith(start, name+": ") || bytes.Contains(start, []byte("\n"+name+": "))
	}
	opensAsMail := startsWith(start, "from: ", "to: ", "date: ", "subject: ", "message-id: ", "mime-version: ",
		"received: ", "return-path: ", "delivered-to: ", "content-type: ", "x-")
	return opensAsMail && slices.ContainsFunc([]string{"mime-version", "received"}, isField)
}

// readMail makes a page of the main headers and the body, and attaches the rest.
func readMail(ctx context.Context, f *fileReader) error {
	root, err := parseMail(f.Data)
	if err != nil {
		return err
	}
	m := &mailWriter{file: f}
	for _, name := range []string{"From", "To", "Cc", "Reply-To", "Date", "Subject"} {
		if value := decodeHeader(root.header.Get(name)); value != "" {
			m.out.write(name + ": " + value + "\n")
		}
	}
	if err := m.write(ctx, root, false); err != nil {
		return err
	}
	return f.add(Page{}, m.out.String())
}

type mailWriter struct {
	file    *fileReader
	out     flow
	unnamed int
}

// write takes a part, and whether it is among those that an HTML body refers to.
func (m *mailWriter) write(ctx context.Context, p *mailPart, related bool) error {
	switch {
	case p.isEncrypted():
		return refuse(Locked, "the mail is encrypted, or wrapped in its signature")
	case p.mediaType == "multipart/alternative":
		return m.writeAll(ctx, withOneBody(ctx, p.parts), related)
	case p.isMultipart():
		return m.writeAll(ctx, p.parts, p.mediaType == "multipart/related")
	case p.isBody():
		return m.writeBody(ctx, p)
	case p.isSignature(), len(p.data) == 0 && p.name == "":
		m.file.omit(m.nameOf(p))
	case p.isInlinePicture(related) && isDecoration(p.data), related && p.mediaType == "text/css":
		m.file.omit(m.nameOf(p))
	default:
		return m.attach(p)
	}
	return nil
}

func (m *mailWriter) writeAll(ctx context.Context, parts []*mailPart, related bool) error {
	for _, p := range parts {
		if err := m.write(ctx, p, related); err != nil {
			return err
		}
	}
	return nil
}

// withOneBody keeps the last form of a body that shows anything, as a mail program does.
// The plain form often only says to look at the other.
func withOneBody(ctx context.Context, alternatives []*mailPart) []*mailPart {
	var kept []*mailPart
	found := false
	for _, p := range slices.Backward(alternatives) {
		switch {
		case !p.isBody() && !p.isMultipart():
			kept = append(kept, p)
		case !found && !p.isBlank(ctx):
			kept = append(kept, p)
			found = true
		}
	}
	slices.Reverse(kept)
	return kept
}

func (p *mailPart) isBlank(ctx context.Context) bool {
	if p.isMultipart() {
		return len(p.parts) == 0
	}
	text, pictures, err := p.visibleText(ctx)
	return err == nil && strings.TrimSpace(text) == "" && len(pictures) == 0
}

func (p *mailPart) visibleText(ctx context.Context) (string, []File, error) {
	text, err := p.text()
	if err != nil {
		return "", nil, err
	}
	if p.mediaType == "text/html" {
		return visibleText(ctx, text)
	}
	text = tidy(text)
	if strings.EqualFold(p.params["format"], "flowed") && strings.EqualFold(p.params["delsp"], "yes") {
		text = strings.ReplaceAll(text, " \n", "") // these breaks may be inside a word
	}
	return text, nil, nil
}

func (m *mailWriter) writeBody(ctx context.Context, p *mailPart) error {
	text, pictures, err := p.visibleText(ctx)
	if err != nil {
		return err
	}
	m.out.endLines(2)
	m.out.write(text)
	return m.file.addPictures(text, pictures)
}

func (m *mailWriter) attach(p *mailPart) error {
	file := File{Name: m.nameOf(p), Data: p.data}
	// A text is converted by the charset that the mail states, unless it is a document with the wrong label.
	if strings.HasPrefix(p.mediaType, "text/") && !startsWith(p.data, "%PDF-") {
		if text, err := p.text(); err == nil {
			file.Data = []byte(text)
		}
	}
	switch p.mediaType {
	case "message/rfc822", "message/global":
		return m.file.attach(file, format{read: readMail})
	case "text/html":
		return m.file.attach(file, format{read: readHTML})
	}
	return m.file.attach(file, detect(file))
}

func (m *mailWriter) nameOf(p *mailPart) string {
	if p.name == "" {
		m.unnamed++
	}
	return cmp.Or(p.name, fmt.Sprintf("attachment %d", m.unnamed))
}
