// Package xlsx reads the values in an Excel workbook: numbers with all their digits, and dates in ISO form.
// Its errors wrap those of package office.
package xlsx

import (
	"errors"
	"fmt"
	"io"
	"iter"
	"path"
	"strconv"
	"strings"
	"unicode/utf16"

	"github.com/emend/emend/internal/office"
)

const (
	maxColumns     = 16384     // as in Excel
	maxStringBytes = 256 << 20 // of the texts that cells share, which are kept in memory
)

// ErrNotWorkbook is returned for a zip archive of another kind.
var ErrNotWorkbook = errors.New("not an Excel workbook (.xlsx)")

// A Workbook is an open file.
type Workbook struct {
	Sheets []Sheet // those with cells, in the order of their tabs

	archive  *office.Archive
	strings  []string
	formats  []numberFormat // by style
	from1904 bool
}

// A Sheet is one table of a [Workbook].
type Sheet struct {
	Name   string
	Hidden bool

	part string
}

// A Row is a row with at least one cell that is not [Empty].
type Row struct {
	Number int // from 1
	Hidden bool
	Cells  []Cell // from column A to the last that is not empty
}

// Open reads what the sheets share.
func Open(r io.ReaderAt, size int64) (*Workbook, error) {
	archive, err := office.Open(r, size)
	if err != nil {
		return nil, err
	}
	main := archive.Main()
	if !strings.HasPrefix(main, "xl/") || path.Ext(main) != ".xml" {
		return nil, ErrNotWorkbook
	}
	relations, err := archive.Relations(main)
	if err != nil {
		return nil, err
	}
	w := &Workbook{archive: archive}
	byID := map[string]office.Relation{}
	firstOfKind := map[string]string{}
	for _, r := range relations {
		byID[r.ID] = r
		if firstOfKind[r.Kind] == "" {
			firstOfKind[r.Kind] = r.Part
		}
	}
	if err := w.readStrings(firstOfKind["sharedStrings"]); err != nil {
		return nil, err
	}
	if err := w.readStyles(firstOfKind["styles"]); err != nil {
		return nil, err
	}
	if err := w.readSheets(main, byID); err != nil {
		return nil, err
	}
	return w, nil
}

func (w *Workbook) readSheets(main string, relations map[string]office.Relation) error {
	return w.archive.Walk(main, func(e *office.Element) error {
		switch e.Name {
		case "workbookPr":
			w.from1904 = w.from1904 || isTrue(e.Attr("date1904"))
		case "sheet":
			r, ok := relations[e.Attr("id")]
			if !ok {
				return office.ErrDamaged
			}
			delete(relations, r.ID)
			if r.Kind == "worksheet" {
				hidden := e.Attr("state") == "hidden" || e.Attr("state") == "veryHidden"
				w.Sheets = append(w.Sheets, Sheet{Name: e.Attr("name"), Hidden: hidden, part: r.Part})
			}
		}
		return nil
	})
}

func isTrue(s string) bool { return s == "1" || s == "true" }

func (w *Workbook) readStrings(part string) error {
	if part == "" {
		return nil
	}
	size := 0
	return w.archive.Walk(part, func(e *office.Element) error {
		if e.Name != "si" {
			return nil
		}
		text, err := richText(e)
		w.strings = append(w.strings, text)
		size += len(text) + 16
		if size > maxStringBytes {
			return fmt.Errorf("%w: more than %d MiB of text", office.ErrTooLarge, maxStringBytes>>20)
		}
		return err
	})
}

// richText joins the runs of a text, without its hints at pronunciation.
func richText(e *office.Element) (string, error) {
	var all strings.Builder
	err := e.Walk(func(e *office.Element) error {
		switch e.Name {
		case "rPh":
			return e.Skip()
		case "t":
			text, err := e.Text()
			all.WriteString(text)
			return err
		}
		return nil
	})
	return unescape(all.String()), err
}

// unescape undoes _x000D_, which stands for a UTF-16 unit that XML cannot hold.
func unescape(text string) string {
	const length = len("_x000D_")
	if !strings.Contains(text, "_x") {
		return text
	}
	var units []uint16
	next := 0
	for i, r := range text {
		if i < next {
			continue
		}
		if rest := text[i:]; len(rest) >= length && rest[:2] == "_x" && rest[length-1] == '_' {
			if unit, err := strconv.ParseUint(rest[2:length-1], 16, 16); err == nil {
				units = append(units, uint16(unit))
				next = i + length
				continue
			}
		}
		units = utf16.AppendRune(units, r)
	}
	return string(utf16.Decode(units))
}

var errStopped = errors.New("the caller wants no more rows")

// Rows reads the sheet with the given index in Sheets, a row at a time. An error ends it.
func (w *Workbook) Rows(sheet int) iter.Seq2[Row, error] {
	return func(yield func(Row, error) bool) {
		number := 0
		err := w.archive.Walk(w.Sheets[sheet].part, func(e *office.Element) error {
			if e.Name != "row" {
				return nil
			}
			number++
			if stated, err := strconv.Atoi(e.Attr("r")); err == nil {
				number = stated
			}
			cells, err := w.readCells(e)
			if err != nil || len(cells) == 0 {
				return err
			}
			if !yield(Row{Number: number, Hidden: isTrue(e.Attr("hidden")), Cells: cells}, nil) {
				return errStopped
			}
			return nil
		})
		if err != nil && !errors.Is(err, errStopped) {
			yield(Row{}, err)
		}
	}
}

func (w *Workbook) readCells(row *office.Element) ([]Cell, error) {
	var cells []Cell
	column := 0
	err := row.Walk(func(e *office.Element) error {
		if e.Name != "c" {
			return nil
		}
		column++
		if stated := columnOf(e.Attr("r")); stated > 0 {
			column = stated
		}
		if column > maxColumns {
			return office.ErrDamaged
		}
		cell, err := w.readCell(e)
		if err != nil || cell.Kind == Empty {
			return err
		}
		for len(cells) < column {
			cells = append(cells, Cell{})
		}
		cells[column-1] = cell
		return nil
	})
	return cells, err
}

// columnOf gives 28 for "AB7", and 0 for "".
func columnOf(reference string) int {
	column := 0
	for _, r := range reference {
		if r < 'A' || r > 'Z' || column > maxColumns {
			break
		}
		column = column*26 + int(r-'A') + 1
	}
	return column
}
