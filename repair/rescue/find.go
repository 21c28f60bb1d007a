package rescue

import (
	"errors"
	"strings"

	"github.com/emend/emend/internal/jsonvalue"
)

var (
	errNoJSON   = errors.New("the reply holds no JSON value of the kind asked for")
	errSeveral  = errors.New("the reply holds several different answers; give one")
	errFragment = errors.New("the JSON's brackets do not match, so part of it lies outside the value")
	errProse    = errors.New("the text around the JSON may change its meaning; reply with the final JSON only")
)

const mostCopies = 16 // of the answer, in one reply

// find returns the value that a reply offers as its answer. After any reasoning,
// a reply may hold a lead-in, then the value, then nothing that could take it back.
func find(reply string, o options, log *fixes) (*node, error) {
	if value := o.scalar(reply, log); value != nil {
		return value, nil // first, since a string may hold what looks like reasoning
	}
	text, err := finalText(reply, log)
	if err != nil {
		return nil, err
	}
	if value := o.decoratedScalar(text, log); value != nil {
		return value, nil
	}
	start := valueStart(text)
	if start < 0 {
		return nil, errNoJSON
	}
	lead := text[:start]
	if !isLeadIn(lead, log) {
		return nil, errProse
	}
	p := parser{text: text, pos: start}
	value := new(node)
	if err := p.value(value); err != nil {
		return nil, p.explain(err)
	}
	if lead != "" && isTemplate(value) {
		return nil, errEcho
	}
	if isDoubtful(lead, value) {
		return nil, errProse
	}
	if err := p.rejectTail(value); err != nil {
		return nil, err
	}
	log.merge(p.log)
	return value, nil
}

// valueStart finds the first opening bracket, or the quote before it if the JSON is
// encoded as a string. A scalar has to be fenced. It returns -1 if there is no value.
func valueStart(text string) int {
	start := strings.IndexAny(text, "{[")
	if start > 0 && text[start-1] == '"' {
		return start - 1
	}
	if before, inside, _, fenced := cutFence(text); start < 0 && fenced {
		return len(before) + strings.Index(text[len(before):], inside)
	}
	return start
}

// rejectTail fails unless all that follows a value is markup, a copy of it or a [signOff].
func (p *parser) rejectTail(value *node) error {
	for range mostCopies + 1 {
		tail := skipMarkup(p.rest(), &p.log)
		p.pos = len(p.text) - len(tail)
		switch {
		case tail == "":
			return nil
		case startsWithAny(tail, ".;}") && skipMarkup(tail[1:], &p.log) == "",
			signOff().MatchString(tail) && !hasGaps(value) && !disowning().MatchString(tail):
			p.log.add(FixProse)
			return nil
		case startsWithAny(tail, `,"}]`):
			return errFragment
		case !startsWithAny(tail, "{["):
			return errProse
		}
		other := new(node)
		if err := p.value(other); err != nil {
			return p.explain(err)
		}
		if _, data, _ := jsonvalue.Parse(string(value.appendJSON(nil))); !other.equals(data) {
			return errSeveral
		}
		p.log.add(FixRepeated)
	}
	return errSeveral
}
