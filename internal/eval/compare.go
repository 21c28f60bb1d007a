package eval

import (
	"maps"
	"slices"
	"strconv"
	"strings"

	"golang.org/x/text/unicode/norm"

	"github.com/emend/emend/internal/jsonvalue"
)

// mark is the verdict on one labelled part of a value.
type mark struct {
	// path is a JSON Pointer, and field the same with * for list indexes.
	path, field string
	want, got   any
	right       bool

	// scoredAt is path, or in a set, whose items have moved, the set's own.
	scoredAt string
}

// marker walks a truth and a value together.
type marker struct {
	exact bool
	sets  sets
	marks []mark
}

// walk marks each scalar of want, and the length of each list. Keys that want
// does not have are not labelled, and so not judged.
func (m *marker) walk(path, field string, want, got any) {
	here := mark{path: path, field: field, want: want, got: got, scoredAt: path}
	switch want := want.(type) {
	case map[string]any:
		for _, key := range slices.Sorted(maps.Keys(want)) {
			step := jsonvalue.Child("", key)
			m.walk(path+step, field+step, want[key], jsonvalue.Part(got, step))
		}
	case []any:
		items, isList := got.([]any)
		here.right = len(items) == len(want) && (isList || !m.exact && blank(got))
		m.marks = append(m.marks, here)
		first := len(m.marks)
		isSet := m.sets.has(field, want)
		if isSet {
			got = align(want, items, func(want, got any) bool { return m.fits(field+"/*", want, got) })
		}
		for i, item := range want {
			step := "/" + strconv.Itoa(i)
			m.walk(path+step, field+"/*", item, jsonvalue.Part(got, step))
		}
		for i := first; isSet && i < len(m.marks); i++ {
			m.marks[i].scoredAt = path
		}
	default:
		here.right = jsonvalue.Equal(want, got) || !m.exact && alike(want, got)
		m.marks = append(m.marks, here)
	}
}

// fits reports whether got is right in every part that want labels.
func (m *marker) fits(field string, want, got any) bool {
	trial := marker{exact: m.exact, sets: m.sets}
	trial.walk(field, field, want, got)
	return !anyWrong(trial.marks)
}

func anyWrong(marks []mark) bool {
	return slices.ContainsFunc(marks, func(m mark) bool { return !m.right })
}

// alike overlooks the differences of spelling that change no meaning.
func alike(want, got any) bool {
	wantText, wantIsText := want.(string)
	gotText, gotIsText := got.(string)
	switch {
	case blank(want) || blank(got):
		return blank(want) && blank(got)
	case wantIsText && gotIsText:
		return strings.EqualFold(tidy(wantText), tidy(gotText))
	case wantIsText:
		return spells(wantText, got)
	}
	return gotIsText && spells(gotText, want)
}

func tidy(text string) string { return norm.NFC.String(strings.Join(strings.Fields(text), " ")) }

func blank(value any) bool {
	text, isText := value.(string)
	return value == nil || value == jsonvalue.Absent{} || isText && strings.TrimSpace(text) == ""
}

// spells reports whether text is a number or a boolean written out, as in a cell of a table.
func spells(text string, value any) bool {
	_, data, err := jsonvalue.Parse(strings.ToLower(text))
	return err == nil && jsonvalue.Equal(data, value)
}
