package loss_test

import (
	"cmp"
	"encoding/json"
	"fmt"
	"math/rand/v2"
	"runtime"
	"slices"
	"strings"
	"testing"

	"github.com/emend/emend/internal/jsonvalue"
	"github.com/emend/emend/repair/check"
	"github.com/emend/emend/repair/internal/loss"
)

// A finder finds losses under a schema. If objects is set, a rule objects to every variant of the repair.
type finder struct {
	t       testing.TB
	schema  *check.Schema
	objects bool
	checks  int
}

func newFinder(t testing.TB, schema string) *finder {
	t.Helper()
	compiled, err := check.CompileSchema([]byte(cmp.Or(schema, "{}")))
	if err != nil {
		t.Fatal(err)
	}
	return &finder{t: t, schema: compiled}
}

func (f *finder) checkForm(value []byte) (problems []loss.Problem) {
	f.checks++
	_, data, err := jsonvalue.Parse(string(value))
	if err != nil {
		return nil
	}
	for _, p := range f.schema.Validate(data) {
		problems = append(problems, loss.Problem{Path: p.Path, Message: p.Message, Source: loss.Form})
	}
	return problems
}

func (f *finder) check(value []byte) []loss.Problem {
	if f.objects {
		return append(f.checkForm(value), loss.Problem{Message: "no", Source: loss.Rule})
	}
	return f.checkForm(value)
}

func (f *finder) find(document, repair string, earlier ...string) []loss.Loss {
	return loss.Find(loss.Repair{
		JSON: []byte(repair), Document: document, Schema: f.schema.JSON(), CheckForm: f.checkForm, Check: f.check,
	}, earlier)
}

func summary(losses []loss.Loss) string {
	var lines []string
	for _, l := range losses {
		lines = append(lines, l.Path+" "+strings.Join(l.Values, " "))
	}
	return strings.Join(lines, "; ")
}

func TestShapes(t *testing.T) {
	const document = "Crew: Ada Moss 41, Ben Cole 35, Cy Dunn 58, Ben Cole 35. Ship: Petrel, of Leith. Fares 5.00 5.00 12.00"
	const names = `{"type":"array","items":{"type":"string"}}`
	const ship = `{"additionalProperties":false,"properties":{"ship":{"type":"object"},"crew":{"type":"array"}}}`
	const ages = `{"additionalProperties":{"type":"integer"}}`
	const open = `{"properties":{"age":{"type":"integer"},"type":{"type":"string"}}}`
	tests := []struct{ name, schema, earlier, repair, want string }{
		{"a list out of its wrapper", names, `{"names":["Ada","Ben"]}`, `["Ben","Ada"]`, ""},
		{"a shorter list out of its wrapper", names, `{"names":["Ada","Ben"]}`, `["Ben"]`, ` "Ada"`},
		{"the right one of two lists", names, `{"ports":["Leith","Petrel"],"names":["Ada"]}`, `["Ada"]`, ""},
		{"an object into a list", "", `{"name":"Ada","age":41}`, `[{"name":"Ada","age":41}]`, ""},
		{"an object out of a list", "", `[{"name":"Ada","age":41}]`, `{"name":"Ada"}`, `/age 41`},
		{"items by name", "", `{"a":{"n":"Ada"},"b":{"n":"Ben"}}`, `[{"n":"Ben"}]`, ` {"n":"Ada"}`},
		{"keys into an object", ship, `{"name":"Petrel","port":"Leith"}`, `{"ship":{"name":"Petrel","port":"Leith"}}`, ""},
		{"a renamed object loses a key", ship, `{"boat":{"name":"Petrel","port":"Leith"}}`, `{"ship":{"name":"Petrel"}}`, `/ship/port "Leith"`},
		{"an object goes", ship, `{"ship":{"name":"Petrel"},"crew":[]}`, `{"crew":[]}`, `/ship {"name":"Petrel"}`},
		{"a wrapper named after its key", "", `{"ship":{"ship":"Petrel","crew":["Ada","Ben"]}}`, `{"ship":"Petrel","crew":["Ada"]}`, `/crew "Ben"`},
		{"a list in a string", ship, `{"crew":"[\"Ada\",\"Ben\"]"}`, `{"crew":["Ada"]}`, `/crew "Ben"`},
		{"a value in a string", ship, `{"arguments":"{\"crew\":[\"Ada\",\"Ben\"]}"}`, `{"crew":["Ada"]}`, `/crew "Ben"`},
		{"everything becomes null", "", `{"name":"Ada"}`, `null`, ` {"name":"Ada"}`},
		{"items are merged", names, `["Ada","Moss"]`, `["Ada Moss"]`, ""},
		{"items are split", names, `["Ada, Ben"]`, `["Ada","Ben"]`, ""},
		{"an item moves to another list", "", `{"on":["Ada","Ben"],"off":[]}`, `{"on":["Ada"],"off":["Ben"]}`, ""},
		{"a misspelt item is corrected", names, `["Ada","Bne"]`, `["Ada","Ben"]`, ""},
		{"a good item is replaced", names, `["Ada","Ben"]`, `["Ada","Dunn"]`, `/1 "Ben"`},
		{"an item is nulled", "", `["Ada","Ben"]`, `["Ada",null]`, ` "Ben"`},
		{"a name that comes twice is given once", names, `["Ben","Ben"]`, `["Ben"]`, ""},
		{"an amount that comes twice is given once", "", `[5.00,5.00,12.00]`, `[5,12]`, ` 5.00`},
		{"and must be", `{"uniqueItems":true}`, `[5.00,5.00,12.00]`, `[5,12]`, ""},
		{"a record is corrected into a true repeat", "", `[["Ben",35],["Ben",-35]]`, `[["Ben",35],["Ben",35]]`, ""},
		{"scores may repeat", "", `[3,-3,4]`, `[3,3,4]`, ""},
		{"a key of a map", ages, `{"Ada":41,"Ben":35,"Cy":"old"}`, `{"Ada":41,"Cy":58}`, `/Ben 35`},
		{"a key of a map is respelt", ages, `{"Aad":41}`, `{"Ada":41}`, ""},
		{"a key that nobody asked for", open, `{"age":"x","confidence":0.9,"sure":true}`, `{"age":41}`, ""},
		{"one that the document supports", open, `{"age":"x","port":"Leith"}`, `{"age":41}`, `/port "Leith"`},
		{"every inner list is as long as it may be", `{"items":{"maxItems":1}}`, `[["Ada","Moss"],["Ben","Cole"]]`, `[["Ada"],["Ben"]]`, ""},
		{"single quotes and bare keys", "", `{crew: ['Ada', 'Ben', ...], ok: True`, `{"crew":["Ada"],"ok":true}`, `/crew "Ben"`},
		{"comments", "", "[\"Ada\", // \"Cy\",\n/* \"Dunn\" */ \"Ben\" // last\n", `["Ada"]`, ` "Ben"`},
		{"missing commas", "", `["Ada" "Ben" "Cy"]`, `["Ada","Cy"]`, ` "Ben"`},
		{"a brace too many", "", `{"crew":[{"n":"Ada"}},{"n":"Ben"}]}`, `{"crew":[{"n":"Ada"}]}`, `/crew {"n":"Ben"}`},
		{"the same key twice", "", `{"crew":["Ada"],"crew":["Ada","Ben"]}`, `{"crew":["Ada"]}`, `/crew "Ben"`},
		{"a correction is repeated", "", `["Ada","Ben"] or rather ["Ada"]`, `["Ada"]`, ""},
		{"and its count mended", "", `{"crew":["Ada","Ben"],"n":2} Nein: {"crew":["Ada"],"n":2}`, `{"crew":["Ada"],"n":1}`, ""},
		{"a correction is cut further", "", `["Ada","Ben","Cy"] no, ["Ada","Ben"]`, `["Ada"]`, ` "Ben" "Cy"`},
		{"a draft is repeated", "", `["Ada"] or rather ["Ada","Ben"]`, `["Ada"]`, ` "Ben"`},
		{"a second answer is cut", "", `["Ada","Ben"] again: ["Ada",`, `["Ada"]`, ` "Ben"`},
		{"only a continuation is kept", "", `["Ada","Ben"] and then ["Cy"]`, `["Cy"]`, ` "Ben"; /0 "Ada"`},
		{"XML on one line", names, `<crew><n>Ada</n><n>Ben</n></crew>`, `["Ada"]`, ` "Ben"`},
		{"XML loses its first item", names, `<n>Ada</n><n>Ben</n><n>C`, `["Ben"]`, ` "Ada"`},
		{"XML attributes", ship, `<crew><p n="Ada" age="41"/><p n="Ben" age="35"/></crew>`, `{"crew":[{"n":"Ada","age":41}]}`, `/crew "Ben 35"`},
		{"XML records are all kept", ship, `<r><p><n>Ada</n><a>41</a></p><p><n>Ben</n><a>35</a></p></r>`, `{"crew":[{"n":"Ada","a":41},{"n":"Ben","a":35}]}`, ""},
		{"a word that is cut says nothing", "", `["Ada","Ben`, `["Ada"]`, ""},
	}
	for _, tt := range tests {
		t.Run(tt.name, func(t *testing.T) {
			if got := summary(newFinder(t, tt.schema).find(document, tt.repair, tt.earlier)); got != tt.want {
				t.Errorf("lost %q, want %q", got, tt.want)
			}
		})
	}
}

func TestWhatTheDocumentSupports(t *testing.T) {
	tests := []struct {
		value, document string
		supported       bool
	}{
		{`"Alder & Sons"`, "ALDER and SONS", true},
		{`"Birch Ltd"`, "Alder Ltd", false},
		{`"北京"`, "在北京市", true},
		{`"上海"`, "在北京市", false},
		{`"Köln"`, "in KÖLN", true},
		{`1234.5`, "1.234,50 €", true},
		{`1234.5`, "$1,234.50", true},
		{`1000`, "1,000", true},
		{`-42`, "(42.00)", true},
		{`2500000`, "2.5M", true},
		{`7.25`, "tea,2,7.25", true},
		{`50`, "5.00", false},
		{`7.25`, "7.26", false},
		{`"2026-03-02"`, "2nd of March 2026", true},
		{`"2026-03-02"`, "due Mar 2", true},
		{`"2026-03-02"`, "02.03.26", true},
		{`"2026-10-20"`, "le 20 octobre 2026", true},
		{`"2026-03-02T09:00:00"`, "2026年3月2日", true},
		{`"2026-03-09"`, "2 March 2026, for the table of 9", false},
		// These may stand for anything.
		{`true`, "", true},
		{`"EUR"`, "", true},
		{`"urgent"`, "", true},
		{`3`, "three nights", true},
		{`0.1`, "10%", true},
		{`"14:30"`, "half past two", true},
	}
	for _, tt := range tests {
		f := newFinder(t, `{"properties":{"v":{},"label":{"enum":["urgent"]}}}`)
		f.objects = true
		lost := f.find(tt.document, `{"id":"kept"}`, `{"id":"kept","v":`+tt.value+`}`)
		if (len(lost) > 0) != tt.supported {
			t.Errorf("%s in %q: lost %v", tt.value, tt.document, lost)
		}
	}
}

func TestAWholeAmountSupportsALineWhereNoneHasDecimals(t *testing.T) {
	const nails, screws = `{"name":"Nails","price":40}`, `{"name":"Scerws","price":15}`
	lost := newFinder(t, orderSchema).find("Nails 40, Screws 15", `{"lines":[`+nails+`]}`, `{"lines":[`+nails+","+screws+`]}`)
	if got := summary(lost); got != "/lines "+screws {
		t.Errorf("lost %q", got)
	}
}

const orderSchema = `{"type":"object","additionalProperties":false,"properties":{"lines":{"type":"array","items":{
	"type":"object","additionalProperties":false,
	"properties":{"name":{"type":"string"},"qty":{"type":"integer"},"price":{"type":"number","minimum":0}}}}}}`

type line struct {
	Name  string      `json:"name"`
	Qty   int         `json:"qty"`
	Price json.Number `json:"price"`
}

func randomLine(r *rand.Rand) line {
	name := make([]byte, 9)
	for i := range name {
		name[i] = byte('a' + r.IntN(26))
	}
	return line{string(name), 1 + r.IntN(3), json.Number(fmt.Sprintf("%d.%02d", 1+r.IntN(20), 25*r.IntN(4)))}
}

func randomOrder(r *rand.Rand, n int) (lines []line, document string) {
	var b strings.Builder
	for range n {
		l := randomLine(r)
		lines = append(lines, l)
		fmt.Fprintf(&b, "%d x %s %s\n", l.Qty, l.Name, l.Price)
	}
	return lines, b.String()
}

func order(lines []line) string {
	encoded, _ := json.Marshal(map[string][]line{"lines": append([]line{}, lines...)})
	return string(encoded)
}

// spoil writes a reply that holds all the lines, with some of the faults that models make.
func spoil(r *rand.Rand, lines []line) string {
	lines = slices.Clone(lines)
	r.Shuffle(len(lines), func(i, j int) { lines[i], lines[j] = lines[j], lines[i] })
	bad := &lines[r.IntN(len(lines))]
	bad.Price = []json.Number{bad.Price, "-" + bad.Price, "-987.65"}[r.IntN(3)]
	if r.IntN(3) == 0 {
		lines = append(lines, line{"Made up", 1, "98.76"})
	}
	if r.IntN(3) == 0 {
		lines = append(lines, slices.Repeat(lines[:1], 20)...)
	}
	reply := order(lines)
	for _, fault := range []func(string) string{
		func(s string) string { return strings.ReplaceAll(s, `"lines"`, `"rows"`) },
		func(s string) string { return strings.ReplaceAll(s, `"name"`, `"title"`) },
		func(s string) string { return `{"result":` + s + `,"status":"done"}` },
		func(s string) string { return strings.ReplaceAll(s, `},{`, "}\n{") },
		func(s string) string { return strings.ReplaceAll(s, `"`, `'`) },
		func(s string) string { return s[:strings.LastIndex(s, "]")] },
		func(s string) string { return "Here [as asked] it is:\n" + s },
	} {
		if r.IntN(3) == 0 {
			reply = fault(reply)
		}
	}
	return reply
}

func TestExactlyTheLinesThatAreLeftOutAreLost(t *testing.T) {
	r := rand.New(rand.NewPCG(1, 2))
	f := newFinder(t, orderSchema)
	for range 1000 {
		lines, document := randomOrder(r, 1+r.IntN(8))
		earlier := spoil(r, lines)
		if lost := f.find(document, order(lines), earlier); lost != nil {
			t.Fatalf("the right value lost %v of\n%s", lost, earlier)
		}

		kept := slices.Clone(lines[:r.IntN(len(lines))])
		missing := len(lines) - len(kept)
		if len(kept) > 0 && r.IntN(2) == 0 {
			kept = append(kept, slices.Repeat(kept[:1], missing)...)
		}
		lost := f.find(document, order(kept), earlier)
		if len(lost) != 1 || lost[0].Path != "/lines" || lost[0].Items < missing || lost[0].Items > missing+1 {
			t.Fatalf("lost %v, want %d lines (and perhaps the invented one), in\n%s\nof\n%s", lost, missing, order(kept), earlier)
		}
	}
}

func TestTheRightValueLosesNothingOfAnyStartOfItself(t *testing.T) {
	lines, document := randomOrder(rand.New(rand.NewPCG(3, 4)), 6)
	value := order(lines)
	f := newFinder(t, orderSchema)
	for end := range len(value) + 1 {
		if lost := f.find(document, value, value[:end]); lost != nil {
			t.Errorf("lost %v of %s", lost, value[:end])
		}
	}
	if f.checks > 0 {
		t.Errorf("the checks ran %d times for no gap", f.checks)
	}
}

func TestAnyTextCanBeCompared(t *testing.T) {
	r := rand.New(rand.NewPCG(5, 6))
	pieces := []string{"{", "}", "[", "]", `"`, `"lines"`, `"name"`, ":", ",", "'", `\`, "\n", " ", "- ", "|", "//", "/*",
		"<a>", "</a>", "</b>", "<a/>",
		"1", "2.50", "1,2.3", "ant", "null", "“", "”", "\x00", "\xff", "é", "北"}
	f := newFinder(t, orderSchema)
	for range 5000 {
		var reply strings.Builder
		for range r.IntN(30) {
			reply.WriteString(pieces[r.IntN(len(pieces))])
		}
		value := []string{`{"lines":[{"name":"ant"}]}`, `{"lines":[]}`, `[]`, `{}`, `7`}[r.IntN(5)]
		_, data, _ := jsonvalue.Parse(value)
		for _, l := range f.find(reply.String(), value, reply.String()) {
			parent := l.Path[:max(strings.LastIndex(l.Path, "/"), 0)]
			if _, exists := jsonvalue.At(data, parent); !exists || len(l.Values) == 0 {
				t.Fatalf("%s lost %v of %q", value, l, reply.String())
			}
		}
	}
}

// largeCases make a document, a repair and an earlier reply, all of a size that grows with n.
var largeCases = map[string]func(n int) (document, repair, earlier string){
	"nothing lost": func(n int) (string, string, string) {
		lines, document := randomOrder(rand.New(rand.NewPCG(7, 8)), n)
		return document, order(lines), order(lines)
	},
	"half lost and the rest changed": func(n int) (string, string, string) {
		lines, document := randomOrder(rand.New(rand.NewPCG(7, 8)), n)
		return document, order(lines[:n/2]), strings.ReplaceAll(order(lines), `"price":`, `"note":"x","price":-9`)
	},
	"all invented": func(n int) (string, string, string) {
		lines, document := randomOrder(rand.New(rand.NewPCG(7, 8)), n)
		others, _ := randomOrder(rand.New(rand.NewPCG(9, 10)), n)
		return document, order(lines), order(slices.Concat(others, lines))
	},
	"many short lists": func(n int) (string, string, string) {
		return "ant bee", "[" + strings.Repeat(`["ant"],`, n) + "[]]", "[" + strings.Repeat(`["ant","bee"],`, n)
	},
	"many values": func(n int) (string, string, string) {
		lines, document := randomOrder(rand.New(rand.NewPCG(7, 8)), n)
		return document, order(lines), strings.Repeat(`{"lines":[{"name":"ant"}]} or `, n)
	},
	"a long key": func(n int) (string, string, string) {
		start := `{"` + strings.Repeat("k", 20*n) + `":[`
		return "", start + strings.Repeat(`{"a":11},`, n) + "{}]}", start + strings.Repeat(`{"a":11,"b":true},`, n)
	},
	"deep XML": func(n int) (string, string, string) {
		return "ant", `["ant"]`, strings.Repeat("<a>ant", n) + strings.Repeat("</a><a/>", n)
	},
	"deep nesting": func(n int) (string, string, string) { return "", `[]`, strings.Repeat(`[{"a":1,"b":`, n) },
}

func TestMemoryAndChecksGrowNoFasterThanTheReplies(t *testing.T) {
	for name, build := range largeCases {
		allocated := func(n int) uint64 {
			document, repair, earlier := build(n)
			f := newFinder(t, orderSchema)
			var before, after runtime.MemStats
			runtime.ReadMemStats(&before)
			f.find(document, repair, earlier)
			runtime.ReadMemStats(&after)
			if f.checks > 30 {
				t.Errorf("%s: the checks ran %d times", name, f.checks)
			}
			return after.TotalAlloc - before.TotalAlloc
		}
		if small, large := allocated(500), allocated(4000); large > 12*small {
			t.Errorf("%s: %d bytes, and %d for 8 times the size", name, small, large)
		}
	}
}

func BenchmarkFind(b *testing.B) {
	for name, build := range largeCases {
		for _, n := range []int{1000, 16000} {
			b.Run(fmt.Sprintf("%s/%d", name, n), func(b *testing.B) {
				document, repair, earlier := build(n)
				f := newFinder(b, orderSchema)
				b.SetBytes(int64(len(earlier)))
				b.ReportAllocs()
				for b.Loop() {
					f.find(document, repair, earlier)
				}
			})
		}
	}
}

func TestAValueThatFailsACheckMayNotGiveWayToFiller(t *testing.T) {
	f := newFinder(t, `{"properties":{"note":{"type":"string","maxLength":8}}}`)
	for repair, earlier := range map[string]string{`{"note":"N/A"}`: `{"note":"leave at the gate"}`, `{"note":"<value>"}`: `{"note":77}`} {
		if lost := f.find("Please leave at the gate.", repair, earlier); len(lost) != 1 {
			t.Errorf("%s lost %v of %s", repair, lost, earlier)
		}
	}
}

func TestAnInflectedNameIsNotInvented(t *testing.T) {
	for document, names := range map[string][2]string{"Пётр встретил Марию": {"Пётр", "Мария"}, "أحمد وسارة": {"أحمد", "سارة"}} {
		lost := newFinder(t, "").find(document, `["`+names[0]+`"]`, `["`+names[0]+`","`+names[1]+`"`)
		if got := summary(lost); got != ` "`+names[1]+`"` {
			t.Errorf("%s: lost %q", document, got)
		}
	}
}

func TestAListUnderAPhraseOfTheDocumentAnswersAnotherQuestion(t *testing.T) {
	f := newFinder(t, `{"type":"array","items":{"type":"string"}}`)
	for earlier, losses := range map[string]int{`{"free_of":["soy"]}`: 0, `{"allergens":["soy"]}`: 1, `{"found":["soy"]}`: 1} {
		lost := loss.Find(loss.Repair{
			JSON: []byte(`[]`), Instructions: "List the allergens.", Document: "Allergens: free of soy.",
			Schema: f.schema.JSON(), CheckForm: f.checkForm, Check: f.check,
		}, []string{earlier})
		if len(lost) != losses {
			t.Errorf("lost %v of %s", lost, earlier)
		}
	}
}

func TestAZeroThatStoodForNothingMayGo(t *testing.T) {
	const earlier = `{"shop":"Ash","sum":0 // not stated` + "\n}"
	for document, losses := range map[string]int{"Ash, no sum": 0, "Ash, sum 0.00": 1} {
		for _, repair := range []string{`{"shop":"Ash","sum":null}`, `{"shop":"Ash"}`} {
			if lost := newFinder(t, `{"properties":{"sum":{}}}`).find(document, repair, earlier); len(lost) != losses {
				t.Errorf("%s in %q lost %v", repair, document, lost)
			}
		}
	}
}
