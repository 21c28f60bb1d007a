package wire

import (
	"crypto/sha256"
	"encoding/base64"
	"fmt"
	"io"

	"github.com/emend/emend/repair"
)

// The limits on a job's files. Their base64 also counts towards [MaxJobBytes].
const (
	MaxFiles         = 100
	MaxFileNameBytes = 1 << 10
)

// File is a document that comes with a job. In JSON its data is base64.
type File = repair.File

// Size is close to the length of the job's message.
func (j *Job) Size() int {
	size := len(j.ID) + len(j.Input) + len(j.Meta) + len(j.Task)
	for _, f := range j.Files {
		size += len(`{"name":"","data":""},`) + len(f.Name) + base64.StdEncoding.EncodedLen(len(f.Data))
	}
	return size
}

// validateFiles leaves a file's content alone: one that cannot be read makes a review item, not a bad job.
func validateFiles(files []File) error {
	if len(files) > MaxFiles {
		return fmt.Errorf("the job has %d files; the limit is %d", len(files), MaxFiles)
	}
	for i, f := range files {
		if f.Name == "" || len(f.Name) > MaxFileNameBytes {
			return fmt.Errorf("files.%d.name: want a name of 1 to %d bytes", i, MaxFileNameBytes)
		}
	}
	return nil
}

// hashFiles adds the files to a fingerprint: two hashes for each, so that no name can pass for data.
func hashFiles(fingerprint io.Writer, files []File) {
	for _, f := range files {
		name := sha256.Sum256([]byte(f.Name))
		data := sha256.Sum256(f.Data)
		_, _ = fingerprint.Write(append(name[:], data[:]...)) // a hash never fails
	}
}
