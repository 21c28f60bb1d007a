package xlsx_test

import (
	"bytes"
	"html"
	"testing"

	"github.com/emend/emend/internal/xlsx"
	"github.com/emend/emend/repair/document/documenttest"
)

func TestCellsGiveTheirTrueValues(t *testing.T) {
	tests := []struct {
		format, cell, properties string
		kind                     xlsx.Kind
		want                     string
	}{
		{"#,##0.00", "><v>1234.5678000000001</v>", "", xlsx.Number, "1234.5678"},
		{"General", "><v>1.5E-7</v>", "", xlsx.Number, "0.00000015"},
		{"General", "><v>12345678901234567</v>", "", xlsx.Number, "12345678901234567"},
		{"0%", "><v>0.07</v>", "", xlsx.Number, "7%"},
		{`#,##0.00\ [$€-407];[Red]-0`, "><v>-12.5</v>", "", xlsx.Number, "-12.5 €"},
		{`0 "days"`, "><v>30</v>", "", xlsx.Number, "30 days"},
		{"00000", "><v>420</v>", "", xlsx.Text, "00420"},
		{"dd/mm/yy", "><v>45355</v>", "", xlsx.Date, "2024-03-04"},
		{"dd/mm/yy", "><v>43893</v>", `date1904="1"`, xlsx.Date, "2024-03-04"},
		{"[$-409]d mmm h:mm", "><v>45355.395833333336</v>", "", xlsx.Date, "2024-03-04T09:30:00"},
		{"h:mm", "><v>0.75</v>", "", xlsx.Date, "18:00:00"},
		{"[h]:mm", "><v>1.5</v>", "", xlsx.Date, "36:00:00"},
		{"General", ` t="b"><v>1</v>`, "", xlsx.Bool, "true"},
		{"General", ` t="e"><f>1/0</f><v>#DIV/0!</v>`, "", xlsx.Error, "#DIV/0!"},
		{"General", "><f>A2*2</f><v/>", "", xlsx.Uncomputed, "=A2*2"},
		{"General", ` t="inlineStr"><is><r><t>a_x000A_</t></r><r><t>b</t></r><rPh><t>c</t></rPh></is>`, "", xlsx.Text, "a\nb"},
	}
	for _, tt := range tests {
		file := documenttest.Xlsx(documenttest.Workbook{
			Properties: tt.properties,
			Styles: `<numFmts><numFmt numFmtId="164" formatCode="` + html.EscapeString(tt.format) + `"/></numFmts>` +
				`<cellStyleXfs><xf numFmtId="14"/></cellStyleXfs><cellXfs><xf numFmtId="164"/></cellXfs>`,
			Sheets: []documenttest.Sheet{{Name: "A", Rows: `<row r="3"><c r="B3"` + tt.cell + "</c></row>"}},
		})
		book, err := xlsx.Open(bytes.NewReader(file), int64(len(file)))
		if err != nil {
			t.Fatal(err)
		}
		var got xlsx.Cell
		for row, err := range book.Rows(0) {
			if err != nil || row.Number != 3 || len(row.Cells) != 2 {
				t.Fatalf("%s: %+v, %v", tt.cell, row, err)
			}
			got = row.Cells[1]
		}
		if got.Kind != tt.kind || got.String() != tt.want {
			t.Errorf("%s as %s: %+v, want %q", tt.cell, tt.format, got, tt.want)
		}
	}
}
