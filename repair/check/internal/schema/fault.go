package schema

import (
	"cmp"
	"fmt"
	"slices"
	"strconv"
	"strings"

	"github.com/emend/emend/internal/jsonvalue"
	"github.com/emend/emend/repair"
)

// A member is a key of an object or, if index is not negative, a place in an array.
type member struct {
	key   string
	index int
}

func keyed(key string) member  { return member{key, -1} }
func indexed(index int) member { return member{index: index} }

// A location is the way to a value. Nil is the root.
type location struct {
	parent *location
	member
}

func (l *location) child(m member) *location { return &location{l, m} }

func (l *location) members() []member {
	if l == nil {
		return nil
	}
	return append(l.parent.members(), l.member)
}

func (l *location) depth() (n int) {
	for ; l != nil; l = l.parent {
		n++
	}
	return n
}

func (l *location) pointer() string {
	var pointer strings.Builder
	for _, m := range l.members() {
		if m.index >= 0 {
			m.key = strconv.Itoa(m.index)
		}
		pointer.WriteString(jsonvalue.Child("", m.key))
	}
	return pointer.String()
}

// A blame is the sort of a fault, by which the closest branch of a union is found.
type blame int

const (
	blameDetail  blame = iota
	blameKind          // the wrong type
	blameValue         // not among several allowed values
	blameTag           // not the one allowed value
	blameMissing       // a required key is absent
	blameExtra         // a key is not allowed
)

// A fault is a problem not yet worded in full, since most in a union are dropped.
type fault struct {
	at    *location
	blame blame

	// text is the whole message, unless there is a want.
	text string
	want string
	got  any
}

func (f fault) message() string {
	if f.want == "" {
		return f.text
	}
	got := jsonvalue.Brief(f.got)
	if _, isString := f.got.(string); isString && f.blame == blameKind {
		got = "the string " + got
	}
	return "expected " + f.want + ", got " + got + f.text
}

// report returns false, the verdict that goes with a fault.
func (r *run) report(f fault) bool {
	if r.explaining {
		const cost = 4
		r.spend(cost)
		r.faults = append(r.faults, f)
	}
	return false
}

func (r *run) expected(b blame, want string, got any) bool {
	return r.report(fault{at: r.at, blame: b, want: want, got: got})
}

func problems(faults []fault) []repair.Problem {
	faults = faults[:min(len(faults), maxProblems)]
	slices.SortStableFunc(faults, func(a, b fault) int {
		return slices.CompareFunc(a.at.members(), b.at.members(), func(a, b member) int {
			return cmp.Or(cmp.Compare(a.index, b.index), strings.Compare(a.key, b.key))
		})
	})
	var list []repair.Problem
	var last *fault
	pointerBytes := 0
	for i := 0; i < len(faults) && pointerBytes <= maxBytes; i++ { // a huge key is in every path below it
		f := &faults[i]
		p := repair.Problem{Path: f.at.pointer(), Message: f.message(), Check: repair.CheckSchema}
		sameKey := last != nil && last.blame == f.blame && f.blame >= blameMissing && list[len(list)-1].Path == p.Path
		if !sameKey && !slices.Contains(list, p) {
			list = append(list, p)
			last = f
			pointerBytes += len(p.Path)
		}
	}
	return list
}

// count words a number of things, such as "1 item" or "3 items".
func count(n int, thing string) string {
	if n != 1 {
		thing += "s"
	}
	return fmt.Sprint(n, " ", thing)
}

// maxListLength is about how many bytes of choices a message lists.
const maxListLength = 400

// listValues shows as many of values as fit in a message.
func listValues[T any](values []T) string {
	var text strings.Builder
	for i, v := range values {
		if text.Len() > maxListLength {
			return fmt.Sprintf("%s and %d more", &text, len(values)-i)
		}
		if i > 0 {
			text.WriteString(", ")
		}
		text.WriteString(jsonvalue.Brief(v))
	}
	return text.String()
}
