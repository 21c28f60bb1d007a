package split

import (
	"encoding/json"
	"iter"
	"slices"
	"strconv"

	"github.com/emend/emend/internal/jsonvalue"
	"github.com/emend/emend/internal/schemawalk"
)

// Reading is the value that was read from a part.
type Reading struct {
	Part  Part
	Value json.RawMessage
}

// Document is a text with the readings of all its parts.
type Document struct {
	Text   string
	IsJSON bool

	// Schema is that of the whole value, as decoded JSON, or nil.
	Schema any

	// Readings are in the order of the text.
	Readings []Reading

	// Settlement, unless nil, is the value that was read from [Merged.Passages].
	// Where it has one of the values that conflict, that one is taken.
	Settlement json.RawMessage
}

// Origin is a place in the value of a reading, by the reading's index.
type Origin struct {
	Reading int
	Path    string
}

// Conflict is a place at which the readings do not give one value.
type Conflict struct {
	// Path is that of a value, or of a list whose items conflict.
	Path string

	// Values are those that differ. There is only one for an item of which it is unclear how often the text has it.
	Values []json.RawMessage

	readings []*node
}

// Merged is what a document's readings say together.
type Merged struct {
	// Value is nil if there were no readings. Where they conflict it has the earliest value.
	Value     json.RawMessage
	Conflicts []Conflict

	doc  Document
	root *node
}

// Merge joins the readings of a document. Its time and memory grow in proportion to the text and the values.
func Merge(doc Document) Merged {
	if len(doc.Readings) == 0 {
		return Merged{}
	}
	m := merger{doc: doc}
	place := schemawalk.Root(doc.Schema)
	if doc.Settlement != nil {
		m.settlement = doc.parseSettlement(place)
	}
	values := make([]*node, len(doc.Readings))
	for i, reading := range doc.Readings {
		values[i] = parse(reading.Value, i)
		doc.placeInPart(values[i], reading.Part, place)
	}
	root := m.merge(values, "", place)
	root.fill(place, 0)
	return Merged{Value: root.appendJSON(nil), Conflicts: m.conflicts, doc: doc, root: root}
}

// placeInPart takes the quotes out of a part's value, and finds them and the value in the part's text.
func (d Document) placeInPart(value *node, part Part, place schemawalk.Place) {
	claims := value.takeQuotes(place)
	var x *index
	if value.needsText() {
		x = newIndex(d.Text, part, d.IsJSON)
		x.annotate(value)
	}
	if len(claims) == 0 {
		return
	}
	isJSON := part.Form != Plain // as for [Misquotes], to which JSON that is cut as text is text
	if x == nil || isJSON != d.IsJSON {
		x = newIndex(d.Text, part, isJSON)
	}
	x.placeQuotes(claims)
}

// needsText reports whether a value has items or zeros, which are looked for in its part.
func (n *node) needsText() bool {
	for inner := range n.all() {
		if inner.isList() && len(inner.children) > 0 || inner.isFigure() && isZero(inner.text) {
			return true
		}
	}
	return false
}

type merger struct {
	doc        Document
	settlement *node
	conflicts  []Conflict
}

// merge returns the one value for what several readings have at a path.
func (m *merger) merge(all []*node, path string, place schemawalk.Place) *node {
	values := heaviest(all)
	first := values[0]
	isAlike := !slices.ContainsFunc(values, func(n *node) bool { return n.kind != first.kind })
	switch {
	case len(values) == 1:
		return first
	case isAlike && first.isObject():
		return m.mergeObjects(values, path, place)
	case isAlike && first.isList():
		return m.mergeLists(values, path, place)
	}
	chosen := m.settle(path, values, []*node{m.settlement.at(path)})
	merged := *chosen
	merged.sources = slices.DeleteFunc(values, func(n *node) bool { return n.meaning() != chosen.meaning() })
	return &merged
}

func heaviest(values []*node) (heaviest []*node) {
	most := hollow
	for _, n := range values {
		w := n.weight()
		if w > most {
			most = w
			heaviest = nil
		}
		if w == most {
			heaviest = append(heaviest, n)
		}
	}
	return heaviest
}

func distinct(values []*node) (options []*node) {
	seen := map[string]bool{}
	for _, n := range values {
		if meaning := n.meaning(); !seen[meaning] {
			seen[meaning] = true
			options = append(options, n)
		}
	}
	return options
}

// settle returns the value that all readings have, or the only one of theirs that is among the answers.
// Failing that it notes the conflict, and returns the first.
func (m *merger) settle(path string, readings, answers []*node) *node {
	options := distinct(readings)
	if len(options) == 1 {
		return options[0]
	}
	confirmed := slices.DeleteFunc(slices.Clone(options), func(option *node) bool {
		return !slices.ContainsFunc(answers, func(a *node) bool { return a != nil && a.meaning() == option.meaning() })
	})
	if len(confirmed) == 1 {
		return confirmed[0]
	}
	m.addConflict(path, readings)
	return options[0]
}

func (m *merger) addConflict(path string, readings []*node) {
	c := Conflict{Path: path, readings: slices.Clone(readings)}
	for _, option := range distinct(readings) {
		c.Values = append(c.Values, option.appendJSON(nil))
	}
	m.conflicts = append(m.conflicts, c)
}

func (m *merger) mergeObjects(objects []*node, path string, place schemawalk.Place) *node {
	var keys []string
	members := map[string][]*node{}
	for _, object := range objects {
		for _, member := range object.children {
			if members[member.key] == nil {
				keys = append(keys, member.key)
			}
			members[member.key] = append(members[member.key], member)
		}
	}
	merged := &node{kind: objects[0].kind, key: objects[0].key, sources: objects}
	for _, key := range keys {
		merged.children = append(merged.children, m.merge(members[key], jsonvalue.Child(path, key), place.Step(key)))
	}
	return merged
}

// Origins yields each place in the value with the places that it was read at, the earliest first.
// A key that no part had has none.
func (m Merged) Origins() iter.Seq2[string, []Origin] {
	return func(yield func(string, []Origin) bool) {
		if m.root != nil {
			m.root.yieldOrigins("", yield)
		}
	}
}

func (n *node) yieldOrigins(path string, yield func(string, []Origin) bool) bool {
	var origins []Origin
	for _, source := range n.sources {
		origins = append(origins, source.origin)
	}
	if isRead := n.origin.Path != "" || path == ""; isRead && origins == nil {
		origins = []Origin{n.origin}
	}
	if !yield(path, origins) {
		return false
	}
	for i, child := range n.children {
		key := child.key
		if n.isList() {
			key = strconv.Itoa(i)
		}
		if !child.yieldOrigins(jsonvalue.Child(path, key), yield) {
			return false
		}
	}
	return true
}
