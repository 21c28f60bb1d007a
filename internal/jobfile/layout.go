package jobfile

import (
	"iter"
	"slices"
	"strconv"
	"strings"

	"github.com/go-json-experiment/json/jsontext"

	"github.com/emend/emend/consumer/wire"
	"github.com/emend/emend/internal/jsonvalue"
)

// value is what a cell of the output holds. A workbook keeps numbers and truth values apart from text.
type value struct {
	text string
	kind jsontext.Kind
}

func valueOf(json []byte) value { return value{cell(json), jsontext.Value(json).Kind()} }

func number[N int | int64](n N) value {
	return value{strconv.FormatInt(int64(n), 10), jsontext.KindNumber}
}

func texts(all ...string) []value {
	values := make([]value, len(all))
	for i, text := range all {
		values[i].text = text
	}
	return values
}

// layout says which cells an outcome has, whatever the table's format.
type layout struct {
	WriterOptions
	decoder jsontext.Decoder

	// fields names the parts of a value that get columns of their own.
	fields []string

	// list is nil unless one is exploded.
	list *explosion

	// next has a layout for each of [WriterOptions.Next].
	next []*layout
}

// newLayout explodes the list in each task that has it, and fails if none does.
func newLayout(o WriterOptions) (*layout, error) {
	l, err := newTaskLayout(o)
	for _, next := range o.Next {
		part, lacksList := newTaskLayout(WriterOptions{Shape: next.Shape, Explode: o.Explode})
		if lacksList == nil {
			err = nil
		}
		l.next = append(l.next, part)
	}
	return l, err
}

func newTaskLayout(o WriterOptions) (*layout, error) {
	list, err := newExplosion(o.Explode, o.Shape)
	l := &layout{WriterOptions: o, fields: o.Shape.at(nil).properties(), list: list}
	if list != nil && len(list.tokens) == 1 {
		l.fields = slices.DeleteFunc(l.fields, func(name string) bool { return name == list.tokens[0] })
	}
	return l, err
}

// hasRest says that something of the value is left beside an exploded list.
func (l *layout) hasRest() bool { return l.list == nil || len(l.list.tokens) > 0 }

func (l *layout) header() []string {
	own := l.ownColumns()
	for i, part := range l.next {
		for _, name := range part.ownColumns() {
			own = append(own, l.Next[i].Task+"."+name)
		}
	}
	header := []string{"id"}
	theirs := l.Columns
	switch {
	case l.NoInput:
	case len(l.Inputs) > 1:
		theirs = slices.Concat(l.Inputs, l.Columns)
	default:
		header = append(header, "input")
	}
	for i, name := range theirs {
		prefix := "meta."
		if i < len(theirs)-len(l.Columns) {
			prefix = "input."
		}
		for slices.Contains(header, name) || slices.Contains(own, name) {
			name = prefix + name
		}
		header = append(header, name)
	}
	return append(header, own...)
}

// ownColumns are those that tell of the outcome.
func (l *layout) ownColumns() []string {
	own := []string{"status"}
	for _, name := range l.fields {
		own = append(own, "value."+name)
	}
	if l.hasRest() {
		own = append(own, "value")
	}
	if l.list != nil {
		own = append(own, "item")
		for _, name := range l.list.fields {
			own = append(own, l.list.column("value", name))
		}
		own = append(own, l.list.column("value"))
	}
	own = append(own, "reason", "problems", "attempts", "tokens", "usd")
	if !l.Shape.Scored {
		return own
	}
	own = append(own, "escalated", "confidence")
	for _, name := range l.fields {
		own = append(own, "confidence."+name)
	}
	if l.list != nil {
		for _, name := range l.list.fields {
			own = append(own, l.list.column("confidence", name))
		}
	}
	return own
}

// rows yields the cells of a row, or of a row for each item of its list. An empty list still has a row.
func (l *layout) rows(row *Row) iter.Seq[[]value] {
	parts := []outcomeCells{l.cellsOf(row.Outcome)}
	for i, part := range l.next {
		var o *wire.Outcome
		for _, step := range row.Next {
			if step.Outcome.Task == l.Next[i].Task {
				o = step.Outcome
			}
		}
		parts = append(parts, part.cellsOf(o))
	}
	rows := 1
	for _, part := range parts {
		rows = max(rows, part.items)
	}
	record := l.recordCells(row)
	return func(yield func([]value) bool) {
		for i := range rows {
			cells := slices.Clone(record)
			for _, part := range parts {
				cells = append(cells, part.at(i)...)
			}
			if !yield(cells) {
				return
			}
		}
	}
}

// outcomeCells are those of one task in the rows of a record.
type outcomeCells struct {
	items int
	at    func(row int) []value
}

// cellsOf gives empty cells for no outcome.
func (l *layout) cellsOf(o *wire.Outcome) outcomeCells {
	if o == nil {
		return outcomeCells{at: func(int) []value { return make([]value, len(l.ownColumns())) }}
	}
	var whole []byte
	if o.Kind() == wire.Results { // in a cell, a fallback's safe value would pass for an answer
		whole = o.Value
	}
	var items []jsontext.Value
	if l.list != nil {
		items, whole = l.list.split(whole)
	}
	shared := []value{{text: string(o.Status)}}
	if l.hasRest() {
		shared = append(shared, l.partCells(whole, l.fields)...)
	}
	return outcomeCells{items: len(items), at: func(i int) []value {
		return slices.Concat(shared, l.itemCells(items, i), endCells(o, i), l.scoreCells(o, i))
	}}
}

func (l *layout) recordCells(row *Row) []value {
	cells := texts(row.Outcome.ID)
	input := row.Job.Input
	if row.hidesInput {
		input = nil
	}
	if !l.NoInput {
		cells = append(cells, inputCells(&l.decoder, input, l.Inputs)...)
	}
	return append(cells, spread(asFields(&l.decoder, row.Outcome.Meta, "meta"), l.Columns, "meta")...)
}

// inputCells has a cell for each of several input columns, or else one.
func inputCells(dec *jsontext.Decoder, input []byte, columns []string) []value {
	if len(columns) < 2 {
		return []value{valueOf(input)}
	}
	return spread(asFields(dec, input, ""), columns, "")
}

// partCells has a cell for each of the fields, and one for the rest of a value.
func (l *layout) partCells(part []byte, fields []string) []value {
	if len(fields) == 0 {
		return []value{valueOf(part)}
	}
	const rest = ""
	return spread(asFields(&l.decoder, part, rest), slices.Concat(fields, []string{rest}), rest)
}

func (l *layout) itemCells(items []jsontext.Value, i int) []value {
	switch {
	case l.list == nil:
		return nil
	case i >= len(items):
		return make([]value, 1+len(l.list.fields)+1)
	}
	return append([]value{number(i + 1)}, l.partCells(items[i], l.list.fields)...)
}

// endCells say how a job ended. What it took is in the row of its first item alone, so that the columns add up.
func endCells(o *wire.Outcome, item int) []value {
	var problems []string
	for _, p := range o.Problems {
		problems = append(problems, p.Describe())
	}
	var attempts, tokens, usd value
	if item == 0 {
		attempts = number(o.Attempts)
		tokens = number(o.Usage.Tokens())
	}
	if item == 0 && o.Usage.USD != nil {
		usd = value{o.Usage.USD.String(), jsontext.KindNumber}
	}
	return append(texts(string(o.Reason), strings.Join(problems, "; ")), attempts, tokens, usd)
}

// scoreCells are empty where there is no score, as for a value that a reviewer approved.
func (l *layout) scoreCells(o *wire.Outcome, item int) []value {
	if !l.Shape.Scored {
		return nil
	}
	cells := []value{valueOf(strconv.AppendBool(nil, o.Escalated)), {}}
	if o.Confidence != nil {
		cells[1] = scoreCell(*o.Confidence)
	}
	cells = append(cells, fieldScores(o, "", l.fields)...)
	if l.list != nil {
		cells = append(cells, fieldScores(o, jsonvalue.Child(l.list.pointer, strconv.Itoa(item)), l.list.fields)...)
	}
	return cells
}

func fieldScores(o *wire.Outcome, parent string, fields []string) []value {
	cells := make([]value, len(fields))
	for i, name := range fields {
		if score, ok := o.FieldConfidence[jsonvalue.Child(parent, name)]; ok {
			cells[i] = scoreCell(score)
		}
	}
	return cells
}

func scoreCell(score float64) value {
	return value{strconv.FormatFloat(score, 'f', -1, 64), jsontext.KindNumber}
}

// spread puts fields under their names, and those that have no column together under the name rest.
func spread(fields []field, names []string, rest string) []value {
	cells := make([]value, len(names))
	var others []field
	for _, f := range fields {
		if i := slices.Index(names, f.name); i >= 0 && f.name != rest {
			cells[i] = valueOf(f.value)
		} else {
			others = append(others, f)
		}
	}
	i := slices.Index(names, rest)
	switch {
	case i < 0:
	case len(others) == 1 && others[0].name == rest:
		cells[i] = valueOf(others[0].value)
	default:
		cells[i] = valueOf(object(others))
	}
	return cells
}
