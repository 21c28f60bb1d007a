package document

import (
	"strings"
	"unicode"

	"golang.org/x/net/html"
)

// styles holds what the rules of a page's style sheets say about display. It follows only rules for a
// single class or id, and hides nothing that any other rule may show.
type styles struct {
	displays map[string]string // by selector, such as ".total"
	shown    map[string]bool   // the classes and ids in the selectors of rules that show something
}

func readStyles(root *html.Node) styles {
	s := styles{displays: map[string]string{}, shown: map[string]bool{}}
	for n := range root.Descendants() {
		isSheet := n.Type == html.ElementNode && n.Data == "style" && n.FirstChild != nil
		if isSheet && attribute(n, "media") != "print" {
			s.readSheet(withoutComments(n.FirstChild.Data))
		}
	}
	return s
}

func withoutComments(sheet string) string {
	var kept strings.Builder
	for sheet != "" {
		before, comment, _ := strings.Cut(sheet, "/*")
		kept.WriteString(before)
		_, sheet, _ = strings.Cut(comment, "*/")
	}
	return kept.String()
}

func (s styles) readSheet(sheet string) {
	conditions := 0 // how many blocks such as @media are open
	for rule := range strings.SplitSeq(sheet, "}") {
		parts := strings.Split(rule, "{")
		if len(parts) == 1 {
			conditions = max(0, conditions-1)
			continue
		}
		conditions += len(parts) - 2
		display := displayIn(parts[len(parts)-1])
		if display == "" {
			continue
		}
		for selector := range strings.SplitSeq(parts[len(parts)-2], ",") {
			if conditions == 0 {
				s.displays[strings.TrimSpace(selector)] = display
			}
			if display != "none" {
				s.markShown(selector)
			}
		}
	}
}

func (s styles) markShown(selector string) {
	isMark := func(r rune) bool { return !unicode.IsLetter(r) && !unicode.IsDigit(r) && r != '-' && r != '_' }
	for name := range strings.FieldsFuncSeq(selector, isMark) {
		s.shown[name] = true
	}
}

// displayIn returns the value of display in a list of declarations, or "".
func displayIn(declarations string) string {
	display := ""
	for declaration := range strings.SplitSeq(strings.ToLower(declarations), ";") {
		property, value, _ := strings.Cut(declaration, ":")
		value, _, _ = strings.Cut(value, "!")
		switch property, value = strings.TrimSpace(property), strings.TrimSpace(value); {
		case property == "visibility" && value == "hidden":
			return "none"
		case property == "display":
			display = value
		}
	}
	return display
}

// display returns how an element is shown, as CSS names it, or "paragraph" for a block with space around it.
func (s styles) display(n *html.Node) string {
	usual := usualDisplay(n.Data)
	if usual == "none" || hasAttribute(n, "hidden") {
		return "none"
	}
	if own := displayIn(attribute(n, "style")); own != "" {
		return own
	}
	display, mayBeShown := usual, false
	note := func(mark, name string) {
		if stated := s.displays[mark+name]; stated != "" {
			display = stated
		}
		mayBeShown = mayBeShown || s.shown[name]
	}
	for class := range strings.FieldsSeq(attribute(n, "class")) {
		note(".", class)
	}
	note("#", attribute(n, "id"))
	if display == "none" && mayBeShown {
		return usual
	}
	return display
}

func usualDisplay(element string) string {
	switch element {
	case "head", "script", "style", "template", "title", "iframe", "datalist", "rp", "noembed", "noframes", "desc":
		return "none"
	case "p", "h1", "h2", "h3", "h4", "h5", "h6", "blockquote", "pre", "table", "hr":
		return "paragraph"
	case "address", "article", "aside", "body", "caption", "center", "dd", "details", "div", "dl", "dt", "fieldset",
		"figcaption", "figure", "footer", "form", "header", "legend", "li", "main", "nav", "ol", "section", "summary",
		"tbody", "textarea", "tfoot", "thead", "ul":
		return "block"
	case "tr":
		return "table-row"
	case "td", "th", "button", "text":
		return "table-cell"
	}
	return "inline"
}
