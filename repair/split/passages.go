package split

import (
	"iter"
	"strings"
	"unicode/utf8"

	"github.com/go-json-experiment/json/jsontext"

	"github.com/emend/emend/internal/jsonvalue"
)

const (
	// A passage reaches at least and at most so many bytes to either side of a value.
	minReach = 40
	maxReach = 400
)

// Passages returns a part of at most size bytes that shows where each of the conflicting values was read. It reports
// false if that could not settle all conflicts: the text does not have some value, or there are too many.
func (m Merged) Passages(size int) (Part, bool) {
	var places []Range
	for _, c := range m.Conflicts {
		found := m.places(c)
		places = append(places, found...)
		if len(found) == 0 || len(places) > size/minReach {
			return Part{}, false
		}
	}
	text := m.doc.Text
	opening := around(text, Range{}, min(size/openingShare, maxReach))
	for reach := maxReach; reach >= minReach; reach /= 2 {
		shown := []Range{opening}
		for _, place := range places {
			shown = append(shown, around(text, place, reach))
		}
		if part := (Part{Shown: join(shown)}); len(part.Text(text)) <= size {
			return part, true
		}
	}
	return Part{}, false
}

// Yeses yields each true of the value that rests on quotes, with a part that shows as many of them as fit in size
// bytes, and at least one. Without context it shows no more than the quotes.
func (m Merged) Yeses(size int, withContext bool) iter.Seq2[string, Part] {
	return func(yield func(string, Part) bool) {
		for n := range m.quoted() {
			if n.kind == jsontext.KindTrue && !yield(n.origin.Path, m.showQuotes(n, size, withContext)) {
				return
			}
		}
	}
}

func (m Merged) showQuotes(n *node, size int, withContext bool) Part {
	readings := n.sources
	if readings == nil {
		readings = []*node{n}
	}
	var shown []Range
	for _, reading := range readings {
		passage := reading.quote
		if withContext {
			passage = around(m.doc.Text, passage, maxReach)
		}
		size -= passage.Len()
		if size < 0 && shown != nil {
			break
		}
		shown = append(shown, passage)
	}
	return Part{Shown: join(shown)}
}

// places returns what to show of a conflict, or nothing if it cannot be settled. Of a yes/no that is
// every quote, since any one may decide it. Of other values it is the first and the last place of each.
func (m Merged) places(c Conflict) (places []Range) {
	if len(c.Values) < 2 {
		return nil
	}
	if c.readings[0].weight() == quoted {
		for _, reading := range c.readings {
			places = append(places, reading.quote)
		}
		return places
	}
	for _, option := range distinct(c.readings) {
		found := m.source(option, c.Path)
		if len(found) == 0 {
			return nil
		}
		places = append(places, found[0].Range)
		if len(found) > 1 {
			places = append(places, found[len(found)-1].Range)
		}
	}
	return places
}

func (m Merged) source(option *node, path string) []occurrence {
	key := strings.Join(jsonvalue.Tokens(path), " ")
	return newIndex(m.doc.Text, m.doc.Readings[option.origin.Reading].Part, m.doc.IsJSON).source(option, key)
}

// around widens a range by up to reach bytes on each side, to whole lines if it can, and else to whole words.
func around(text string, r Range, reach int) Range {
	start, end := max(r.Start-reach, 0), min(r.End+reach, len(text))
	for start < r.Start && !utf8.RuneStart(text[start]) {
		start++
	}
	for end > r.End && end < len(text) && !utf8.RuneStart(text[end]) {
		end--
	}
	wide := Range{start, end}
	for _, mark := range []string{" ", "\n"} {
		if i := strings.Index(text[start:r.Start], mark); i >= 0 && start > 0 {
			wide.Start = start + i + 1
		}
		if i := strings.LastIndex(text[r.End:end], mark); i >= 0 && end < len(text) {
			wide.End = r.End + i
		}
	}
	return wide
}
