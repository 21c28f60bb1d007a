// Package spelling suggests the name that was meant.
package spelling

import "strings"

// Nearest returns the name that word most likely misspells, if any is close.
func Nearest(word string, names []string) (best string) {
	plain := strings.NewReplacer("_", "", "-", "", "$", "")
	word = plain.Replace(strings.ToLower(word))
	fewest := min(len(word)/3, 2) + 1
	for _, name := range names {
		if other := plain.Replace(strings.ToLower(name)); len(word) < len(other)+fewest {
			if n := edits(word, other); n < fewest {
				best, fewest = name, n
			}
		}
	}
	if best != "" {
		return best
	}
	for _, name := range names { // as max_attempts for attempts
		if other := plain.Replace(strings.ToLower(name)); 3*len(other) >= 2*len(word) && strings.Contains(word, other) {
			return name
		}
	}
	return ""
}

// edits counts the insertions, deletions, changes and swaps that turn a into b.
func edits(a, b string) int {
	table := make([][]int, len(a)+1)
	for i := range table {
		table[i] = make([]int, len(b)+1)
		for j := range table[i] {
			switch {
			case i == 0 || j == 0:
				table[i][j] = i + j
			case a[i-1] == b[j-1]:
				table[i][j] = table[i-1][j-1]
			case i > 1 && j > 1 && a[i-1] == b[j-2] && a[i-2] == b[j-1]:
				table[i][j] = 1 + min(table[i-2][j-2], table[i-1][j], table[i][j-1])
			default:
				table[i][j] = 1 + min(table[i-1][j-1], table[i-1][j], table[i][j-1])
			}
		}
	}
	return table[len(a)][len(b)]
}
