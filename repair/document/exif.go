package document

import (
	"bytes"
	"encoding/binary"
	"slices"
)

// Tags of TIFF, whose structure EXIF shares.
const (
	tagSubfileType, tagOrientation = 254, 274
	tagXResolution, tagYResolution = 282, 283
)

// tiffFrames lists the pages of a TIFF file, without their thumbnails.
func tiffFrames(data []byte) ([]frame, error) {
	const maxDirectories = 20_000
	var frames []frame
	t := tiffFile(data)
	seen := map[uint32]bool{}
	for offset := t.uint32(4); offset != 0; {
		tags, next, ok := t.directory(offset)
		if !ok || seen[offset] {
			return nil, damaged("image")
		}
		seen[offset] = true
		if len(seen) > maxDirectories {
			return nil, refuse(TooLarge, "more than %d images", maxDirectories)
		}
		if isThumbnail := tags[tagSubfileType]&1 != 0; !isThumbnail {
			header := slices.Clone(data[:8])
			t.order().PutUint32(header[4:], offset)
			frames = append(frames, frame{patched{header, data}, tags[tagOrientation], t.stretch(tags)})
		}
		offset = next
	}
	if len(frames) == 0 {
		return nil, damaged("image")
	}
	return frames, nil
}

// patched is a file with another header. The decoder reads only the page that the header points to.
type patched struct{ header, file []byte }

func (p patched) ReadAt(b []byte, offset int64) (int, error) {
	n, err := bytes.NewReader(p.file).ReadAt(b, offset)
	if offset >= 0 && offset < int64(len(p.header)) {
		copy(b[:n], p.header[offset:])
	}
	return n, err
}

// A tiffFile reads as zeros past its end.
type tiffFile []byte

func (t tiffFile) order() binary.ByteOrder {
	if startsWith(t, "MM") {
		return binary.BigEndian
	}
	return binary.LittleEndian
}

func (t tiffFile) uint32(offset uint32) uint32 {
	if int64(offset)+4 > int64(len(t)) {
		return 0
	}
	return t.order().Uint32(t[offset:])
}

// directory returns each tag's value, or the offset of a value that is longer than four bytes.
func (t tiffFile) directory(offset uint32) (tags map[uint16]uint32, next uint32, ok bool) {
	const entryBytes, maxEntries, typeShort = 12, 1000, 3
	if int64(offset)+2 > int64(len(t)) {
		return nil, 0, false
	}
	count := int(t.order().Uint16(t[offset:]))
	entries := t[offset+2:]
	if count > maxEntries || len(entries) < count*entryBytes {
		return nil, 0, false
	}
	tags = map[uint16]uint32{}
	for entry := range slices.Chunk(entries[:count*entryBytes], entryBytes) {
		value := t.order().Uint32(entry[8:])
		if t.order().Uint16(entry[2:]) == typeShort {
			value = uint32(t.order().Uint16(entry[8:]))
		}
		tags[t.order().Uint16(entry)] = value
	}
	return tags, t.uint32(offset + 2 + uint32(count*entryBytes)), true
}

func (t tiffFile) stretch(tags map[uint16]uint32) float64 {
	resolution := func(offset uint32) float64 { return float64(t.uint32(offset)) / float64(t.uint32(offset+4)) }
	if ratio := resolution(tags[tagXResolution]) / resolution(tags[tagYResolution]); ratio > 0.2 && ratio < 5 {
		return ratio
	}
	return 1
}

// oneFrame is for the formats with one page, whose EXIF block the given function finds.
func oneFrame(findEXIF func([]byte) []byte) func([]byte) ([]frame, error) {
	return func(data []byte) ([]frame, error) {
		exif := tiffFile(bytes.TrimPrefix(findEXIF(data), []byte(exifMark)))
		tags, _, _ := exif.directory(exif.uint32(4))
		return []frame{{file: bytes.NewReader(data), orientation: tags[tagOrientation], stretch: 1}}, nil
	}
}

const exifMark = "Exif\x00\x00"

func jpegEXIF(data []byte) []byte {
	const app1, startOfScan = 0xE1, 0xDA
	for rest := data[2:]; len(rest) > 4 && rest[0] == 0xFF && rest[1] != startOfScan; {
		if rest[1] == app1 && startsWith(rest[4:], exifMark) {
			return rest[4:]
		}
		rest = after(rest, 2+int64(binary.BigEndian.Uint16(rest[2:])))
	}
	return nil
}

func pngEXIF(data []byte) []byte {
	for rest := data[8:]; len(rest) > 8; rest = after(rest, 12+int64(binary.BigEndian.Uint32(rest))) {
		if startsWith(rest[4:], "eXIf") {
			return rest[8:]
		}
	}
	return nil
}

func webpEXIF(data []byte) []byte {
	for rest := data[12:]; len(rest) > 8; {
		if startsWith(rest, "EXIF") {
			return rest[8:]
		}
		size := int64(binary.LittleEndian.Uint32(rest[4:]))
		rest = after(rest, 8+size+size%2)
	}
	return nil
}

func after(data []byte, n int64) []byte { return data[min(n, int64(len(data))):] }
