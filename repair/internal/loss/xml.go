package loss

import (
	"encoding/xml"
	"strings"
)

// maxXMLDepth is how deep lists are looked for. Each level repeats the text of those below it.
const maxXMLDepth = 8

// An element is an XML element that is still open.
type element struct {
	// start is where its text begins in that of the whole reply.
	start int

	// rows has, by name, the place of its children among the runs.
	rows map[string]int
}

// xmlRows returns the text of each run of sibling elements with one name, as far as the reply can be read.
func xmlRows(reply string) [][]string {
	decoder := xml.NewDecoder(strings.NewReader(reply))
	decoder.Strict = false
	var content strings.Builder
	var runs [][]string
	open := []element{{rows: map[string]int{}}}
	for {
		token, err := decoder.Token()
		if err != nil {
			return runs
		}
		switch token := token.(type) {
		case xml.StartElement:
			open = append(open, element{start: content.Len(), rows: map[string]int{}})
			for _, attribute := range token.Attr {
				content.WriteString(attribute.Value + " ")
			}
		case xml.CharData:
			content.WriteString(string(token) + " ")
		case xml.EndElement:
			row := content.String()[open[len(open)-1].start:]
			open = open[:len(open)-1]
			if len(open) > maxXMLDepth {
				continue
			}
			siblings := open[len(open)-1].rows
			run, seen := siblings[token.Name.Local]
			if !seen {
				run = len(runs)
				siblings[token.Name.Local] = run
				runs = append(runs, nil)
			}
			runs[run] = append(runs[run], row)
		}
	}
}

// xmlLists returns the runs of elements that share an item with the repair's lists, or all if those are empty.
func (s *search) xmlLists(reply string, listed wordCounts) []*node {
	var lists []*node
	for _, rows := range xmlRows(reply) {
		if len(rows) == 1 {
			continue
		}
		items := s.listOf(rows)
		if len(listed) == 0 || items.has(func(item *node) bool { return listed.hasMost(item.words) }) {
			lists = append(lists, items)
		}
	}
	return lists
}
