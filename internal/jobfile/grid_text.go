package jobfile

import (
	"encoding/csv"
	"io"
	"strings"
	"unicode"

	"github.com/go-json-experiment/json/jsontext"
)

// textGrid writes CSV or TSV.
type textGrid struct {
	csv *csv.Writer
	raw bool

	// These tell what a spreadsheet would have misread. They stay zero for raw cells.
	escaped     int
	beyondASCII bool
}

func newTextGrid(out io.Writer, header []string, o WriterOptions) (grid, error) {
	g := &textGrid{csv: csv.NewWriter(out), raw: o.RawCells}
	if o.Format == formatTSV {
		g.csv.Comma = '\t'
	}
	return g, g.write(texts(header...))
}

func (g *textGrid) write(cells []value) error {
	row := make([]string, len(cells))
	for i, c := range cells {
		row[i] = c.text
		if g.raw {
			continue
		}
		g.beyondASCII = g.beyondASCII || strings.ContainsFunc(c.text, func(r rune) bool { return r > unicode.MaxASCII })
		if looksLikeFormula(c.text) {
			row[i] = "'" + c.text
			g.escaped++
		}
	}
	return g.csv.WriteAll([][]string{row})
}

func (*textGrid) finish() error { return nil }

func (*textGrid) close() {}

// looksLikeFormula says that a spreadsheet might run the text. It would not run a plain negative number.
func looksLikeFormula(text string) bool {
	if strings.HasPrefix(text, "-") && jsontext.Value(text).IsValid() {
		return false
	}
	visible := strings.TrimLeftFunc(text, func(r rune) bool { return unicode.IsSpace(r) || !unicode.IsGraphic(r) })
	return strings.IndexAny(visible, "=+-@＝＋－＠") == 0 || strings.IndexAny(text, "\t\r") == 0
}
