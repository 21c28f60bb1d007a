package document

import (
	"cmp"
	"context"
	"path"
	"slices"
	"strconv"
	"strings"

	"github.com/emend/emend/internal/office"
)

// A docxWriter writes a Word file as it reads with all changes accepted.
type docxWriter struct {
	ctx     context.Context
	file    *fileReader
	archive *office.Archive
	lists   *docxLists
	written int // bytes of text

	pictureArea float64            // of the drawing being read, in square inches
	pictures    map[string]float64 // the largest area of each, by relation
}

// readDocx makes one page: the headers, the body, the notes and the footers.
func readDocx(ctx context.Context, archive *office.Archive, f *fileReader) error {
	main := archive.Main()
	relations, err := archive.Relations(main)
	if err != nil {
		return err
	}
	parts := map[string][]string{"body": {main}}
	for _, r := range relations {
		parts[r.Kind] = append(parts[r.Kind], r.Part)
	}
	lists, err := readLists(archive, slices.Concat(parts["styles"], parts["numbering"]))
	if err != nil {
		return err
	}
	w := &docxWriter{ctx: ctx, file: f, archive: archive, lists: lists}
	var page flow
	var pictures map[string]float64
	seen := map[string]bool{} // sections repeat their headers and footers
	for _, part := range slices.Concat(parts["header"], parts["body"], parts["footnotes"], parts["endnotes"],
		parts["footer"]) {
		var out flow
		w.pictures = map[string]float64{}
		if err := archive.Walk(part, w.visitor(&out)); err != nil {
			return err
		}
		if part == main {
			pictures = w.pictures
		}
		if text := out.String(); !seen[text] {
			seen[text] = true
			page.endLines(2)
			page.write(text)
		}
	}
	text := tidy(page.String())
	if err := w.addInner(text, relations, pictures); err != nil {
		return err
	}
	return f.add(Page{}, text)
}

// addInner attaches or omits the files inside. A picture that fills much of a page is a page.
func (w *docxWriter) addInner(text string, relations []office.Relation, areas map[string]float64) error {
	const pageSized = 30 // square inches
	var pages, others []string
	for _, r := range relations {
		area, isShown := areas[r.ID]
		switch {
		case r.Kind == "aFChunk", r.Kind == "image" && area >= pageSized: // the first is a part of the body
			pages = append(pages, r.Part)
		case r.Kind == "image" && isShown:
			others = append(others, r.Part)
		case slices.Contains([]string{"comments", "oleObject", "package", "chart", "diagramData"}, r.Kind):
			w.file.omit(path.Base(r.Part))
		}
	}
	files, err := loadPictures(w.archive, slices.Concat(pages, others))
	if err != nil {
		return err
	}
	for _, file := range files[:len(pages)] {
		if err := w.file.attach(file, detect(file)); err != nil {
			return err
		}
	}
	return w.file.addPictures(text, files[len(pages):])
}

// visitor writes blocks, and what is inside paragraphs.
func (w *docxWriter) visitor(out *flow) func(*office.Element) error {
	return func(e *office.Element) error {
		switch e.Name {
		case "del", "moveFrom", "Fallback", "sdtPr", "rt": // Fallback repeats what comes before it
			return e.Skip()
		case "p":
			return w.paragraph(out, e)
		case "r":
			return w.run(out, e)
		case "tr":
			return w.row(out, e)
		case "tbl":
			out.endLines(2)
			defer out.endLines(2)
			return e.Walk(w.visitor(out))
		case "footnote", "endnote":
			return w.note(out, e)
		}
		return nil
	}
}

func noteMark(kind, id string) string {
	if strings.HasPrefix(kind, "endnote") {
		return "[^e" + id + "]"
	}
	return "[^" + id + "]"
}

func (w *docxWriter) note(out *flow, e *office.Element) error {
	var inner flow
	err := e.Walk(w.visitor(&inner))
	if text := strings.TrimSpace(inner.String()); text != "" {
		out.write(noteMark(e.Name, e.Attr("id")) + ": " + text + "\n")
	}
	return err
}

func (w *docxWriter) paragraph(out *flow, p *office.Element) error {
	start := len(out.text)
	var format paragraphFormat
	visit := w.visitor(out)
	err := p.Walk(func(e *office.Element) error {
		if e.Name != "pPr" {
			return visit(e)
		}
		err := format.read(e)
		if !format.deleted {
			label := w.lists.next(format)
			w.written += len(label)
			out.write(label)
		}
		return err
	})
	switch {
	case format.deleted: // its text goes on in the next paragraph
	case len(out.text) == start:
		out.endLines(2)
	default:
		out.endLines(1)
	}
	return cmp.Or(err, context.Cause(w.ctx), w.file.expect(1, w.written))
}

func isOn(e *office.Element) bool {
	return !slices.Contains([]string{"0", "false", "off"}, e.Attr("val"))
}

func (w *docxWriter) run(out *flow, r *office.Element) error {
	var inner flow
	hidden, raised := false, false
	visit := w.visitor(&inner)
	err := r.Walk(func(e *office.Element) error {
		switch e.Name {
		case "rPrChange": // the format before a tracked change
			return e.Skip()
		case "vanish":
			hidden = isOn(e)
		case "vertAlign":
			raised = e.Attr("val") != "baseline"
		case "t":
			text, err := e.Text()
			w.written += len(text)
			inner.write(text)
			return err
		case "checkBox", "ddList":
			return writeFormField(&inner, e)
		case "txbxContent":
			inner.write("\n")
		default:
			inner.write(runMark(e))
			w.notePicture(e)
			return visit(e)
		}
		return nil
	})
	switch {
	case hidden:
	case raised:
		out.writeApart(string(inner.text))
	default:
		out.write(string(inner.text))
	}
	return err
}

// runMark returns the text that an empty element of a run stands for.
func runMark(e *office.Element) string {
	switch e.Name {
	case "tab", "ptab":
		return "\t"
	case "br", "cr":
		return "\n"
	case "noBreakHyphen":
		return "-"
	case "footnoteReference", "endnoteReference":
		return noteMark(e.Name, e.Attr("id"))
	case "sym":
		return symbol(e.Attr("font"), strings.ToUpper(e.Attr("char")))
	}
	return ""
}

func symbol(font, code string) string {
	switch font + " " + strings.TrimPrefix(code, "F0") {
	case "Wingdings FE", "Wingdings FD", "Wingdings 78", "Wingdings 2 52", "Wingdings 2 54":
		return checkBox(true)
	case "Wingdings A8", "Wingdings 6F", "Wingdings 71", "Wingdings 2 A3":
		return checkBox(false)
	case "Symbol 2D":
		return "-"
	}
	return "\uFFFD"
}

func (w *docxWriter) notePicture(e *office.Element) {
	const unitsPerInch = 914400
	switch e.Name {
	case "extent":
		width, _ := strconv.ParseFloat(e.Attr("cx"), 64)
		height, _ := strconv.ParseFloat(e.Attr("cy"), 64)
		w.pictureArea = width / unitsPerInch * height / unitsPerInch
	case "blip":
		w.pictures[e.Attr("embed")] = max(w.pictures[e.Attr("embed")], w.pictureArea)
	case "imagedata":
		w.pictures[e.Attr("id")] = 0 // the older markup, whose size is not read
	}
}

// writeFormField writes a check box or a list of Word's older forms.
func writeFormField(out *flow, field *office.Element) error {
	checked, chosen := false, 0
	var entries []string
	err := field.Walk(func(e *office.Element) error {
		switch e.Name {
		case "default", "checked":
			checked = isOn(e)
		case "result":
			chosen, _ = strconv.Atoi(e.Attr("val"))
		case "listEntry":
			entries = append(entries, e.Attr("val"))
		}
		return nil
	})
	switch {
	case field.Name == "checkBox":
		out.write(checkBox(checked))
	case chosen >= 0 && chosen < len(entries):
		out.write(entries[chosen])
	}
	return err
}

func (w *docxWriter) row(out *flow, tr *office.Element) error {
	var cells []flow
	deleted := false
	err := tr.Walk(func(e *office.Element) error {
		switch e.Name {
		case "del":
			deleted = true
		case "gridBefore":
			cells = append(cells, make([]flow, span(e))...)
		case "tc":
			spanned, err := w.cell(e)
			cells = append(cells, spanned...)
			w.written += len(spanned)
			return cmp.Or(err, w.file.expect(1, w.written), tooWide(len(cells)))
		}
		return nil
	})
	if !deleted {
		out.writeRow(cells)
	}
	return err
}

func tooWide(columns int) error {
	if columns > maxTableColumns {
		return refuse(TooLarge, "a table of more than %d columns", maxTableColumns)
	}
	return nil
}

// cell returns a cell, and an empty one for each further column that it spans.
func (w *docxWriter) cell(tc *office.Element) ([]flow, error) {
	var content flow
	columns := 1
	visit := w.visitor(&content)
	err := tc.Walk(func(e *office.Element) error {
		if e.Name == "gridSpan" {
			columns = max(1, span(e))
		}
		return visit(e)
	})
	return append([]flow{content}, make([]flow, columns-1)...), err
}

func span(e *office.Element) int {
	n, _ := strconv.Atoi(e.Attr("val"))
	return min(max(n, 0), maxSpan)
}
