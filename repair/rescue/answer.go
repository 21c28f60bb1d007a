package rescue

import (
	"cmp"
	"strings"

	"github.com/emend/emend/internal/jsonvalue"
)

// answer is a mended value that a reply offers.
type answer struct {
	value *node
	data  any
	log   fixes

	// text is the value as the reply writes it.
	text string
}

func newAnswer(value *node, text string, log fixes, guide *Guide) (*answer, error) {
	if err := guide.mend(value, &log); err != nil {
		return nil, err
	}
	data, err := value.data()
	if err != nil {
		return nil, err
	}
	return &answer{value, data, log, text}, nil
}

// consider weighs a value that parsed. Its error refuses the whole reply.
func (f *finder) consider(value *node, at place) error {
	r := f.guide.roleOf(value, at)
	if value.kind == kindObject && r != roleEcho {
		// Objects back to back are all data, whatever their keys.
		if f.lastEnd > 0 && r != f.last && strings.Trim(at.before[f.lastEnd:], blank+",") == "" {
			return errSeveral
		}
		f.last, f.lastEnd = r, f.pos
	}
	switch {
	case r == roleEcho:
		f.passedOver = errEcho
	case r == roleProse && value.kind == kindObject && startsLine(at.before):
		f.passedOver = cmp.Or(f.passedOver, errForeign)
	}
	if r < roleMention {
		f.around.add(FixProse)
		return nil
	}
	if f.open > 0 && (!f.stale || at.isFollowedBy(",]}")) || at.isFragment() {
		return errFragment
	}
	f.offered = f.offered || r == roleAnswer
	return f.take(value, at)
}

// take keeps the first answer, and requires that any other is the same.
func (f *finder) take(value *node, at place) error {
	if f.answer == nil || at.text != f.answer.text {
		found, err := newAnswer(value, at.text, f.log, f.guide)
		if err != nil {
			return err
		}
		if f.answer == nil {
			f.answer, f.before, f.to = found, at.before[f.from:], f.pos
			f.log, f.batch, f.used = nil, nil, 0 // they are the answer's now
			return nil
		}
		if !startsLine(at.before) && !endsLine(at.after) && isExcerpt(found.data, f.answer.data) {
			return nil
		}
		if !jsonvalue.Equal(found.data, f.answer.data) {
			return errSeveral
		}
	}
	f.to = f.pos
	f.around.add(FixRepeated)
	return nil
}

// isExcerpt says whether an object only quotes some members of another, as an explanation may.
func isExcerpt(part, whole any) bool {
	some, _ := part.(map[string]any)
	all, _ := whole.(map[string]any)
	return len(some) < len(all) && isSubset(some, all)
}

func (f *finder) result() (*answer, error) {
	switch {
	case f.refusal != nil:
		return nil, f.refusal
	case !f.offered:
		return nil, cmp.Or(f.passedOver, errNoJSON)
	case disowns(place{f.before, f.answer.text, f.text[f.to:]}):
		return nil, errDisowned
	}
	f.around.merge(f.answer.log)
	f.answer.log = f.around
	return f.answer, nil
}
