package task

import (
	"bufio"
	"bytes"
	"context"
	stdjson "encoding/json"
	"errors"
	"fmt"
	"os"
	"path/filepath"

	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"
	"golang.org/x/text/encoding"
	"golang.org/x/text/encoding/unicode"
	"golang.org/x/text/transform"

	"github.com/emend/emend/repair"
)

// maxCaseLine has room for the largest job.
const maxCaseLine = 64 << 20

// namedWithCases is [compiler.named] for a task that may have a file of cases. Neither the file nor
// its name is part of the task's version, as what reviewers approve is not.
func (c *compiler) namedWithCases(dir string) (*Task, error) {
	if c.Learn == nil || c.Learn.Cases == "" {
		return c.named()
	}
	path := c.Learn.Cases
	if !filepath.IsAbs(path) {
		path = filepath.Join(dir, path)
	}
	c.Learn.Cases = ""
	t, err := c.named()
	if err != nil {
		return nil, err
	}
	f := caseFile{name: filepath.Base(path), judge: t.Local(), learner: t.Learner}
	if err := f.read(path); err != nil {
		return nil, c.file.Errorf("/learn/cases", "learn.cases: %w", err)
	}
	if skipped := t.Learner.Skipped; skipped > 0 {
		c.warn("/learn/cases", fmt.Sprintf("learn.cases: skipped %d of %d cases; the first is %s",
			skipped, f.cases, f.firstSkip))
	}
	if lost := f.cases - t.Learner.Skipped - t.Learner.index.Len(); lost > 0 {
		c.warn("/learn/cases", fmt.Sprintf("learn.cases: %d of %d cases gave way to later ones, "+
			"for having the same id or for lack of memory", lost, f.cases))
	}
	return t, nil
}

// caseFile reads JSON lines into a learner.
type caseFile struct {
	name    string
	judge   *repair.Task
	learner *Learner

	cases     int
	firstSkip string
}

func (f *caseFile) read(path string) error {
	file, err := os.Open(path)
	if err != nil {
		return err
	}
	defer file.Close()
	lines := bufio.NewScanner(transform.NewReader(file, unicode.BOMOverride(encoding.Nop.NewDecoder())))
	lines.Buffer(nil, maxCaseLine)
	for n := 1; lines.Scan(); n++ {
		line := bytes.TrimSpace(lines.Bytes())
		if len(line) == 0 {
			continue
		}
		place := fmt.Sprintf("%s:%d", f.name, n)
		c, err := f.parse(line, place)
		if errors.Is(err, errNoText) {
			f.cases++
			f.skip(place + ", " + err.Error())
			continue
		}
		if err != nil {
			return fmt.Errorf(`%s: %w; write one case on each line, as {"id":"1","input":"text","truth":…}`, place, err)
		}
		f.cases++
		if why := f.learn(c); why != "" {
			f.skip(place + ", " + why)
		}
	}
	return lines.Err()
}

func (f *caseFile) skip(why string) {
	if f.learner.Skipped == 0 {
		f.firstSkip = why
	}
	f.learner.Skipped++
}

var errNoText = errors.New(`whose files come without their "text"`)

// parse reads a case, whose id is its place unless it has one. Its errors do not quote the line.
func (f *caseFile) parse(line []byte, place string) (Case, error) {
	var keys map[string]stdjson.RawMessage
	compact := jsontext.Value(bytes.Clone(line)) // formatted as a job's input is, with the fewest escapes
	if compact.Format() != nil || json.Unmarshal(compact, &keys) != nil {
		return Case{}, errors.New("the line is not a JSON object in UTF-8")
	}
	if bytes.HasPrefix(keys["files"], []byte(`[{"name":`)) { // a document's example is the text that it was read as
		keys["input"] = keys["text"]
		if isNull(keys["text"]) {
			return Case{}, errNoText
		}
	}
	if isNull(keys["input"]) || keys["truth"] == nil {
		return Case{}, errors.New(`a case needs an "input" and a "truth"`)
	}
	text, isString := unquote(keys["input"])
	c := Case{ID: place, Input: repair.Input{Text: text, IsJSON: !isString}, Value: keys["truth"], Meta: keys["meta"]}
	if !isNull(keys["id"]) {
		c.ID, _ = unquote(keys["id"])
	}
	if f.learner.scopeOf(c.Meta) == "" { // as in a file of jobs, a key beside the input is part of the meta
		c.Meta = stdjson.RawMessage(compact)
	}
	return c, nil
}

// learn adds a case, or returns why not, in words that do not quote it.
func (f *caseFile) learn(c Case) (whyNot string) {
	if f.judge.Output.Schema() == nil { // a label such as 5 or true may lack its quotes
		text, _ := unquote(c.Value)
		c.Value, _ = jsontext.AppendQuote(nil, text) // the line is valid UTF-8
	}
	verdict, err := f.judge.JudgeValue(context.Background(), c.Input, c.Value)
	if err != nil {
		return "which cannot be checked"
	}
	if len(verdict.Problems) > 0 {
		return fmt.Sprintf("whose truth fails a %s check", verdict.Problems[0].Check)
	}
	c.Value = verdict.Value.JSON
	if !f.learner.Add(c) {
		return fmt.Sprintf("which has more than %d KiB", maxCaseBytes>>10)
	}
	return ""
}
