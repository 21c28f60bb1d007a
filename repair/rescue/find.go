package rescue

import (
	"cmp"
	"errors"
	"strings"

	"github.com/emend/emend/internal/jsonvalue"
)

var (
	errNoJSON   = errors.New("the reply holds no JSON value of the kind asked for")
	errSeveral  = errors.New("the reply holds several different answers; give one")
	errFragment = errors.New("the JSON's brackets do not match, so part of it lies outside the value")
	errDisowned = errors.New("the text around the JSON says that it is not the answer; reply with the final JSON only")
)

// findAnswer returns the one value that text offers as its answer.
func findAnswer(text string, guide *Guide) (*answer, error) {
	if value, log := findScalar(text, guide.root); value != nil {
		return newAnswer(value, text, log, guide)
	}
	f := finder{parser: parser{text: text}, guide: guide}
	for f.pos < len(text) {
		if err := f.step(); err != nil {
			return nil, err
		}
	}
	return f.result()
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

	// from and to are where the text starts and where the answer last ended.
	from, to int

	// before is the text that leads up to the answer.
	before string

	// refusal stands whatever else is found, and passedOver only if nothing is.
	refusal, passedOver error

	// broken says that some JSON did not parse, so that what looks like prose may be inside it.
	broken bool

	// open counts the brackets in prose that are not closed yet, and stale says
	// that they are in mid-sentence or that their paragraph has ended.
	open  int
	stale bool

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
			f.stale = true
		}
		return nil
	case '`', '~':
		if size := fenceAt(rest); size > 0 {
			f.pos, f.stale = f.pos+size, true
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
		f.closer()
	case '(':
		if f.open > 0 {
			f.open++
		}
	}
	f.around.add(FixProse)
	f.pos++
	for f.pos < len(f.text) && !isMark[f.text[f.pos]] {
		f.pos++
	}
	return nil
}

// isMark holds the bytes at which a run of prose ends.
var isMark = [256]bool{'\n': true, '`': true, '~': true, '<': true, '[': true, '{': true, '(': true, '}': true, ']': true, ')': true}

// closer notes a closing bracket in prose. One that follows a quote and closes
// nothing shows that an unescaped quote ended the answer early.
func (f *finder) closer() {
	before := f.text[:f.pos]
	switch {
	case f.open > 0:
		f.open--
	case f.answer != nil && f.text[f.pos] != ')' && !isQuotedBracket(f.text, f.pos) && strings.HasSuffix(strings.TrimRight(before, blank), `"`):
		f.refusal = cmp.Or(f.refusal, errFragment)
	}
}

func (f *finder) reasoning() (skipped bool, err error) {
	size, closesEarlier, err := reasoningAt(f.rest())
	if size == 0 {
		return false, err
	}
	f.pos += size
	if closesEarlier {
		if f.broken && !startsLine(f.text[:f.pos-size]) && !endsLine(f.rest()) {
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
	if opensEncodedJSON(f.text, f.pos) {
		f.pos--
	}
	start := f.pos
	f.depth, f.used, f.log = 0, 0, f.log[:0]
	value := f.newNode()
	err := f.value(value)
	at := place{f.text[:start], f.text[start:f.pos], f.rest()}
	switch {
	case err != nil:
		f.misfire(value, at, err)
	case f.refusal == nil:
		f.refusal = f.consider(value, at)
	}
}

// misfire weighs brackets that did not parse: they are broken JSON or prose.
func (f *finder) misfire(partial *node, at place, err error) {
	if end := strings.LastIndex(at.text, "\n</think"); end >= 0 {
		f.pos = len(at.before) + end // a draft ran on past the end of the reasoning
		err = errCutOff
	}
	switch {
	case f.broken:
	case errors.Is(err, errCutOff), errors.Is(err, jsonvalue.ErrDepth), f.guide.isAttempt(partial, at):
		f.broken = true
		f.refusal = cmp.Or(f.refusal, f.explain(err))
	default:
		if f.stale || f.open == 0 {
			f.open, f.stale = 0, !at.isWhereJSONStarts()
		}
		f.open += f.depth
		f.around.add(FixProse)
		if f.passedOver == nil && (partial.first != nil || startsLine(at.before)) {
			f.passedOver = f.explain(err)
		}
	}
}
