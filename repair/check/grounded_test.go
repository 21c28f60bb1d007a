package check_test

import (
	"context"
	"encoding/json"
	"slices"
	"strings"
	"testing"

	"pgregory.net/rapid"

	"github.com/emend/emend/internal/shareddata"
	"github.com/emend/emend/repair"
	"github.com/emend/emend/repair/check"
)

// groundedIn returns the text of input that a JSON value is found as, or "".
func groundedIn(t rapid.TB, input, value string) string {
	t.Helper()
	found, err := check.Grounded{{}}.Check(context.Background(), subjectOf(t, input, value))
	if err != nil || len(found.Evidence)+len(found.Problems) != 1 {
		t.Fatalf("%s in %q: %+v, %v", value, input, found, err)
	}
	if found.Evidence == nil {
		return ""
	}
	return string([]rune(input)[found.Evidence[0].Start:found.Evidence[0].End])
}

func TestGrounded(t *testing.T) {
	tests := map[string][]struct{ input, value, want string }{
		"case and space": {
			{"😀 ACME\n  Corp.", `"acme corp"`, "ACME\n  Corp"}, {"HAUPTSTRASSE 5", `"Hauptstraße"`, "HAUPTSTRASSE"},
			{"A.K(TAMAN)", `"A.K (Taman)"`, "A.K(TAMAN)"}, {"Cafe\u0301 Noe’s", `"Café Noe's"`, "Cafe\u0301 Noe’s"},
			{"JALAN 18,81100 JOHOR", `"Jalan 18, 81100 Johor"`, "JALAN 18,81100 JOHOR"}, {"the rapist", `"therapist"`, ""},
		},
		"whole words": {
			{"Acmes", `"Acme"`, ""}, {"Acmes, Acme", `"Acme"`, "Acme"}, {"café", `"cafe"`, ""}, {"a b", `""`, ""}, {"a b", `" "`, ""},
			{"2012", `"12"`, ""}, {"12.50", `"12"`, ""}, {"12.50", `"50"`, ""}, {"1042A", `"1042"`, ""}, {"007", `"7"`, ""},
			{"INV-1042", `"INV-1042"`, "INV-1042"}, {"RM9.00", `"9.00"`, "9.00"}, {"on 25.12.2018.", `"25.12.2018"`, "25.12.2018"},
			{"25.12.2018", `"25.12"`, ""}, {"Widget,2,9.99", `"9.99"`, "9.99"}, {"-5.00", `"5.00"`, ""},
		},
		"scripts without spaces": {
			{"请付给北京公司120元", `"北京公司"`, "北京公司"}, {"请付给北京公司120元", `120`, "120"}, {"2012年", `12`, ""},
			{"サーバー代１，２００円", `"サーバー"`, "サーバー"}, {"代１，２００円", `1200`, "１，２００"}, {"共100，200人", `200`, "200"},
			{"你好，北京", `"你好，"`, "你好，"}, {"서울에서", `"서울"`, "서울"}, {"한국", `"하"`, ""}, {"المجموع ١٢٫٥", `12.5`, "١٢٫٥"},
		},
		"numbers by value": {
			{"$1,234.50", `1234.5`, "1,234.50"}, {"1.234,50 €", `1234.5`, "1.234,50"}, {"1 234,50", `1234.5`, "1 234,50"},
			{"1'234.50", `1234.5`, "1'234.50"}, {"1,23,456", `123456`, "1,23,456"}, {"total 12.", `12.0`, "12"}, {"1,200", `1.2e3`, "1,200"},
			{"at .50", `0.5`, ".50"}, {"NO.53", `53`, "53"}, {"USD120", `120`, "120"}, {"5kg", `5`, "5"}, {"2x3", `3`, "3"},
			{"Widget,2,9.99", `2`, "2"}, {"$1,234.50", `"1234.50"`, "1,234.50"}, {"2 100.00", `100`, "100.00"},
			{"Rp 15.000", `15000`, "15.000"}, {"9.000 and 9.50", `9000`, ""}, {"1,234", `1.234`, ""}, {"1,234 kg, 2,50 €", `1.234`, "1,234"},
			{"9007199254740993", `9007199254740992`, ""}, {"2031-05-04", `4`, "04"},
		},
		"parts of numbers": {
			{"2012", `12`, ""}, {"12.50", `12`, ""}, {"1,12", `12`, ""}, {"1,234", `234`, ""}, {"at .50", `50`, ""}, {"A12", `12`, ""},
			{"12B7", `12`, ""}, {"1\u202F234", `234`, ""}, {"12 50", `1250`, ""}, {"1.5e-7", `1.5`, ""}, {"1 234 567", `234567`, ""},
			{"1\u00A0234", `"234"`, ""}, {"1.234.56", `1234.56`, ""}, {"1½ cups", `1`, ""}, {"1½ cups", `"1½"`, "1½"},
		},
		"signs": {
			{"5", `-5`, ""}, {"off -5", `5`, ""}, {"off −5", `-5`, "−5"}, {"-$5.00", `-5`, "-$5.00"}, {"-$5.00", `5`, ""}, {"$-5", `-5`, "-5"},
			{"-RM 5.00", `-5`, "-RM 5.00"}, {"RM-5.00", `5`, ""}, {"10-12", `12`, "12"}, {"10-12", `-12`, ""}, {"INV-12", `-12`, ""},
			{"(12.50)", `-12.5`, "12.50"}, {"($12.50)", `-12.5`, "12.50"}, {"12.50-", `-12.5`, "12.50"}, {"Tea - 5", `5`, "5"}, {"Tea---5.00", `5`, "5.00"},
			{"$10.00-$12.00", `12`, "12.00"}, {"(5,00 €)", `-5`, "5,00"}, {"(5.00 USD)", `-5`, "5.00"}, {"5,00€-", `-5`, "5,00"},
			{"5€-7€", `-5`, ""}, {"(5 days)", `-5`, ""}, {"EUR-5", `-5`, "5"},
		},
		"parts of tokens": {
			{"to ann.berg@mail.org.", `"berg@mail.org"`, ""}, {"to Ann.Berg@mail.org", `"Berg@mail.org"`, ""}, {"ann+x@mail.org", `"x@mail.org"`, ""},
			{"Mail:ann@mail.org.", `"ann@mail.org"`, "ann@mail.org"}, {"ann@mail.org.uk", `"ann@mail.org"`, ""}, {"ann@mail.org", `"ann"`, ""},
			{"see shop.mail.org", `"mail.org"`, ""}, {"https://a.org/x/y", `"https://a.org/x"`, ""}, {"(https://a.org/x)", `"https://a.org/x"`, "https://a.org/x"},
			{"PO-77-C", `"PO-77"`, ""}, {"PO-77-C", `"77-C"`, ""}, {"PO-77", `77`, ""}, {"PO-77-3", `3`, ""}, {"ב-500", `500`, "500"}, {"a 24-month term", `24`, "24"},
			{"415-555-0100", `"555-0100"`, ""}, {"14/03/2021", `"14/03"`, ""}, {"at 09:40", `"40"`, ""}, {"plan_b_final", `"plan_b"`, ""},
			{"Eva Berg-Holm", `"Eva Berg"`, ""}, {"non-refundable", `"refundable"`, ""}, {"O'Neill", `"Neill"`, ""}, {"AT&T", `"AT"`, ""},
			{"ACME'S", `"Acme"`, "ACME"}, {"Acme's", `"Acme"`, "Acme"}, {"d'Acme", `"Acme"`, "Acme"}, {"Mr.Berg", `"Berg"`, "Berg"},
			{"Oslo–Bergen", `"Bergen"`, "Bergen"}, {"Acme—a firm", `"Acme"`, "Acme"}, {"Oslo/Norway", `"Oslo"`, "Oslo"},
			{"09:00-17:00", `"17:00"`, "17:00"}, {"01/02/2024-05/02/2024", `"01/02/2024"`, "01/02/2024"}, {"TOTAL-12.50", `12.5`, "12.50"},
			{"insur-\nance", `"ance"`, ""}, {"Berg &amp; Co", `"amp"`, ""}, {"it&#39;s", `39`, ""},
		},
		"scales": {
			{"Sales: 2.5 M.", `2.5`, ""}, {"Sales: 2.5 M.", `2500000`, "2.5 M"}, {"won 3 M euros", `3`, ""},
			{"CABLE 2.5 M", `2.5`, "2.5"}, {"add 2.5 M NaCl", `2.5`, "2.5"}, {"Milk 2.50 B", `2.5`, "2.50"},
			{"owes $1.2T", `1.2`, ""}, {"owes $1.2T", `1200000000000`, "1.2T"}, {"Soap $1.29 T", `1.29`, "1.29"},
			{"a $5 T-shirt", `5`, "5"}, {"load 1.2T", `1.2`, "1.2"},
			{"1/2 cup", `1`, ""}, {"1/2 cup", `2`, ""}, {"5 3/4 in", `5`, ""}, {"1/2 cup", `"1/2"`, "1/2"},
			{"rated 4/5", `4`, "4"}, {"on 1/2/2026", `2`, "2"}, {"on 11/2", `2`, "2"},
			{"prix 12€50", `12`, ""}, {"prix 12€50", `50`, ""}, {"prix 12€50", `12.5`, "12€50"},
			{"1 200€50", `1200`, ""}, {"2$50.00", `50`, "50.00"},
			{"raised 2.5M", `2.5`, ""}, {"raised 2.5M", `"2.5"`, ""}, {"raised 2.5M", `2500000`, "2.5M"}, {"raised 2.5M", `"2.5M"`, "2.5M"},
			{"$3.2bn", `3.2`, ""}, {"$2.5m", `2.5`, ""}, {"2,5 M€", `2.5`, ""}, {"USD 4 m", `4`, ""}, {"1.5k users", `1.5`, ""}, {"40k", `40000`, "40k"},
			{"7 million", `7`, ""}, {"7 million", `"7"`, ""}, {"7 million", `7e6`, "7 million"}, {"1,2 Mio. €", `1200000`, "1,2 Mio"},
			{"3万円", `3`, ""}, {"3万円", `30000`, "3万"}, {"3万5000円", `30000`, ""}, {"3万5000円", `5000`, ""}, {"2 hundred thousand", `200`, ""},
			{"3X1.5MM", `1.5`, "1.5"}, {"RM2.5m", `2.5`, ""}, {"2.5m long", `2.5`, "2.5"}, {"1,99 B", `1.99`, "1,99"}, {"9.00SR", `9`, "9.00"}, {"10² cells", `10`, ""}, {"12 m²", `12`, "12"},
		},
		"scales of other languages": {
			{"2,5 milhões", `2.5`, ""}, {"2,5 milhões", `2500000`, "2,5 milhões"}, {"5 mil reais", `5`, ""}, {"3 миллиона", `3`, ""},
			{"5 مليون", `5`, ""}, {"5 लाख", `500000`, "5 लाख"}, {"5 triệu", `5`, ""}, {"a 2.5-million deal", `2.5`, ""}, {"$3 bil", `3`, ""},
			{"3만원", `3`, ""}, {"3만원", `30000`, "3만"}, {"3만5000원", `5000`, ""}, {"3마리", `3`, "3"},
		},
		"powers, fractions and units": {
			{"2^10", `2`, ""}, {"2^10", `10`, ""}, {"1.2 x 10^6", `1.2`, ""}, {"1 ½ cups", `1`, ""},
			{"1_000", `1`, ""}, {"2 x 10", `2`, "2"}, {"0⋅35", `35`, ""},
			{"500mcg", `500`, "500"}, {"120mmHg", `120`, "120"}, {"1200zł", `1200`, "1200"}, {"12AB", `12`, ""}, {"12ab3f", `12`, ""},
		},
		"signs and marks in words": {
			{"group AB+ blood", `"AB"`, ""}, {"rated A-.", `"A"`, ""}, {"C++ and C#", `"C"`, ""}, {"C++ and C#", `"C#"`, "C#"},
			{"PO# 12", `"PO"`, "PO"}, {"o'neill@mail.org", `"neill@mail.org"`, ""}, {"'ann@mail.org'", `"ann@mail.org"`, "ann@mail.org"},
			{"insur¬\nance", `"insurance"`, "insur¬\nance"}, {"Berg® Ltd", `"Berg Ltd"`, "Berg® Ltd"}, {"مُحَمَّد", `"محمد"`, "مُحَمَّد"},
			{"<b>Be</b>rg", `"Berg"`, "Be</b>rg"}, {"5 March 2021Time", `"5 March 2021"`, "5 March 2021"},
		},
		"other notations": {
			{"ratio 0·35", `0.35`, "0·35"}, {"ratio 0·35", `35`, ""}, {"ratio 0·35", `0`, ""}, {"a · 35", `35`, "35"},
			{"△2,400", `2400`, ""}, {"△2,400", `"2,400"`, ""}, {"△2,400", `-2400`, "△2,400"}, {"▲ 80円", `80`, ""}, {"▲¥80", `-80`, "▲¥80"},
		},
		"broken words": {
			{"the insur-\nance fee", `"insurance fee"`, "insur-\nance fee"}, {"insur -\r\n ance", `"insurance"`, "insur -\r\n ance"},
			{"a well-\nknown insur-\ner", `"well-known insurer"`, "well-\nknown insur-\ner"}, {"insur-\nance", `"insur-\nance"`, "insur-\nance"},
			{"insur\u00AD\nance", `"insurance"`, "insur\u00AD\nance"}, {"insur\uFFFEance", `"insurance"`, "insur\uFFFEance"},
			{"B\u00AD12/4", `"B-12/4"`, "B\u00AD12/4"}, {"insurance", `"insur\u00ADance"`, "insurance"},
			{"re-sign", `"resign"`, ""}, {"resign", `"re-sign"`, ""}, {"10-\n12", `1012`, ""}, {"10-\n12", `"1012"`, ""}, {"tea\n- pot", `"teapot"`, ""},
		},
		"markup": {
			{"Berg &amp; Co", `"Berg & Co"`, "Berg &amp; Co"}, {"Berg &amp; Co", `"Berg &amp; Co"`, "Berg &amp; Co"}, {"Caf&eacute;", `"Café"`, "Caf&eacute;"},
			{"1&nbsp;234", `1234`, "1&nbsp;234"}, {`a\_b`, `"a_b"`, `a\_b`}, {`12\.50`, `12.5`, `12\.50`}, {`C:\dir`, `"C:dir"`, ""},
			{"**Berg** & Co", `"Berg & Co"`, "Berg** & Co"}, {"**Berg** & Co", `"**Berg** & Co"`, "**Berg** & Co"}, {"a _fine_ day", `"a fine day"`, "a _fine_ day"},
			{"Berg & Co", `"**Berg** & Co"`, ""}, {"2*3", `23`, ""}, {"a_b", `"ab"`, ""}, {"a * b", `"a b"`, ""},
			{"> > sign the\n> > con-\n> > tract", `"sign the contract"`, "sign the\n> > con-\n> > tract"}, {"a > b", `"a b"`, ""},
			{"1 High St<br/>Leeds", `"1 High St Leeds"`, "1 High St<br/>Leeds"}, {"<td>1</td><td>234</td>", `1234`, ""},
			{"by [Berg](https://a.org) Ltd", `"by Berg Ltd"`, "by [Berg](https://a.org) Ltd"}, {"so… yes", `"so... yes"`, "so… yes"},
		},
		"dates that touch letters": {
			{"05/11/2020TIME", `"05/11/2020"`, "05/11/2020"}, {"DATE05-Nov-2020", `"05-Nov-2020"`, "05-Nov-2020"}, {"DATE-05/11/2020", `"05/11/2020"`, "05/11/2020"}, {"log_2020-11-05.txt", `"2020-11-05"`, "2020-11-05"},
			{"PO-2020-11-05-7", `"2020-11-05"`, ""}, {"AB12-345", `"12-345"`, ""},
			{"2020-11-05T08:30:00Z", `"2020-11-05"`, "2020-11-05"}, {"2020-11-05T08:30:00-05:00", `"08:30:00"`, "08:30:00"},
			{"2020-11-05T08:30:00Z", `"2020-11-05T08:30:00Z"`, "2020-11-05T08:30:00Z"},
		},
		"JSON inputs": {
			{`{"vendor":"Acme"}`, `"vendor"`, ""}, {`{"a\"7":1}`, `7`, ""}, {`{"a":null}`, `"null"`, ""}, {`{"é":"é"}`, `"é"`, "é"},
			{`{"n":1.234}`, `1234`, ""}, {`{"t":"B \u0026amp; C"}`, `"B & C"`, `B \u0026amp; C`}, {`{"t":"\"a\": b"}`, `"a"`, "a"},
			{`{"t":"to\nAcme \"A\" Ltd"}`, `"acme \"a\" ltd"`, `Acme \"A\" Ltd`}, {`{"t":"Caf\u00e9 \ud83d\ude00"}`, `"café 😀"`, `Caf\u00e9 \ud83d\ude00`},
			{`{"t":"a\nice"}`, `"nice"`, ""}, {`{"n":[1,234]}`, `1234`, ""}, {`{"n":[1,234]}`, `234`, "234"}, {`{"n":1e-05}`, `0.00001`, "1e-05"},
			{`{"n":["a","b"]}`, `"a b"`, ""}, {`{"n":-5}`, `-5`, "-5"}, {`{"n":".5"}`, `0.5`, ".5"},
		},
	}
	for name, cases := range tests {
		t.Run(name, func(t *testing.T) {
			for _, tt := range cases {
				if got := groundedIn(t, tt.input, tt.value); got != tt.want {
					t.Errorf("%s in %q: found %q, want %q", tt.value, tt.input, got, tt.want)
				}
			}
		})
	}
}

func groundedPaths(t testing.TB, paths ...string) (g check.Grounded) {
	t.Helper()
	for _, path := range paths {
		s, err := check.Select(path, json.RawMessage(`{}`))
		if err != nil {
			t.Fatal(err)
		}
		g = append(g, s)
	}
	return g
}

func TestGroundedPaths(t *testing.T) {
	s := subjectOf(t, "tea tea Oslo", `{"lines":[{"d":"tea","x":"free"},{"d":"tea"},{"d":"fee"},{"d":null},{}],"to":{"a/b":"Oslo","ok":true},"total":7}`)
	found, _ := groundedPaths(t, "/lines/*/d", "/to", "/absent").Check(t.Context(), s)
	want := []repair.Span{{Path: "/lines/0/d", Start: 0, End: 3}, {Path: "/lines/1/d", Start: 4, End: 7}, {Path: "/to/a~1b", Start: 8, End: 12}}
	if !slices.Equal(found.Evidence, want) || len(found.Problems) != 1 || found.Problems[0].Path != "/lines/2/d" {
		t.Errorf("got %+v", found)
	}
}

func TestSelectKnowsTheSchema(t *testing.T) {
	schema := json.RawMessage(`{"$defs":{"line":{"type":"object","properties":{"d":{"type":"string"},"next":{"$ref":"#/$defs/line"}}}},
		"properties":{"lines":{"anyOf":[{"type":"array","items":{"$ref":"#/$defs/line"}},{"type":"null"}]},
		"open":{"type":"object"},"map":{"additionalProperties":{"type":"string"}}}}`)
	for path, want := range map[string]string{
		"/": "", "/lines/*/d": "", "/lines/0/next/next/d": "", "/open/a/b": "", "/map/any": "", "/*": "",
		"/lnies": "it has lines, map, open", "/lines/d": "* stands for", "/lines/*/e": "it has d, next",
		"/lines/*/d/x": "matches nothing", "/map/a/b": "matches nothing", "lines": "JSON Pointer",
	} {
		if _, err := check.Select(path, schema); (err == nil) != (want == "") || err != nil && !strings.Contains(err.Error(), want) {
			t.Errorf("Select(%q) = %v, want %q", path, err, want)
		}
	}
}

func TestGroundedFindsAnyRunOfWords(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		// There is no b, which after an amount is its scale and so part of its token.
		words := rapid.SliceOfN(rapid.StringMatching(`[acdé0-2.,$(京-]{1,6}`), 1, 12).Draw(t, "words")
		from := rapid.IntRange(0, len(words)-1).Draw(t, "from")
		value := strings.Join(words[from:rapid.IntRange(from+1, len(words)).Draw(t, "to")], "  ")
		if groundedIn(t, strings.Join(words, " "), `"`+strings.ToUpper(value)+`"`) == "" {
			t.Fatalf("%q was not found", value)
		}
	})
}

// The floors are the receipts whose true value is in the text, since annotators made typos in both.
func TestGroundedOnRealReceipts(t *testing.T) {
	type receipt struct {
		Input string
		Truth map[string]json.RawMessage
	}
	receipts := shareddata.Rows[receipt](t, "data/receipts.jsonl")
	for field, floor := range map[string]int{"company": 195, "address": 170, "date": 198, "total": 199} {
		found := 0
		for _, r := range receipts {
			if groundedIn(t, r.Input, string(r.Truth[field])) != "" {
				found++
			}
		}
		if found < floor {
			t.Errorf("%s is grounded in %d receipts, want %d", field, found, floor)
		}
	}
}

func TestGroundedBoundsItsWorkOnRepeats(t *testing.T) {
	// Every word begins a near miss that differs only in its last space.
	input := strings.Repeat("a ", 200_000) + "aa"
	value := `"` + strings.Repeat("a ", 20_000) + `aaa"`
	if got := groundedIn(t, input, value); got != "" {
		t.Errorf("found %d bytes", len(got))
	}
}

func FuzzGroundedSpansLieInTheInput(f *testing.F) {
	f.Add(`{"a":"-RM 1,234.50e3 \ud83d"}`, "rm 1,234.50")
	f.Fuzz(func(t *testing.T, input, text string) {
		value, _ := json.Marshal(text)
		groundedIn(t, input, string(value))
		groundedIn(t, input, "-1.5")
	})
}

func BenchmarkGrounded(b *testing.B) {
	benchmarkOnInvoices(b, groundedPaths(b, "/lines/*/description", "/lines/*/amount"))
}
