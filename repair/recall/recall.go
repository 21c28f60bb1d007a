// Package recall finds the reviewed cases whose inputs are most like a new one.
//
// Similarity is the cosine of two texts' sets of words and character trigrams,
// each weighted by its inverse document frequency. The package does no I/O, and needs no model.
package recall

import (
	"cmp"
	"container/list"
	"encoding/json"
	"sync"
)

// DefaultMaxBytes is the memory that an [Index] may take unless it is told otherwise.
const DefaultMaxBytes = 256 << 20

// Case is an input with its right value.
type Case struct {
	// ID is unique in an index, across scopes.
	ID string

	// Scope keeps cases apart: those of one have no effect on a search in another.
	Scope string

	Input string
	Value json.RawMessage

	// Labels are counted, for [Index.Count].
	Labels []string

	// Class is the same for cases with the same answer, where answers are few enough to recur.
	// Either all the cases of a scope have one, or none has.
	Class string
}

// Query asks for the cases that are most like an input.
type Query struct {
	Scope, Input string

	// Limit is the most matches to return.
	Limit int

	// Skip, unless nil, leaves out matches. It must not use the index.
	Skip func(Match) bool
}

// Match is a case that was found. Its slices must not be changed.
type Match struct {
	Case

	// Similarity is from 0 to 1, which is for inputs with the same words.
	Similarity float64

	// Fit is like Similarity, but weighs each word by how well it tells classes apart. Support is the fit of
	// all the matches of this class, taken as one text. Both are zero for a case with no class.
	Fit, Support float64
}

// Index holds cases in memory. The zero value is empty and ready. It is safe for concurrent use.
type Index struct {
	// MaxBytes bounds the memory: beyond it, the cases that were added first are dropped.
	// Zero means [DefaultMaxBytes].
	MaxBytes int

	mu     sync.RWMutex
	scopes map[string]*collection
	byID   map[string]*list.Element

	// byAge has each *entry, the oldest first.
	byAge list.List
	added uint64
	bytes int
}

// Add stores a case, in place of any with its id.
func (x *Index) Add(c Case) {
	found := features(c.Input)
	x.mu.Lock()
	defer x.mu.Unlock()
	if x.byID == nil {
		x.byID = map[string]*list.Element{}
		x.scopes = map[string]*collection{}
	}
	x.remove(c.ID)

	scope := x.scopes[c.Scope]
	if scope == nil {
		scope = newCollection()
		x.scopes[c.Scope] = scope
		x.bytes += scope.bytes
	}
	x.added++
	e := &entry{Case: c, order: x.added, class: hash([]rune(c.Class))}
	x.byID[c.ID] = x.byAge.PushBack(e)
	x.bytes -= scope.bytes
	scope.add(e, found)
	x.bytes += scope.bytes

	for x.bytes > cmp.Or(x.MaxBytes, DefaultMaxBytes) && x.byAge.Len() > 0 {
		x.remove(x.byAge.Front().Value.(*entry).ID)
	}
}

// Remove deletes the case with that id, if there is one.
func (x *Index) Remove(id string) {
	x.mu.Lock()
	defer x.mu.Unlock()
	x.remove(id)
}

func (x *Index) remove(id string) {
	element := x.byID[id]
	if element == nil {
		return
	}
	delete(x.byID, id)
	e := x.byAge.Remove(element).(*entry)
	scope := x.scopes[e.Scope]
	x.bytes -= scope.bytes
	scope.remove(e)
	if scope.entries.len() == 0 {
		delete(x.scopes, e.Scope)
	} else {
		x.bytes += scope.bytes
	}
}

// IDs returns those of all cases, the oldest first.
func (x *Index) IDs() []string {
	x.mu.RLock()
	defer x.mu.RUnlock()
	ids := make([]string, 0, x.byAge.Len())
	for element := x.byAge.Front(); element != nil; element = element.Next() {
		ids = append(ids, element.Value.(*entry).ID)
	}
	return ids
}

// Get returns the case with that id.
func (x *Index) Get(id string) (c Case, found bool) {
	x.mu.RLock()
	defer x.mu.RUnlock()
	element := x.byID[id]
	if element == nil {
		return Case{}, false
	}
	return element.Value.(*entry).Case, true
}

// Len is the number of cases.
func (x *Index) Len() int {
	x.mu.RLock()
	defer x.mu.RUnlock()
	return x.byAge.Len()
}

// Count returns how many cases of a scope have a label.
func (x *Index) Count(scope, label string) int {
	x.mu.RLock()
	defer x.mu.RUnlock()
	if c := x.scopes[scope]; c != nil {
		return c.labels[label]
	}
	return 0
}

// Nearest returns the matches, the most similar first. Of cases with the same input it returns only the newest.
//
// Its work is bounded, so among very many cases it can miss one that shares only common words with the input.
func (x *Index) Nearest(q Query) []Match {
	found := features(q.Input)
	x.mu.RLock()
	defer x.mu.RUnlock()
	if c := x.scopes[q.Scope]; c != nil && q.Limit > 0 {
		return c.nearest(q, found)
	}
	return nil
}
