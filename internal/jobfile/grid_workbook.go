package jobfile

import (
	"errors"
	"fmt"
	"io"
	"math"
	"regexp"
	"strconv"
	"strings"
	"unicode/utf16"

	"github.com/go-json-experiment/json/jsontext"
	"github.com/xuri/excelize/v2"
)

// What a spreadsheet holds. A cell's length is in UTF-16 units.
const (
	maxSheetRows  = excelize.TotalRows
	maxCellLength = excelize.TotalCellChars
	maxCellDigits = 15
)

var (
	errTooManyRows = errors.New("a sheet holds 1,048,575 rows below its header, and there are more: write a .csv file")
	errLongCell    = errors.New("is longer than the 32,767 characters that a cell of a workbook holds")
)

func (v value) overflowsCell() bool {
	return len(v.text) > maxCellLength && len(utf16.Encode([]rune(v.text))) > maxCellLength
}

// workbookGrid writes an .xlsx file of one sheet, in which no cell is a formula.
type workbookGrid struct {
	out    io.Writer
	file   *excelize.File
	sheet  *excelize.StreamWriter
	header []string
	rows   int

	// allDigits is the style of a whole number that would otherwise be shown as 1.2E+11.
	allDigits int
}

func newWorkbookGrid(out io.Writer, header []string) (grid, error) {
	g := &workbookGrid{out: out, file: excelize.NewFile(), header: header}
	if err := g.begin(); err != nil {
		g.close()
		return nil, err
	}
	return g, nil
}

func (g *workbookGrid) begin() (err error) {
	const (
		name        = "Results"
		wholeNumber = 1 // the built-in format "0"
		width       = 18
	)
	if err := g.file.SetSheetName(g.file.GetSheetName(0), name); err != nil {
		return err
	}
	g.allDigits, err = g.file.NewStyle(&excelize.Style{NumFmt: wholeNumber})
	if err != nil {
		return err
	}
	g.sheet, err = g.file.NewStreamWriter(name)
	if err != nil {
		return err
	}
	headerStays := &excelize.Panes{Freeze: true, YSplit: 1, TopLeftCell: "A2", ActivePane: "bottomLeft"}
	if err := errors.Join(g.sheet.SetPanes(headerStays), g.sheet.SetColWidth(1, len(g.header), width)); err != nil {
		return err
	}
	return g.write(texts(g.header...))
}

func (g *workbookGrid) write(cells []value) error {
	if g.rows == maxSheetRows {
		return errTooManyRows
	}
	g.rows++
	row := make([]any, len(cells))
	for i, c := range cells {
		if c.overflowsCell() { // which the library would cut short
			return fmt.Errorf("%.80s %w: write a .csv file", g.header[i], errLongCell)
		}
		row[i] = g.typed(c)
	}
	return g.sheet.SetRow("A"+strconv.Itoa(g.rows), row)
}

// pageBreaks become line breaks, since XML has no form feed.
var pageBreaks = strings.NewReplacer("\f", "\n", "\v", "\n")

// typed returns a cell as the library takes it. A number that a spreadsheet would round is text.
func (g *workbookGrid) typed(c value) any {
	switch {
	case c.text == "":
		return nil
	case c.kind == jsontext.KindTrue || c.kind == jsontext.KindFalse:
		return c.kind == jsontext.KindTrue
	case c.kind != jsontext.KindNumber || !fitsCell(c.text):
		return pageBreaks.Replace(c.text)
	}
	n, _ := strconv.ParseFloat(c.text, 64) // it fits
	if math.Abs(n) >= 1e11 && n == math.Trunc(n) {
		return excelize.Cell{StyleID: g.allDigits, Value: n}
	}
	return n
}

// numberParts matches a JSON number's digits before and after the point, if its exponent is a small one.
var numberParts = regexp.MustCompile(`^-?(\d+)\.?(\d*?)0*(?:[eE][-+]?\d{1,2})?$`)

func fitsCell(number string) bool {
	parts := numberParts.FindStringSubmatch(number)
	return parts != nil && len(parts[2]) < 100 && len(strings.TrimLeft(parts[1]+parts[2], "0")) <= maxCellDigits
}

func (g *workbookGrid) finish() error {
	if err := g.sheet.Flush(); err != nil {
		return err
	}
	return g.file.Write(g.out)
}

func (g *workbookGrid) close() {
	_ = g.file.Close() // at worst, a private file stays in the temporary folder
}
