package document

import (
	"cmp"
	"strconv"
	"strings"

	"github.com/emend/emend/internal/office"
)

const listLevels = 9

// A paragraphFormat is what a paragraph or its style says about its place in a list.
type paragraphFormat struct {
	style, list string
	level       string
	deleted     bool
}

func (f *paragraphFormat) read(properties *office.Element) error {
	return properties.Walk(func(e *office.Element) error {
		switch e.Name {
		case "pPrChange":
			return e.Skip()
		case "pStyle", "basedOn":
			f.style = e.Attr("val")
		case "numId":
			f.list = e.Attr("val")
		case "ilvl":
			f.level = e.Attr("val")
		case "del", "moveFrom":
			f.deleted = true
		}
		return nil
	})
}

// docxLists works out the numbers of clauses and items, which a Word file does not store.
type docxLists struct {
	styles map[string]paragraphFormat
	kinds  map[string]*listKind
	lists  map[string]*list
}

// A listKind is an abstract numbering. The lists of one kind count on from each other.
type listKind struct {
	levels [listLevels]struct {
		start           int
		format, pattern string
	}
	counts [listLevels]int // of the items so far
}

type list struct {
	kind     string
	restarts map[int]int // by level, the number of its first item
}

func readLists(archive *office.Archive, parts []string) (*docxLists, error) {
	l := &docxLists{styles: map[string]paragraphFormat{}, kinds: map[string]*listKind{}, lists: map[string]*list{}}
	for _, part := range parts {
		if err := archive.Walk(part, l.readDefinition); err != nil {
			return nil, err
		}
	}
	return l, nil
}

func (l *docxLists) readDefinition(e *office.Element) error {
	const maxDefinitions = 100_000
	if len(l.styles)+len(l.kinds)+len(l.lists) > maxDefinitions {
		return refuse(TooLarge, "more than %d styles and lists", maxDefinitions)
	}
	switch e.Name {
	case "style":
		var format paragraphFormat
		err := format.read(e)
		l.styles[e.Attr("styleId")] = format
		return err
	case "abstractNum":
		kind := &listKind{}
		l.kinds[e.Attr("abstractNumId")] = kind
		return kind.read(e)
	case "num":
		found := &list{restarts: map[int]int{}}
		l.lists[e.Attr("numId")] = found
		return found.read(e)
	}
	return nil
}

func levelOf(text string) int {
	level, _ := strconv.Atoi(text)
	return min(max(level, 0), listLevels-1)
}

func (k *listKind) read(definition *office.Element) error {
	const maxPattern = 100
	level := &k.levels[0]
	return definition.Walk(func(e *office.Element) error {
		switch value := e.Attr("val"); e.Name {
		case "lvl":
			level = &k.levels[levelOf(e.Attr("ilvl"))]
		case "start":
			level.start, _ = strconv.Atoi(value)
		case "numFmt":
			level.format = value
		case "lvlText":
			level.pattern = value[:min(len(value), maxPattern)]
		}
		return nil
	})
}

func (l *list) read(definition *office.Element) error {
	level := 0
	return definition.Walk(func(e *office.Element) error {
		switch e.Name {
		case "abstractNumId":
			l.kind = e.Attr("val")
		case "lvlOverride":
			level = levelOf(e.Attr("ilvl"))
		case "startOverride":
			l.restarts[level], _ = strconv.Atoi(e.Attr("val"))
		}
		return nil
	})
}

// next counts a paragraph, and returns its label with a space, or "" if it is in no list.
func (l *docxLists) next(p paragraphFormat) string {
	for range 16 { // styles may be based on each other in a circle
		base := l.styles[p.style]
		p = paragraphFormat{style: base.style, list: cmp.Or(p.list, base.list), level: cmp.Or(p.level, base.level)}
	}
	in := l.lists[p.list]
	if in == nil || l.kinds[in.kind] == nil {
		return ""
	}
	kind, level := l.kinds[in.kind], levelOf(p.level)
	kind.counts[level]++
	clear(kind.counts[level+1:])
	if first, ok := in.restarts[level]; ok {
		kind.counts[level] = first - kind.levels[level].start + 1
		delete(in.restarts, level)
	}
	if kind.levels[level].format == "bullet" {
		return "• "
	}
	label := kind.levels[level].pattern
	for i, above := range kind.levels[:level+1] {
		n := above.start + cmp.Or(kind.counts[i], 1) - 1
		label = strings.ReplaceAll(label, "%"+strconv.Itoa(i+1), numeral(n, above.format))
	}
	return strings.TrimPrefix(label+" ", " ")
}

func numeral(n int, format string) string {
	text := strconv.Itoa(n)
	switch {
	case format == "none":
		return ""
	case n < 1 || n > 999:
	case format == "decimalZero" && n < 10:
		text = "0" + text
	case strings.HasSuffix(format, "Letter"):
		text = strings.Repeat(string(rune('a'+(n-1)%26)), (n-1)/26+1)
	case strings.HasSuffix(format, "Roman"):
		text = romanDigit(n/100, "c", "d", "m") + romanDigit(n/10%10, "x", "l", "c") + romanDigit(n%10, "i", "v", "x")
	}
	if strings.HasPrefix(format, "upper") {
		return strings.ToUpper(text)
	}
	return text
}

func romanDigit(digit int, one, five, ten string) string {
	switch digit {
	case 4:
		return one + five
	case 9:
		return one + ten
	}
	return strings.Repeat(five, digit/5) + strings.Repeat(one, digit%5)
}
