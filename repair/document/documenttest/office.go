package documenttest

import (
	"archive/zip"
	"bytes"
	"fmt"
	"maps"
	"slices"
	"strings"
)

const (
	relationTypes = "http://schemas.openxmlformats.org/officeDocument/2006/relationships"
	wordSpaces    = `xmlns:w="http://schemas.openxmlformats.org/wordprocessingml/2006/main" xmlns:r="` +
		relationTypes + `"`
)

// Zip makes an archive of the files, by name.
func Zip(files map[string]string) []byte {
	var archive bytes.Buffer
	w := zip.NewWriter(&archive)
	for _, name := range slices.Sorted(maps.Keys(files)) {
		file, _ := w.Create(name) // writing to memory does not fail
		_, _ = file.Write([]byte(files[name]))
	}
	_ = w.Close()
	return archive.Bytes()
}

// A Part is a further part of a Word file. Its relation's id is its name.
type Part struct {
	Kind    string // such as "header", "footnotes" or "image"
	Name    string // such as "header1.xml"
	Content string // of an XML part, what is inside its root
}

// Docx makes a Word file whose body is the given XML, in which the prefixes w and r are declared.
func Docx(body string, parts ...Part) []byte {
	files := map[string]string{
		"_rels/.rels":       relations(Part{Kind: "officeDocument", Name: "word/document.xml"}),
		"word/document.xml": "<w:document " + wordSpaces + "><w:body>" + body + "</w:body></w:document>",

		"word/_rels/document.xml.rels": relations(parts...),
	}
	for _, part := range parts {
		if strings.HasSuffix(part.Name, ".xml") {
			part.Content = fmt.Sprintf("<w:%s %s>%s</w:%[1]s>", part.Kind, wordSpaces, part.Content)
		}
		files["word/"+part.Name] = part.Content
	}
	return Zip(files)
}

// A Workbook is the XML inside the parts of an Excel file.
type Workbook struct {
	Sheets     []Sheet
	Strings    string // si elements
	Styles     string // numFmts and cellXfs
	Properties string // attributes of workbookPr
}

// A Sheet is a part of a [Workbook].
type Sheet struct {
	Name, State string
	Rows        string // row elements
}

// Xlsx makes an Excel file.
func Xlsx(w Workbook) []byte {
	files := map[string]string{
		"_rels/.rels":          relations(Part{Kind: "officeDocument", Name: "xl/workbook.xml"}),
		"xl/sharedStrings.xml": "<sst>" + w.Strings + "</sst>",
		"xl/styles.xml":        "<styleSheet>" + w.Styles + "</styleSheet>",
	}
	parts := []Part{{Kind: "sharedStrings", Name: "sharedStrings.xml"}, {Kind: "styles", Name: "styles.xml"}}
	var tabs strings.Builder
	for i, sheet := range w.Sheets {
		name := fmt.Sprintf("worksheets/sheet%d.xml", i+1)
		parts = append(parts, Part{Kind: "worksheet", Name: name})
		files["xl/"+name] = "<worksheet><sheetData>" + sheet.Rows + "</sheetData></worksheet>"
		fmt.Fprintf(&tabs, `<sheet name="%s" state="%s" r:id="%s"/>`, sheet.Name, sheet.State, name)
	}
	files["xl/_rels/workbook.xml.rels"] = relations(parts...)
	files["xl/workbook.xml"] = fmt.Sprintf(`<workbook xmlns:r="%s"><workbookPr %s/><sheets>%s</sheets></workbook>`,
		relationTypes, w.Properties, &tabs)
	return Zip(files)
}

func relations(parts ...Part) string {
	var list strings.Builder
	for _, p := range parts {
		fmt.Fprintf(&list, `<Relationship Id="%s" Type="%s/%s" Target="%[1]s"/>`, p.Name, relationTypes, p.Kind)
	}
	return "<Relationships>" + list.String() + "</Relationships>"
}
