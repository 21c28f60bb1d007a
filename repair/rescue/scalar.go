package rescue

import "strings"

// findScalar reads a reply that is a scalar, or JSON encoded as a string. Prose
// is full of words and numbers, so it must be the whole reply, decorations
// aside, or its only fenced block. It returns nil if there is none.
func findScalar(text string, o options) (*node, fixes) {
	value, syntax := o.scalar(text)
	if value != nil || text[0] == '{' {
		return value, syntax
	}
	text, log, err := Text(text, func(bare string) bool {
		value, syntax = o.scalar(bare)
		return value != nil || bare[0] == '{' || bare[0] == '['
	})
	if err != nil {
		return nil, nil
	}
	if value == nil {
		before, inside, after, found := cutFence(text)
		if !found || strings.ContainsAny(before+after, "{[<") || disowns(place{before + "\n", inside, "\n" + after}) {
			return nil, nil
		}
		value, syntax = o.scalar(inside)
		log = append(log, Fix{Kind: FixProse}, Fix{Kind: FixFence})
	}
	return value, append(log, syntax...)
}

// scalar reads all of text as a scalar that could be meant for this place.
func (o options) scalar(text string) (*node, fixes) {
	if member, ok := o.enumMember(text); ok {
		return &node{kind: kindString, text: member}, fixes{{Kind: FixEnumCase}}
	}
	if strings.HasPrefix(text, `{\`) || strings.HasPrefix(text, `[{\`) {
		text = `"` + text + `"` // encoded, but without the quotes around it
	}
	if text == "" || strings.IndexByte("{[(`", text[0]) >= 0 {
		return nil, nil
	}
	value, log, err := parseWhole(text, 0)
	if err != nil || !o.admits(value) {
		return nil, nil
	}
	return value, log
}
