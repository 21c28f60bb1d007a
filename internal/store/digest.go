package store

import "encoding/hex"

// Digest is a key or a fingerprint, in half the room of its text.
type Digest [16]byte

// DigestOf reads a key or a fingerprint. Any other text gives a digest that matches none.
func DigestOf(text string) (d Digest) {
	b, _ := hex.DecodeString(text)
	copy(d[:], b)
	return d
}
