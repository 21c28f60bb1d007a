package jobfile

import (
	"encoding/csv"
	"encoding/json"
	"fmt"
	"io/fs"
	"math/rand/v2"
	"os"
	"path/filepath"
	"runtime"
	"slices"
	"strings"
	"testing"

	"golang.org/x/text/encoding/unicode"

	"github.com/emend/emend/consumer/wire"
)

// files makes a folder with the names and contents given in turn, and goes there.
func files(t *testing.T, pairs ...string) {
	t.Chdir(t.TempDir())
	for pair := range slices.Chunk(pairs, 2) {
		if os.MkdirAll(filepath.Dir(pair[0]), 0o700) != nil || os.WriteFile(pair[0], []byte(pair[1]), 0o600) != nil {
			t.Fatal("cannot write", pair[0])
		}
	}
}

// read returns each record as "id|input|meta", or "id!place: error".
func read(t *testing.T, o Options, stdin string, paths ...string) (rows []string, _ error) {
	in, err := Open(t.Context(), paths, strings.NewReader(stdin), o)
	if err != nil {
		return nil, err
	}
	defer in.Close()
	for r, err := range in.Records() {
		if err != nil {
			t.Fatal(err)
		}
		if r.Err != nil {
			rows = append(rows, fmt.Sprintf("%s!%s: %v", r.Job.ID, r.Place(), r.Err))
		} else {
			rows = append(rows, fmt.Sprintf("%s|%s|%s", r.Job.ID, r.Job.Document().Text, []byte(r.Job.Meta)))
		}
	}
	if len(rows) != in.Rows {
		t.Errorf("%d records, but Rows is %d", len(rows), in.Rows)
	}
	return rows, nil
}

func TestFilesAsPeopleSaveThem(t *testing.T) {
	const clean = "id,input,note\n007,\"café, \"\"two\"\"\nlines\",a\n8,5\" disk,b\n"
	const lines = `{"id":"007","input":"café, \"two\"\nlines","note":"a"}` + "\n" + `{"ID":8,"Input":"5\" disk","note":"b"}` + "\n"
	utf16, _ := unicode.UTF16(unicode.LittleEndian, unicode.UseBOM).NewEncoder().String(clean)
	with := func(comma string) string {
		return strings.ReplaceAll(strings.ReplaceAll(clean, ",", comma), "café"+comma, "café,")
	}
	want := []string{"007|café, \"two\"\nlines|{\"note\":\"a\"}", `8|5" disk|{"note":"b"}`}
	for name, content := range map[string]string{
		"clean.csv": clean, "bom.csv": "\uFEFF" + clean, "utf16.csv": utf16, "UPPER.CSV": strings.Replace(clean, "id,input", " ID ,Input", 1),
		"crlf.csv": strings.ReplaceAll(clean, "\n", "\r\n"), "cr.csv": strings.ReplaceAll(clean, "\n", "\r"),
		"semicolons.csv": "sep=;\n" + with(";"), "padded.csv": with(", "), "tabs.tsv": with("\t"), "spreadsheet.txt": with("\t"),
		"title.csv": "Input\nReport of \"Q3\",,\n,,\n\n" + clean, "empty-rows.csv": clean + ",,\n\n  \n", "latin.csv": strings.Replace(clean, "é", "\xe9", 1),
		"lines.jsonl": lines, "lines.json": lines, "gaps.ndjson": "\uFEFF\r\n" + strings.ReplaceAll(lines, "\n", "\r\n\r\n"),
		"array.json": "[\n" + strings.Replace(lines, "\n", ",\n", 1) + "]", "array.jsonl": "[" + strings.Replace(strings.TrimSpace(lines), "\n", ",", 1) + "]",
		"indented.jsonl": strings.ReplaceAll(lines, "{", "{\n  "),
	} {
		t.Run(name, func(t *testing.T) {
			files(t, name, content)
			var o Options
			if name == "latin.csv" {
				o.Encoding = "windows-1252"
			}
			for _, path := range []string{name, "-"} {
				if got, err := read(t, o, content, path); err != nil || !slices.Equal(got, want) {
					t.Errorf("%s gives %q, %v", path, got, err)
				}
			}
		})
	}
}

func TestFilesThatAreRefused(t *testing.T) {
	for _, tt := range []struct {
		name, content string
		options       Options
		want          string
	}{
		{"a.csv", "id,input\n1,a\n2,caf\xe9\n", Options{}, "a.csv:3: not valid text"},
		{"a.csv", "\uFEFFid,input\n2,caf\xe9\n", Options{Encoding: "utf-8"}, "a.csv:2: not valid text"},
		{"a.csv", "i\x00d\x00", Options{}, "a.csv:1: not valid text"},
		{"a.csv", "id,input\n1,\"open\n2,b\n3,c\n", Options{}, "a.csv:2: a quoted cell does not end"},
		{"a.csv", "note,input\n5\" disk,\"open\nb,c\n", Options{}, "a.csv:2: from here on, stray quotes"},
		{"a.tsv", "\"id\"\t\"input\"\n\"1\"\t\"a \"b\" c\"\n", Options{}, "a.tsv:2: a quoted cell does not end"},
		{"a.csv", "word,kind\n\"two\nlines\",x\ninput,y\nlast,z\n", Options{}, "a.csv:4: this row names \"input\", but line 1 may be the header"},
		{"a.csv", "id,input\n1,a\n2,caf\xe9 x\n", Options{Encoding: "shift_jis"}, "a.csv:3: not valid text"},
		{"a.csv", "text,label\na,b\n", Options{}, `among ["text", "label"]: name the right one with --input-column`},
		{"a.csv", "input,n\na,b\n", Options{IDColumn: "key"}, "--id-column"},
		{"a.csv", "id,input,input\n1,a,b\n", Options{}, `a.csv:1: two columns are named "input"`},
		{"a.jsonl", "\n{\"text\":\"a\"}\n", Options{}, `a.jsonl:2: no column is named "input"`},
		{"a.json", "[\n{\"input\":\"a\"},\n{\"input\":}\n]", Options{}, "a.json:3: not valid JSON"},
		{"a.json", "[\n{\"input\":\"a\"}", Options{}, "not valid JSON"},
		{"a.csv", "", Options{Encoding: "klingon"}, "--encoding"},
	} {
		files(t, tt.name, tt.content)
		if _, err := read(t, tt.options, "", tt.name); err == nil || !strings.Contains(err.Error(), tt.want) {
			t.Errorf("%q gives %v, want %q", tt.content, err, tt.want)
		}
	}
}

func TestUntidyFilesKeepTheirRows(t *testing.T) {
	for _, tt := range [][3]string{
		{"literal-quotes.tsv", "id\tinput\n1\t\"Great\" product\n2\t\"open\n3\t\"whole\"\n", `1|"Great" product| 2|"open| 3|"whole"|`},
		{"quoted.tsv", "id\tinput\n1\t\"a \"\"b\"\"\"\n", `1|a "b"|`},
		{"details.csv", "Exported by,Ann\n\ninput,n\na,b\n", `|a|{"n":"b"}`},
		{"wide-title.csv", "Report,\ninput,n\na,b\n", `|a|{"n":"b"}`},
		{"trailing.csv", "id,input,n\n1,a,b,\n2,hello, world,\n", `1|a|{"n":"b"} 2!trailing.csv:3: the row has 4 cells`},
		{"joined.jsonl", "\uFEFF{\"id\":1,\"input\":\"a\"}\n\uFEFF{\"id\":2,\"input\":\"b\"}\n", "1|a| 2|b|"},
	} {
		files(t, tt[0], tt[1])
		if got, err := read(t, Options{}, "", tt[0]); !strings.Contains(strings.Join(got, " "), tt[2]) {
			t.Errorf("%s gives %q, %v", tt[0], got, err)
		}
	}
}

func TestEachRecordGetsItsRow(t *testing.T) {
	tests := [][2]string{
		{`{"id":1,"input":{"n":1.50},"meta":[1]}`, `1|{"n":1.50}|[1]`},
		{`{"id":2,"input":"x","meta":{"a":1},"task":"chore"}`, `2|x|{"a":1,"task":"chore"}`},
		{`{"id":3,"input":"x","meta":{"a":1},"a":2}`, `3|x|{"a":2,"meta":{"a":1}}`},
		{`{"id":4,"input":"x`, "4!a.jsonl:4: the record is not valid JSON"},
		{`{"id":5,"input":" "}`, "5!a.jsonl:5: the input is empty"},
		{`{"id":6,"input":"x","budget":{"attempts":0}}`, "6!a.jsonl:6: budget.attempts"},
		{`{"id":7,"input":"x","input":"y"}`, "7!a.jsonl:7: the record is not valid JSON"},
		{`{"id":8,"input":"x"} {"id":9}`, "8!a.jsonl:8: more follows"},
		{`{"id":9,"text":"x"}`, "9!a.jsonl:9: no column"},
		{`{"id":[],"input":"x"}`, "-10!a.jsonl:10: id: want"},
		{`42`, "-11!a.jsonl:11: a record is a JSON object"},
		{`{"input":"` + strings.Repeat("x", wire.MaxJobBytes) + `"}`, "-12!a.jsonl:12: the record is above the limit"},
		{`{"id":13,"input":"last"}`, "13|last|"},
	}
	var content strings.Builder
	for _, tt := range tests {
		content.WriteString(tt[0] + "\n")
	}
	files(t, "a.jsonl", content.String(), "b.csv", "id,input\n1,a,b\n")
	got, err := read(t, Options{}, "", "a.jsonl", "b.csv")
	if tests = append(tests, [2]string{"", "1!b.csv:2: the row has 3 cells"}); err != nil || len(got) != len(tests) {
		t.Fatal(len(got), err)
	}
	for i, tt := range tests {
		if !strings.Contains(got[i], tt[1]) {
			t.Errorf("row %d is %.200q, want %q", i+1, got[i], tt[1])
		}
	}
}

func TestRowsWithoutIDsAreNamedByContentAndPlace(t *testing.T) {
	files(t, "a.csv", "input\nsame\nsame\n", "b.json", `["same", "s\u0061me"]`, "c.csv", "input\nsame\nother\n")
	got, err := read(t, Options{}, "", "a.csv", "b.json", "c.csv")
	if err != nil || got[0] == got[1] || !slices.Equal(got[:2], got[2:4]) || got[0] == got[4] {
		t.Errorf("got %q, %v", got, err)
	}
}

func TestFoldersAndPatternsHoldDocuments(t *testing.T) {
	files(t, "d/b.txt", "id,input\r\ntwo", "d/a/x.md", "one", "d/.hidden", "\x00", "d/.git/x", "\x00", "d/out.jsonl", "{}")
	out, _ := os.Stat("d/out.jsonl")
	o := Options{Exclude: []fs.FileInfo{out}}
	if got, err := read(t, o, "", "d", "d/*/*.md"); !slices.Equal(got, []string{"d/a/x.md|one|", "d/b.txt|id,input\ntwo|", "d/a/x.md|one|"}) {
		t.Errorf("got %q, %v", got, err)
	}
	if got, err := read(t, o, "", "d/*"); len(got) != 2 {
		t.Errorf("a pattern that matches the output gives %q, %v", got, err)
	}
	for _, path := range []string{"d/out.jsonl", "d/*.jsonl", "d/*.pdf"} {
		if _, err := read(t, o, "", path); err == nil {
			t.Errorf("%s is read", path)
		}
	}
}

func TestAnyTableSurvives(t *testing.T) {
	random := rand.New(rand.NewPCG(1, 2))
	pieces := []string{",", ";", "\t", "|", `"`, "\n", " ", "input", "id", "é", "=", "0"}
	for range 200 {
		var content strings.Builder
		w := csv.NewWriter(&content)
		w.Comma, w.UseCRLF = rune(",;\t|"[random.IntN(4)]), random.IntN(2) == 0
		rows, want := [][]string{{"input", "id"}}, []string(nil)
		for i := range 5 {
			text := "x"
			for range random.IntN(8) {
				text += pieces[random.IntN(len(pieces))]
			}
			rows, want = append(rows, []string{text, fmt.Sprint("00", i)}), append(want, fmt.Sprintf("00%d|%s|", i, text))
		}
		if err := w.WriteAll(rows); err != nil {
			t.Fatal(err)
		}
		if got, err := read(t, Options{}, content.String()); !slices.Equal(got, want) {
			t.Fatalf("%q gives %q, %v", content.String(), got, err)
		}
	}
}

func TestASampleIsSpreadEvenly(t *testing.T) {
	in, err := Open(t.Context(), nil, strings.NewReader("input\n0\n1\n2\n3\n4\n5\n6\n7\n8\n9\n"), Options{})
	if err != nil {
		t.Fatal(err)
	}
	defer in.Close()
	for n, want := range map[int]string{1: "0", 3: "047", 5: "02468", 0: "0123456789", 11: "0123456789"} {
		var got string
		for r, err := range in.Sample(n) {
			if err != nil {
				t.Fatal(err)
			}
			got += r.Job.Document().Text
		}
		if got != want {
			t.Errorf("a sample of %d is %s, want %s", n, got, want)
		}
	}
}

func TestCSVHasNoFormulas(t *testing.T) {
	var out strings.Builder
	shape := Shape{Schema: []byte(`{"properties":{"n":{},"s":{}}}`)}
	w, err := NewWriter(&out, WriterOptions{Format: formatCSV, Columns: []string{"=x", "status"}, Shape: shape})
	if err != nil {
		t.Fatal(err)
	}
	for _, outcome := range []string{
		`{"id":"@a","status":"first_try","value":{"n":-1.50,"s":" =1+1","more":[1]},"meta":{"=x":"-1+2","status":"\tx"}}`,
		`{"id":"b","status":"fallback","reason":"attempts","value":{"n":0},"problems":[{"message":"+x"}]}`,
	} {
		o, err := wire.DecodeOutcome([]byte(outcome))
		if err != nil || w.Write(&Row{Record: Record{Job: wire.Job{Input: json.RawMessage(`"=cmd"`)}}, Outcome: o}) != nil {
			t.Fatal(err)
		}
	}
	const want = `id,input,'=x,meta.status,status,value.n,value.s,value,reason,problems,attempts,tokens,usd
'@a,'=cmd,'-1+2,'	x,first_try,-1.50,' =1+1,"{""more"":[1]}",,,0,0,
b,'=cmd,,,fallback,,,,attempts,'+x,0,0,
`
	if out.String() != want {
		t.Errorf("got\n%s", out.String())
	}
}

func TestNoDocumentStopsAFolder(t *testing.T) {
	files(t, "d/a.txt", "caf\xe9", "d/b.dat", "\xff\xd1\xe0", "d/c.txt", "sound")
	if err := os.Symlink("nowhere", "d/dead.pdf"); err != nil {
		t.Skip(err)
	}
	got, err := read(t, Options{}, "", "d")
	if len(got) != 4 || !slices.Equal(got[:3], []string{"d/a.txt||", "d/b.dat||", "d/c.txt|sound|"}) ||
		!strings.HasPrefix(got[3], "d/dead.pdf!") {
		t.Errorf("got %q, %v", got, err)
	}
	if got, err := read(t, Options{Encoding: "windows-1252"}, "", "d"); len(got) != 4 || got[0] != "d/a.txt|café|" {
		t.Errorf("with the encoding named: %q, %v", got, err)
	}
	if _, err := read(t, Options{}, "", "d/a.txt"); err == nil {
		t.Error("a file that is named is not refused")
	}
}

func TestABrokenTableInAFolderIsOneUnreadableRecord(t *testing.T) {
	files(t, "d/a.csv", "id,input,note\n1,one,x\n2,\"two\n", "d/b.json", `[{"input":"one","more":1},{"inp`, "d/c.csv", "name\nAnn\n",
		"d/d.jsonl", `{"id":"d","input":"sound"}`, "only/c.csv", "name\nAnn\n")
	in, err := Open(t.Context(), []string{"d"}, nil, Options{Columns: true})
	if err != nil {
		t.Fatal(err)
	}
	var got []string
	for r, err := range in.Records() {
		if err != nil {
			t.Fatal(err)
		}
		if r.Err == nil {
			got = append(got, string(r.Job.ID))
			continue
		}
		o := r.refusal("t")
		got = append(got, fmt.Sprintf("%s %s %d", r.Place(), o.Reason, strings.Count(o.Detail, r.File)))
	}
	want := []string{"d/a.csv:3 unreadable 1", "d/b.json:1 unreadable 1", "d/c.csv unreadable 1", "d"}
	if !slices.Equal(got, want) || in.Rows != 4 || len(in.Columns) != 0 {
		t.Errorf("%d rows with the columns %q: %q", in.Rows, in.Columns, got)
	}
	for _, path := range []string{"d/a.csv", "only"} {
		if _, err := read(t, Options{}, "", path); err == nil {
			t.Errorf("%s is not refused", path)
		}
	}
}

func TestASubfolderThatCannotBeListedStopsNothing(t *testing.T) {
	files(t, "d/z.txt", "sound")
	root, err := os.OpenRoot("d")
	if err != nil {
		t.Fatal(err)
	}
	defer root.Close()
	tooDeep := strings.Repeat(strings.Repeat("a", 200)+"/", 25) // for any user, root too
	if err := root.MkdirAll(tooDeep, 0o700); err != nil || runtime.GOOS == "windows" {
		t.Skip("no path is too long here", err)
	}
	got, err := read(t, Options{}, "", "d")
	if len(got) != 2 || !strings.HasSuffix(got[0], "a: file name too long") || got[1] != "d/z.txt|sound|" {
		t.Errorf("got %.100q, %v", got, err)
	}
}

func TestAmongDocumentsATextFilesInputIsLeftOutLikeTheirs(t *testing.T) {
	files(t, "d/a.txt", strings.Repeat("long ", maxCellLength), "d/b.html", "<p>two</p>", "d/c.csv", "input\nthree\n")
	for paths, want := range map[string]string{"d": "0 0 5 true", "d/a.txt d/c.csv": fmt.Sprint(5*maxCellLength, " 5 false")} {
		in, err := Open(t.Context(), strings.Fields(paths), nil, Options{Columns: true})
		if err != nil {
			t.Fatal(err)
		}
		got := ""
		for r, err := range in.Records() {
			if err != nil {
				t.Fatal(err)
			}
			got += fmt.Sprint(len(new(layout).recordCells(&Row{Record: r, Outcome: new(wire.Outcome)})[1].text), " ")
		}
		workbook := WriterOptions{Format: formatXLSX}
		if got += fmt.Sprint(workbook.Check(in, in.Rows) == nil); got != want {
			t.Errorf("%s: the cells' lengths, and whether they fit a workbook, are %s", paths, got)
		}
	}
}

func TestATableOfNoBytesInAFolderIsNotPassedOver(t *testing.T) {
	files(t, "d/a.csv", "", "d/b.json", "", "d/c.jsonl", "", "d/header.csv", "input\n", "d/z.txt", "sound")
	got, err := read(t, Options{}, "", "d")
	if err != nil || len(got) != 4 || strings.Count(strings.Join(got, "\n"), "the file is empty") != 3 {
		t.Errorf("got %q, %v", got, err)
	}
	if got, err := read(t, Options{}, "", "d/c.jsonl"); err != nil || len(got) != 0 {
		t.Errorf("when it is named: %q, %v", got, err)
	}
}
