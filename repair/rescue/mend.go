package rescue

import (
	"slices"
	"strconv"
	"strings"

	"github.com/emend/emend/internal/jsonvalue"
	"github.com/emend/emend/repair/internal/lazy"
)

// mostLayers is how many wrappers, or encodings, are taken off one value.
const mostLayers = 3

// mender makes the fixes that a schema guides.
type mender struct {
	log *fixes

	// path leads to the value in hand. It becomes a pointer only when one is needed.
	path []segment
}

// segment is a key, or else an index.
type segment struct {
	key   string
	index int
}

func (g *Guide) mend(value *node, log *fixes) error {
	if g.isEcho(value) {
		return errEcho
	}
	m := mender{log: log}
	return m.value(value, g.root)
}

func (m *mender) pointer() (pointer string) {
	for _, s := range m.path {
		if s.index >= 0 {
			s.key = strconv.Itoa(s.index)
		}
		pointer = jsonvalue.Child(pointer, s.key)
	}
	return pointer
}

// locate ties an error to the value in hand.
func (m *mender) locate(err error) error { return &jsonvalue.Error{Path: m.pointer(), Err: err} }

func (m *mender) fixed(kind string) {
	if m.log.hasRoom(kind) {
		m.log.record(Fix{kind, m.pointer()})
	}
}

func (m *mender) value(n *node, o options) error {
	for layer := 0; n.kind&(kindString|kindContainer) != 0; layer++ {
		if n.kind == kindString {
			m.string(n, o)
		}
		inner, fix := o.unwrap(n)
		if inner == nil || layer == mostLayers {
			break
		}
		m.fixed(fix)
		n.become(inner)
	}
	if err := o.checkComment(n); err != nil {
		return m.locate(err)
	}
	switch n.kind {
	case kindString:
		if err := checkString(n.text); err != nil && !o.isEnumerated(n.text) {
			return m.locate(err)
		}
	case kindFloat:
		if whole, ok := o.wholeNumber(n.text); ok {
			n.kind, n.text = kindInteger, whole
			m.fixed(FixWholeFloat)
		}
	case kindArray:
		return m.array(n, o.ofKind(kindArray))
	case kindObject:
		if err := o.checkRecord(n, len(m.path) == 0); err != nil {
			return m.locate(err)
		}
		return m.object(n, o.branches(n))
	}
	return nil
}

// wholeNumber respells a number such as 3.0 where only an integer will do.
func (o options) wholeNumber(number string) (string, bool) {
	if o.kinds()&kindNumber != kindInteger {
		return "", false
	}
	return jsonvalue.Integer(number)
}

// string converts a string that is not allowed, but spells a value that is.
func (m *mender) string(n *node, o options) {
	if o.takesString(n.text) {
		return
	}
	if member, ok := o.enumMember(n.text); ok {
		n.text = member
		m.fixed(FixEnumCase)
		return
	}
	text := strings.TrimSpace(n.text)
	if k, literal := keyword(text); k&o.kinds() == kindBool {
		n.kind, n.text = k, literal
		m.fixed(FixBoolean)
		return
	}
	if isPlainNumber(text, o) {
		n.kind, n.text = numberKind(text), text
		m.fixed(FixNumber)
		return
	}
	inner, syntax := decode(text, len(m.path))
	if inner == nil || o.kinds()&kindContainer == 0 {
		return
	}
	if len(m.path) == 0 {
		m.fixed(FixDoubleEncoded)
	} else {
		m.fixed(FixStringified)
	}
	m.log.merge(syntax)
	n.become(inner)
}

// thousands matches a number such as 1.250, which is also how many countries write 1250.
var thousands = lazy.Regexp(`^-?[1-9]\d{0,2}\.\d{3}$`)

func isPlainNumber(text string, o options) bool {
	k := numberKind(text)
	if k == 0 || jsonvalue.CheckNumber(text) != nil || thousands().MatchString(text) {
		return false
	}
	_, whole := o.wholeNumber(text)
	return whole || k&o.kinds() != 0
}

// decode reads the object or array that is all of a string's text, even if it
// was encoded more than once or fenced. It returns nil if there is none.
func decode(text string, depth int) (*node, fixes) {
	for range mostLayers {
		if before, inside, after, found := cutFence(text); found && before+after == "" {
			text = inside
		}
		if !startsWithAny(text, `{["`) {
			break
		}
		value, log, err := parseWhole(text, depth)
		if err != nil {
			break
		}
		if value.kind != kindString {
			return value, log
		}
		text = value.text
	}
	return nil, nil
}

func (m *mender) array(n *node, o options) error {
	depth := len(m.path)
	m.path = append(m.path, segment{})
	for item := range n.children() {
		if err := m.value(item, o.item(m.path[depth].index)); err != nil {
			return err
		}
		m.path[depth].index++
	}
	m.path = m.path[:depth]
	return nil
}

// isOptionalNull says whether a member is a null that may not be there, under a key that need not be.
func (o options) isOptionalNull(member *node) bool {
	if member.kind != kindNull || member.comment != "" {
		return false
	}
	isOptional := o.declares(member.key) && !o.requires(member.key)
	return isOptional && o.member(member.key).kinds()&kindNull == 0
}

func (m *mender) object(n *node, o options) error {
	depth := len(m.path)
	m.path = append(m.path, segment{index: -1})
	var absent []string
	for link := &n.first; *link != nil; {
		member := *link
		m.path[depth].key = member.key
		if name, ok := o.property(member.key); ok && name != member.key {
			member.key = name
			m.path[depth].key = name
			m.fixed(FixKeyCase)
		}
		if hasControl(member.key) && !o.declares(member.key) {
			return m.locate(errControl)
		}
		if o.isOptionalNull(member) && !slices.Contains(absent, member.key) {
			absent = append(absent, member.key)
			m.fixed(FixOptionalNull)
			*link = member.next
			continue
		}
		if err := m.value(member, o.member(member.key)); err != nil {
			return err
		}
		link = &member.next
	}
	m.path = m.path[:depth]
	for _, key := range absent {
		if n.member(key) != nil {
			return &jsonvalue.Error{Path: jsonvalue.Child(m.pointer(), key), Err: jsonvalue.ErrDuplicate}
		}
	}
	return nil
}
