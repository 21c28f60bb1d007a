package document

import (
	"context"
	"encoding/base64"
	"fmt"
	"slices"
	"strconv"
	"strings"
	"unicode"

	"golang.org/x/net/html"
	"golang.org/x/net/html/charset"
	"golang.org/x/text/encoding"
)

// maxHTMLBytes is lower than [MaxFileBytes], since the tree takes many times the text's memory.
const (
	maxHTMLBytes = 16 << 20
	maxHTMLTags  = 500_000
)

func readHTML(ctx context.Context, f *fileReader) error {
	markup, err := decodeHTML(f.Data)
	if err != nil {
		return err
	}
	text, pictures, err := visibleText(ctx, markup)
	if err != nil {
		return err
	}
	if err := f.addPictures(text, pictures); err != nil {
		return err
	}
	return f.add(Page{}, text)
}

// decodeHTML takes UTF-8 if that is valid, since a file that was saved again often names its old encoding.
func decodeHTML(data []byte) (string, error) {
	if markup, err := decodeText(data, encoding.Nop); err == nil {
		return markup, nil
	}
	declared, _, _ := charset.DetermineEncoding(data, "")
	return decodeText(data, declared)
}

// visibleText returns what a browser would show, and the pictures that are inside the markup.
func visibleText(ctx context.Context, markup string) (string, []File, error) {
	if len(markup) > maxHTMLBytes || strings.Count(markup, "<") > maxHTMLTags {
		return "", nil, refuse(TooLarge, "HTML of more than %d MiB or %d tags", maxHTMLBytes>>20, maxHTMLTags)
	}
	root, err := html.ParseWithOptions(strings.NewReader(markup), html.ParseOptionEnableScripting(false))
	if err != nil {
		return "", nil, refuse(TooLarge, "the HTML is nested too deeply")
	}
	w := &htmlWriter{ctx: ctx, styles: readStyles(root)}
	var out flow
	w.children(&out, root)
	if ctx.Err() != nil {
		return "", nil, context.Cause(ctx)
	}
	return tidy(out.String()), w.pictures, nil
}

type htmlWriter struct {
	ctx          context.Context
	styles       styles
	preformatted int   // how many pre elements are open
	spans        []int // for each column of the open table, how many more rows a cell above takes
	item         int   // the number of the open list's next item
	numbered     bool
	pictures     []File
}

func (w *htmlWriter) children(out *flow, n *html.Node) {
	for child := range n.ChildNodes() {
		switch {
		case w.ctx.Err() != nil:
			return
		case child.Type == html.TextNode:
			w.text(out, child.Data)
		case child.Type == html.ElementNode:
			w.element(out, child)
		}
	}
}

func (w *htmlWriter) text(out *flow, text string) {
	if w.preformatted > 0 {
		out.write(text)
		return
	}
	for _, r := range text {
		switch {
		case strings.ContainsRune(" \t\n\r\f", r):
			out.space()
		case r != '\u00AD' && r != '\u200B': // places where a word may break
			out.write(string(r))
		}
	}
}

func (w *htmlWriter) element(out *flow, n *html.Node) {
	switch display := w.styles.display(n); display {
	case "none":
	case "inline":
		w.content(out, n)
	case "inline-block", "inline-flex", "table-cell":
		out.space()
		w.content(out, n)
		if !strings.HasSuffix(string(out.text[max(0, len(out.text)-1):]), "\n") {
			out.write("\t")
		}
	case "flex", "grid", "table-row":
		w.row(out, n)
	default:
		lines := 1
		if display == "paragraph" {
			lines = 2
		}
		out.endLines(lines)
		w.content(out, n)
		out.endLines(lines)
	}
}

func (w *htmlWriter) content(out *flow, n *html.Node) {
	switch n.Data {
	case "br":
		out.write("\n")
	case "img":
		w.image(out, n)
	case "input", "select":
		w.text(out, " "+controlValue(n)+" ")
	case "pre", "textarea":
		w.preformatted++
		w.children(out, n)
		w.preformatted--
	case "sup", "sub":
		var inner flow
		w.children(&inner, n)
		out.writeApart(inner.String())
	case "del", "s", "strike":
		out.write("~~")
		w.children(out, n)
		out.write("~~")
	case "table":
		outer := w.spans
		w.spans = nil
		w.children(out, n)
		w.spans = outer
	case "ol", "ul":
		item, numbered := w.item, w.numbered
		w.item, w.numbered = number(n, "start", 1), n.Data == "ol"
		w.children(out, n)
		w.item, w.numbered = item, numbered
	case "li":
		w.listItem(out, n)
	default:
		w.children(out, n)
	}
}

func (w *htmlWriter) listItem(out *flow, n *html.Node) {
	marker := "• " // a dash would read as the sign of a number
	if w.numbered {
		w.item = number(n, "value", w.item)
		marker = strconv.Itoa(w.item) + ". "
		w.item++
	}
	var inner flow
	w.children(&inner, n)
	if text := inner.String(); text != "" {
		out.write(marker + text)
	}
}

// row writes the children of n side by side.
func (w *htmlWriter) row(out *flow, n *html.Node) {
	var cells []flow
	for child := range n.ChildNodes() {
		var c flow
		switch {
		case child.Type == html.TextNode && strings.TrimSpace(child.Data) != "":
			w.text(&c, child.Data)
		case child.Type != html.ElementNode || w.styles.display(child) == "none":
			continue
		case child.Data == "td" || child.Data == "th":
			w.children(&c, child)
			cells = w.place(cells, c, child)
			continue
		default:
			w.element(&c, child)
			c.hasTable = c.hasTable || strings.Contains(c.String(), "\n") // boxes of several lines are no cells
		}
		cells = append(cells, c)
	}
	out.writeRow(cells)
	if n.Data == "tr" {
		for i := range w.spans {
			w.spans[i]--
		}
	}
}

// place appends a table's cell, with empty ones for the columns that it and the cells above span.
func (w *htmlWriter) place(cells []flow, c flow, n *html.Node) []flow {
	for len(cells) < len(w.spans) && w.spans[len(cells)] > 0 {
		cells = append(cells, flow{})
	}
	first := len(cells)
	cells = append(cells, c)
	if first >= maxTableColumns {
		return cells
	}
	for range min(number(n, "colspan", 1), maxSpan) - 1 {
		cells = append(cells, flow{})
	}
	for len(w.spans) < len(cells) {
		w.spans = append(w.spans, 0)
	}
	for i := first; i < len(cells); i++ {
		w.spans[i] = min(number(n, "rowspan", 1), maxSpan)
	}
	return cells
}

// image writes the picture's description, which often is a logo's company. Nothing is fetched.
func (w *htmlWriter) image(out *flow, n *html.Node) {
	if description := oneLine(attribute(n, "alt")); description != "" {
		w.text(out, " ["+description+"] ")
	}
	kind, encoded, _ := strings.Cut(attribute(n, "src"), ";base64,")
	if !strings.HasPrefix(kind, "data:image/") {
		return
	}
	data, _ := base64.StdEncoding.DecodeString(strings.Join(strings.FieldsFunc(encoded, unicode.IsSpace), ""))
	w.pictures = append(w.pictures, File{Name: fmt.Sprintf("picture %d", len(w.pictures)+1), Data: data})
}

func controlValue(n *html.Node) string {
	if n.Data == "select" {
		return chosenOption(n)
	}
	switch strings.ToLower(attribute(n, "type")) {
	case "checkbox", "radio":
		return checkBox(hasAttribute(n, "checked"))
	case "hidden", "password":
		return ""
	}
	return attribute(n, "value")
}

func chosenOption(list *html.Node) string {
	var first, chosen []string
	for n := range list.Descendants() {
		if n.Type != html.ElementNode || n.Data != "option" || n.FirstChild == nil {
			continue
		}
		if first == nil {
			first = []string{n.FirstChild.Data}
		}
		if hasAttribute(n, "selected") {
			chosen = append(chosen, n.FirstChild.Data)
		}
	}
	if chosen == nil && !hasAttribute(list, "multiple") {
		chosen = first
	}
	return strings.Join(chosen, ", ")
}

func attribute(n *html.Node, key string) string {
	for _, a := range n.Attr {
		if a.Key == key {
			return a.Val
		}
	}
	return ""
}

func hasAttribute(n *html.Node, key string) bool {
	return slices.ContainsFunc(n.Attr, func(a html.Attribute) bool { return a.Key == key })
}

func number(n *html.Node, key string, otherwise int) int {
	if value, err := strconv.Atoi(strings.TrimSpace(attribute(n, key))); err == nil {
		return value
	}
	return otherwise
}
