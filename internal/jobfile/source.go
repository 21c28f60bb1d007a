package jobfile

import (
	"bufio"
	"context"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"math"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"sync"

	"golang.org/x/text/transform"

	"github.com/emend/emend/consumer/wire"
	"github.com/emend/emend/internal/charset"
)

// source is one file, which is read more than once.
type source struct {
	name string

	// spool holds what came through a pipe.
	spool *os.File

	// found says that the file was in a folder, and not named.
	found bool

	// fault says why a file or a subfolder that was found cannot be read. It is then one bad record.
	fault error

	// longInput is the place of its first input that no cell of a workbook can hold.
	longInput string

	format string
	table  *table

	// sheet is the place of the table in a workbook.
	sheet int

	// returns says that lines end in a carriage return alone, as in some spreadsheets' "Macintosh" files.
	returns bool

	// digest is that of the file's records, for those that have no id.
	digest string
}

func (s *source) piped() bool { return s.spool != nil }

// add takes a file, a pipe, the files below a folder, or those that a pattern matches.
func (in *Input) add(ctx context.Context, path string) error {
	info, err := os.Stat(path)
	switch {
	case err != nil:
		return in.addMatches(ctx, path, err)
	case info.IsDir():
		return in.addFolder(path)
	case info.Mode().IsRegular():
		in.sources = append(in.sources, &source{name: filepath.Clean(path)})
		return nil
	}
	pipe, err := os.Open(path)
	if err != nil {
		return err
	}
	defer pipe.Close()
	return in.addPipe(ctx, path, pipe)
}

func (in *Input) addMatches(ctx context.Context, pattern string, missing error) error {
	matches, _ := filepath.Glob(pattern) // a name that is no pattern is just missing
	if len(matches) == 0 || matches[0] == pattern {
		return missing
	}
	before := len(in.sources)
	for _, path := range matches {
		unasked := hidden(path) && !hidden(pattern)
		if unasked || in.excludes(path) {
			continue
		}
		if err := in.add(ctx, path); err != nil {
			return err
		}
	}
	if len(in.sources) == before {
		return fmt.Errorf("%s matches only hidden files and the command's own", pattern)
	}
	return nil
}

func hidden(path string) bool {
	name := filepath.Base(path)
	windowsOwn := strings.EqualFold(name, "Thumbs.db") || strings.EqualFold(name, "desktop.ini")
	officeLock := strings.HasPrefix(name, "~$")
	return strings.HasPrefix(name, ".") || windowsOwn || officeLock
}

func (in *Input) addFolder(dir string) error {
	before := len(in.sources)
	err := fs.WalkDir(os.DirFS(dir), ".", func(name string, entry fs.DirEntry, err error) error {
		path := filepath.Join(dir, name)
		switch {
		case name == "." && err != nil:
			return fmt.Errorf("the folder %s: %w", dir, withoutPath(err))
		case name == ".":
			return nil
		case err != nil:
			closed := &source{name: path, found: true}
			closed.fault = closed.place(err)
			in.sources = append(in.sources, closed)
			return fs.SkipDir
		case entry.IsDir() && (hidden(name) || in.excludes(path)):
			return fs.SkipDir
		case entry.IsDir() || hidden(name):
			return nil
		}
		info, err := os.Stat(path)
		isBrokenLink := err != nil
		if isBrokenLink || info.Mode().IsRegular() && !in.excludes(path) {
			in.sources = append(in.sources, &source{name: path, found: true})
		}
		return nil
	})
	if err == nil && len(in.sources) == before {
		return fmt.Errorf("the folder %s has no files", dir)
	}
	return err
}

// excludes says that a path is the command's own output or state.
func (in *Input) excludes(path string) bool {
	info, err := os.Stat(path)
	if err != nil {
		return false
	}
	return slices.ContainsFunc(in.options.Exclude, func(own fs.FileInfo) bool { return os.SameFile(info, own) })
}

// addPipe keeps a pipe's content in a private file, which has no name where the system allows that.
func (in *Input) addPipe(ctx context.Context, name string, pipe io.Reader) error {
	spool, err := os.CreateTemp("", "emend-input-")
	if err != nil {
		return fmt.Errorf("keeping %s: %w", name, err)
	}
	_ = os.Remove(spool.Name()) // or else Close does
	in.sources = append(in.sources, &source{name: name, spool: spool})
	copied := make(chan error, 1)
	go func() { // a read of a pipe cannot be interrupted
		_, err := io.Copy(spool, pipe)
		copied <- err
	}()
	select {
	case err = <-copied:
	case <-ctx.Done():
		err = ctx.Err()
	}
	if err != nil {
		return fmt.Errorf("reading %s: %w", name, err)
	}
	return nil
}

// isEmptyTableInFolder reports a file that would have no record, and so be passed over in silence among the others.
func (s *source) isEmptyTableInFolder() bool {
	if !s.found || s.format == formatText {
		return false
	}
	info, err := os.Stat(s.name)
	return err == nil && info.Size() == 0
}

// headBytes is how much of a file shows its format and its header.
const headBytes = 64 << 10

// withFile gives use the source's bytes from their start.
func (s *source) withFile(use func(file io.Reader) error) error {
	if s.piped() {
		return use(io.NewSectionReader(s.spool, 0, math.MaxInt64))
	}
	file, err := os.Open(s.name)
	if err != nil {
		return err
	}
	defer file.Close()
	return use(file)
}

// textBuffers spares a folder of small files a large buffer for each.
var textBuffers = sync.Pool{New: func() any { return bufio.NewReaderSize(nil, headBytes) }}

// open gives use the source's text from its start, and names the file in an error of reading.
func (in *Input) open(s *source, use func(text *bufio.Reader) error) error {
	return s.withFile(func(file io.Reader) error {
		text := charset.NewReader(file, in.encoding)
		if s.returns {
			text = transform.NewReader(text, replacing('\r', '\n'))
		}
		buffered, _ := textBuffers.Get().(*bufio.Reader)
		defer textBuffers.Put(buffered)
		buffered.Reset(text)
		return s.place(use(buffered))
	})
}

// place adds the file's name, and any line, to an error.
func (s *source) place(err error) error {
	if err == nil {
		return nil
	}
	if e, ok := errors.AsType[*lineError](err); ok {
		return &fileError{Record{File: s.name, Line: e.line, Err: e.err}}
	}
	return &fileError{Record{File: s.name, Err: withoutPath(err)}}
}

// A fileError keeps its place apart from its cause, as a bad record does.
type fileError struct{ Record }

func (e *fileError) Error() string { return e.Place() + ": " + e.Err.Error() }
func (e *fileError) Unwrap() error { return e.Err }

func withoutPath(err error) error {
	if e, ok := errors.AsType[*fs.PathError](err); ok {
		return e.Err
	}
	return err
}

// unreadable is the one record of a source that cannot be read.
func (s *source) unreadable(err error) Record {
	r := Record{Job: wire.Job{ID: wire.ID(s.id())}, Err: withoutPath(err), isUnreadable: true}
	if e, ok := errors.AsType[*fileError](err); ok {
		r.Line = e.Line
		r.Err = e.Err
	}
	return r
}
