// Package office opens the zip archives of XML parts that Word and Excel files are, within limits.
package office

import (
	"archive/zip"
	"encoding/xml"
	"errors"
	"fmt"
	"io"
	"maps"
	"path"
	"slices"
	"strings"

	"golang.org/x/text/encoding"

	"github.com/emend/emend/internal/charset"
)

// An archive may unpack to smallBytes in any case, and to maxBytes if that is at most maxRatio times its size.
const (
	smallBytes = 32 << 20
	maxBytes   = 1 << 30
	maxRatio   = 100
	maxDepth   = 256
)

// The package's errors quote nothing of a file.
var (
	ErrDamaged  = errors.New("the file is damaged or cut off")
	ErrTooLarge = errors.New("the file unpacks to too much")
)

// An Archive is an open file.
type Archive struct {
	parts map[string]*zip.File // by name in lower case
}

// Open reads the list of parts, and refuses an archive that would unpack to too much.
func Open(r io.ReaderAt, size int64) (*Archive, error) {
	files, err := zip.NewReader(r, size)
	if err != nil && !errors.Is(err, zip.ErrInsecurePath) {
		return nil, ErrDamaged
	}
	limit := uint64(min(max(smallBytes, maxRatio*size), maxBytes))
	left := limit
	a := &Archive{parts: map[string]*zip.File{}}
	for _, f := range files.File {
		// archive/zip fails on a part that is longer than it says.
		if f.UncompressedSize64 > left {
			return nil, fmt.Errorf("%w: more than %d MiB", ErrTooLarge, limit>>20)
		}
		left -= f.UncompressedSize64
		a.parts[strings.ToLower(strings.ReplaceAll(f.Name, `\`, "/"))] = f
	}
	return a, nil
}

// A Relation leads from one part to another.
type Relation struct {
	ID   string
	Kind string // the last word of its type, such as "worksheet"
	Part string
}

// Relations lists the parts that a part refers to. Those of "" are the archive's own.
func (a *Archive) Relations(part string) ([]Relation, error) {
	folder, base := path.Split(part)
	name := folder + "_rels/" + base + ".rels"
	if a.parts[strings.ToLower(name)] == nil {
		return nil, nil
	}
	var relations []Relation
	err := a.Walk(name, func(e *Element) error {
		if e.Name != "Relationship" || e.Attr("TargetMode") == "External" {
			return nil
		}
		target, isAbsolute := strings.CutPrefix(e.Attr("Target"), "/")
		if !isAbsolute {
			target = path.Join(folder, target)
		}
		relations = append(relations, Relation{ID: e.Attr("Id"), Kind: path.Base(e.Attr("Type")), Part: target})
		return nil
	})
	return relations, err
}

// Main returns the name of the part that the others belong to, or "" if this is some other zip archive.
func (a *Archive) Main() string {
	relations, _ := a.Relations("")
	for _, r := range relations {
		if r.Kind == "officeDocument" {
			return r.Part
		}
	}
	return ""
}

// Under returns the names of the parts in a folder, sorted.
func (a *Archive) Under(folder string) []string {
	names := slices.Sorted(maps.Keys(a.parts))
	return slices.DeleteFunc(names, func(name string) bool {
		return !strings.HasPrefix(name, folder) || strings.HasSuffix(name, "/")
	})
}

// Bytes returns a part, unless it is longer than limit.
func (a *Archive) Bytes(part string, limit int) ([]byte, error) {
	r, err := a.open(part)
	if err != nil {
		return nil, err
	}
	defer r.Close()
	data, err := io.ReadAll(io.LimitReader(r, int64(limit)+1))
	if err != nil {
		return nil, ErrDamaged
	}
	if len(data) > limit {
		return nil, fmt.Errorf("%w: a part of more than %d MiB", ErrTooLarge, limit>>20)
	}
	return data, nil
}

func (a *Archive) open(part string) (io.ReadCloser, error) {
	f := a.parts[strings.ToLower(part)]
	if f == nil {
		return nil, ErrDamaged
	}
	r, err := f.Open()
	if err != nil {
		return nil, ErrDamaged
	}
	return r, nil
}

// Walk is [Element.Walk] for a whole part.
func (a *Archive) Walk(part string, visit func(*Element) error) error {
	r, err := a.open(part)
	if err != nil {
		return err
	}
	defer r.Close()
	decoder := xml.NewDecoder(charset.NewReader(r, encoding.Nop))
	decoder.CharsetReader = func(_ string, decoded io.Reader) (io.Reader, error) { return decoded, nil }
	return (&Element{decoder: decoder}).Walk(visit)
}

// An Element is an XML element whose start has just been read.
type Element struct {
	Name string // without its namespace

	attrs   []xml.Attr
	decoder *xml.Decoder
	depth   int
	ended   bool
}

// Attr returns the value of an attribute in any namespace, or "".
func (e *Element) Attr(name string) string {
	for _, a := range e.attrs {
		if a.Name.Local == name {
			return a.Value
		}
	}
	return ""
}

// Walk visits the elements inside e in order. It goes into each, unless visit has called one of its
// Walk, Text and Skip.
func (e *Element) Walk(visit func(*Element) error) error { return e.read(visit, nil) }

// Skip passes over what is inside e.
func (e *Element) Skip() error { return e.read(ignore, nil) }

// Text returns the text directly inside e.
func (e *Element) Text() (string, error) {
	var text strings.Builder
	err := e.read(ignore, &text)
	return text.String(), err
}

func ignore(*Element) error { return nil }

func (e *Element) read(visit func(*Element) error, text *strings.Builder) error {
	if e.depth > maxDepth {
		return fmt.Errorf("%w: XML nested more than %d deep", ErrTooLarge, maxDepth)
	}
	for !e.ended {
		token, err := e.decoder.Token()
		if errors.Is(err, io.EOF) && e.depth == 0 {
			return nil
		}
		if err != nil {
			return ErrDamaged
		}
		switch t := token.(type) {
		case xml.StartElement:
			child := &Element{Name: t.Name.Local, attrs: t.Attr, decoder: e.decoder, depth: e.depth + 1}
			if err := visit(child); err != nil {
				return err
			}
			if err := child.Walk(visit); err != nil {
				return err
			}
		case xml.CharData:
			if text != nil {
				text.Write(t)
			}
		case xml.EndElement:
			e.ended = true
		}
	}
	return nil
}
