package eval

import (
	"slices"

	"github.com/emend/emend/internal/jsonvalue"
	"github.com/emend/emend/internal/schemawalk"
)

// sets tells which lists of a task's values have no order.
type sets struct {
	root    schemawalk.Place
	byField map[string]bool
}

// has reports whether the list at field is a set, given its truth. It is if the
// schema wants its items unique or takes them from an enum, and the truth repeats none.
func (s sets) has(field string, truth []any) bool {
	isSet, known := s.byField[field]
	if !known {
		isSet = s.declares(field)
		s.byField[field] = isSet
	}
	return isSet && !hasRepeats(truth)
}

// place is what the schema says of a field.
func (s sets) place(field string) schemawalk.Place {
	place := s.root
	for _, token := range jsonvalue.Tokens(field) {
		place = place.Step(token)
	}
	return place
}

func (s sets) declares(field string) bool {
	list := s.place(field)
	isList := func(value any) bool {
		_, ok := value.([]any)
		return ok
	}
	if list.Values("prefixItems") != nil || slices.ContainsFunc(list.Values("items"), isList) {
		return false // a tuple
	}
	items := list.Step(schemawalk.Any)
	isUnique := slices.Contains(list.Values("uniqueItems"), any(true))
	return isUnique || items.Values("enum") != nil || items.Values("const") != nil
}

func hasRepeats(items []any) bool {
	for i, item := range items {
		if slices.ContainsFunc(items[:i], func(other any) bool { return jsonvalue.Equal(item, other) }) {
			return true
		}
	}
	return false
}

// align orders got so that as many items as possible face one of want that
// they fit. The others fill the gaps in their own order, then [jsonvalue.Absent] does.
func align(want, got []any, fits func(want, got any) bool) []any {
	p := pairing{want: want, got: got, fits: fits, partner: map[int]int{}}
	for w := range want {
		p.assign(w, map[int]bool{})
	}
	facing := map[int]any{}
	var unpaired []any
	for g, item := range got {
		if w, ok := p.partner[g]; ok {
			facing[w] = item
		} else {
			unpaired = append(unpaired, item)
		}
	}
	aligned := make([]any, len(want))
	for w := range aligned {
		item, ok := facing[w]
		switch {
		case ok:
			aligned[w] = item
		case len(unpaired) > 0:
			aligned[w] = unpaired[0]
			unpaired = unpaired[1:]
		default:
			aligned[w] = jsonvalue.Absent{}
		}
	}
	return aligned
}

// A pairing is a maximum matching, which is needed as a truth that labels few keys can fit several items.
type pairing struct {
	want, got []any
	fits      func(want, got any) bool
	partner   map[int]int // from an index of got to one of want
}

// assign finds a partner for want[w], moving earlier pairs if it must.
func (p pairing) assign(w int, tried map[int]bool) bool {
	for offset := range p.got {
		g := (w + offset) % len(p.got) // its own place is the likeliest
		if tried[g] || !p.fits(p.want[w], p.got[g]) {
			continue
		}
		tried[g] = true
		rival, isTaken := p.partner[g]
		if !isTaken || p.assign(rival, tried) {
			p.partner[g] = w
			return true
		}
	}
	return false
}
