package jobfile

import (
	"errors"
	"fmt"
	"os"
	"slices"
	"strings"

	"github.com/emend/emend/internal/xlsx"
)

// withWorkbook gives use the source as a workbook, and names the file in an error.
func (s *source) withWorkbook(use func(*xlsx.Workbook) error) error {
	file := s.spool
	if !s.piped() {
		opened, err := os.Open(s.name)
		if err != nil {
			return err
		}
		defer opened.Close()
		file = opened
	}
	info, err := file.Stat()
	if err != nil {
		return err
	}
	book, err := xlsx.Open(file, info.Size())
	if err != nil {
		return s.place(fmt.Errorf("%w: save it as an Excel workbook with no password, or as CSV", err))
	}
	return s.place(use(book))
}

// checkWorkbook finds the table of jobs. In a folder, a workbook that has none is a document
// like those around it, unless the options ask for a table.
func (s *source) checkWorkbook(o *Options) error {
	opened := false
	err := s.withWorkbook(func(book *xlsx.Workbook) error {
		opened = true
		return s.findSheet(book, o)
	})
	tableAsked := o.Format != "" || o.Sheet != "" || o.IDColumn != "" || o.InputColumns != nil
	if s.found && !tableAsked && (!opened || lacksInputColumn(err)) {
		s.format = formatFile
		return nil
	}
	if !tableAsked && lacksInputColumn(err) {
		return fmt.Errorf("%w, or pass --input-format file if this is one document", err)
	}
	return err
}

// findSheet settles which sheet holds the records, and where its header is.
func (s *source) findSheet(book *xlsx.Workbook, o *Options) error {
	var all, fitting []string
	var faults []error
	for i, sheet := range book.Sheets {
		all = append(all, sheet.Name)
		wanted := sameName(sheet.Name, o.Sheet) || (o.Sheet == "" && !sheet.Hidden)
		if !wanted {
			continue
		}
		t, err := o.findSheetTable(book, i)
		if err != nil {
			faults = append(faults, inSheet(sheet.Name, err))
		}
		if err != nil && !lacksInputColumn(err) { // it may be the one
			return faults[len(faults)-1]
		}
		if err == nil {
			fitting = append(fitting, sheet.Name)
			s.sheet = i
			s.table = t
		}
	}
	switch {
	case len(fitting) == 1:
		return nil
	case len(fitting) > 1:
		return fmt.Errorf("the sheets %.200q all have the input column: pick one with --sheet", fitting)
	case len(faults) > 0:
		return errors.Join(faults[:min(len(faults), 5)]...)
	case o.Sheet != "":
		return fmt.Errorf("no sheet is named %.40q among %.200q", o.Sheet, all)
	}
	return errors.New("no sheet is visible: name one with --sheet")
}

// inSheet names the sheet in an error, which keeps its row.
func inSheet(name string, err error) error {
	if e, ok := errors.AsType[*lineError](err); ok {
		return &lineError{e.line, inSheet(name, e.err)}
	}
	return fmt.Errorf("sheet %.40q: %w", name, err)
}

func (o *Options) findSheetTable(book *xlsx.Workbook, sheet int) (*table, error) {
	var rows []row
	for r, err := range book.Rows(sheet) {
		if err != nil {
			return nil, err
		}
		rows = append(rows, row{values(r.Cells), r.Number, r.Number + 1})
		if len(rows) == headerRows {
			break
		}
	}
	return o.chooseHeader(candidateHeaders(rows, '\t'))
}

// values has nothing for a formula whose result is not known.
func values(cells []xlsx.Cell) []string {
	texts := make([]string, len(cells))
	for i, c := range cells {
		if c.Kind != xlsx.Uncomputed {
			texts[i] = strings.ReplaceAll(c.Value, "\r\n", "\n")
		}
	}
	return texts
}

// readSheet emits a record for each row of data.
func (s *source) readSheet(book *xlsx.Workbook, emit func(Record) error) error {
	t := s.table
	names := t.distinctNames()
	for r, err := range book.Rows(s.sheet) {
		if err != nil {
			return err
		}
		cells := values(r.Cells)
		fault := t.cellFault(r.Cells)
		isData, err := t.isData(cells, r.Number)
		if err != nil {
			return err
		}
		if !isData && (fault == nil || r.Number <= t.line) {
			continue
		}
		for _, i := range t.inputs {
			if i < len(cells) && r.Cells[i].Unit != "" { // a model should see 19%, and not 0.19
				cells[i] = r.Cells[i].String()
			}
		}
		// A cell beyond the header is a column with no name: no separator can have pushed it there.
		unnamed := make([]string, max(len(cells)-len(names), 0))
		wide := *t
		wide.names = slices.Concat(t.names, unnamed)
		record := wide.record(slices.Concat(names, unnamed), cells, r.Number)
		if fault != nil {
			record.Err = fault
		}
		if err := emit(record); err != nil {
			return err
		}
	}
	return nil
}

// cellFault says why the id or the input of a row is not known.
func (t *table) cellFault(cells []xlsx.Cell) error {
	for i, c := range cells {
		switch {
		case !t.takes(i):
		case c.Kind == xlsx.Error:
			return fmt.Errorf("%.40q holds the error %.20s", t.names[i], c.Value)
		case c.Kind == xlsx.Uncomputed:
			return fmt.Errorf("%.40q holds a formula with no saved result: open the file in a spreadsheet, and save it",
				t.names[i])
		}
	}
	return nil
}
