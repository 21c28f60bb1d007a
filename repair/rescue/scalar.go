package rescue

import "strings"

// scalar reads all of text as a scalar or an enum's member; nil if it is neither.
func (o options) scalar(text string, log *fixes) *node {
	if member, ok := o.enumMember(text); ok {
		log.add(FixEnumCase)
		return &node{kind: kindString, text: member}
	}
	if strings.HasPrefix(text, `{\`) || strings.HasPrefix(text, `[{\`) {
		text = `"` + text + `"` // encoded, but without the quotes around it
	}
	if text == "" || startsWithAny(text, "{[(`") {
		return nil
	}
	value, syntax, err := parseWhole(text, 0)
	if err != nil {
		return nil
	}
	log.merge(syntax)
	return value
}

// decoratedScalar is [options.scalar] for text that may be decorated as a label may.
func (o options) decoratedScalar(text string, log *fixes) (value *node) {
	var syntax fixes
	_, decorations := undecorate(text, func(bare string) bool {
		value = o.scalar(bare, &syntax)
		return value != nil || startsWithAny(bare, "{[")
	})
	if value != nil {
		log.merge(decorations)
		log.merge(syntax)
	}
	return value
}
