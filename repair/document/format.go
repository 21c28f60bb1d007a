package document

import (
	"bytes"
	"context"
	"path"
	"slices"
	"strings"
)

// A format reads one kind of file.
type format struct {
	read   func(ctx context.Context, data []byte, r *reader) error
	render func(ctx context.Context, s *source, number int) (Image, error) // nil if it has no pictures
}

// HeadBytes is how much of a file's start [IsDocument] looks at.
const HeadBytes = 1024

var extensions = []string{
	".pdf", ".jpg", ".jpeg", ".png", ".webp", ".tif", ".tiff", ".eml", ".docx", ".xlsx", ".html", ".htm",
}

// IsDocument reports whether a file is for [Read], rather than plain text that can be used as it is.
// It is also true of binary formats that Read knows only to refuse by name. The head is the
// file's first [HeadBytes], or more.
func IsDocument(name string, head []byte) bool {
	return slices.Contains(extensions, strings.ToLower(path.Ext(name))) || bytes.HasPrefix(head, []byte("%PDF-"))
}

func detect(file File) (*format, error) {
	if len(file.Data) == 0 {
		return nil, refuse(Broken, "the file is empty")
	}
	if IsDocument(file.Name, file.Data) {
		return nil, refuse(Unknown, "not a format that can be read")
	}
	return &format{read: readText}, nil
}
