package check_test

import (
	"strconv"
	"strings"
	"testing"

	"github.com/emend/emend/repair/check"
)

// quotedFor returns the passage of input that the problem with a JSON value quotes, or "".
func quotedFor(t testing.TB, input, value string) string {
	t.Helper()
	found, err := check.Grounded{{}}.Check(t.Context(), subjectOf(t, input, value))
	if err != nil || len(found.Problems) != 1 {
		t.Fatalf("%s: %+v, %v", value, found, err)
	}
	_, rest, _ := strings.Cut(found.Problems[0].Message, "the closest")
	_, quoted, _ := strings.Cut(rest, `"`)
	passage, _ := strconv.Unquote(`"` + quoted)
	return passage
}

func TestTheClosestPassageIsQuoted(t *testing.T) {
	const receipt = "😀 FUN N CHEER (MALURI)\nNo. 12, Jalan 2018\nINV-20417\nDATE: 05/01/2018 18:01:05\nSubtotal 26.00\nTotal RM 1,229.80\nThanks"
	for _, tt := range []struct{ input, value, want string }{
		{receipt, `"2018-01-05"`, "05/01/2018"},
		{receipt, `"5 January 2018"`, "05/01/2018"},
		{receipt, `"Fun n Cheer (Maluri)."`, "FUN N CHEER (MALURI)"},
		{receipt, `"Fun and Cheer Maluri"`, "FUN N CHEER (MALURI)"},
		{receipt, `"INV-20471"`, "INV-20417"},
		{receipt, `"20417"`, "INV-20417"},
		{receipt, `-1229.80`, "Total RM 1,229.80"},
		{"Sold 20-02-18 10:15", `"2018-02-20"`, "20-02-18"},
		{"Due June 14, 2017.", `"2017-06-14"`, "June 14, 2017"},
		{"Am 14. März 2026 bezahlt", `"2026-03-14"`, "14. März 2026"},
		{"99 SPEED MART S/B", `"99 Speedmart"`, "99 SPEED MART"},
		{"From **Berg** &amp; Co, Oslo", `"Berg & Co."`, "Berg** &amp; Co"},
		{"请付给北京华泰科技公司120元", `"北京华泰科技有限公司"`, "北京华泰科技公司"},
		{"HOME HARDWARE &\r\nELECTRICAL", `"Home Hardware & Electrical."`, "HOME HARDWARE & ELECTRICAL"},
		{"TOTAL 538.00", `"£538.00"`, "538.00"},

		// What is invented is pointed at nothing.
		{receipt, `"Harbour Books"`, ""},
		{receipt, `"1999-07-23"`, ""},
		{receipt, `74.35`, ""},
		{receipt, `"?"`, ""},
		{"", `"Acme"`, ""},
	} {
		if got := quotedFor(t, tt.input, tt.value); got != tt.want {
			t.Errorf("for %s got %q, want %q", tt.value, got, tt.want)
		}
	}
}

func TestTheClosestPassageIsFoundAnywhereInALargeInput(t *testing.T) {
	filler := strings.Repeat("Kestrel pays the sum of 12 to the tools firm. ", 5000)
	for _, input := range []string{"Kestrel Tools Ltd\n" + filler, filler + "Kestrel Tools Ltd"} {
		if got := quotedFor(t, input, `"Kestrel Tools Ltd."`); got != "Kestrel Tools Ltd" {
			t.Errorf("got %q", got)
		}
	}
}

// BenchmarkClosestPassage has a megabyte in which every word is like those of each missing value.
func BenchmarkClosestPassage(b *testing.B) {
	value := `"` + strings.Repeat("ab ", 60) + `c"`
	subject := subjectOf(b, strings.Repeat("ab ", 1<<20/3), "["+strings.Repeat(value+",", 99)+value+"]")
	for b.Loop() {
		if found, _ := (check.Grounded{{}}).Check(b.Context(), subject); len(found.Problems) != 100 {
			b.Fatal(len(found.Problems))
		}
	}
}
