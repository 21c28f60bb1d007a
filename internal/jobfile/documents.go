package jobfile

import (
	"bufio"
	"bytes"
	"errors"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/go-json-experiment/json"

	"github.com/emend/emend/consumer/wire"
	"github.com/emend/emend/repair"
	"github.com/emend/emend/repair/document"
)

// formatFile is that of a source which goes to the worker as it is, as the file of one job.
const formatFile = "file"

// countFile counts a source that is one file job.
func (in *Input) countFile(s *source) error {
	in.Rows++
	in.hasDocuments = true
	if !s.piped() {
		return nil
	}
	return s.readFile(func(r Record) error {
		s.digest = r.Digest()
		return nil
	})
}

// isFile reports whether a source is for the worker to read, or to refuse as one review item.
func (in *Input) isFile(s *source) (is bool, err error) {
	if in.options.Format != "" && in.options.Format != formatText || extensions[extension(s.name)] != "" {
		return false, nil
	}
	var head []byte
	err = s.withFile(func(file io.Reader) error {
		head, err = io.ReadAll(io.LimitReader(file, document.HeadBytes))
		return err
	})
	if err != nil {
		return false, s.place(err)
	}
	if in.options.Format == "" && document.IsDocument(s.name, head) {
		return true, nil
	}
	// Text in an encoding that was not named has a cure, which the error about it gives. But no file stops a folder.
	mayBeText := s.piped() || extension(s.name) == ".txt" || !slices.ContainsFunc(head, isControl)
	if mayBeText && !s.found || in.options.Format == formatText {
		return false, nil
	}
	err = in.open(s, func(text *bufio.Reader) error { return checkText(text) })
	if errors.Is(err, errNotText) {
		return true, nil
	}
	return false, err
}

func isControl(b byte) bool { return b < '\t' }

// readFile makes a job of a source's bytes.
func (s *source) readFile(emit func(Record) error) error {
	var r Record
	if !s.piped() {
		r.Job.ID = wire.ID(s.id())
	}
	err := s.withFile(func(content io.Reader) error {
		file, err := fileOf(s.name, content)
		r.Job.Files = []wire.File{file}
		return err
	})
	switch {
	case err == nil:
		return emit(r)
	case s.found:
		return emit(s.unreadable(err))
	}
	return err
}

// hidesInput reports whether a source is a text file among documents. No row shows what is in such a file.
func (in *Input) hidesInput(s *source) bool {
	return in.hasDocuments && s.format == formatText && !s.piped()
}

// id is that of a job which is a whole file.
func (s *source) id() string { return validName(filepath.ToSlash(s.name)) }

func validName(name string) string { return strings.ToValidUTF8(name, "\uFFFD") }

// fileOf reads a file for a job. One that no job can hold gets only its size, and so becomes a review item.
// The name has no folder, so that a file that is moved is not paid for again.
func fileOf(path string, content io.Reader) (wire.File, error) {
	file := wire.File{Name: validName(filepath.Base(path))}
	data, err := io.ReadAll(io.LimitReader(content, repair.MaxSentFileBytes+1))
	if err != nil || len(data) <= repair.MaxSentFileBytes {
		file.Data = data
		return file, err
	}
	rest, err := io.Copy(io.Discard, content)
	file.Bytes = int64(len(data)) + rest
	return file, err
}

// takeFiles returns a record's fields without its files, and gives those to r. A record has them under
// "files" as a job does. One without an input may also name them by their paths, under "file" or "files".
func (o *Options) takeFiles(r *Record, fields []field) ([]field, error) {
	at := slices.IndexFunc(fields, func(f field) bool { return f.name == "files" || f.name == "file" })
	if at < 0 {
		return fields, nil
	}
	names := namesOf(fields)
	if slices.ContainsFunc(o.InputColumns, func(column string) bool { return sameName(column, names[at]) }) {
		return fields, nil
	}
	_, err := o.findColumns(names)
	lacksInput := len(o.InputColumns) == 0 && lacksInputColumn(err)
	err = nil
	if i := slices.IndexFunc(fields, holdsFiles); i >= 0 {
		var read *wire.Job
		read, err = wire.DecodeJob(object(fields[i : i+1]))
		if err == nil {
			r.Job.Files = read.Files
		}
		fields = slices.Delete(fields, i, i+1)
	} else if r.paths = pathsIn(fields[at]); !lacksInput || r.paths == nil {
		r.paths = nil
		return fields, nil
	}
	if lacksInput {
		fields = append(fields, field{"input", []byte("null")})
	}
	return fields, err
}

// holdsFiles tells a job's files from a key of that name that is the record's own.
func holdsFiles(f field) bool {
	if f.name != "files" || !bytes.Contains(f.value, []byte(`"data"`)) {
		return false
	}
	var files []struct {
		Data *ignored `json:"data"`
	}
	return json.Unmarshal(f.value, &files) == nil && len(files) > 0 && files[0].Data != nil
}

// ignored takes any JSON value and keeps none of it.
type ignored struct{}

func (*ignored) UnmarshalJSON([]byte) error { return nil }

func pathsIn(f field) []string {
	var one string
	var paths []string
	if json.Unmarshal(f.value, &one) == nil && one != "" {
		return []string{one}
	}
	if json.Unmarshal(f.value, &paths) != nil || len(paths) == 0 {
		return nil
	}
	return paths
}

// withNamedFiles reads the files that records name, from the folder of their source, before it passes them on.
func (s *source) withNamedFiles(emit func(Record) error) func(Record) error {
	return func(r Record) error {
		for _, path := range r.paths {
			if !filepath.IsAbs(path) && !s.piped() {
				path = filepath.Join(filepath.Dir(s.name), path)
			}
			if r.Err != nil || r.size() > maxRecordBytes {
				break
			}
			file, err := openFile(path)
			r.Job.Files = append(r.Job.Files, file)
			r.Err = err
		}
		return emit(r)
	}
}

func openFile(path string) (wire.File, error) {
	info, err := os.Stat(path)
	if err != nil {
		return wire.File{}, err
	}
	if !info.Mode().IsRegular() {
		return wire.File{}, fmt.Errorf("%s is not a file", path)
	}
	content, err := os.Open(path)
	if err != nil {
		return wire.File{}, err
	}
	defer content.Close()
	return fileOf(path, content)
}
