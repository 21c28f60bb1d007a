package loss

import (
	"regexp"
	"slices"
)

// This file tells what the document supports from what was invented. Not to be found in the document is no proof
// of invention, since models convert, compute and classify. So it takes a second sign: that a check objects to
// the value, or that the other items of its list are copied from the document.

var (
	// roundNumber is the word of a number that a document may give on another scale, as 10% or 3k.
	roundNumber = regexp.MustCompile(`^(0\.\d+|\d0{3,})$`)

	// shortCode is a string such as "EUR" or "de", which stands for other words.
	shortCode = regexp.MustCompile(`^([A-Z]{3}|[A-Za-z]{1,2})$`)

	clockTime = regexp.MustCompile(`^\d\d:\d\d`)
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
	return !shortCode.MatchString(scalar.text)
}

func (s *search) isLiteralText(scalar *node) bool { return !scalar.isNumeral() && s.isLiteral(scalar) }

// isExample reports whether an earlier value is about something else than the document, as a template is.
func (s *search) isExample(old *node) bool {
	mayBeReal := func(scalar *node) bool {
		return !s.isLiteral(scalar) || s.document().has(scalar) || s.held.overlaps(scalar)
	}
	return !old.has(mayBeReal) && s.root.has(s.document().has)
}

// wordsAreKept reports whether the repair still has every word of a gap, which has then moved or been merged.
func (s *search) wordsAreKept(g gap, before wordCounts) bool {
	meetsByChance := !g.old.has(func(scalar *node) bool { return scalar.kind != boolean && !scalar.isSmallNumber() })
	if meetsByChance && !g.old.cut {
		return false
	}
	if restatesField(g) {
		return true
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

// restatesField reports whether an item is no more than the name and the value of a field that stands beside its
// list, as the line "Total 12.50" is.
func restatesField(g gap) bool {
	if !g.isItem() || g.at.parent == nil || g.at.parent.kind != object {
		return false
	}
	item := countWords(g.old)
	return slices.ContainsFunc(g.at.parent.children, func(field *node) bool {
		if !field.isNumeral() || item[field.words[0]] == 0 {
			return false
		}
		name := splitWords(field.key)
		hasOtherText := func(scalar *node) bool {
			return slices.ContainsFunc(scalar.words, func(word string) bool {
				return !isNumeral(word) && !slices.Contains(name, word)
			})
		}
		return item.hasMost(name) && !g.old.has(hasOtherText)
	})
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

// isInDocument reports whether the document has a value of a gap more often than the repair accounts for.
func (s *search) isInDocument(g gap) bool {
	// An invented line has a quantity, a unit and a category too, which the document may have by chance.
	isNamedItem := g.kind == missingItem && g.old.has(s.isLiteralText)
	return g.old.has(func(scalar *node) bool {
		if isNamedItem && !s.isDistinctive(scalar) {
			return false
		}
		return s.document().has(scalar) && slices.ContainsFunc(scalar.words, s.isUnused)
	})
}

func (s *search) isUnused(word string) bool { return s.document().counts[word] > s.held[word] }

// isDistinctive reports whether a scalar is unlikely to be in the document by chance. A bare 12 is likely to,
// but it is all there is to go by where amounts have no decimals.
func (s *search) isDistinctive(scalar *node) bool {
	if !scalar.isNumeral() {
		return s.isLiteral(scalar)
	}
	word := scalar.words[0]
	return s.document().longNumerals[word] || !s.document().hasDecimals && s.held[word] == 0
}

// objections are the problems that come when gaps are filled again.
type objections struct {
	// at has what found a problem with a node, and inside has the nodes with a problem at or below them.
	at     map[*node]Source
	inside map[*node]bool

	// general says that a rule is broken, which may be the fault of any value.
	general bool
}

func (o objections) concern(n *node) bool { return o.general || o.inside[n] }

// putBack fills the gaps with what they held, and returns what the checks make of that.
func (s *search) putBack(gaps []gap) objections {
	v := newVariant()
	for _, g := range gaps {
		if g.kind == emptied || g.kind == overwritten {
			v.replaced[g.at] = g.old
		} else {
			v.added[g.at] = append(v.added[g.at], g.old)
		}
	}
	found := objections{at: map[*node]Source{}, inside: map[*node]bool{}}
	for _, p := range s.Check(v.appendJSON(nil, s.root)) {
		if s.hasProblem(p) {
			continue
		}
		found.general = found.general || p.Source == Rule
		way, exists := v.follow(s.root, p.Path)
		for _, n := range way {
			found.inside[n] = true
		}
		if n := way[len(way)-1]; exists {
			found.at[n] = max(found.at[n], p.Source)
		}
	}
	return found
}

// supported keeps the gaps that the document supports, as far as can be told.
func (s *search) supported(gaps []gap) []gap {
	var kept, doubtful []gap
	for _, g := range gaps {
		needsChecks := g.kind == overwritten || g.kind == missingCopy || s.isStrayLabel(g)
		if !needsChecks && s.isInDocument(g) || s.isEvasion(g) {
			kept = append(kept, g)
		} else {
			doubtful = append(doubtful, g)
		}
	}
	if len(doubtful) == 0 {
		return kept
	}
	found := s.putBack(doubtful)
	return append(kept, slices.DeleteFunc(doubtful, func(g gap) bool { return s.hadToGo(g, found) })...)
}

// isEvasion reports whether a gap is a loss whatever the checks say of the old value: a form's blank has its place,
// or the document has it and its list is now empty, or its line's amount is now zero.
func (s *search) isEvasion(g gap) bool {
	switch g.kind {
	case emptied:
		return IsPlaceholder(g.at.text)
	case missingItem:
		return g.at.isEmpty() && g.old.isScalar() && s.isCopy(g.old)
	case overwritten:
		return g.at.isNumeral() && g.at.isInRecordOfList() && s.isDistinctive(g.old)
	}
	return false
}

// isStrayLabel holds for a word in a list of labels that is none of them. To be in the document does not make it one.
func (s *search) isStrayLabel(g gap) bool {
	amidLabels := g.kind == missingItem && len(g.at.children) > 0 && s.isLabel(g.at.children[0])
	return amidLabels && g.old.kind == text && !s.isLabel(g.old)
}

func (s *search) hadToGo(g gap, found objections) bool {
	switch {
	case g.kind == overwritten:
		return found.concern(g.old)
	case g.kind == missingCopy || s.isStrayLabel(g) && s.isInDocument(g):
		return found.at[g.old] == Form
	case !g.isItem() && s.isStandInZero(g.old):
		return true
	}
	return s.isInvented(g.old, found, s.isCopied(g))
}

// isInvented judges a value that is not in the document, and a list item by item.
func (s *search) isInvented(n *node, found objections, amidCopies bool) bool {
	if n.kind == list && found.at[n] != Form {
		mayBeReal := func(item *node) bool { return !s.isInvented(item, found, amidCopies) }
		return !slices.ContainsFunc(n.children, mayBeReal)
	}
	isUngrounded := func(scalar *node) bool { return found.at[scalar] == Grounding }
	isWellFormed := func(scalar *node) bool { return found.at[scalar] != Form }
	if n.has(isUngrounded) || !n.has(isWellFormed) {
		return true
	}
	// One bad field does not make a record invented: another must be missing from the document.
	hasLiteral := n.has(func(scalar *node) bool {
		return isWellFormed(scalar) && s.isLiteral(scalar) && !s.document().hasInflected(scalar)
	})
	return hasLiteral && (amidCopies || found.concern(n))
}
