package split

import (
	"encoding/json"
	"iter"
	"slices"

	"github.com/go-json-experiment/json/jsontext"

	"github.com/emend/emend/internal/jsonvalue"
	"github.com/emend/emend/internal/schemawalk"
)

// A yes or a no is not printed in the text, so a part quotes the words that it rests on, under a key of its own.
// Those in an item of a list or a map need no quote: each part that gives the item has seen it.

// QuoteSuffix turns the key of a yes/no into that of its quote.
const QuoteSuffix = "_quote"

// quoteKeys yields each yes/no key of the object at a place, with the key of its quote.
func quoteKeys(place schemawalk.Place) iter.Seq2[string, string] {
	return func(yield func(string, string) bool) {
		keys := place.Keys()
		for _, key := range keys {
			if !slices.Contains(place.Step(key).Types(), "boolean") {
				continue
			}
			quoteKey := key + QuoteSuffix
			for slices.Contains(keys, quoteKey) {
				quoteKey += QuoteSuffix
			}
			if !yield(key, quoteKey) {
				return
			}
		}
	}
}

// WithQuotes returns a JSON Schema with a key for a quote before each yes/no key that is in no list or map.
func WithQuotes(schema json.RawMessage) json.RawMessage {
	_, decoded, _ := jsonvalue.Parse(string(schema))
	root := parse(schema, 0)
	root.declareQuotes(schemawalk.Root(decoded), map[string]bool{})
	return root.appendJSON(nil)
}

// declareQuotes is called on a whole schema. Seen has the subschemas that it has been through.
func (n *node) declareQuotes(place schemawalk.Place, seen map[string]bool) {
	for _, pointer := range place.Pointers() {
		properties := n.at(pointer + "/properties")
		if seen[pointer] || properties == nil {
			continue
		}
		seen[pointer] = true
		for _, property := range properties.children {
			n.declareQuotes(place.Step(property.key), seen)
		}
		required := n.at(pointer + "/required")
		for key, quoteKey := range quoteKeys(place) {
			declaration := parse([]byte(`{"type":"string"}`), 0)
			declaration.key = quoteKey
			properties.insertBefore(func(member *node) bool { return member.key == key }, declaration)
			if required != nil {
				name := &node{kind: jsontext.KindString, text: quoteKey}
				required.insertBefore(func(item *node) bool { return item.text == key }, name)
			}
		}
	}
}

// insertBefore does nothing if no child is the one that is sought.
func (n *node) insertBefore(isSought func(*node) bool, child *node) {
	if i := slices.IndexFunc(n.children, isSought); i >= 0 {
		n.children = slices.Insert(n.children, i, child)
	}
}

// A claim is a yes/no key of a part's value. Its answer is nil if the key is left out, and its words may be empty.
type claim struct {
	path, quotePath string
	answer          *node
	words           string
	mayBeNull       bool
}

func (c claim) is(kind jsontext.Kind) bool { return c.answer != nil && c.answer.kind == kind }

// isSilent reports the answer that a part is asked to give if it does not speak of the matter.
func (c claim) isSilent() bool { return c.is(jsontext.KindFalse) && c.words == "" }

// takeQuotes removes the quotes from a part's value, and returns the claims that are in no list or map.
func (n *node) takeQuotes(place schemawalk.Place) (claims []claim) {
	if n.isList() { // its items may share their schema with an object that is in no list
		for _, item := range n.children {
			item.takeQuotes(place.Step(schemawalk.Any))
		}
	}
	if !n.isObject() {
		return nil
	}
	for key, quoteKey := range quoteKeys(place) {
		c := claim{
			path: jsonvalue.Child(n.origin.Path, key), quotePath: jsonvalue.Child(n.origin.Path, quoteKey),
			answer: n.member(key), mayBeNull: slices.Contains(place.Step(key).Types(), "null"),
		}
		if quote := n.member(quoteKey); quote != nil {
			n.children = slices.DeleteFunc(n.children, func(member *node) bool { return member == quote })
			if quote.kind == jsontext.KindString && !isPlaceholder(quote.text) {
				c.words = quote.text
			}
		}
		claims = append(claims, c)
	}
	for _, member := range n.children {
		if member.isScalar() {
			continue
		}
		inner := member.takeQuotes(place.Step(member.key))
		if isInMap := !slices.Contains(place.Keys(), member.key); !isInMap {
			claims = append(claims, inner...)
		}
	}
	return claims
}

// WithoutQuotes returns a part's value as the task's own schema has it. Schema is decoded JSON.
func WithoutQuotes(value json.RawMessage, schema any) json.RawMessage {
	root := parse(value, 0)
	root.takeQuotes(schemawalk.Root(schema))
	return root.appendJSON(nil)
}

// findQuote returns the first place of a claim's words, or an empty range.
func (x *index) findQuote(c claim) Range {
	hits := x.findWords(wordsOf(c.words))
	if len(hits) == 0 {
		return Range{}
	}
	return Range{x.tokens[hits[0].first].Start, x.tokens[hits[0].last].End}
}

// placeQuotes gives each yes and each no the place of its quote. One that has none states nothing.
func (x *index) placeQuotes(claims []claim) {
	for _, c := range claims {
		switch {
		case c.isSilent() && c.mayBeNull:
			c.answer.makeNull()
		case c.is(jsontext.KindTrue), c.is(jsontext.KindFalse):
			c.answer.quote = x.findQuote(c)
			c.answer.unstated = c.answer.quote.Len() == 0
		}
	}
}

// parseSettlement reads a document's settlement, in which a no counts only with a quote.
func (d Document) parseSettlement(place schemawalk.Place) *node {
	settlement := parse(d.Settlement, len(d.Readings))
	for _, c := range settlement.takeQuotes(place) {
		if c.isSilent() {
			c.answer.makeNull()
		}
	}
	return settlement
}

// A Misquote is a yes or a no that its part's text does not bear out.
type Misquote struct{ Path, Message string }

// Misquotes returns each yes in a part's value that has no quote, each quote that is not in the part's text,
// and each quote that has no answer. Schema is that of the whole value, as decoded JSON.
func Misquotes(value json.RawMessage, text string, isJSON bool, schema any) (found []Misquote) {
	const advice = `copy a few words exactly from the input that show the answer; if it has none, give "" and false`
	claims := parse(value, 0).takeQuotes(schemawalk.Root(schema))
	if len(claims) == 0 {
		return nil
	}
	x := newIndex(text, Part{Shown: []Range{{0, len(text)}}}, isJSON)
	for _, c := range claims {
		switch {
		case c.words == "" && c.is(jsontext.KindTrue):
			found = append(found, Misquote{c.quotePath, "true needs a quote; " + advice})
		case c.words == "":
		case x.findQuote(c).Len() == 0:
			found = append(found, Misquote{c.quotePath, "the quote does not occur in the input; " + advice})
		case c.answer == nil:
			found = append(found, Misquote{c.path, "this key has a quote but no answer; give true or false"})
		}
	}
	return found
}

// Quotes yields each yes or no of the value that a part has quoted, with the place of the earliest such quote.
func (m Merged) Quotes() iter.Seq2[string, Range] {
	return func(yield func(string, Range) bool) {
		for n := range m.quoted() {
			if !yield(n.origin.Path, n.quote) {
				return
			}
		}
	}
}

func (m Merged) quoted() iter.Seq[*node] {
	return func(yield func(*node) bool) {
		if m.root != nil {
			m.root.walk(func(n *node) bool { return n.quote.Len() == 0 || yield(n) })
		}
	}
}
