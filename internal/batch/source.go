package batch

import (
	"bufio"
	"bytes"
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"strings"

	"github.com/go-json-experiment/json/jsontext"
)

// The formats of input.
const (
	formatLines = "jsonl"
	formatJSON  = "json"
	formatCSV   = "csv"
	formatTSV   = "tsv"
	formatText  = "text"
)

var extensions = map[string]string{".jsonl": formatLines, ".ndjson": formatLines, ".json": formatJSON, ".csv": formatCSV, ".tsv": formatTSV}

// source is one file, which is read more than once.
type source struct {
	name string

	// spool holds what came through a pipe.
	spool *os.File

	// found says that the file was in a folder, and not named.
	found bool

	format string
	table  *table

	// digest is that of the file's records, for those that have no id.
	digest string
}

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
	for _, path := range matches {
		if hidden(path) && !hidden(pattern) {
			continue
		}
		if err := in.add(ctx, path); err != nil {
			return err
		}
	}
	return nil
}

func hidden(path string) bool {
	name := filepath.Base(path)
	return strings.HasPrefix(name, ".") || strings.EqualFold(name, "Thumbs.db") || strings.EqualFold(name, "desktop.ini")
}

func (in *Input) addFolder(dir string) error {
	before := len(in.sources)
	err := fs.WalkDir(os.DirFS(dir), ".", func(name string, entry fs.DirEntry, err error) error {
		path := filepath.Join(dir, name)
		switch {
		case err != nil || name == ".":
			return err
		case entry.IsDir() && (hidden(name) || sameFile(path, in.options.Exclude)):
			return fs.SkipDir
		case entry.IsDir() || hidden(name):
			return nil
		}
		info, err := os.Stat(path)
		if err == nil && info.Mode().IsRegular() && !sameFile(path, in.options.Exclude) {
			in.sources = append(in.sources, &source{name: path, found: true})
		}
		return err
	})
	if err == nil && len(in.sources) == before {
		return fmt.Errorf("the folder %s has no files", dir)
	}
	return err
}

func sameFile(path string, others []fs.FileInfo) bool {
	info, err := os.Stat(path)
	for _, other := range others {
		if err == nil && os.SameFile(info, other) {
			return true
		}
	}
	return false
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

// headBytes is how much of a file shows its format and its header.
const headBytes = 64 << 10

// open gives use the source's text from its start, and names the file in an error of reading.
func (in *Input) open(s *source, use func(text *bufio.Reader) error) (err error) {
	file := s.spool
	if file != nil {
		_, err = file.Seek(0, io.SeekStart)
	} else if file, err = os.Open(s.name); err == nil {
		defer file.Close()
	}
	if err != nil {
		return err
	}
	in.text.Reset(decode(file, in.encoding))
	err = use(in.text)
	if e, ok := errors.AsType[*lineError](err); ok {
		return fmt.Errorf("%s:%d: %w", s.name, e.line, e.err)
	} else if err != nil {
		return fmt.Errorf("%s: %w", s.name, err)
	}
	return nil
}

// recognise settles the source's format, given its first bytes.
func (s *source) recognise(head []byte, o *Options) (err error) {
	s.format = cmp.Or(o.Format, extensions[strings.ToLower(filepath.Ext(s.name))])
	start := bytes.TrimSpace(head)
	first, rest, _ := bytes.Cut(start, newline)
	guessed := s.format == ""
	if guessed {
		s.format = s.guess(head, first, o)
	}
	switch {
	case s.format == formatText:
	case len(start) == 0:
		s.format = formatLines
	case s.format == formatLines || s.format == formatJSON:
		s.format = jsonFormat(s.format, bytes.TrimSpace(first), bytes.TrimSpace(rest))
	case s.format == formatTSV:
		s.table, err = o.findTable(head, '\t')
	default:
		s.table, err = o.findTable(head, ',')
	}
	if err != nil && guessed {
		return fmt.Errorf("%w, or pass --input-format text if this is one document", err)
	}
	return err
}

// guess tells records from a document, in a file whose name does not say.
func (s *source) guess(head, first []byte, o *Options) string {
	looksJSON := bytes.HasPrefix(first, []byte("{")) || bytes.HasPrefix(first, []byte("["))
	if s.spool != nil || o.InputColumn != "" && !s.found {
		if looksJSON {
			return formatLines
		}
		return formatCSV
	}
	if s.found {
		return formatText
	}
	if looksJSON && bytes.Contains(bytes.ToLower(head), []byte(`"input"`)) {
		return formatLines
	}
	if t, err := o.findTable(head, '\t'); err == nil && (t.id >= 0 || t.comma == '\t' && len(t.names) > 1) {
		return formatTSV
	}
	return formatText
}

// jsonFormat goes by the content, since both forms are saved under both names.
func jsonFormat(named string, first, rest []byte) string {
	whole := jsontext.Value(first).IsValid()
	switch {
	case first[0] == '[' && (!whole || len(rest) == 0), string(first) == "{":
		return formatJSON
	case whole:
		return formatLines
	}
	return named
}
