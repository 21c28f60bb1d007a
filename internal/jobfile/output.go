package jobfile

import (
	"crypto/rand"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"strings"
)

// OutputFile takes the place of a file only once it is whole. Until then it is a hidden file beside it.
// A device or a pipe, which has nothing to lose, is written as rows come.
type OutputFile struct {
	*os.File

	// target is the file to replace, or empty if File is the output itself.
	target string
}

// CreateOutput begins a file, and deletes what earlier tries have left of it.
func CreateOutput(path string) (*OutputFile, error) {
	old, err := os.Stat(path)
	exists := err == nil
	if exists && (!old.Mode().IsRegular() || isDescriptor(path)) {
		file, err := os.Create(path)
		return &OutputFile{File: file}, err
	}
	mode := fs.FileMode(0o666)
	if exists {
		mode = old.Mode().Perm()
		if err := checkWritable(path); err != nil {
			return nil, err
		}
	}
	if resolved, err := filepath.EvalSymlinks(path); err == nil {
		path = resolved
	}
	dir := filepath.Dir(path)
	prefix := "." + filepath.Base(path) + ".partial-"
	removeWithPrefix(dir, prefix)
	file, err := os.OpenFile(filepath.Join(dir, prefix+rand.Text()[:8]), os.O_RDWR|os.O_CREATE|os.O_EXCL, mode)
	if err != nil {
		return nil, fmt.Errorf("cannot write %s: its folder takes no new file: %w", path, errors.Unwrap(err))
	}
	if exists {
		_ = file.Chmod(mode) // undoes the umask, where the file system has modes
	}
	return &OutputFile{File: file, target: path}, nil
}

// isDescriptor says that a path stands for a stream that the shell has opened, even if a file is behind it.
func isDescriptor(path string) bool {
	starts := func(prefix string) bool { return strings.HasPrefix(path, prefix) }
	return starts("/dev/std") || starts("/dev/fd/") || starts("/proc/")
}

func checkWritable(path string) error {
	file, err := os.OpenFile(path, os.O_WRONLY, 0)
	if err != nil {
		return err
	}
	return file.Close()
}

func removeWithPrefix(dir, prefix string) {
	entries, _ := os.ReadDir(dir) // making the new file meets any error
	for _, entry := range entries {
		if strings.HasPrefix(entry.Name(), prefix) {
			_ = os.Remove(filepath.Join(dir, entry.Name()))
		}
	}
}

// MarkUTF8 puts a byte order mark before what has been written, without which Excel garbles accents.
// A device or a pipe stays as it is.
func (f *OutputFile) MarkUTF8() error {
	if f.target == "" {
		return nil
	}
	end, err := f.Seek(0, io.SeekEnd)
	block := make([]byte, 1<<20)
	for end > 0 && err == nil { // the content moves up, from its end
		part := block[:min(end, int64(len(block)))]
		end -= int64(len(part))
		if _, err = f.ReadAt(part, end); err == nil {
			_, err = f.WriteAt(part, end+int64(len(byteOrderMark)))
		}
	}
	if err == nil {
		_, err = f.WriteAt([]byte(byteOrderMark), 0)
	}
	return err
}

// Commit closes the file and puts it in its place.
func (f *OutputFile) Commit() error {
	if f.target == "" {
		return f.Close()
	}
	if err := errors.Join(f.Sync(), f.Close()); err != nil {
		return err
	}
	if os.Rename(f.Name(), f.target) == nil {
		return nil
	}
	return f.copyToTarget()
}

// copyToTarget is for a target that cannot be replaced, such as a file that is mounted into a container.
func (f *OutputFile) copyToTarget() error {
	from, err := os.Open(f.Name())
	if err != nil {
		return err
	}
	defer from.Close()
	to, err := os.Create(f.target)
	if err != nil {
		return err
	}
	_, err = io.Copy(to, from)
	if err := errors.Join(err, to.Close()); err != nil {
		return err
	}
	_ = os.Remove(f.Name()) // or else the next run does
	return nil
}

// Abandon closes a file that will not be whole, and leaves the old one as it is.
// With keep, it returns the name under which the rows so far stay until the next try.
func (f *OutputFile) Abandon(keep bool) (partial string) {
	_ = f.Close() // the failure that led here is the one to report
	switch {
	case f.target == "":
	case keep:
		return f.Name()
	default:
		_ = os.Remove(f.Name())
	}
	return ""
}
