package jobfile

import (
	"bytes"
	"fmt"
	"path/filepath"
	"regexp"
	"strings"

	"github.com/go-json-experiment/json/jsontext"
)

// The formats of input.
const (
	formatLines = "jsonl"
	formatJSON  = "json"
	formatCSV   = "csv"
	formatTSV   = "tsv"
	formatXLSX  = "xlsx"
	formatText  = "text"
)

var (
	outputFormats = []string{formatLines, formatJSON, formatCSV, formatTSV, formatXLSX}
	inputFormats  = append([]string{formatText, formatFile}, outputFormats...)
)

var extensions = map[string]string{
	".jsonl": formatLines, ".ndjson": formatLines, ".json": formatJSON, ".csv": formatCSV, ".tsv": formatTSV,
	".xlsx": formatXLSX,
}

func extension(path string) string { return strings.ToLower(filepath.Ext(path)) }

var firstBreakIsReturn = regexp.MustCompile(`^[^\r\n]*\r+[^\r\n]`)

// recognise settles the source's format, given its first bytes.
func (s *source) recognise(head []byte, o *Options) error {
	s.returns = firstBreakIsReturn.Match(head)
	if s.returns {
		head = bytes.ReplaceAll(head, []byte("\r"), newline)
	}
	if s.format != "" {
		return s.findShape(head, o)
	}
	s.format = s.guess(head, o)
	if err := s.findShape(head, o); err != nil {
		return fmt.Errorf("%w, or pass --input-format text if this is one document", err)
	}
	return nil
}

// findShape finds a table's header, or which form of JSON the file has.
func (s *source) findShape(head []byte, o *Options) (err error) {
	start := bytes.TrimSpace(head)
	switch {
	case s.format == formatText:
	case len(start) == 0:
		s.format = formatLines
	case s.isJSON():
		s.format = jsonFormat(s.format, start)
	case s.format == formatTSV:
		s.table, err = o.findTable(head, '\t')
	default:
		s.table, err = o.findTable(head, ',')
	}
	return err
}

func (s *source) isJSON() bool { return s.format == formatLines || s.format == formatJSON }

// guess tells records from a document, in a file whose name does not say.
func (s *source) guess(head []byte, o *Options) string {
	if s.found {
		return formatText
	}
	looksJSON := bytes.IndexAny(bytes.TrimSpace(head), "{[") == 0
	holdsRecords := s.piped() || len(o.InputColumns) > 0
	switch {
	case looksJSON && (holdsRecords || bytes.Contains(bytes.ToLower(head), []byte(`"input"`))):
		return formatLines
	case holdsRecords:
		return formatCSV
	case o.plainlyTable(head):
		return formatTSV
	}
	return formatText
}

// plainlyTable says that a header has more to show for itself than the word "input".
func (o *Options) plainlyTable(head []byte) bool {
	t, err := o.findTable(head, '\t')
	if err != nil {
		return false
	}
	return t.hasID() || t.comma == '\t' && len(t.names) > 1
}

// jsonFormat goes by the content, since both forms are saved under both names.
func jsonFormat(named string, start []byte) string {
	first, _, moreLines := bytes.Cut(start, newline)
	first = bytes.TrimSpace(first)
	wholeLine := jsontext.Value(first).IsValid()
	oneArray := first[0] == '[' && (!wholeLine || !moreLines)
	switch {
	case oneArray, string(first) == "{":
		return formatJSON
	case wholeLine:
		return formatLines
	}
	return named
}
