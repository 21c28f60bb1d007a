package document

import (
	"bytes"
	"context"
	"path"
	"slices"
	"strings"
	"unicode/utf8"
)

// A format reads one kind of file.
type format struct {
	read   func(ctx context.Context, f *fileReader) error
	render func(ctx context.Context, s *source, number int) (Image, error) // nil if it has no pictures
}

// HeadBytes is how much of a file's start [IsDocument] looks at.
const HeadBytes = 1024

// IsDocument reports whether a file is for [Read], rather than plain text that can be used as it is.
// It is also true of binary formats that Read knows only to refuse by name. The head is the
// file's first [HeadBytes], or more.
func IsDocument(name string, head []byte) bool {
	_, ok := recognise(name, head)
	return ok
}

func detect(file File) format {
	if len(file.Data) == 0 {
		return refused(Broken, "the file is empty")
	}
	if known, ok := recognise(file.Name, file.Data); ok {
		return known
	}
	return format{read: readText}
}

// recognise trusts a file's bytes before its name.
func recognise(name string, head []byte) (format, bool) {
	head = head[:min(len(head), HeadBytes)]
	extension := strings.ToLower(path.Ext(name))
	switch {
	case startsWith(head, "%PDF-"), extension == ".pdf" && bytes.Contains(head, []byte("%PDF-")):
		return format{readPDF, renderPDF}, true
	case codecOf(head) != nil:
		return format{readImage, renderImage}, true
	case startsWith(head, "PK\x03\x04"):
		return format{read: readOffice}, true
	case startsWith(head, "\xd0\xcf\x11\xe0"):
		return format{read: refuseCompoundFile}, true
	}
	if advice := unsupported(head); advice != "" {
		return refused(Unknown, advice), true
	}
	switch extension {
	case ".pdf", ".jpg", ".jpeg", ".png", ".webp", ".tif", ".tiff", ".docx", ".xlsx":
		return refused(Broken, "its content is not that of a "+extension+" file"), true
	case ".txt", ".text", ".md", ".csv", ".tsv", ".json", ".jsonl", ".log":
		return format{}, false
	case ".eml", ".mht", ".mhtml":
		return format{read: readMail}, true
	case ".html", ".htm", ".xhtml":
		return format{read: readHTML}, true
	}
	start := bytes.ToLower(bytes.TrimLeft(head, "\uFEFF \t\r\n"))
	switch {
	case startsWith(start, "<!doctype html", "<html"):
		return format{read: readHTML}, true
	case looksLikeMail(start):
		return format{read: readMail}, true
	}
	return format{}, false
}

// unsupported names the formats that people mistake for one that is read, and those that could pass for text.
func unsupported(head []byte) string {
	isMedia := len(head) > 12 && head[0] == 0 && string(head[4:8]) == "ftyp"
	isBitmap := startsWith(head, "BM") && bytes.Contains(head[:min(len(head), 10)], []byte{0, 0, 0, 0})
	switch {
	case isMedia && startsWith(head[8:], "hei", "mif1", "avif"):
		return "HEIC and AVIF images are not read: save it as JPEG"
	case isMedia:
		return "video and audio are not read"
	case isBitmap, startsWith(head, "GIF87a", "GIF89a", "II+\x00", "MM\x00+"):
		return "GIF, BMP and BigTIFF images are not read: save it as PNG"
	case startsWith(head, `{\rtf`, "%!PS"):
		return "RTF and PostScript are not read: save it as PDF"
	case startsWith(head, "\x1f\x8b", "7z\xbc\xaf", "Rar!\x1a"):
		return archiveAdvice
	case startsWith(head, "\x78\x9f\x3e\x22"):
		return "Outlook's winmail.dat is not read: have the mail sent as HTML or plain text"
	}
	return ""
}

const archiveAdvice = "archives are not read: unpack it"

func startsWith(data []byte, prefixes ...string) bool {
	return slices.ContainsFunc(prefixes, func(prefix string) bool { return bytes.HasPrefix(data, []byte(prefix)) })
}

func refused(cause Cause, detail string) format {
	return format{read: func(context.Context, *fileReader) error { return refuse(cause, "%s", detail) }}
}

// littleText is the number of characters below which a page or file may be there for its pictures.
const littleText = 300

func hasLittleText(text string) bool { return utf8.RuneCountInString(text) < littleText }
