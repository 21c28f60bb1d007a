package loss

import (
	"regexp"
	"slices"
	"strings"
)

var (
	rowMark   = regexp.MustCompile(`^\s*(?:[-*•]\s|\d+[.)]\s|\|)`)
	tableRule = regexp.MustCompile(`^\s*\|[-:| ]+$`)
	rowKey    = regexp.MustCompile(`\w+:`)
)

// rowLists returns the lists in a reply that is not JSON at all: bullets, a table, or YAML. Each row is one string.
// Prose has bullets too, so rows count only if they start as a list of the repair does, or if its lists are empty.
func (s *search) rowLists(reply string) []*node {
	listed := countWords(&node{kind: list, children: listsIn([]*node{s.root})})
	marked := splitRows(reply)
	if len(marked) == 0 {
		return s.plainLists(reply, listed)
	}
	var lists []*node
	for _, rows := range marked {
		items := s.listOf(rows)
		if len(listed) == 0 || listed.hasMost(items.children[0].words) {
			lists = append(lists, items)
		}
	}
	return lists
}

func (s *search) listOf(rows []string) *node {
	items := &node{kind: list}
	for _, row := range rows {
		items.add("", newScalar(text, s.withoutKeys(row)))
	}
	return items
}

var markupTag = regexp.MustCompile(`</?\w+>`)

// plainLists returns the rows that have no mark: XML elements, the lines of a paragraph, as in CSV, or the parts of a
// lone line between its commas. Lines and parts run from the first that a list of the repair has, for as long as the
// document has them.
func (s *search) plainLists(reply string, listed wordCounts) []*node {
	heading, _, _ := strings.Cut(strings.TrimSpace(s.Document), "\n")
	if strings.Contains(reply, strings.TrimSpace(heading)) && !listed.hasMost(splitWords(heading)) {
		return nil // the reply repeats the document
	}
	if lists := s.xmlLists(reply, listed); lists != nil {
		return lists
	}
	rows := strings.Split(strings.TrimSpace(reply), "\n")
	if len(rows) == 1 {
		rows = strings.FieldsFunc(reply, func(r rune) bool { return strings.ContainsRune(",;、，", r) })
	}
	items := &node{kind: list}
	for _, row := range rows {
		item := newScalar(text, s.withoutKeys(markupTag.ReplaceAllString(row, " ")))
		switch {
		case items.isEmpty() && !listed.hasMost(item.words):
		case s.document().has(item):
			items.add("", item)
		case !item.isEmpty() || strings.TrimSpace(row) == "":
			return []*node{items}
		}
	}
	return []*node{items}
}

// splitRows returns each run of marked lines, without the marks. A row goes on over the indented lines after it.
func splitRows(reply string) [][]string {
	var runs [][]string
	var rows [][]string
	endRun := func() {
		var run []string
		for _, lines := range rows {
			run = append(run, strings.Join(lines, " "))
		}
		runs = append(runs, run)
		rows = nil
	}
	for line := range strings.Lines(reply) {
		line = strings.TrimRight(line, " \t\r\n")
		mark := rowMark.FindString(line)
		switch {
		case tableRule.MatchString(line):
			rows = nil // what came before was the heading
		case mark != "":
			rows = append(rows, []string{line[len(mark):]})
		case rows == nil || line == "":
		case strings.HasPrefix(line, " "):
			rows[len(rows)-1] = append(rows[len(rows)-1], line)
		default:
			endRun()
		}
	}
	endRun()
	return slices.DeleteFunc(runs, func(run []string) bool { return len(run) == 0 })
}

func (s *search) withoutKeys(row string) string {
	row = rowKey.ReplaceAllStringFunc(row, func(key string) string {
		if s.schemaWords().keys[strings.ToLower(strings.TrimSuffix(key, ":"))] {
			return ""
		}
		return key
	})
	return strings.Join(strings.Fields(strings.ReplaceAll(row, "|", " ")), " ")
}
