package split_test

import (
	"encoding/json"
	"fmt"
	"maps"
	"math/rand/v2"
	"regexp"
	"slices"
	"strings"
	"testing"
	"unicode/utf8"

	"github.com/emend/emend/internal/jsonvalue"
	"github.com/emend/emend/repair/split"
)

func cutAll(text string, isJSON bool, size int) (parts []split.Part) {
	c := split.NewCutter(text, isJSON, size)
	for rest := (split.Stretch{Range: c.Body}); rest.Len() > 0; {
		var part split.Part
		part, rest = c.Cut(text, rest, size-c.Frame(text))
		parts = append(parts, part)
	}
	return parts
}

func decode(t testing.TB, text string) any {
	t.Helper()
	_, data, err := jsonvalue.Parse(text)
	if err != nil {
		t.Fatalf("%v in %.300s", err, text)
	}
	return data
}

func encode(v any) string {
	b, _ := json.Marshal(v)
	return string(b)
}

func randomText(rnd *rand.Rand) string {
	all := []string{"word", "Wort ", "12.50", " ", ". ", "\n", "\n\n", "\r\n", "\f", "a|b|c\n", "語", "😀", `\`, `"`, "\x01"}
	rnd.Shuffle(len(all), func(i, j int) { all[i], all[j] = all[j], all[i] })
	pieces := all[:1+rnd.IntN(len(all))]
	var b strings.Builder
	for range 1 + rnd.IntN(1500) {
		b.WriteString(pieces[rnd.IntN(len(pieces))])
	}
	return b.String()
}

func TestPartsCoverTheTextOnceAndKeepToTheirSize(t *testing.T) {
	for seed := range uint64(300) {
		rnd := rand.New(rand.NewPCG(seed, 1))
		text, size := randomText(rnd), 200+rnd.IntN(1000)
		end := 0
		for _, p := range cutAll(text, false, size) {
			shown := 0
			for _, r := range p.Shown {
				shown += r.Len()
			}
			own := p.Text(text)
			if p.Start != end || p.Len() == 0 || shown > size || !utf8.ValidString(own) {
				t.Fatalf("seed %d: after %d comes %+v, of size %d", seed, end, p, size)
			}
			if !strings.HasSuffix(own, text[p.Start:p.End]) || p.Source(len(own)-p.Len()) != p.Start {
				t.Fatalf("seed %d: %+v does not end in its stretch", seed, p)
			}
			if p.End < len(text) && p.Len() < size/5 {
				t.Fatalf("seed %d: %+v is small for the size %d", seed, p, size)
			}
			end = p.End
		}
		if end != len(text) {
			t.Fatalf("seed %d: the parts end at %d of %d", seed, end, len(text))
		}
	}
}

func TestPartsOfJSONAreJSONWithAllButTheLongMember(t *testing.T) {
	for seed := range uint64(200) {
		rnd := rand.New(rand.NewPCG(seed, 2))
		body := randomText(rnd) + strings.Repeat("x", 400)
		text := encode(map[string]any{"a": 1, "mail": map[string]any{"body": body}, "z": "end"})
		var whole strings.Builder
		for _, p := range cutAll(text, true, 400) {
			data := decode(t, p.Text(text))
			if last, _ := jsonvalue.At(data, "/z"); last != "end" {
				t.Fatalf("seed %d: %s", seed, p.Text(text))
			}
			whole.WriteString(decode(t, `"`+text[p.Start:p.End]+`"`).(string))
		}
		if whole.String() != body {
			t.Fatalf("seed %d: the stretches do not spell the string", seed)
		}

		rows := strings.SplitAfter(body, "o")
		text = encode(map[string]any{"rows": append(rows, slices.Repeat([]string{"a,]"}, 300)...)})
		count := 0
		for _, p := range cutAll(text, true, 400) {
			items, _ := jsonvalue.At(decode(t, p.Text(text)), "/rows")
			count += len(items.([]any))
		}
		if count != len(rows)+300 {
			t.Fatalf("seed %d: the parts have %d of %d items", seed, count, len(rows)+300)
		}
	}
}

func TestCutsPreferPagesAndThenParagraphs(t *testing.T) {
	paragraph := strings.Repeat("Some words in a line.\n", 4) + "\n"
	for ending, text := range map[string]string{
		"\f":   strings.Repeat(strings.Repeat(paragraph, 3)+"\f", 20),
		"\n\n": strings.Repeat(paragraph, 60),
	} {
		for i, p := range cutAll(text, false, 1000) {
			overlap := p.Start - p.Shown[len(p.Shown)-1].Start
			if !strings.HasSuffix(p.Text(text), ending) || i > 0 && overlap <= 0 {
				t.Errorf("part %d has an overlap of %d, and should end in %q: %q", i, overlap, ending, p.Text(text))
			}
		}
	}
}

func TestTheOpeningAndATablesHeaderAreCarriedAlong(t *testing.T) {
	prose := strings.Repeat("These terms apply, as agreed, to all of it.\n", 30)
	for header, row := range map[string]string{
		"| Item | Qty | Price |\n|---|---|---|": "| Bolt | %d | 5.00 |",
		"Item,Qty,Price":                        "Bolt,%d,5.00",
		"Item;2023;2024":                        "Bolt;%d;5,00",
		"Item\tQty\tPrice":                      "Bolt\t%d\t5.00",
		"Item    Qty    Price":                  "Bolt    %d    5.00",
		"Item Qty Price":                        "Bolt %d 5.00",
	} {
		text := "Invoice 7 of Acme\n\n" + prose + "\n" + header + "\n"
		for i := range 400 {
			text += fmt.Sprintf(row, i) + "\n"
			if i%90 == 89 {
				text += "\nPage 1 of 5\n\f"
			}
		}
		text += "\n" + prose + prose
		firstLine, _, _ := strings.Cut(header, "\n")
		for i, p := range cutAll(text, false, 600) {
			own := p.Text(text)
			hasRows := strings.Contains(text[p.Start:p.End], "Bolt")
			isAfterTable := p.Start > strings.LastIndex(text, "Bolt")+600
			hasHeader := strings.Contains(own, firstLine)
			if !strings.HasPrefix(own, "Invoice 7 of Acme") || hasRows && !hasHeader || isAfterTable && hasHeader {
				t.Fatalf("under %q, part %d is:\n%s", header, i, own)
			}
		}
	}
}

type line struct {
	Name   string      `json:"name"`
	Amount json.Number `json:"amount"`
}

// layouts are ways to print a line, with the format that reads it back.
var layouts = []string{"%s %s\n", "| %s | %s |\n", "Name: %s\nAmount: %s\n\n", "We sold a %s for %s euros.\n"}

func readLines(text, layout string) (lines []line) {
	height := max(strings.Count(layout, "\n")-1, 1)
	rows := strings.SplitAfter(text, "\n")
	for i := range rows {
		var l line
		record := strings.Join(rows[i:min(i+height, len(rows))], "")
		if _, err := fmt.Sscanf(record, strings.TrimSpace(layout)+"\n", &l.Name, &l.Amount); err == nil {
			if _, err := l.Amount.Float64(); err == nil {
				lines = append(lines, l)
			}
		}
	}
	return lines
}

func randomLines(rnd *rand.Rand, layout string, count int) (text string, lines []line) {
	names := []string{"Bolt", "Nut", "Washer", "Hinge", "Spring"}[:1+rnd.IntN(5)]
	amounts := 1 + rnd.IntN(40)
	var b strings.Builder
	for range count {
		l := line{names[rnd.IntN(len(names))], json.Number(fmt.Sprintf("%d.50", 1+rnd.IntN(amounts)))}
		lines = append(lines, l)
		fmt.Fprintf(&b, layout, l.Name, l.Amount)
	}
	return b.String(), lines
}

func TestListsThatAreReadRightMergeToEveryLineOnceThoughManyAreEqual(t *testing.T) {
	for seed := range uint64(400) {
		rnd := rand.New(rand.NewPCG(seed, 3))
		layout := layouts[seed%uint64(len(layouts))]
		text, want := randomLines(rnd, layout, 50+rnd.IntN(200))
		doc := split.Document{Text: text}
		for _, p := range cutAll(text, false, 300+rnd.IntN(900)) {
			value := encode(map[string]any{"lines": readLines(p.Text(text), layout)})
			doc.Readings = append(doc.Readings, split.Reading{Part: p, Value: []byte(value)})
		}
		merged := split.Merge(doc)
		if got := string(merged.Value); got != encode(map[string]any{"lines": want}) || len(merged.Conflicts) > 0 {
			t.Fatalf("seed %d: %d conflicts, and %d lines for %d",
				seed, len(merged.Conflicts), strings.Count(got, "name"), len(want))
		}
	}
}

// A model may pass over what comes before a part's own stretch.
func TestListsThatLeaveOutTheOverlapMergeRightOrConflict(t *testing.T) {
	merges := 0
	for seed := range uint64(400) {
		rnd := rand.New(rand.NewPCG(seed, 4))
		layout := layouts[seed%uint64(len(layouts))]
		text, want := randomLines(rnd, layout, 50+rnd.IntN(100))
		doc := split.Document{Text: text}
		for _, p := range cutAll(text, false, 600+rnd.IntN(900)) {
			from := []int{p.Start, p.Shown[len(p.Shown)-1].Start}[rnd.IntN(2)]
			value := encode(readLines(text[from:p.End], layout))
			doc.Readings = append(doc.Readings, split.Reading{Part: p, Value: []byte(value)})
		}
		if merged := split.Merge(doc); len(merged.Conflicts) == 0 {
			merges++
			if got := string(merged.Value); got != encode(want) {
				t.Fatalf("seed %d: %d lines for %d, and no conflict", seed, strings.Count(got, "name"), len(want))
			}
		}
	}
	if merges < 100 {
		t.Errorf("only %d of 400 merged", merges)
	}
}

// Nothing but their order tells which lines belong together, and a cut may fall between them.
func TestRecordsOfTwoLinesMergeRightOrConflict(t *testing.T) {
	record := regexp.MustCompile(`Name: (\w+)\n(?:Amount: (\S+)\n)?`)
	merges := 0
	for seed := range uint64(300) {
		rnd := rand.New(rand.NewPCG(seed, 5))
		text, want := randomLines(rnd, "Name: %s\nAmount: %s\n", 20+rnd.IntN(60))
		doc := split.Document{Text: text}
		for _, p := range cutAll(text, false, 600+rnd.IntN(900)) {
			var items []string
			for _, found := range record.FindAllStringSubmatch(p.Text(text), -1) {
				items = append(items, strings.Replace(fmt.Sprintf(`{"name":%q,"amount":%s}`, found[1], found[2]), `,"amount":}`, "}", 1))
			}
			doc.Readings = append(doc.Readings, split.Reading{Part: p, Value: []byte("[" + strings.Join(items, ",") + "]")})
		}
		if merged := split.Merge(doc); len(merged.Conflicts) == 0 {
			merges++
			if got := string(merged.Value); got != encode(want) {
				t.Errorf("seed %d: %d lines for %d, and no conflict", seed, strings.Count(got, "name"), len(want))
			}
		}
	}
	if merges < 100 {
		t.Errorf("only %d of 300 merged", merges)
	}
}

// document makes the parts "a b" and "b c" of the pieces a, b and c, and so on.
func document(t *testing.T, schema string, pieces []string, values ...string) split.Document {
	t.Helper()
	doc := split.Document{Text: strings.Join(pieces, "\n") + "\n", Schema: decode(t, schema)}
	ends := []int{0}
	for _, piece := range pieces {
		ends = append(ends, ends[len(ends)-1]+len(piece)+1)
	}
	for i, value := range values {
		shown := split.Range{Start: ends[2*i], End: ends[min(2*i+3, len(pieces))]}
		part := split.Part{Stretch: split.Stretch{Range: shown}, Shown: []split.Range{shown}}
		doc.Readings = append(doc.Readings, split.Reading{Part: part, Value: []byte(value)})
	}
	return doc
}

func TestMerge(t *testing.T) {
	const required = `{"required":["a","b","c","d","e"],"properties":{"a":{"type":"boolean"},"b":{"type":"array"},` +
		`"c":{"type":["string","null"]},"d":{"type":"string"},` +
		`"e":{"type":"object","required":["f"],"properties":{"f":{"type":"boolean"}}}}}`
	tests := []struct {
		name, schema, text, first, second, want, conflict string
	}{
		{
			name: "a quoted yes outweighs a bare no", schema: required, text: "||||It renews.",
			first: `{"a_quote":"","a":false}`, second: `{"a_quote":"it renews","a":true,"e":{"f_quote":"renews","f":true}}`,
			want: `{"a":true,"e":{"f":true},"b":[],"c":null}`,
		},
		{
			name: "a quoted no conflicts in any language", schema: required, text: "Er verlängert sich.||||Absatz 1 entfällt.",
			first: `{"a_quote":"verlängert sich","a":true}`, second: `{"a_quote":"Absatz 1 entfällt","a":false}`, conflict: "/a",
		},
		{name: "a bare yes does not outweigh a no", first: `{"a":false}`, second: `{"a":true}`, conflict: "/a"},
		{
			name: "a quote from another part is none", schema: required, text: "It renews.",
			first: `{"a":false}`, second: `{"a_quote":"it renews","a":true}`, conflict: "/a",
		},
		{
			name: "no quote is left in a list", schema: `{"properties":{"a":{"type":"boolean"},"l":{"items":{"$ref":"#"}}}}`,
			first: `{"l":[{"a_quote":"x","a":true}]}`, second: `{}`, want: `{"l":[{"a":true}]}`,
		},
		{name: "nested objects join", first: `{"o":{"a":1}}`, second: `{"o":{"b":2}}`, want: `{"o":{"a":1,"b":2}}`},
		{
			name: "nulls and placeholders give way", first: `{"a":null,"b":"N/A","c":0,"o":null,"l":[{"x":null}]}`,
			second: `{"a":"x","b":"y","c":7,"o":{"x":1},"l":[{"x":1}]}`, want: `{"a":"x","b":"y","c":7,"o":{"x":1},"l":[{"x":1}]}`,
		},
		{name: "a zero in the text is a value", text: "tax 0.00||||tax 7", first: `{"a":0}`, second: `{"a":7}`, conflict: "/a"},
		{name: "equal numbers agree", first: `{"a":1.50}`, second: `{"a":1.5}`, want: `{"a":1.50}`},
		{name: "other values conflict", first: `{"o":{"a":"x"}}`, second: `{"o":{"a":"y"}}`, conflict: "/o/a"},
		{name: "other kinds conflict", first: `{"a":[1]}`, second: `{"a":{"b":1}}`, conflict: "/a"},
		{
			name: "only what can say nothing is filled in", schema: required, first: `{}`, second: `{}`,
			want: `{"a":false,"b":[],"c":null,"e":{"f":false}}`,
		},
		{name: "equal lines stay two", text: "Bolt||||Bolt", first: `["Bolt"]`, second: `["Bolt"]`, want: `["Bolt","Bolt"]`},
		{name: "a line in the overlap is one", text: "||Bolt||", first: `["Bolt"]`, second: `["Bolt"]`, want: `["Bolt"]`},
		{
			name: "a longer line is another", text: "Bolt|Bolt cutter|||Bolt",
			first: `["Bolt","Bolt cutter"]`, second: `["Bolt"]`, want: `["Bolt","Bolt cutter","Bolt"]`,
		},
		{
			name: "a party is one however often it is named", text: "Acme sells.|Acme ships.|||ACME",
			first: `["Acme"]`, second: `["ACME"]`, want: `["Acme"]`,
		},
		{
			name: "unique items are one", schema: `{"uniqueItems":true}`, text: "Bolt||||Bolt",
			first: `["Bolt"]`, second: `["Bolt"]`, want: `["Bolt"]`,
		},
		{
			name: "a party is one though each part names it once", text: "This contract is made between Acme and Beta.||||Acme",
			first: `["Acme"]`, second: `["Acme"]`, want: `["Acme"]`,
		},
		{
			name: "a list that repeats one sentence is no list of names", text: "We have again sold a Bolt|Bolt|||Bolt",
			first: `["Bolt","Bolt"]`, second: `["Bolt"]`, want: `["Bolt","Bolt","Bolt"]`,
		},
		{name: "topics are one", first: `["law"]`, second: `["tax","law"]`, want: `["law","tax"]`},
		{
			name: "numbers are found however they are written", text: "||Rent 1.200,50||Rent 1,200.50",
			first: `[{"n":1200.5}]`, second: `[{"n":1200.5},{"n":1200.5}]`, want: `[{"n":1200.5},{"n":1200.5}]`,
		},
		{
			name: "two readings of a line complete each other", text: "||Bolt 5 red||",
			first: `[{"a":"Bolt","n":5}]`, second: `[{"a":"Bolt","c":"red"}]`, want: `[{"a":"Bolt","n":5,"c":"red"}]`,
		},
		{
			name: "two readings of a line conflict", text: "||Bolt 5 7||",
			first: `{"l":[{"a":"Bolt","n":5}]}`, second: `{"l":[{"a":"Bolt","n":7}]}`, conflict: "/l",
		},
		{
			name: "in a line, no is no", text: "||Bolt 5||",
			first: `{"l":[{"a":"Bolt","paid":true}]}`, second: `{"l":[{"a":"Bolt","paid":false}]}`, conflict: "/l",
		},
		{name: "amounts without a place conflict", first: `{"l":[5]}`, second: `{"l":[5]}`, conflict: "/l"},
	}
	for _, tt := range tests {
		t.Run(tt.name, func(t *testing.T) {
			pieces := append(strings.Split(tt.text, "|"), "", "", "", "")[:5]
			if tt.schema == "" {
				tt.schema = "{}"
			}
			merged := split.Merge(document(t, tt.schema, pieces, tt.first, tt.second))
			var paths []string
			for _, c := range merged.Conflicts {
				paths = append(paths, c.Path)
			}
			if strings.Join(paths, " ") != tt.conflict || tt.conflict == "" && string(merged.Value) != tt.want {
				t.Errorf("got %s with conflicts at %q", merged.Value, paths)
			}
		})
	}
}

func TestAConflictIsSettledOnlyByOneOfItsValues(t *testing.T) {
	filler := strings.Repeat("Nothing of note. ", 100)
	pieces := []string{filler + "Signed on March 3, 2020.", filler, "Bolt 5 7", filler, "Amended on 9 April 2021." + filler}
	doc := document(t, `{}`, pieces,
		`{"date":"2020-03-03","l":[{"a":"Bolt","n":5}]}`, `{"date":"2021-04-09","l":[{"a":"Bolt","n":7}]}`)
	passages, ok := split.Merge(doc).Passages(2000)
	shown := passages.Text(doc.Text)
	for _, want := range []string{"Signed on March 3, 2020", "Amended on 9 April 2021", "Bolt 5 7"} {
		if !ok || len(shown) > 2000 || !strings.Contains(shown, want) {
			t.Fatalf("the passages (%t) lack %q:\n%s", ok, want, shown)
		}
	}
	const settled = `{"date":"2021-04-09","l":[{"a":"Bolt","n":7}]}`
	for settlement, conflicts := range map[string]int{
		settled: 0, `{}`: 2, `{"date":"1999-01-01","l":[{"a":"Bolt","n":5},{"a":"Bolt","n":7}]}`: 2,
	} {
		doc.Settlement = []byte(settlement)
		merged := split.Merge(doc)
		if len(merged.Conflicts) != conflicts || conflicts == 0 && string(merged.Value) != settled {
			t.Errorf("with %s: %s and %d conflicts", settlement, merged.Value, len(merged.Conflicts))
		}
	}

	unfounded := document(t, `{}`, pieces, `{"date":"2020-03-03"}`, `{"date":"1999-01-01"}`)
	if _, ok := split.Merge(unfounded).Passages(2000); ok {
		t.Error("there are passages for a value that the text does not have")
	}
}

const insuredSchema = `{"properties":{"insured":{"type":"boolean"}}}`

func TestAYesAndANoAreSettledOnAllTheirQuotes(t *testing.T) {
	filler := strings.Repeat("Nothing of note. ", 100)
	pieces := []string{"Goods are sold." + filler, filler, "", "Seller shall insure them." + filler, "", filler + "Clause 2 is void.", ""}
	doc := document(t, insuredSchema, pieces, `{"insured_quote":"Goods are sold","insured":true}`,
		`{"insured_quote":"shall insure","insured":true}`, `{"insured_quote":"Clause 2 is void","insured":false}`)
	passages, ok := split.Merge(doc).Passages(3000)
	if shown := passages.Text(doc.Text); !ok || !strings.Contains(shown, "shall insure") || !strings.Contains(shown, "is void") {
		t.Fatalf("the passages (%t) are:\n%s", ok, shown)
	}
	for settlement, want := range map[string]string{
		`{"insured":true}`:                       `{"insured":true} 0 Goods are sold`,
		`{"insured_quote":"no","insured":false}`: `{"insured":false} 0 Clause 2 is void`,
		`{}`:                                     `{"insured":true} 1 Goods are sold`,
	} {
		doc.Settlement = []byte(settlement)
		merged := split.Merge(doc)
		quote := maps.Collect(merged.Quotes())["/insured"]
		if got := fmt.Sprintf("%s %d %s", merged.Value, len(merged.Conflicts), doc.Text[quote.Start:quote.End]); got != want {
			t.Errorf("with %s: %s", settlement, got)
		}
	}
}

func TestMisquotes(t *testing.T) {
	for value, want := range map[string]string{
		`{"insured_quote":"SELLER shall, insure","insured":true}`: "",
		`{"insured_quote":"N/A","insured":false}`:                 "",
		`{"insured":false}`:                     "",
		`{}`:                                    "",
		`{"insured":true}`:                      "/insured_quote",
		`{"insured_quote":"?!","insured":true}`: "/insured_quote",
		`{"insured_quote":"Buyer shall insure","insured":true}`: "/insured_quote",
		`{"insured_quote":"It is waived","insured":false}`:      "/insured_quote",
		`{"insured_quote":"shall insure"}`:                      "/insured",
	} {
		got := ""
		for _, m := range split.Misquotes([]byte(value), "Seller shall\ninsure them.", false, decode(t, insuredSchema)) {
			got += m.Path
		}
		if got != want {
			t.Errorf("%s has a problem at %q, want %q", value, got, want)
		}
	}
}

func TestWithQuotesAddsAKeyForEachYesOrNoOutsideLists(t *testing.T) {
	const schema = `{"required":[%s"a"],"properties":{%s"a":{"type":"boolean"},"a_quote":{"type":"number"},` +
		`"o":{"anyOf":[{"$ref":"#/$defs/o"},{"type":"null"}]},"l":{"items":{"properties":{"c":{"type":"boolean"}}}}},` +
		`"$defs":{"o":{"properties":{%s"b":{"type":["boolean","null"]},"next":{"$ref":"#/$defs/o"}}}}}`
	want := fmt.Sprintf(schema, `"a_quote_quote",`, `"a_quote_quote":{"type":"string"},`, `"b_quote":{"type":"string"},`)
	if got := split.WithQuotes(fmt.Appendf(nil, schema, "", "", "")); string(got) != want {
		t.Errorf("got %s", got)
	}
}

func TestWithoutPlaceholders(t *testing.T) {
	schema := decode(t, `{"properties":{"kind":{"enum":["unknown","a"]}}}`)
	value := `{"a":"Not specified","b":"N/A","kind":"unknown","o":{"c":""},"l":[{"x":"<x>"}],"m":[{"x":"","y":1}]}`
	want := `{"b":"N/A","kind":"unknown","o":{},"l":[],"m":[{"x":"","y":1}]}`
	if got := split.WithoutPlaceholders([]byte(value), "Order: N/A", schema); string(got) != want {
		t.Errorf("got %s", got)
	}
}

func TestOptionalDropsKeywordsAndNoProperties(t *testing.T) {
	schema := `{"required":["required"],"properties":{"required":{"minItems":1,"items":{"$ref":"#/$defs/not"}}},` +
		`"$defs":{"not":{"oneOf":[{"required":["a"]},{"const":{"required":1}}]}},"additionalProperties":false}`
	want := `{"properties":{"required":{"items":{"$ref":"#/$defs/not"}}},` +
		`"$defs":{"not":{"anyOf":[{},{"const":{"required":1}}]}},"additionalProperties":false}`
	if got := split.Optional([]byte(schema)); string(got) != want {
		t.Errorf("got %s", got)
	}
}
