package jobfile

import (
	"bytes"
	"fmt"
	"io"
	"os"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/xuri/excelize/v2"

	"github.com/emend/emend/consumer/wire"
	"github.com/emend/emend/repair/document/documenttest"
)

// orderSchema is as Pydantic writes it, with references and an optional list.
const orderSchema = `{"$defs":{"Line":{"type":"object","properties":{"sku":{},"n":{}}}},"type":"object",
"properties":{"who":{"type":"string"},"lines":{"anyOf":[{"type":"array","items":{"$ref":"#/$defs/Line"}},{"type":"null"}]},
"ship":{"type":"object","properties":{"to":{},"stops":{"type":"array"}}}}}`

func answered(t testing.TB, outcome string) *Row {
	o, err := wire.DecodeOutcome([]byte(outcome))
	if err != nil {
		t.Fatal(err)
	}
	return &Row{Record: Record{File: "in.csv", Line: 2, Job: wire.Job{Input: []byte(`{"status":"s","body":"b"}`)}}, Outcome: o}
}

func tableOf(o WriterOptions, rows ...*Row) (string, error) {
	var out strings.Builder
	w, err := NewWriter(&out, o)
	if err != nil {
		return "", err
	}
	defer w.Close()
	for _, row := range rows {
		if err := w.Write(row); err != nil {
			return "", err
		}
	}
	err = w.Finish()
	return out.String(), err
}

func TestLayouts(t *testing.T) {
	const end = ",reason,problems,attempts,tokens,usd"
	order := Shape{Schema: []byte(orderSchema)}
	valid := func(value string) *Row {
		return answered(t, `{"id":"a","status":"first_try","attempts":1,"value":`+value+`,"usage":{"input_tokens":5},`+
			`"confidence":0.5,"field_confidence":{"/lines/1/n":0.25}}`)
	}
	fallback := answered(t, `{"id":"f","status":"fallback","reason":"attempts","value":{"lines":[{"n":0}]}}`)
	for name, tt := range map[string]struct {
		options WriterOptions
		rows    []*Row
		want    string
	}{
		"a row for each item, and one for a job with none": {
			WriterOptions{Shape: order, Explode: "/lines", NoInput: true},
			[]*Row{valid(`{"who":"x","lines":[{"sku":"007","n":1.50},{"n":2,"more":1}]}`), valid(`{"lines":null}`), fallback},
			"id,status,value.who,value.ship,value,item,value.lines.sku,value.lines.n,value.lines" + end + `
a,first_try,x,,,1,007,1.50,,,,1,5,
a,first_try,x,,,2,,2,"{""more"":1}",,,,,
a,first_try,,,,,,,,,,1,5,
f,fallback,,,,,,,,attempts,,0,0,
`,
		},
		"a list further in is not repeated": {
			WriterOptions{Shape: order, Explode: "/ship/stops/*", NoInput: true},
			[]*Row{valid(`{"ship":{"stops":["p"],"to":1.0}}`)},
			"id,status,value.who,value.lines,value.ship,value,item,value.ship.stops" + end + `
a,first_try,,,"{""to"":1.0}",,1,p,,,1,5,
`,
		},
		"the value is the list": {
			WriterOptions{Explode: "/", NoInput: true}, []*Row{valid(`["card","cash"]`)},
			"id,status,item,value" + end + "\na,first_try,1,card,,,1,5,\na,first_try,2,cash,,,,,\n",
		},
		"items have scores": {
			WriterOptions{
				Shape:   Shape{Schema: []byte(`{"properties":{"lines":{"items":{"properties":{"n":{}}}}}}`), Scored: true},
				Explode: "/lines", NoInput: true,
			},
			[]*Row{valid(`{"lines":[{"n":1},{"n":2}]}`)},
			"id,status,value,item,value.lines.n,value.lines" + end + ",escalated,confidence,confidence.lines.n" +
				"\na,first_try,,1,1,,,,1,5,,false,0.5,\na,first_try,,2,2,,,,,,,false,0.5,0.25\n",
		},
		"several inputs keep their columns": {
			WriterOptions{Inputs: []string{"status", "body"}}, []*Row{valid("1")},
			"id,input.status,body,status,value" + end + "\na,s,b,first_try,1,,,1,5,\n",
		},
		"bad rows wait for a shape that comes late": {
			WriterOptions{NoInput: true, LateShape: func() Shape { return Shape{Schema: []byte(`{"properties":{"n":{}}}`)} }},
			[]*Row{{Record: Record{Err: io.EOF}, Outcome: fallback.Outcome}, valid(`{"n":1}`)},
			"id,status,value.n,value" + end + "\nf,fallback,,,attempts,,0,0,\na,first_try,1,,,,1,5,\n",
		},
	} {
		tt.options.Format = formatCSV
		if got, err := tableOf(tt.options, tt.rows...); got != tt.want {
			t.Errorf("%s: got %v\n%s\nwant\n%s", name, err, got, tt.want)
		}
	}
}

func TestAnOutputThatCannotBeWrittenIsRefusedAtOnce(t *testing.T) {
	files(t, "long.csv", "input\nshort\n"+strings.Repeat("😀", 16384)+"\n")
	in, err := Open(t.Context(), []string{"long.csv"}, nil, Options{Columns: true})
	if err != nil {
		t.Fatal(err)
	}
	defer in.Close()
	for want, o := range map[string]WriterOptions{
		"such as /lines":                     {Format: formatCSV, Explode: "lines"},
		`no "line" there, but who, lines,`:   {Format: formatCSV, Explode: "/line"},
		"has no list there":                  {Format: formatCSV, Explode: "/who"},
		"has no such part":                   {Format: formatCSV, Explode: "/lines/sku"},
		"takes one list":                     {Format: formatCSV, Explode: "/lines/*/tags"},
		"makes rows of a table":              {Format: formatLines, Explode: "/lines"},
		"long.csv:3: the input is longer":    {Format: formatXLSX},
		"a sheet holds 1,048,575 rows below": {Format: formatXLSX, NoInput: true},
	} {
		o.Shape.Schema = []byte(orderSchema)
		rows := map[bool]int{true: maxSheetRows, false: 2}[o.NoInput]
		if err := o.Check(in, rows); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("got %v, want %q", err, want)
		}
	}
}

func TestAMarkGoesBeforeALargeFile(t *testing.T) {
	files(t)
	content := bytes.Repeat([]byte("é1,"), 600_001)
	f, err := CreateOutput("out.csv")
	if err != nil {
		t.Fatal(err)
	}
	if _, err := f.Write(content); err != nil || f.MarkUTF8() != nil || f.Commit() != nil {
		t.Fatal("cannot write", err)
	}
	if got, _ := os.ReadFile("out.csv"); string(got) != byteOrderMark+string(content) {
		t.Errorf("the file has %d bytes, and starts with %.9q", len(got), got)
	}
}

func TestAWorkbookHoldsTheValuesAsTheyAre(t *testing.T) {
	for value, want := range map[string]string{
		`"=1+1"`: "text =1+1", `"007"`: "text 007", `"12"`: "text 12", `" é <&> _x0041_ "`: "text  é <&> _x0041_ ",
		`"a\fb"`: "text a\nb", `[1]`: "text [1]", "true": "bool TRUE", "-1.50": "number -1.5", "1e3": "number 1000",
		"123456789012345": "number 123456789012345", "1234567890123456": "text 1234567890123456",
		"0.000123456789012345": "number 0.000123456789012345", "0.1234567890123456": "text 0.1234567890123456",
		"1e400": "text 1e400",
	} {
		row := answered(t, `{"id":"a","status":"first_try","value":`+value+`}`)
		data, err := tableOf(WriterOptions{Format: formatXLSX, NoInput: true}, row)
		if err != nil {
			t.Fatal(err)
		}
		book, err := excelize.OpenReader(strings.NewReader(data))
		if err != nil {
			t.Fatal(err)
		}
		kind, _ := book.GetCellType("Results", "C2")
		kinds := map[excelize.CellType]string{
			excelize.CellTypeInlineString: "text", excelize.CellTypeBool: "bool", excelize.CellTypeUnset: "number",
		}
		text, _ := book.GetCellValue("Results", "C2", excelize.Options{RawCellValue: kind != excelize.CellTypeBool})
		if formula, _ := book.GetCellFormula("Results", "C2"); kinds[kind]+" "+text != want || formula != "" {
			t.Errorf("%s gives %s %q, formula %q; want %q", value, kinds[kind], text, formula, want)
		}
	}
	long := answered(t, `{"id":"a","status":"first_try","value":"`+strings.Repeat("x", maxCellLength+1)+`"}`)
	if _, err := tableOf(WriterOptions{Format: formatXLSX}, long); !strings.Contains(fmt.Sprint(err), "in.csv:2: value is longer") {
		t.Errorf("a long value gives %v", err)
	}
}

// workbook writes a file with the names and rows of its sheets given in turn.
func workbook(t testing.TB, path string, sheets ...any) {
	book := excelize.NewFile() // its first sheet stays empty
	defer book.Close()
	for pair := range slices.Chunk(sheets, 2) {
		name, _ := pair[0].(string)
		rows, _ := pair[1].([][]any)
		if _, err := book.NewSheet(name); err != nil {
			t.Fatal(err)
		}
		for i, row := range rows {
			if err := book.SetSheetRow(name, fmt.Sprint("A", i+1), &row); err != nil {
				t.Fatal(err)
			}
		}
	}
	if err := book.SaveAs(path); err != nil {
		t.Fatal(err)
	}
}

func TestAWorkbookIsATableOfJobs(t *testing.T) {
	files(t, "d/~$in.xlsx", "a lock")
	jobs := [][]any{
		{"Tickets of March"}, {},
		{"ID", "Subject", "Body", "Day", "Sum"},
		{"007", "café", "two\r\nlines", time.Date(2026, 3, 4, 0, 0, 0, 0, time.UTC), 1234.5678}, {},
		{123456789012345, "b", nil, nil, true, "beyond"},
		{9, nil, " "},
	}
	workbook(t, "d/in.xlsx", "Notes", [][]any{{"Read me"}}, "Jobs", jobs)
	got, err := read(t, Options{InputColumns: []string{"subject", "body"}}, "", "d")
	want := []string{
		`007|{"subject":"café","body":"two\nlines"}|{"Day":"2026-03-04","Sum":"1234.5678"}`,
		`123456789012345|{"subject":"b","body":""}|{"Day":"","Sum":"true","column 6":"beyond"}`,
		"9!d/in.xlsx:7: the input is empty",
	}
	if !slices.Equal(got, want) {
		t.Errorf("got %q, %v", got, err)
	}
}

func TestWhichSheetIsRead(t *testing.T) {
	files(t, "text.xlsx", "id,input\n")
	workbook(t, "two.xlsx", "May", [][]any{{"id", "input"}, {1, "a"}}, "June", [][]any{{"id", "input"}, {2, "b"}})
	data, _ := os.ReadFile("two.xlsx")
	for want, tt := range map[string]struct {
		options Options
		path    string
	}{
		`["May" "June"] all have the input column: pick one with --sheet`: {Options{}, "two.xlsx"},
		"[2|b|]":                                 {Options{Sheet: "june"}, "two.xlsx"},
		"[1|a|]":                                 {Options{Sheet: "May", Format: formatXLSX}, "-"},
		`no sheet is named "July"`:               {Options{Sheet: "July"}, "two.xlsx"},
		`sheet "May": no column is named "text"`: {Options{InputColumns: []string{"text"}}, "two.xlsx"},
		"save it as an Excel workbook":           {Options{}, "text.xlsx"},
	} {
		if got := fmt.Sprint(read(t, tt.options, string(data), tt.path)); !strings.Contains(got, want) {
			t.Errorf("got %s, want %s", got, want)
		}
	}
}

func TestAWorkbookCanBeADocument(t *testing.T) {
	files(t, "d/note.txt", "text")
	workbook(t, "d/bill.xlsx", "Bill", [][]any{{"Total", 12.5}})
	for path, o := range map[string]Options{"d": {}, "d/bill.xlsx": {Format: formatFile}} {
		if got, err := read(t, o, "", path); err != nil || got[0] != "d/bill.xlsx||" {
			t.Errorf("%s gives %q, %v", path, got, err)
		}
	}
	if _, err := read(t, Options{}, "", "d/bill.xlsx"); !strings.Contains(fmt.Sprint(err), "--input-format file") {
		t.Errorf("by its name it gives %v", err)
	}
}

func TestACellWithNoValueIsNoInput(t *testing.T) {
	const rows = `<row r="1"><c r="A1" t="str"><v>input</v></c></row>
<row r="2"><c r="A2" t="e"><v>#N/A</v></c></row><row r="3"><c r="A3"><f>B3</f></c></row>`
	book := documenttest.Xlsx(documenttest.Workbook{Sheets: []documenttest.Sheet{{Name: "S", Rows: rows}}})
	files(t, "in.xlsx", string(book))
	got, err := read(t, Options{}, "", "in.xlsx")
	if len(got) != 2 || !strings.Contains(got[0], "holds the error #N/A") || !strings.Contains(got[1], "no saved result") {
		t.Errorf("got %q, %v", got, err)
	}
}

func BenchmarkWriter(b *testing.B) {
	row := answered(b, `{"id":"a","status":"first_try","value":{"who":"x","lines":[{"sku":"a","n":1},{"sku":"b","n":2}]}}`)
	rows := slices.Repeat([]*Row{row}, 10_000)
	for _, o := range []WriterOptions{{Format: formatCSV}, {Format: formatCSV, Explode: "/lines"}, {Format: formatXLSX}} {
		o.Shape.Schema = []byte(orderSchema)
		b.Run(string(o.Format)+o.Explode, func(b *testing.B) {
			for b.Loop() {
				if _, err := tableOf(o, rows...); err != nil {
					b.Fatal(err)
				}
			}
		})
	}
}
