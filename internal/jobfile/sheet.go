package jobfile

import (
	"encoding/csv"
	"io"
	"slices"
	"strconv"
	"strings"
	"unicode"

	"github.com/go-json-experiment/json/jsontext"

	"github.com/emend/emend/consumer/wire"
	"github.com/emend/emend/internal/jsonvalue"
)

// sheet writes rows as a table.
type sheet struct {
	WriterOptions
	csv     *csv.Writer
	decoder jsontext.Decoder
	escaped int
}

func newSheet(out io.Writer, o WriterOptions) *sheet {
	s := &sheet{WriterOptions: o, csv: csv.NewWriter(out)}
	if o.Format == formatTSV {
		s.csv.Comma = '\t'
	}
	return s
}

func (s *sheet) header() []string {
	own := []string{"status"}
	for _, name := range s.Fields {
		own = append(own, "value."+name)
	}
	own = append(own, "value", "reason", "problems", "attempts", "tokens", "usd")
	if s.Scored {
		own = append(own, "escalated", "confidence")
		for _, name := range s.Fields {
			own = append(own, "confidence."+name)
		}
	}

	header := []string{"id", "input"}
	for _, name := range s.Columns {
		for slices.Contains(header, name) || slices.Contains(own, name) {
			name = "meta." + name
		}
		header = append(header, name)
	}
	return append(header, own...)
}

func (s *sheet) cells(row *Row) []string {
	o := row.Outcome
	var problems []string
	for _, p := range o.Problems {
		problems = append(problems, strings.TrimPrefix(p.Path+": "+p.Message, ": "))
	}
	var usd string
	if o.Usage.USD != nil {
		usd = o.Usage.USD.String()
	}
	cells := []string{o.ID, cell(row.Job.Input)}
	cells = append(cells, spread(asFields(&s.decoder, o.Meta, "meta"), s.Columns, "meta")...)
	cells = append(cells, string(o.Status))
	cells = append(cells, s.valueCells(o)...)
	cells = append(cells, string(o.Reason), strings.Join(problems, "; "))
	cells = append(cells, strconv.Itoa(o.Attempts), strconv.FormatInt(o.Usage.Tokens(), 10), usd)
	if s.Scored {
		cells = append(cells, s.scoreCells(o)...)
	}
	return cells
}

// scoreCells are empty where there is no score, as for a value that a reviewer approved.
func (s *sheet) scoreCells(o *wire.Outcome) []string {
	format := func(score float64) string { return strconv.FormatFloat(score, 'f', -1, 64) }
	cells := []string{strconv.FormatBool(o.Escalated), ""}
	if o.Confidence != nil {
		cells[1] = format(*o.Confidence)
	}
	for _, name := range s.Fields {
		var text string
		if score, ok := o.FieldConfidence[jsonvalue.Child("", name)]; ok {
			text = format(score)
		}
		cells = append(cells, text)
	}
	return cells
}

// valueCells has a cell for each field, and one for the rest of the value.
func (s *sheet) valueCells(o *wire.Outcome) []string {
	if o.Kind() != wire.Results { // in a cell, a fallback's safe value would pass for an answer
		return make([]string, len(s.Fields)+1)
	}
	if len(s.Fields) == 0 {
		return []string{cell(o.Value)}
	}
	const rest = ""
	return spread(asFields(&s.decoder, o.Value, rest), slices.Concat(s.Fields, []string{rest}), rest)
}

// spread puts fields under their names, and those that have no column together under the name rest.
func spread(fields []field, names []string, rest string) []string {
	cells := make([]string, len(names))
	var others []field
	for _, f := range fields {
		if i := slices.Index(names, f.name); i >= 0 && f.name != rest {
			cells[i] = cell(f.value)
		} else {
			others = append(others, f)
		}
	}
	i := slices.Index(names, rest)
	switch {
	case i < 0:
	case len(others) == 1 && others[0].name == rest:
		cells[i] = cell(others[0].value)
	default:
		cells[i] = cell(object(others))
	}
	return cells
}

func (s *sheet) write(cells []string) error {
	for i, text := range cells {
		if !s.RawCells && looksLikeFormula(text) {
			cells[i] = "'" + text
			s.escaped++
		}
	}
	return s.csv.WriteAll([][]string{cells})
}

// looksLikeFormula says that a spreadsheet might run the text. It would not run a plain negative number.
func looksLikeFormula(text string) bool {
	if strings.HasPrefix(text, "-") && jsontext.Value(text).IsValid() {
		return false
	}
	visible := strings.TrimLeftFunc(text, func(r rune) bool { return unicode.IsSpace(r) || !unicode.IsGraphic(r) })
	return strings.IndexAny(visible, "=+-@＝＋－＠") == 0 || strings.IndexAny(text, "\t\r") == 0
}
