package blocks

import (
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
)

// EraseDeleted rewrites the blocks that have a deleted message, so that nothing is left of
// it but its sequence and time. The server must have stopped cleanly. A crash
// meanwhile loses nothing, and a block that its index does not explain is left as it is.
func EraseDeleted(storeDir string) error {
	streams, err := streamsIn(storeDir)
	for _, s := range streams {
		if failed := s.eraseDeleted(); failed != nil {
			err = errors.Join(err, fmt.Errorf("erasing the deleted messages of stream %s: %w", s.name, failed))
		}
	}
	return err
}

func (s stream) eraseDeleted() error {
	if err := s.removeLeftovers(); err != nil {
		return err
	}
	written := slices.DeleteFunc(slices.Clone(s.numbers), func(number int) bool { return s.hasSize(number, 0) })
	if len(written) == 0 {
		return nil // such a stream has no index yet
	}
	ix, err := s.readIndex()
	if err != nil {
		return err
	}
	current, err := s.isCurrent(ix)
	if err != nil {
		return err
	}
	if !current {
		return errors.New("its index is out of date")
	}
	for _, number := range written {
		if entry := ix.blocks[number]; !s.hasSize(number, entry.bytes) {
			err = errors.Join(err, s.eraseIn(number, entry))
		}
	}
	return err
}

func (s stream) hasSize(number int, size uint64) bool {
	info, err := os.Stat(s.path(number))
	return err == nil && uint64(info.Size()) == size
}

// removeLeftovers deletes the copies of blocks that a crash has left half written, and those of a purge.
func (s stream) removeLeftovers() error {
	files, err := os.ReadDir(s.dir)
	for _, file := range files {
		if strings.HasSuffix(file.Name(), ".tmp") || strings.HasSuffix(file.Name(), ".new") {
			err = errors.Join(err, os.Remove(filepath.Join(s.dir, file.Name())))
		}
	}
	return errors.Join(err, os.RemoveAll(filepath.Join(s.dir, "..", "__msgs__")))
}

func (s stream) eraseIn(number int, entry indexEntry) error {
	b, err := s.read(number)
	if err != nil {
		return err
	}
	var rewritten []byte
	var keptBytes uint64
	erased := false
	for _, r := range b.records {
		switch {
		case !r.isMessage():
		case entry.has(r.seq()):
			keptBytes += uint64(len(r))
		default:
			r = b.placeholder(r)
			erased = true
		}
		rewritten = append(rewritten, r...)
	}
	if b.damaged || keptBytes != entry.bytes {
		return fmt.Errorf("%s is damaged", s.path(number))
	}
	if !erased {
		return nil
	}
	return replaceFile(s.path(number), rewritten)
}

// replaceFile leaves the old content or the new, whenever it is cut short.
func replaceFile(path string, data []byte) error {
	f, err := os.OpenFile(path+".tmp", os.O_WRONLY|os.O_CREATE|os.O_TRUNC, 0o600)
	if err != nil {
		return err
	}
	_, err = f.Write(data)
	if err := errors.Join(err, f.Sync(), f.Close()); err != nil {
		return errors.Join(err, os.Remove(f.Name()))
	}
	if err := os.Rename(f.Name(), path); err != nil {
		return err
	}
	dir, err := os.Open(filepath.Dir(path))
	if err != nil {
		return err
	}
	_ = dir.Sync() // not every system can sync a folder
	return dir.Close()
}
