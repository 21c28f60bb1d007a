package loss

import (
	"hash/maphash"
	"regexp"
	"slices"
	"strconv"
	"unicode/utf8"

	"github.com/emend/emend/internal/jsonvalue"
)

// This file tells what the document supports from what was invented. Not to be found in the document is no proof
// of invention, since models convert, compute and classify. So it takes a second sign: that a check objects to
// the value, or that the other items of its list are copied from the document.

// maxCodeLength is the most letters of a code, such as "EUR", which may stand for other words in the document.
const maxCodeLength = 3

// schemaWords is what a schema spells out, wherever in it.
type schemaWords struct {
	keys        map[string]bool
	untypedKeys map[string]bool // those of the keys that have no "type"
	labels      map[string]bool // the values of "enum" and "const"
	objects     map[uint64]bool // by hash
}

func newSchemaWords(schema string) *schemaWords {
	w := &schemaWords{
		keys: map[string]bool{}, untypedKeys: map[string]bool{}, labels: map[string]bool{}, objects: map[uint64]bool{},
	}
	w.collect(parse(schema))
	return w
}

func (w *schemaWords) collect(n *node) {
	if n.kind == object {
		w.objects[n.hash+keysHash(n)] = true
	}
	for _, child := range n.children {
		if n.key == "properties" {
			w.keys[child.key] = true
			if membersByKey(child.children)["type"] == nil {
				w.untypedKeys[child.key] = true
			}
		}
		if n.key == "enum" || child.key == "const" {
			w.labels[child.text] = true
		}
		w.collect(child)
	}
}

func keysHash(n *node) uint64 {
	var sum uint64
	for _, member := range n.children {
		sum += maphash.String(hashSeed, member.key)
	}
	return sum
}

// isSchema reports whether n is the schema or a part of it, which small models reply with.
func (s *search) isSchema(n *node) bool {
	return n.kind == object && s.schemaWords().objects[n.hash+keysHash(n)]
}

func (s *search) isLabel(scalar *node) bool {
	return scalar.kind == boolean || s.schemaWords().labels[scalar.text]
}

var (
	// roundNumber is the word of a number that a document may give on another scale, as 10% or 3k.
	roundNumber = regexp.MustCompile(`^(0\.\d+|\d0{3,})$`)
	clockTime   = regexp.MustCompile(`^\d\d:\d\d`)
)

// isLiteral reports whether a scalar would be found in a document that supports it. A label, a code or a time of
// day need not be, nor a round or small number, which may be a count or be written out.
func (s *search) isLiteral(scalar *node) bool {
	if s.isLabel(scalar) || clockTime.MatchString(scalar.text) {
		return false
	}
	if scalar.isNumeral() {
		return !scalar.isSmallNumber() && !roundNumber.MatchString(scalar.words[0])
	}
	isASCII := utf8.RuneCountInString(scalar.text) == len(scalar.text)
	isCode := isASCII && len(scalar.text) <= maxCodeLength
	return !isCode
}

func (s *search) isLiteralText(scalar *node) bool { return !scalar.isNumeral() && s.isLiteral(scalar) }

// isExample reports whether an earlier value is about something else than the document, as a template is.
func (s *search) isExample(old *node) bool {
	mayBeReal := func(scalar *node) bool {
		return !s.isLiteral(scalar) || s.document().has(scalar) || s.held.overlaps(scalar)
	}
	return s.isSchema(old) || !old.has(mayBeReal) && s.root.has(s.document().has)
}

// wordsAreKept reports whether the repair still has every word of a gap, which has then moved or been merged.
func (s *search) wordsAreKept(g gap, before wordCounts) bool {
	meetsByChance := !g.old.has(func(scalar *node) bool { return scalar.kind != boolean && !scalar.isSmallNumber() })
	if meetsByChance && !g.old.cut {
		return false
	}
	for word := range g.old.allWords() {
		needed := before[word]
		if g.old.cut {
			needed = 1 // it may have been the start of a repeat
		}
		if s.held[word] < needed {
			return false
		}
	}
	return true
}

// isCopied reports whether most items of the list that a gap is in are found in the document.
func (s *search) isCopied(g gap) bool {
	if g.kind != missingItem {
		return false
	}
	if copied, known := s.copied[g.at]; known {
		return copied
	}
	balance := 0
	for _, item := range g.at.children {
		if item.has(s.isCopy) {
			balance++
		} else {
			balance--
		}
	}
	s.copied[g.at] = balance > 0
	return balance > 0
}

func (s *search) isCopy(scalar *node) bool { return s.isLiteral(scalar) && s.document().has(scalar) }

// isInDocument reports whether the document has some value of a gap, at a place that the repair does not account for.
func (s *search) isInDocument(g gap) bool {
	// An invented line has its quantity, unit and category too, and those are in any document by chance.
	hasName := g.kind == missingItem && g.old.has(s.isLiteralText)
	d := s.document()
	return g.old.has(func(scalar *node) bool {
		if !d.has(scalar) {
			return false
		}
		byChance := !s.isLiteralText(scalar) && !(scalar.isNumeral() && d.telling[scalar.words[0]])
		if hasName && byChance {
			return false
		}
		return slices.ContainsFunc(scalar.words, func(word string) bool { return d.counts[word] > s.held[word] })
	})
}

// objections are the problems that come when gaps are filled again.
type objections struct {
	// at has what found a problem at a path, and inside has the paths with a problem at or below them.
	at     map[string]Source
	inside map[string]bool

	// general says that a rule is broken, which may be the fault of any value.
	general bool
}

func (o objections) concern(path string) bool { return o.general || o.inside[path] }

// putBack fills the gaps with what they held, and returns their paths there and what the checks make of that.
func (s *search) putBack(gaps []gap) ([]string, objections) {
	v := newVariant()
	paths := make([]string, len(gaps))
	for i, g := range gaps {
		paths[i] = g.pointer()
		switch g.kind {
		case emptied, overwritten:
			v.replaced[g.at] = g.old
		case missingKey:
			v.added[g.at] = append(v.added[g.at], g.old)
		default:
			paths[i] += "/" + strconv.Itoa(len(g.at.children)+len(v.added[g.at]))
			v.added[g.at] = append(v.added[g.at], g.old)
		}
	}
	found := objections{at: map[string]Source{}, inside: map[string]bool{}}
	for _, p := range s.Check(v.appendJSON(nil, s.root)) {
		if s.hasProblem(p) {
			continue
		}
		found.at[p.Path] = max(found.at[p.Path], p.Source)
		found.general = found.general || p.Source == Rule
		found.inside[p.Path] = true
		for end := range len(p.Path) {
			if p.Path[end] == '/' {
				found.inside[p.Path[:end]] = true
			}
		}
	}
	return paths, found
}

// supported keeps the gaps that the document supports, as far as can be told.
func (s *search) supported(gaps []gap) []gap {
	var kept, doubtful []gap
	for _, g := range gaps {
		needsChecks := g.kind == overwritten || g.kind == missingCopy
		if !needsChecks && s.isInDocument(g) {
			kept = append(kept, g)
		} else {
			doubtful = append(doubtful, g)
		}
	}
	if len(doubtful) == 0 {
		return kept
	}
	paths, found := s.putBack(doubtful)
	for i, g := range doubtful {
		if !s.wasWrong(g, paths[i], found) {
			kept = append(kept, g)
		}
	}
	return kept
}

// wasWrong reports whether there is reason enough to believe that what a gap held, now at path, had to go.
func (s *search) wasWrong(g gap, path string, found objections) bool {
	switch g.kind {
	case overwritten:
		return found.concern(path)
	case missingCopy:
		return found.at[path] == Form
	}
	return s.isInvented(g.old, path, found, s.isCopied(g))
}

// isInvented judges a value that is not in the document, and a list item by item.
func (s *search) isInvented(n *node, path string, found objections, amidCopies bool) bool {
	if n.kind == list && found.at[path] != Form {
		return !slices.ContainsFunc(n.children, func(item *node) bool {
			return !s.isInvented(item, jsonvalue.Child(path, item.step()), found, amidCopies)
		})
	}
	if isAllRefused(n, path, found) || isUngrounded(n, path, found) {
		return true
	}
	return s.hasLiteral(n, path, found) && (amidCopies || found.concern(path))
}

func isUngrounded(n *node, path string, found objections) bool {
	return hasAt(n, path, func(_ *node, path string) bool { return found.at[path] == Grounding })
}

// hasLiteral leaves out the values that the schema refuses: one bad field does not make a record invented.
func (s *search) hasLiteral(n *node, path string, found objections) bool {
	return hasAt(n, path, func(scalar *node, path string) bool {
		return found.at[path] != Form && s.isLiteral(scalar)
	})
}

func isAllRefused(n *node, path string, found objections) bool {
	return !hasAt(n, path, func(_ *node, path string) bool { return found.at[path] != Form })
}

// hasAt is [node.has] for a node that stands at path.
func hasAt(n *node, path string, condition func(scalar *node, path string) bool) bool {
	if n.isScalar() {
		return !n.isEmpty() && condition(n, path)
	}
	return slices.ContainsFunc(n.children, func(child *node) bool {
		return hasAt(child, jsonvalue.Child(path, child.step()), condition)
	})
}
