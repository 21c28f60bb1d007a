package jobfile

import (
	"encoding/json"
	"os"
	"slices"
	"strings"
	"testing"

	"github.com/emend/emend/consumer/wire"
)

func TestSeveralInputColumnsMakeAnObject(t *testing.T) {
	files(t, "a.csv", "id,Body,note,subject\n1,hello,n,hi\n2,,n, \n",
		"a.jsonl", `{"id":1,"Body":"hello","note":"n","subject":"hi"}`+"\n"+`{"id":2,"Body":"","subject":null}`)
	o := Options{InputColumns: []string{"subject", "body"}}
	for _, name := range []string{"a.csv", "a.jsonl"} {
		got, err := read(t, o, "", name)
		if err != nil || got[0] != `1|{"subject":"hi","body":"hello"}|{"note":"n"}` || !strings.HasSuffix(got[1], "the input is empty") {
			t.Errorf("%s gives %q, %v", name, got, err)
		}
	}
	for second, want := range map[string]string{"text": `no column is named "text"`, "SUBJECT": `names "subject" twice`} {
		_, err := read(t, Options{InputColumns: []string{"subject", second}}, "", "a.csv")
		if err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("%s gives %v", second, err)
		}
	}
}

func TestNoKeyOfARecordIsLost(t *testing.T) {
	files(t, "a.jsonl", `{"input":"x","model":"strong","budget":{"attempts":1},"deadline":"2031-05-04T10:00:00Z","after":3}`)
	in, err := Open(t.Context(), []string{"a.jsonl"}, nil, Options{})
	if err != nil || in.Rows != 1 {
		t.Fatal(err)
	}
	for r, err := range in.Records() {
		if err != nil {
			t.Fatal(err)
		}
		r.Job.ID = ""
		got, _ := wire.Encode(&r.Job)
		const want = `{"input":"x","meta":{"after":3},"budget":{"attempts":1},"deadline":"2031-05-04T10:00:00Z","model":"strong"}`
		if string(got) != want {
			t.Errorf("got %s", got)
		}
	}
}

func TestAWholeTableIsNeverOneJob(t *testing.T) {
	for form, content := range map[string]string{
		"columns":       `{"id":{"0":1,"1":2},"input":{"0":"a","1":"b"}}`,
		"one column":    `{"input":{"4":"a","9":"b"}}`,
		"named rows":    `{"input":{"x":"a","y":"b"},"note":{"x":null,"y":"n"}}`,
		"indented":      "{\n  \"input\":{\n    \"0\":\"a\"\n  }\n}\n",
		"index":         `{"0":{"input":"a"},"1":{"input":"b"}}`,
		"split":         `{"columns":["input"],"index":[0,1],"data":[["a"],["b"]]}`,
		"table":         `{"schema":{"fields":[]},"data":[{"input":"a"}]}`,
		"values":        `[[1,"a"],[2,"b"]]`,
		"series":        `{"0":"a","1":"b"}`,
		"dict of lists": `{"input":["a","b"],"note":["c","d"]}`,
	} {
		files(t, "a.json", content, "a.jsonl", content)
		for _, path := range []string{"a.json", "a.jsonl", "-"} {
			if got, err := read(t, Options{}, content, path); err == nil || !strings.Contains(err.Error(), `orient="records"`) {
				t.Errorf("%s in %s gives %q, %v", form, path, got, err)
			}
		}
	}
	for _, content := range []string{
		`{"input":{"from":"a","to":"b"}}`, `{"id":1,"input":{"0":"a"}}`, `[{"input":{"0":"a"}}]`, `{"input":["a","b"]}`,
		`{"input":"x","index":3,"data":[1]}`,
		`{"input":{"n":1},"truth":{"n":2}}` + "\n" + `{"input":"x"}`,
	} {
		if got, err := read(t, Options{}, content); err != nil || strings.Contains(got[0], "!") {
			t.Errorf("the record %s gives %q, %v", content, got, err)
		}
	}
}

func TestJoinedTables(t *testing.T) {
	for _, heading := range []string{"id,input\n", "\uFEFFid,input\r\n", "\uFEFF\"id\",\"input\"\n", "Tickets\n\nID,Input\n", "id, input\n"} {
		got, err := read(t, Options{}, heading+"1,a\n"+heading+"2,input\n")
		if !slices.Equal(got, []string{"1|a|", "2|input|"}) {
			t.Errorf("%q twice gives %q, %v", heading, got, err)
		}
	}
	for _, other := range []string{"input,id", "id,note,input"} {
		_, err := read(t, Options{}, "id,input\n1,a\n"+other+"\nb,2\n")
		if err == nil || !strings.Contains(err.Error(), "stdin:3: this row is another header") {
			t.Errorf("%q gives %v", other, err)
		}
	}
	if got, err := read(t, Options{}, "input\na\ninput\nb\n"); len(got) != 3 || !strings.Contains(got[1], "the same as the header") {
		t.Errorf("one column gives %q, %v", got, err)
	}
}

func TestAnEncodingNeverGarblesUTF8(t *testing.T) {
	files(t, "d/ascii.txt", "plain", "d/latin.txt", "caf\xe9", "d/marked.txt", "\uFEFFcafé", "utf8.txt", "café")
	o := Options{Encoding: "windows-1252"}
	if got, err := read(t, o, "", "d"); !slices.Equal(got, []string{"d/ascii.txt|plain|", "d/latin.txt|café|", "d/marked.txt|café|"}) {
		t.Errorf("got %q, %v", got, err)
	}
	for name, path := range map[string]string{"windows-1252": "utf8.txt", "shift_jis": "utf8.txt", "utf-16le": "d/ascii.txt"} {
		if _, err := read(t, Options{Encoding: name}, "", path); err == nil || !strings.Contains(err.Error(), path+" is in UTF-8") {
			t.Errorf("%s gives %v", name, err)
		}
	}
}

func TestAnOutputHoldsWhatItsNamePromises(t *testing.T) {
	for path, want := range map[string]Format{
		"": "jsonl", "out": "jsonl", "out.txt": "jsonl", "tmp.Xk3v9QpL2a": "jsonl", "out.2031": "jsonl",
		"a.CSV": "csv", "a.tsv": "tsv", "a.json": "json", "a.xlsx": "xlsx", "a.xls": "", "a.parquet": "", "a.csv.gz": "",
	} {
		if got, err := OutputFormat("", path); got != want || (err != nil) != (want == "") {
			t.Errorf("%q gives %q, %v", path, got, err)
		}
	}
}

func written(t *testing.T, o WriterOptions, ids ...string) string {
	var out strings.Builder
	w, err := NewWriter(&out, o)
	if err != nil {
		t.Fatal(err)
	}
	for _, id := range ids {
		outcome := &wire.Outcome{ID: id}
		outcome.Value = wire.Text("+44 20")
		if err := w.Write(&Row{Outcome: outcome}); err != nil {
			t.Fatal(err)
		}
	}
	if err := w.Finish(); err != nil {
		t.Fatal(err)
	}
	return out.String()
}

func TestJSONOutputIsOneArray(t *testing.T) {
	for _, ids := range [][]string{{}, {"a"}, {"a", "b"}} {
		var got []any
		if err := json.Unmarshal([]byte(written(t, WriterOptions{Format: formatJSON}, ids...)), &got); err != nil || len(got) != len(ids) {
			t.Errorf("%q gives %v, %v", ids, got, err)
		}
	}
}

func TestRawCellsAreExact(t *testing.T) {
	for raw, want := range map[bool]string{true: "\n-abc\t\t\t+44 20\t", false: "\n'-abc\t\t\t'+44 20\t"} {
		if got := written(t, WriterOptions{Format: formatTSV, RawCells: raw}, "-abc"); !strings.Contains(got, want) {
			t.Errorf("got %q, want %q", got, want)
		}
	}
}

func TestAnOutputIsReplacedOnlyWhenWhole(t *testing.T) {
	files(t, "real.csv", "old")
	if err := os.Symlink("real.csv", "out.csv"); err != nil {
		t.Skip(err)
	}
	begin := func() *OutputFile {
		f, err := CreateOutput("out.csv")
		if err == nil {
			_, err = f.WriteString("new")
		}
		if err != nil {
			t.Fatal(err)
		}
		return f
	}
	content := func(path string) string {
		data, _ := os.ReadFile(path)
		return string(data)
	}
	if partial := begin().Abandon(true); content("out.csv") != "old" || content(partial) != "new" {
		t.Errorf("a failure leaves %q, and %q in %s", content("out.csv"), content(partial), partial)
	}
	if err := begin().Commit(); err != nil || content("real.csv") != "new" {
		t.Errorf("the linked file holds %q, %v", content("real.csv"), err)
	}
	entries, _ := os.ReadDir(".")
	if info, _ := os.Stat("real.csv"); len(entries) != 2 || info.Mode().Perm() != 0o600 {
		t.Errorf("the folder has %v, and the file the mode %v", entries, info.Mode())
	}
}

func TestATableWithNoRowsKeepsItsColumns(t *testing.T) {
	in, err := Open(t.Context(), nil, strings.NewReader("id,note,input,date\n"), Options{Columns: true})
	if err != nil {
		t.Fatal(err)
	}
	defer in.Close()
	if !slices.Equal(in.Columns, []string{"note", "date"}) {
		t.Errorf("the columns are %q", in.Columns)
	}
}
