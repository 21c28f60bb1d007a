package document_test

import (
	"encoding/base64"
	"slices"
	"strings"
	"testing"

	made "github.com/emend/emend/repair/document/documenttest"
)

func TestHTML(t *testing.T) {
	tests := []struct{ name, markup, want string }{
		{"cells stay apart", "<table><tr><td>12<td>3.50<tr><td>b<td>7<br>8</table>", "12\t3.50\nb\t7 / 8"},
		{"spans keep columns", "<table><tr><td rowspan=2>a<td>b<td>c<tr><td>d<td>e<tr><td colspan=2>f<td>g</table>", "a\tb\tc\n\td\te\nf\t\tg"},
		{"a table for layout", "<table><tr><td><p>a<p>b<td><table><tr><td>1<td>2</table></table>", "a\n\nb\n1\t2"},
		{"values are not escaped", "<p>A_1 &lt;\n <b>B</b>olt &amp; 5&nbsp;€", "A_1 < Bolt & 5\u00A0€"},
		{"what is not shown", `<title>t</title><script>s</script><!--c--><p hidden>h<p style="DISPLAY: none !important">n<p>seen`, "seen"},
		{"style sheets", "<style>/* } */ .x,.y{display:none} .y.on{display:block} @media print{.z{display:none}}</style>" +
			`<p class=x>a<p class="y on">b<p class=z>c`, "b\n\nc"},
		{"boxes side by side", "<style>.r{display:flex}</style><div class=r><span>12</span><span>3.50</span></div>", "12\t3.50"},
		{"lists and marks", "<ol start=3><li>a<li>100<sup>1</sup></ol><ul><li><s>9</s> 8</ul>", "3. a\n4. 100 1\n• ~~9~~ 8"},
		{"forms", `<input value=a><input type=hidden value=b><input type=checkbox checked><select><option>c<option selected>d</select>`, "a [x] d"},
		{"preformatted", "<pre>a  b\nc</pre>", "a  b\nc"},
		{"a stated encoding", "<meta charset=windows-1251><p>\xe4\xe0", "да"},
		{"UTF-8 under an old label", "<meta charset=windows-1251><p>да", "да"},
	}
	for _, tt := range tests {
		t.Run(tt.name, func(t *testing.T) { wantText(t, read(t, "a.html", tt.markup), tt.want) })
	}
	scan := base64.StdEncoding.EncodeToString(pngOf(corners(600, 800)))
	if d := read(t, "a.html", `<img src="data:image/png;base64,`+scan+`">`); len(d.Pages) != 2 || !d.Pages[1].Picture {
		t.Errorf("a scan inside HTML gave %+v", d.Pages)
	}
}

func run(text string) string       { return "<w:r><w:t>" + text + "</w:t></w:r>" }
func paragraph(text string) string { return "<w:p>" + run(text) + "</w:p>" }

func clause(level, text string) string {
	return `<w:p><w:pPr><w:pStyle w:val="Clause"/><w:numPr><w:ilvl w:val="` + level + `"/></w:numPr>` +
		`<w:tabs><w:tab w:val="left"/></w:tabs></w:pPr>` + run(text) + "</w:p>"
}

func TestDocx(t *testing.T) {
	cell := func(text string) string { return "<w:tc>" + paragraph(text) + "</w:tc>" }
	body := "<w:p>" + run("Pay ") + "<w:del><w:r><w:delText>900</w:delText></w:r></w:del><w:ins>" + run("7") + run("50") +
		`</w:ins><w:r><w:footnoteReference w:id="2"/></w:r><w:r><w:rPr><w:vanish/></w:rPr><w:t>secret</w:t></w:r>` +
		"<w:r><w:instrText>PAGE</w:instrText></w:r></w:p>" +
		"<w:tbl><w:tr>" + cell("12") + cell("") + cell("3.50") + "</w:tr><w:tr><w:trPr><w:del/></w:trPr>" + cell("gone") + "</w:tr>" +
		`<w:tr><w:tc><w:tcPr><w:gridSpan w:val="2"/></w:tcPr>` + paragraph("Total") + "</w:tc>" + cell("42") + "</w:tr></w:tbl>" +
		clause("0", "Term") + clause("1", "Start") + clause("1", "End") + clause("0", "Law") + clause("1", "Place") +
		"<w:p><w:r><AlternateContent><Choice><w:txbxContent>" + paragraph("Boxed") + "</w:txbxContent></Choice><Fallback>" +
		paragraph("Boxed") + "</Fallback></AlternateContent></w:r></w:p>"
	d := read(t, "a.docx", made.Docx(body,
		made.Part{Kind: "header", Name: "header1.xml", Content: paragraph("Example Ltd")},
		made.Part{Kind: "header", Name: "header2.xml", Content: paragraph("Example Ltd")},
		made.Part{Kind: "footer", Name: "footer1.xml", Content: paragraph("VAT 123")},
		made.Part{Kind: "footnotes", Name: "footnotes.xml", Content: `<w:footnote w:id="0"><w:p/></w:footnote><w:footnote w:id="2">` + paragraph("Net.") + "</w:footnote>"},
		made.Part{Kind: "styles", Name: "styles.xml", Content: `<w:style w:styleId="Clause"><w:numId w:val="5"/></w:style>`},
		made.Part{Kind: "numbering", Name: "numbering.xml", Content: `<w:abstractNum w:abstractNumId="1">` +
			`<w:lvl w:ilvl="0"><w:start w:val="4"/><w:numFmt w:val="upperRoman"/><w:lvlText w:val="%1."/></w:lvl>` +
			`<w:lvl w:ilvl="1"><w:start w:val="1"/><w:numFmt w:val="lowerLetter"/><w:lvlText w:val="%1(%2)"/></w:lvl>` +
			`</w:abstractNum><w:num w:numId="5"><w:abstractNumId w:val="1"/></w:num>`}))
	wantText(t, d, "Example Ltd\n\nPay 750[^2]\n\n12\t\t3.50\nTotal\t\t42\n\nIV. Term\nIV(a) Start\nIV(b) End\nV. Law\nV(a) Place\n\n"+
		"Boxed\n\n[^2]: Net.\n\nVAT 123")
}

func TestDocxReadsAScanAndOmitsALogo(t *testing.T) {
	drawing := func(name, side string) string {
		return `<w:p><w:r><w:drawing><extent cx="` + side + `" cy="` + side + `"/><blip r:embed="` + name + `"/></w:drawing></w:r></w:p>`
	}
	picture := string(pngOf(corners(600, 800)))
	d := read(t, "a.docx", made.Docx(paragraph(strings.Repeat("words ", 60))+drawing("logo.png", "900000")+drawing("scan.png", "6000000"),
		made.Part{Kind: "image", Name: "logo.png", Content: picture}, made.Part{Kind: "image", Name: "scan.png", Content: picture}))
	if len(d.Pages) != 2 || d.Pages[1].File != "a.docx/scan.png" || !slices.Equal(d.Omitted, []string{"a.docx/logo.png"}) {
		t.Errorf("pages %+v, omitted %q", d.Pages, d.Omitted)
	}
}

func TestXlsx(t *testing.T) {
	d := read(t, "a.xlsx", made.Xlsx(made.Workbook{
		Strings: "<si><t>Due\non</t></si>",
		Styles:  `<cellXfs><xf numFmtId="4"/><xf numFmtId="14"/></cellXfs>`,
		Sheets: []made.Sheet{
			{Name: "Bill", Rows: `<row><c t="s"><v>0</v></c><c s="1"><v>45355</v></c><c r="D1"><v>1234.5678</v></c></row>` +
				`<row hidden="1"><c><v>1</v></c></row>`},
			{Name: "Rates", State: "hidden", Rows: "<row><c><v>2</v></c></row>"},
			{Name: "Notes"},
		},
	}))
	wantText(t, d, "Sheet: Bill\nDue on\t2024-03-04\t\t1234.5678\fSheet: Notes")
	if want := []string{"a.xlsx/Bill (hidden rows)", "a.xlsx/Rates"}; !slices.Equal(d.Omitted, want) {
		t.Errorf("omitted %q, want %q", d.Omitted, want)
	}
}
