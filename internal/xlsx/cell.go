package xlsx

import (
	"math"
	"strconv"
	"strings"

	"github.com/emend/emend/internal/office"
)

// A Kind says what a [Cell] holds.
type Kind int

// The kinds, with examples of their values.
const (
	Empty      Kind = iota
	Text            // also a number that its format pads with zeros, such as "00420"
	Number          // "-1234.5678", never with an exponent; 19% is "0.19"
	Bool            // "true" or "false"
	Date            // "2024-03-04", "2024-03-04T09:30:00", "09:30:00", or a duration such as "36:00:00"
	Error           // "#DIV/0!"
	Uncomputed      // a formula whose result was not saved: "=A1*2"
)

// A Cell is one value.
type Cell struct {
	Kind  Kind
	Value string
	Unit  string // of a number: "%", or the currency or word that its format shows beside it
}

// String gives the value with its unit, such as "19%" or "12.5 €".
func (c Cell) String() string {
	switch c.Unit {
	case "":
		return c.Value
	case "%":
		n, _ := strconv.ParseFloat(c.Value, 64)
		return decimal(n*100) + "%"
	}
	return c.Value + " " + c.Unit
}

func (w *Workbook) readCell(c *office.Element) (Cell, error) {
	var value, formula string
	err := c.Walk(func(e *office.Element) (err error) {
		switch e.Name {
		case "v":
			value, err = e.Text()
		case "is":
			value, err = richText(e)
		case "f":
			formula, err = e.Text()
			formula = "=" + formula
		}
		return err
	})
	if err != nil {
		return Cell{}, err
	}
	kind := c.Attr("t")
	switch {
	case value == "" && formula != "" && kind != "str":
		return Cell{Kind: Uncomputed, Value: formula}, nil
	case value == "":
		return Cell{}, nil
	}
	switch kind {
	case "s":
		i, err := strconv.Atoi(value)
		if err != nil || i < 0 || i >= len(w.strings) {
			return Cell{}, office.ErrDamaged
		}
		return textCell(w.strings[i]), nil
	case "str":
		return textCell(unescape(value)), nil
	case "inlineStr":
		return textCell(value), nil
	case "b":
		return Cell{Kind: Bool, Value: strconv.FormatBool(isTrue(value))}, nil
	case "e":
		return Cell{Kind: Error, Value: value}, nil
	case "d":
		return Cell{Kind: Date, Value: strings.TrimSuffix(strings.TrimSuffix(value, "Z"), "T00:00:00")}, nil
	}
	return w.numberCell(strings.TrimSpace(value), w.formatOf(c.Attr("s")))
}

func textCell(text string) Cell {
	if text == "" {
		return Cell{}
	}
	return Cell{Kind: Text, Value: text}
}

func (w *Workbook) numberCell(stored string, format numberFormat) (Cell, error) {
	n, err := strconv.ParseFloat(stored, 64)
	if err != nil || math.IsNaN(n) || math.IsInf(n, 0) {
		return Cell{}, office.ErrDamaged
	}
	if date, ok := format.dateOf(n, w.from1904); ok {
		return Cell{Kind: Date, Value: date}, nil
	}
	digits := decimal(n)
	isWhole := strings.Trim(stored, "0123456789") == ""
	if isWhole && n >= 1e15 { // an identifier, whose last digits a float would change
		digits = strings.TrimLeft(stored, "0")
	}
	if isWhole && len(digits) < format.width {
		return Cell{Kind: Text, Value: strings.Repeat("0", format.width-len(digits)) + digits}, nil
	}
	return Cell{Kind: Number, Value: digits, Unit: format.unit}, nil
}

// decimal keeps the 15 digits that Excel keeps, so that 0.1+0.2 is 0.3.
func decimal(n float64) string {
	rounded, err := strconv.ParseFloat(strconv.FormatFloat(n, 'e', 14, 64), 64)
	if err != nil {
		rounded = n
	}
	return strconv.FormatFloat(rounded, 'f', -1, 64)
}
