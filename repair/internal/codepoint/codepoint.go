// Package codepoint turns the positions in evidence, which count code points, into byte offsets.
package codepoint

// Offset returns where the code point of that index begins, or the length of s.
func Offset(s string, index int) int {
	for offset := range s {
		if index == 0 {
			return offset
		}
		index--
	}
	return len(s)
}
