package rescue_test

import (
	"fmt"
	"strings"
	"testing"

	"github.com/emend/emend/repair/rescue"
)

// BenchmarkJSON repeats the middle of each reply up to a size. The rate should not fall as it grows.
func BenchmarkJSON(b *testing.B) {
	guide := rescue.NewGuide([]byte(tree))
	for _, shape := range [][4]string{
		{"fenced", "```json\n{\"kids\": [", `{"n": 1042, "s": "Walnut shelf, oiled, 80 cm"}, `, "{}]}\n```"},
		{"slips", "{kids: [", "{N: '1042', // checked\n's': “Walnut shelf”,}\n", "]}"},
		{"escapes", `{"s": "`, `so \( x \times 2 \)` + "\n", `"}`},
		{"prose", "", "The report [1] says (see {table}) that it is so. ", `{"n": 1}`},
		{"reasoning", "<think>", `Is it {"n": 2}? <b>No</b>. `, `</think>{"n": 1}`},
		{"repeats", "", `{"n": 1}`, ""},
		{"digits", `{"n": 1, "x": [`, "1,", "]}"},
		{"deep", `{"kids": [`, strings.Repeat(`{"kids":`, 120) + `{"N":1}` + strings.Repeat("}", 120) + ",", "]}"},
		{"wrappers", `{"kids": [`, strings.Repeat(`{"w":`, 120) + `{"n":1}` + strings.Repeat("}", 120) + ",", "]}"},
		{"brackets", "", "[", ""},
		{"braces", "", "{a ", ""},
		{"citations", "", "[1]", ""},
		{"quotes", "", "[“", ""},
		{"tags", "", "</think>", ""},
		{"tokens", `{"n": 1}`, "</s>", ""},
		{"drafts", "<think>", "<reason>", ""},
		{"fences", "", "```", ""},
		{"comments", "", "{/*", ""},
	} {
		for _, size := range []int{16 << 10, 1 << 20} {
			reply := shape[1] + strings.Repeat(shape[2], size/len(shape[2])) + shape[3]
			b.Run(fmt.Sprintf("%s/%dKiB", shape[0], size>>10), func(b *testing.B) {
				b.SetBytes(int64(len(reply)))
				for b.Loop() {
					_, _ = rescue.JSON(reply, guide) // refusing must be as quick as mending
				}
			})
		}
	}
}
