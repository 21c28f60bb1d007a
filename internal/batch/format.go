package batch

import (
	"bytes"
	"cmp"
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
	formatText  = "text"
)

var extensions = map[string]string{".jsonl": formatLines, ".ndjson": formatLines, ".json": formatJSON, ".csv": formatCSV, ".tsv": formatTSV}

var firstBreakIsReturn = regexp.MustCompile(`^[^\r\n]*\r+[^\r\n]`)

// recognise settles the source's format, given its first bytes.
func (s *source) recognise(head []byte, o *Options) (err error) {
	s.format = cmp.Or(o.Format, extensions[strings.ToLower(filepath.Ext(s.name))])
	if s.returns = firstBreakIsReturn.Match(head); s.returns {
		head = bytes.ReplaceAll(head, []byte("\r"), newline)
	}
	start := bytes.TrimSpace(head)
	first, rest, _ := bytes.Cut(start, newline)
	guessed := s.format == ""
	if guessed {
		s.format = s.guess(head, first, o)
	}
	switch {
	case s.format == formatText:
	case len(start) == 0:
		s.format = formatLines
	case s.format == formatLines || s.format == formatJSON:
		s.format = jsonFormat(s.format, bytes.TrimSpace(first), bytes.TrimSpace(rest))
	case s.format == formatTSV:
		s.table, err = o.findTable(head, '\t')
	default:
		s.table, err = o.findTable(head, ',')
	}
	if err != nil && guessed {
		return fmt.Errorf("%w, or pass --input-format text if this is one document", err)
	}
	return err
}

// guess tells records from a document, in a file whose name does not say.
func (s *source) guess(head, first []byte, o *Options) string {
	looksJSON := bytes.HasPrefix(first, []byte("{")) || bytes.HasPrefix(first, []byte("["))
	if s.spool != nil || o.InputColumn != "" && !s.found {
		if looksJSON {
			return formatLines
		}
		return formatCSV
	}
	if s.found {
		return formatText
	}
	if looksJSON && bytes.Contains(bytes.ToLower(head), []byte(`"input"`)) {
		return formatLines
	}
	if t, err := o.findTable(head, '\t'); err == nil && (t.id >= 0 || t.comma == '\t' && len(t.names) > 1) {
		return formatTSV
	}
	return formatText
}

// jsonFormat goes by the content, since both forms are saved under both names.
func jsonFormat(named string, first, rest []byte) string {
	whole := jsontext.Value(first).IsValid()
	switch {
	case first[0] == '[' && (!whole || len(rest) == 0), string(first) == "{":
		return formatJSON
	case whole:
		return formatLines
	}
	return named
}
