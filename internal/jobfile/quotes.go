package jobfile

import (
	"bufio"
	"cmp"
	"encoding/csv"
	"errors"
	"fmt"
	"strings"

	"github.com/emend/emend/consumer/wire"
)

// hiddenQuote stands for a quote that is not to be parsed. No text has one of its own.
const hiddenQuote = '\x00'

// quoting is what a strict reading of a table finds.
type quoting struct {
	rows int

	// stray is the first line with a quote in a plain cell.
	stray int

	// ragged says that some row does not fit the header.
	ragged bool
}

// settleQuotes finds out whether a table's quotes enclose cells. Between tabs
// they need not, if they make no sense that way and each line is a whole row.
func (in *Input) settleQuotes(s *source) error {
	t := s.table
	literal := *t
	literal.unquoted = true

	err := in.open(s, t.checkQuotes)
	wellQuoted := err == nil && t.stray == 0
	if wellQuoted || t.comma != '\t' || len(t.names) == 1 {
		return err
	}
	if in.open(s, literal.checkQuotes) != nil || literal.ragged {
		return err
	}
	*t = literal
	return nil
}

var (
	errOpenQuote = errors.New(`a quoted cell does not end at a separator: ` +
		`close its quote, and write each " within it as ""`)
	errStrayQuotes = errors.New(`from here on, stray quotes make it unclear where rows end: ` +
		`quote each cell that has a ", and write it as ""`)
)

// checkQuotes refuses a quoted cell that does not end where it should, since it
// could swallow the rows after it. A quote within a plain cell is just a character.
func (t *table) checkQuotes(text *bufio.Reader) error {
	counted := &lineCounter{Reader: text}
	rows := t.reader(counted, strictQuotes)
	for line := 0; ; t.rows++ {
		counted.allow(2 * wire.MaxJobBytes)
		cells, err := rows.Read()
		e, malformed := errors.AsType[*csv.ParseError](err)
		switch {
		case errors.Is(err, errTooLarge):
			return &lineError{line + 1, fmt.Errorf("%w: look for a quote that is not closed", errTooLarge)}
		case errors.Is(err, csv.ErrQuote):
			return &lineError{e.StartLine, errOpenQuote}
		case malformed:
			t.stray = cmp.Or(t.stray, e.Line)
		case err != nil:
			return unlessEOF(err)
		default:
			line, _ = rows.FieldPos(0)
			t.ragged = t.ragged || !t.fits(cells, line)
		}
	}
}

// checkCount compares a lazy reading's rows with the strict one's, from which a stray quote hides the rest of its line.
func (q *quoting) checkCount(rows int) error {
	if q.stray > 0 && rows != q.rows {
		return &lineError{q.stray, errStrayQuotes}
	}
	return nil
}

// fits says that a row is as wide as the header. A header in quotes fits only if they are parsed.
func (t *table) fits(cells []string, line int) bool {
	if line == t.line {
		return !strings.ContainsRune(strings.Join(cells, ""), hiddenQuote)
	}
	return line < t.line || len(cells) == len(t.names) || allBlank(cells)
}
