package document

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"strings"
	"time"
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

const (
	maxDepth         = 8 // of files in files
	maxAttachedBytes = 4 * MaxFileBytes
	readTime         = 10 * time.Minute
)

// A source is a file whose pages can be rendered.
type source struct {
	File
	format format
	side   int
}

// Read makes one document of the files. A fault of a file is an [*Error]. Any other error,
// such as the context's, says nothing about the files.
func Read(ctx context.Context, files []File, options Options) (*Document, error) {
	r := newReader(options)
	if err := r.readAll(ctx, files); err != nil {
		return nil, err
	}
	return &Document{Text: join(r.pages, r.texts), Pages: r.pages, Omitted: r.omitted}, nil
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
	options  Options
	listOnly bool // sources are found, but not read

	pages   []Page
	texts   []string
	omitted []string
	sources []*source

	names         map[string]int // how often each was asked for
	textBytes     int
	attachedBytes int
}

func newReader(options Options) *reader {
	return &reader{options: options.withDefaults(), names: map[string]int{}}
}

func (r *reader) readAll(ctx context.Context, files []File) error {
	ctx, cancel := context.WithTimeoutCause(ctx, readTime, refuse(TooLarge, "not read within %v", readTime))
	defer cancel()
	for _, file := range files {
		file.Name = r.unique(file.Name)
		if err := r.read(ctx, file, detect(file), 0); err != nil {
			return err
		}
	}
	return nil
}

// read reads a file, and then the files in it.
func (r *reader) read(ctx context.Context, file File, as format, depth int) error {
	f := &fileReader{reader: r, File: file}
	if err := f.readPages(ctx, as, depth); err != nil {
		return inFile(file.Name, err)
	}
	for _, inner := range f.attached {
		inner.Name = r.unique(file.Name + "/" + inner.Name)
		if err := r.read(ctx, inner.File, inner.format, depth+1); err != nil {
			return err
		}
	}
	return nil
}

// unique makes a name one line, and numbers it if it is taken.
func (r *reader) unique(name string) string {
	name = cmp.Or(oneLine(name), "file")
	r.names[name]++
	if n := r.names[name]; n > 1 {
		return r.unique(fmt.Sprintf("%s (%d)", name, n))
	}
	return name
}

func oneLine(text string) string { return strings.Join(strings.Fields(tidy(text)), " ") }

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

// A fileReader is what a format reads one file from, and into.
type fileReader struct {
	*reader
	File

	source   *source
	number   int // of the last page
	attached []attachment
}

type attachment struct {
	File
	format format
}

func (f *fileReader) readPages(ctx context.Context, as format, depth int) error {
	switch {
	case ctx.Err() != nil:
		return context.Cause(ctx)
	case len(f.Data) > MaxFileBytes:
		return refuse(TooLarge, "larger than %d MiB", MaxFileBytes>>20)
	case depth > maxDepth:
		return refuse(TooLarge, "files inside files more than %d deep", maxDepth)
	}
	if as.render != nil {
		f.source = &source{File: f.File, format: as, side: f.options.Side}
		f.sources = append(f.sources, f.source)
		if f.listOnly {
			return nil
		}
	}
	return as.read(ctx, f)
}

// add appends a page.
func (f *fileReader) add(page Page, text string) error {
	if err := f.expect(1, len(text)); err != nil {
		return err
	}
	f.number++
	f.textBytes += len(text)
	page.File, page.Number, page.source = f.Name, f.number, f.source
	f.pages = append(f.pages, page)
	f.texts = append(f.texts, text)
	return nil
}

// attach notes a file inside this one, to be read after it.
func (f *fileReader) attach(file File, as format) error {
	f.attachedBytes += len(file.Data)
	if f.attachedBytes > maxAttachedBytes {
		return refuse(TooLarge, "the files inside it are larger than %d MiB", maxAttachedBytes>>20)
	}
	f.attached = append(f.attached, attachment{file, as})
	return f.expect(len(f.attached), 0)
}

// omit notes something inside this file that is not read.
func (f *fileReader) omit(name string) { f.omitted = append(f.omitted, f.Name+"/"+oneLine(name)) }
