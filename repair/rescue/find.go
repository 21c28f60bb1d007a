package rescue

import (
	"cmp"
	"errors"
	"strings"

	"github.com/emend/emend/internal/jsonvalue"
)

var (
	errNoJSON   = errors.New("the reply holds no JSON value")
	errSeveral  = errors.New("the reply holds several different answers; give one")
	errFragment = errors.New("the JSON's brackets do not match, so part of it lies outside the value")
	errDisowned = errors.New("the text around the JSON says that it is not the answer; reply with the final JSON only")
)

// answer is a mended value that a reply offers.
type answer struct {
	value *node
	data  any
	log   fixes

	// size is the length of its text in the reply.
	size int
}

func newAnswer(value *node, size int, log fixes, guide *Guide) (*answer, error) {
	if err := guide.mend(value, &log); err != nil {
		return nil, err
	}
	data, err := value.data()
	if err != nil {
		return nil, err
	}
	return &answer{value, data, log, size}, nil
}

// findAnswer returns the one value that text offers as its answer.
func findAnswer(text string, guide *Guide) (*answer, error) {
	if value, log := findScalar(text, guide); value != nil {
		return newAnswer(value, len(text), log, guide)
	}
	f := finder{parser: parser{text: text}, guide: guide}
	for f.pos < len(text) {
		if err := f.step(); err != nil {
			return nil, err
		}
	}
	return f.result()
}

// findScalar reads a reply that is a scalar, or JSON encoded as a string. Prose
// is full of words and numbers, so it must be the whole reply or its only fenced block.
func findScalar(text string, guide *Guide) (*node, fixes) {
	if value, log := wholeScalar(text, guide); value != nil || text[0] == '{' {
		return value, log
	}
	var log fixes
	text, err := afterReasoning(text, &log)
	if err != nil {
		return nil, nil
	}
	if before, inside, after, found := cutFence(text); found && !strings.ContainsAny(before+after, "{[<") {
		log.add(FixFence)
		if before+after != "" {
			log.add(FixProse)
		}
		if disowns(before, after) {
			return nil, nil
		}
		text = inside
	}
	value, syntax := wholeScalar(text, guide)
	log.merge(syntax)
	return value, log
}

func wholeScalar(text string, guide *Guide) (*node, fixes) {
	if text == "" || strings.IndexByte("{[(`", text[0]) >= 0 {
		return nil, nil
	}
	if member, ok := guide.root.enumMember(text); ok {
		return &node{kind: kindString, text: member}, fixes{{Kind: FixEnumCase}}
	}
	value, log, err := parseWhole(text, 0)
	if err != nil {
		return nil, nil
	}
	return value, log
}

// finder walks through a reply once, telling values from the text around them.
type finder struct {
	parser
	guide *Guide
	sighting

	// around lists the fixes made outside the answer.
	around fixes
}

// sighting is what has been seen since the reasoning ended.
type sighting struct {
	// answer is the first value offered, and offered says that it was not merely mentioned.
	answer  *answer
	offered bool

	// from and to are where the text starts and where the last value that counted ended.
	from, to int

	// before is the text that leads up to the answer.
	before string

	// refusal stands whatever else is found, and passedOver only if nothing is.
	refusal, passedOver error

	// open counts the brackets of this paragraph's prose that are not closed yet.
	open int

	// last is the latest object, which ended at lastEnd.
	last    role
	lastEnd int
}

// step moves past one piece of the reply.
func (f *finder) step() error {
	rest := f.rest()
	switch c := rest[0]; c {
	case ' ', '\t', '\r':
		f.pos++
		return nil
	case '\n':
		if f.pos++; strings.HasPrefix(rest, "\n\n") || strings.HasPrefix(rest, "\n\r\n") {
			f.open = 0
		}
		return nil
	case '`', '~':
		if size := fenceAt(rest); size > 0 {
			f.pos, f.open = f.pos+size, 0
			f.around.add(FixFence)
			return nil
		}
	case '<', '[', '{':
		if skipped, err := f.reasoning(); skipped || err != nil {
			return err
		}
		if c != '<' && !isQuotedBracket(f.text, f.pos) {
			f.bracket()
			return nil
		}
	case '}', ']', ')':
		f.open = max(0, f.open-1)
	case '(':
		if f.open > 0 {
			f.open++
		}
	}
	f.around.add(FixProse)
	for f.pos++; f.pos < len(f.text) && !isMark[f.text[f.pos]]; f.pos++ {
	}
	return nil
}

// isMark holds the bytes at which a run of prose ends.
var isMark = [256]bool{'\n': true, '`': true, '~': true, '<': true, '[': true, '{': true, '(': true, '}': true, ']': true, ')': true}

func (f *finder) reasoning() (skipped bool, err error) {
	size, closesEarlier, err := reasoningAt(f.rest())
	if size == 0 {
		return false, err
	}
	f.pos += size
	if closesEarlier {
		// In mid-line after broken JSON, the tag may be inside one of its strings.
		if f.refusal != nil && !startsLine(f.text[:f.pos-size]) && !endsLine(f.rest()) {
			return true, nil
		}
		f.sighting, f.around = sighting{}, nil
	}
	if f.answer == nil {
		f.from = f.pos
	} else if strings.TrimSpace(f.text[f.to:f.pos-size]) == "" {
		f.to = f.pos
	}
	f.around.add(FixThink)
	return true, nil
}

// bracket reads what an opening bracket starts.
func (f *finder) bracket() {
	start := f.pos
	f.depth, f.log = 0, f.log[:0]
	value := f.newNode()
	err := f.value(value)
	at := place{f.text[:start], f.text[start:f.pos], f.rest()}
	switch {
	case f.refusal != nil:
	case err == nil:
		f.refusal = f.consider(value, at)
	case errors.Is(err, errCutOff), errors.Is(err, jsonvalue.ErrDepth), f.guide.isAttempt(value, at):
		f.refusal = f.explain(err)
	default:
		f.open += f.depth
		f.around.add(FixProse)
		if f.passedOver == nil && (value.first != nil || startsLine(at.before)) {
			f.passedOver = f.explain(err)
		}
	}
}

// consider weighs a value that parsed. Its error refuses the whole reply.
func (f *finder) consider(value *node, at place) error {
	r := f.guide.roleOf(value, at)
	if value.kind == kindObject && r != roleEcho {
		// Objects back to back are all data, whatever their keys.
		if f.lastEnd > 0 && r != f.last && strings.Trim(at.before[f.lastEnd:], ", \t\r\n") == "" {
			return errSeveral
		}
		f.last, f.lastEnd = r, f.pos
	}
	if r < roleMention {
		if r == roleEcho {
			f.passedOver = errEcho
		}
		f.around.add(FixProse)
		return nil
	}
	if f.open > 0 || at.isFragment() {
		return errFragment
	}
	found, err := newAnswer(value, len(at.text), f.log, f.guide)
	switch {
	case err != nil:
		return err
	case f.answer == nil:
		f.answer, f.before, f.log = found, at.before[f.from:], nil
	case jsonvalue.Equal(found.data, f.answer.data):
		f.around.add(FixRepeated)
	default:
		return errSeveral
	}
	f.offered, f.to = f.offered || r == roleAnswer, f.pos
	return nil
}

func (f *finder) result() (*answer, error) {
	switch {
	case f.refusal != nil:
		return nil, f.refusal
	case !f.offered:
		return nil, cmp.Or(f.passedOver, errNoJSON)
	case disowns(f.before, f.text[f.to:]):
		return nil, errDisowned
	}
	f.around.merge(f.answer.log)
	f.answer.log = f.around
	return f.answer, nil
}
