// Package blocks reads and rewrites the files of a stopped NATS server, for two
// things that the server does not do: tell that a file is damaged, and erase
// a message after it has been deleted.
//
// It knows the format of the server in go.mod, with neither compression nor
// encryption. A stream is a folder of numbered block files, to which records
// are appended. A deleted message's record stays where it is; the stream's
// index, written at a stop and every two minutes, says which are still stored.
package blocks

import (
	"bytes"
	"crypto/sha256"
	"encoding/binary"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"strings"

	"github.com/minio/highwayhash"
)

// A stream is the folder of one stream's blocks.
type stream struct {
	name, dir string

	// numbers are those of the block files, in order.
	numbers []int
}

// streamsIn lists the streams of a server's store folder.
func streamsIn(storeDir string) ([]stream, error) {
	dirs, err := fs.Glob(os.DirFS(storeDir), "jetstream/*/streams/*/msgs")
	if err != nil {
		return nil, err
	}
	var streams []stream
	for _, dir := range dirs {
		s := stream{name: filepath.Base(filepath.Dir(dir)), dir: filepath.Join(storeDir, dir)}
		files, err := os.ReadDir(s.dir)
		if err != nil {
			return nil, err
		}
		for _, file := range files {
			digits, isBlock := strings.CutSuffix(file.Name(), ".blk")
			if number, err := strconv.Atoi(digits); isBlock && err == nil {
				s.numbers = append(s.numbers, number)
			}
		}
		slices.Sort(s.numbers)
		streams = append(streams, s)
	}
	return streams, nil
}

func (s stream) path(number int) string { return filepath.Join(s.dir, strconv.Itoa(number)+".blk") }

const checksumSize = highwayhash.Size64

// A checksumKey is what a file's checksums are made with.
type checksumKey [sha256.Size]byte

func (k *checksumKey) sum(data []byte) []byte {
	return binary.LittleEndian.AppendUint64(nil, highwayhash.Sum64(data, k[:]))
}

// A record is, in little-endian order:
//
//	length (4) sequence (8) time (8) subject's length (2) subject [headers' length (4) headers] body checksum (8)
type record []byte

const (
	recordHeaderSize = 22
	emptyRecordSize  = recordHeaderSize + checksumSize

	hasHeadersBit = 1 << 31 // of the length
	erasedBit     = 1 << 63 // of the sequence: the record only keeps a message's place
	tombstoneBit  = 1 << 62 // of the sequence: the record says that an earlier one is deleted
)

func (r record) flaggedSeq() uint64 { return binary.LittleEndian.Uint64(r[4:]) }
func (r record) seq() uint64        { return r.flaggedSeq() &^ (erasedBit | tombstoneBit) }
func (r record) isTombstone() bool  { return r.flaggedSeq()&tombstoneBit != 0 }
func (r record) isMessage() bool    { return r.flaggedSeq() == r.seq() }
func (r record) checksum() []byte   { return r[len(r)-checksumSize:] }

// A block is the content of one block file.
type block struct {
	key     checksumKey
	records []record

	// damaged says that some of the file is not a whole record with the right checksum.
	damaged bool

	scratch []byte
}

// read returns a block, which is empty if its file is missing.
func (s stream) read(number int) (*block, error) {
	data, err := os.ReadFile(s.path(number))
	if err != nil && !errors.Is(err, fs.ErrNotExist) {
		return nil, err
	}
	b := &block{key: sha256.Sum256(fmt.Appendf(nil, "%s-%d", s.name, number))}
	for len(data) >= emptyRecordSize {
		size := int(binary.LittleEndian.Uint32(data) &^ hasHeadersBit)
		if size < emptyRecordSize || size > len(data) {
			break
		}
		if r := record(data[:size]); bytes.Equal(b.checksumFor(r), r.checksum()) {
			b.records = append(b.records, r)
		} else {
			b.damaged = true
		}
		data = data[size:]
	}
	b.damaged = b.damaged || len(data) > 0
	return b, nil
}

// checksumFor sums a record less its lengths and its checksum. It returns nil if the lengths do not fit.
func (b *block) checksumFor(r record) []byte {
	subjectEnd := recordHeaderSize + int(binary.LittleEndian.Uint16(r[20:]))
	contentStart := subjectEnd
	if binary.LittleEndian.Uint32(r)&hasHeadersBit != 0 {
		contentStart += 4
	}
	contentEnd := len(r) - checksumSize
	if contentStart > contentEnd {
		return nil
	}
	b.scratch = append(b.scratch[:0], r[4:20]...)
	b.scratch = append(b.scratch, r[recordHeaderSize:subjectEnd]...)
	b.scratch = append(b.scratch, r[contentStart:contentEnd]...)
	return b.key.sum(b.scratch)
}

// placeholder returns the empty record that keeps r's sequence and time.
func (b *block) placeholder(r record) record {
	p := make(record, emptyRecordSize)
	binary.LittleEndian.PutUint32(p, emptyRecordSize)
	binary.LittleEndian.PutUint64(p[4:], r.seq()|erasedBit)
	copy(p[12:20], r[12:20])
	copy(p.checksum(), b.checksumFor(p))
	return p
}
