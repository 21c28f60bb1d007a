package blocks

import (
	"bytes"
	"crypto/sha256"
	"encoding/binary"
	"errors"
	"os"
	"path/filepath"
	"slices"

	"github.com/nats-io/nats-server/v2/server/avl"
)

// An index says which messages a stream had when it was written.
type index struct {
	blocks map[int]indexEntry

	// The stream then ended in this block, with a record of this checksum.
	lastBlock    int
	lastChecksum []byte
}

// An indexEntry says which messages a block has. The zero value has none.
type indexEntry struct {
	first, last uint64
	deleted     *avl.SequenceSet

	// bytes is the size of those messages' records.
	bytes uint64
}

func (e indexEntry) has(seq uint64) bool {
	return e.bytes > 0 && e.first <= seq && seq <= e.last && !e.deleted.Exists(seq)
}

func (e indexEntry) messages() int {
	if e.bytes == 0 {
		return 0
	}
	return int(e.last+1-e.first) - e.deleted.Size()
}

// indexHeader is the index's magic number and the version of its format.
var indexHeader = []byte{11, 4}

var errBadIndex = errors.New("the stream's index cannot be read")

func (s stream) readIndex() (*index, error) {
	file, err := os.ReadFile(filepath.Join(s.dir, "index.db"))
	if err != nil {
		return nil, err
	}
	end := len(file) - checksumSize
	key := checksumKey(sha256.Sum256([]byte(s.name)))
	if end < len(indexHeader) || !bytes.HasPrefix(file, indexHeader) || !bytes.Equal(key.sum(file[:end]), file[end:]) {
		return nil, errBadIndex
	}
	d := decoder{rest: file[len(indexHeader):end]}
	d.skipNumbers(6) // the stream's totals
	for range d.number() {
		d.take(int(d.number())) // a subject
		d.skipNumbers(3)        // where it is
	}
	ix := &index{blocks: map[int]indexEntry{}}
	for range d.number() {
		number := int(d.number())
		ix.blocks[number] = d.entry()
	}
	ix.lastBlock = int(d.number())
	ix.lastChecksum = d.take(checksumSize)
	if d.failed || len(d.rest) > 0 {
		return nil, errBadIndex
	}
	return ix, nil
}

// hasBlockAfter reports whether a stream has gone on in a block that its index does not know.
func (s stream) hasBlockAfter(ix *index) bool {
	return slices.ContainsFunc(s.numbers, func(number int) bool { return number > ix.lastBlock })
}

// isCurrent reports whether a stream still ends as its index says.
func (s stream) isCurrent(ix *index) (bool, error) {
	if s.hasBlockAfter(ix) {
		return false, nil
	}
	last, err := s.read(ix.lastBlock)
	if err != nil {
		return false, err
	}
	if len(last.records) == 0 {
		return ix.blocks[ix.lastBlock].messages() == 0, nil
	}
	return bytes.Equal(last.records[len(last.records)-1].checksum(), ix.lastChecksum), nil
}

// decoder reads an index's fields. After a failure it gives zeros.
type decoder struct {
	rest   []byte
	failed bool
}

func (d *decoder) take(n int) []byte {
	if d.failed || n < 0 || n > len(d.rest) {
		d.failed = true
		return nil
	}
	taken := d.rest[:n]
	d.rest = d.rest[n:]
	return taken
}

func (d *decoder) number() uint64 {
	value, size := binary.Uvarint(d.rest)
	if d.failed || size <= 0 {
		d.failed = true
		return 0
	}
	d.take(size)
	return value
}

func (d *decoder) skipNumbers(n int) {
	for range n {
		d.number()
	}
}

func (d *decoder) entry() indexEntry {
	e := indexEntry{bytes: d.number(), deleted: new(avl.SequenceSet)}
	e.first = d.number()
	d.skipNumbers(1) // its time
	e.last = d.number()
	d.skipNumbers(1) // its time
	deleted := d.number()
	d.skipNumbers(2) // the messages with a lifetime, and with a schedule
	if deleted == 0 {
		return e
	}
	set, size, err := avl.Decode(d.rest)
	if err != nil {
		d.failed = true
		return e
	}
	d.take(size)
	e.deleted = set
	return e
}
