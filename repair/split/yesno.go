package split

import (
	"regexp"
	"slices"
	"strings"

	"github.com/go-json-experiment/json/jsontext"

	"github.com/emend/emend/internal/jsonvalue"
)

// A yes or a no is not printed in the text. All that hints at its place are the words of its key.

func (n *node) isYesOrNo() bool { return n.kind == jsontext.KindTrue || n.kind == jsontext.KindFalse }

// keyWords returns the words of a path's last key, without those that only make a question of it.
func keyWords(path string) []string {
	keys := jsonvalue.Tokens(path)
	if len(keys) == 0 {
		return nil
	}
	words := wordsOf(innerCapital.ReplaceAllString(keys[len(keys)-1], "$1 $2"))
	return slices.DeleteFunc(words, func(word string) bool { return len(word) < 3 || slices.Contains(fillers, word) })
}

var (
	innerCapital = regexp.MustCompile(`(\p{Ll})(\p{Lu})`)
	fillers      = []string{"has", "have", "can", "are", "was", "does", "for", "the", "any", "clause"}
	negations    = []string{"no", "not", "never", "deleted", "removed", "struck", "revoked", "waived", "cancelled"}
)

// stem is the beginning that "renews" shares with "renewal", and "exclusivity" does not with "exclusive".
func stem(word string) string {
	const ending, shortest = 2, 5
	letters := []rune(word)
	return string(letters[:max(len(letters)-ending, min(len(letters), shortest))])
}

// A matter is the places in a part of each word of a yes/no's key.
type matter struct {
	*index
	words   [][]hit
	isWhole bool // no word is missing
}

// matterOf leaves out the opening, which every part is shown, for all parts but the first.
func (d Document) matterOf(n *node) matter {
	own := d.Readings[n.origin.Reading].Part.continuous()
	lower := strings.ToLower(own.in(d.Text))
	words := keyWords(n.origin.Path)
	var m matter
	for _, word := range words {
		if !strings.Contains(lower, stem(word)) {
			continue
		}
		if m.index == nil {
			m.index = newIndex(d.Text, Part{Shown: []Range{own}}, d.IsJSON)
		}
		if hits := m.findPrefix(stem(word)); len(hits) > 0 {
			m.words = append(m.words, hits)
		}
	}
	m.isWhole = len(words) > 0 && len(m.words) == len(words)
	return m
}

func (x *index) findPrefix(prefix string) (hits []hit) {
	for i, token := range x.tokens {
		if strings.HasPrefix(token.word, prefix) {
			hits = append(hits, hit{i, i})
		}
	}
	return hits
}

// mentions returns the places that have most of the words together.
func (m matter) mentions() []occurrence {
	found, _ := m.together(m.words, nil)
	return found
}

// denials returns the places of the negations that have all the words close by.
func (m matter) denials() (found []occurrence) {
	const reach = 3 // in words, for each of the matter's
	if !m.isWhole {
		return nil
	}
	for i, token := range m.tokens {
		isFar := func(hits []hit) bool {
			h, closeness := m.nearest(hit{i, i}, hits)
			return closeness == 0 || max(h.first-i, i-h.first) > reach*len(m.words)
		}
		if slices.Contains(negations, token.word) && !slices.ContainsFunc(m.words, isFar) {
			found = append(found, occurrence{Range: token.Range})
		}
	}
	return found
}

// sourceOfYesOrNo returns the places that a yes or a no may have been read from.
func (d Document) sourceOfYesOrNo(n *node) []occurrence {
	if n.kind == jsontext.KindTrue {
		return d.matterOf(n).mentions()
	}
	return d.matterOf(n).denials()
}

// checkYes notes a conflict if a part says no and has words that deny the matter, unless the settlement confirms the
// yes. Any other no may come from not seeing the clause, and so may a settlement's, whose passages are only a sample.
func (m *merger) checkYes(yeses, all []*node, path string) {
	if answer := m.settlement.at(path); answer != nil && answer.kind == jsontext.KindTrue {
		return
	}
	hasSource := func(n *node) bool { return len(m.doc.sourceOfYesOrNo(n)) > 0 }
	no := slices.IndexFunc(all, func(n *node) bool { return n.kind == jsontext.KindFalse && hasSource(n) })
	if no >= 0 {
		yes := max(slices.IndexFunc(yeses, hasSource), 0)
		m.addConflict(path, []*node{yeses[yes], all[no]})
	}
}
