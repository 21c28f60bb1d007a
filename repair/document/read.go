package document

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"strings"
)

// Options tune [Read] and [Render]. The zero value is ready to use.
type Options struct {
	// MaxPages caps the pages of all files together. Zero means 2,000.
	MaxPages int

	// MaxTextBytes caps the text of all files together. Zero means 32 MiB.
	MaxTextBytes int

	// Side is the size of rendered pages: they have at most the pixels of a 3:4 page
	// whose longer side this is, and no side above twice it. Zero means 1,568.
	Side int
}

func (o Options) withDefaults() Options {
	o.MaxPages = cmp.Or(o.MaxPages, 2000)
	o.MaxTextBytes = cmp.Or(o.MaxTextBytes, 32<<20)
	o.Side = cmp.Or(o.Side, 1568)
	return o
}

// MaxFileBytes is the size of the largest file that is read.
const MaxFileBytes = 64 << 20

// A source is a file that holds no others.
type source struct {
	File
	format *format
	side   int
}

// Read makes one document of the files. A fault of a file is an [*Error]. Any other error,
// such as the context's, says nothing about the files.
func Read(ctx context.Context, files []File, options Options) (*Document, error) {
	r := &reader{options: options.withDefaults()}
	found, err := unpack(files, r.options)
	if err != nil {
		return nil, err
	}
	for _, s := range found.sources {
		if err := ctx.Err(); err != nil {
			return nil, err
		}
		r.source, r.number = s, 0
		if err := s.format.read(ctx, s.Data, r); err != nil {
			return nil, inFile(s.Name, err)
		}
	}
	return &Document{Text: join(r.pages, r.texts), Pages: r.pages, Omitted: found.omitted}, nil
}

// inFile names the file in an [Error] that names none yet.
func inFile(name string, err error) error {
	if e, ok := errors.AsType[*Error](err); ok && e.File == "" {
		return &Error{File: name, Cause: e.Cause, Detail: e.Detail}
	}
	return err
}

// A reader collects the pages that the formats find, within the limits.
type reader struct {
	options   Options
	source    *source // being read
	number    int     // of its last page
	pages     []Page
	texts     []string
	textBytes int
}

// add appends a page of the file being read.
func (r *reader) add(page Page, text string) error {
	if err := r.expect(1, len(text)); err != nil {
		return err
	}
	r.number++
	r.textBytes += len(text)
	page.File, page.Number, page.source = r.source.Name, r.number, r.source
	r.pages = append(r.pages, page)
	r.texts = append(r.texts, text)
	return nil
}

// expect fails if so many more pages or bytes of text would pass a limit.
func (r *reader) expect(pages, textBytes int) error {
	if len(r.pages)+pages > r.options.MaxPages {
		return refuse(TooLarge, "more than %d pages", r.options.MaxPages)
	}
	if r.textBytes+textBytes > r.options.MaxTextBytes {
		return refuse(TooLarge, "more than %d bytes of text", r.options.MaxTextBytes)
	}
	return nil
}

// An unpacker lists the files that hold no others, each under a name of its own.
type unpacker struct {
	options Options
	sources []*source
	omitted []string
	names   map[string]int // how often each was asked for
}

func unpack(files []File, options Options) (*unpacker, error) {
	u := &unpacker{options: options, names: map[string]int{}}
	for _, file := range files {
		file.Name = u.unique(file.Name)
		if err := u.add(file); err != nil {
			return nil, inFile(file.Name, err)
		}
	}
	return u, nil
}

func (u *unpacker) add(file File) error {
	if len(file.Data) > MaxFileBytes {
		return refuse(TooLarge, "larger than %d MiB", MaxFileBytes>>20)
	}
	f, err := detect(file)
	if err != nil {
		return err
	}
	u.sources = append(u.sources, &source{File: file, format: f, side: u.options.Side})
	return nil
}

// unique makes a name one line, and numbers it if it is taken.
func (u *unpacker) unique(name string) string {
	name = cmp.Or(strings.Join(strings.Fields(tidy(name)), " "), "file")
	u.names[name]++
	if n := u.names[name]; n > 1 {
		return u.unique(fmt.Sprintf("%s (%d)", name, n))
	}
	return name
}
