package jobfile

import (
	"bufio"
	"bytes"
	"cmp"
	"errors"
	"fmt"
	"io"
	"slices"

	"github.com/go-json-experiment/json/jsontext"

	"github.com/emend/emend/consumer/wire"
)

// readLines reads JSON Lines, in which a line that is broken spoils no other.
func (o *Options) readLines(text *bufio.Reader, emit func(Record) error) error {
	var dec jsontext.Decoder
	var line []byte
	for n := 1; ; n++ {
		var err error
		line, err = readLine(text, line[:0])
		data := bytes.TrimSpace(bytes.TrimPrefix(line, []byte(byteOrderMark))) // files that were joined keep theirs
		if len(data) > 0 {
			if err := emit(o.record(&dec, data, n)); err != nil {
				return err
			}
		}
		if err != nil {
			return unlessEOF(err)
		}
	}
}

// readLine appends the next line. Of one that is too long for a job it keeps only enough to show that.
func readLine(text *bufio.Reader, line []byte) ([]byte, error) {
	for {
		part, err := text.ReadSlice('\n')
		if len(line) <= wire.MaxJobBytes {
			line = append(line, part...)
		}
		if !errors.Is(err, bufio.ErrBufferFull) {
			return line, err
		}
	}
}

// readValues reads JSON objects, and arrays of objects or strings, however they are spread over lines.
func (o *Options) readValues(text io.Reader, emit func(Record) error) error {
	values := newValueReader(text)
	var dec jsontext.Decoder
	for {
		value, err := values.next()
		if err != nil {
			return unlessEOF(err)
		}
		line := values.line() - bytes.Count(value, newline)
		if value.Kind() == jsontext.KindString {
			err = emit(Record{Job: wire.Job{Input: bytes.Clone(value)}, Line: line})
		} else {
			err = emit(o.record(&dec, value, line))
		}
		if err != nil {
			return err
		}
	}
}

// valueReader reads a sequence of JSON values, and takes the arrays among them apart.
type valueReader struct {
	counted *lineCounter
	decoder *jsontext.Decoder
}

func newValueReader(text io.Reader) *valueReader {
	counted := &lineCounter{Reader: text}
	// A repeated key is the fault of one record, which finds it again.
	return &valueReader{counted, jsontext.NewDecoder(counted, jsontext.AllowDuplicateNames(true))}
}

// line is where the last value ended.
func (v *valueReader) line() int {
	return v.counted.line() - bytes.Count(v.decoder.UnreadBuffer(), newline)
}

func (v *valueReader) next() (jsontext.Value, error) {
	v.counted.allow(3 * wire.MaxJobBytes) // the decoder reads ahead as much again
	for v.atOuterBracket() {
		if _, err := v.decoder.ReadToken(); err != nil {
			return nil, v.explain(err)
		}
	}
	value, err := v.decoder.ReadValue()
	return value, v.explain(err)
}

func (v *valueReader) atOuterBracket() bool {
	kind := v.decoder.PeekKind()
	return kind == ']' || kind == '[' && v.decoder.StackDepth() == 0
}

// explain adds the line to an error.
func (v *valueReader) explain(err error) error {
	if e, ok := errors.AsType[*jsontext.SyntacticError](err); ok {
		unread := v.decoder.UnreadBuffer()
		offset := min(max(e.ByteOffset-v.decoder.InputOffset(), 0), int64(len(unread)))
		line := v.line() + bytes.Count(unread[:offset], newline)
		return &lineError{line, fmt.Errorf("not valid JSON (%.100w): mend it, or write one record on each line", e.Err)}
	}
	if errors.Is(err, errTooLarge) {
		return &lineError{v.line(), errTooLarge}
	}
	return err
}

// record makes a job of a JSON object.
func (o *Options) record(dec *jsontext.Decoder, data []byte, line int) Record {
	r := Record{Line: line}
	if len(data) > wire.MaxJobBytes {
		r.Err = errTooLarge
		return r
	}
	fields, err := readFields(dec, data)
	if e, ok := errors.AsType[*jsontext.SyntacticError](err); ok {
		err = fmt.Errorf("the record is not valid JSON: %.100w, at byte %d", e.Err, e.ByteOffset)
	}
	if err == nil && len(bytes.TrimSpace(data[dec.InputOffset():])) > 0 {
		err = errors.New("more follows the record on its line")
	}
	fields, badFiles := o.takeFiles(&r, fields)
	r.Err = cmp.Or(err, o.fill(&r.Job, fields), badFiles)
	return r
}

// fill puts each of a record's keys to use. Those that are not a job's go into its meta.
func (o *Options) fill(job *wire.Job, fields []field) error {
	found, err := o.findColumns(namesOf(fields))
	var settings, others []field
	for i, f := range fields {
		switch {
		case found.takes(i):
		case f.name == "meta":
			job.Meta = []byte(f.value)
		case f.isSetting():
			settings = append(settings, f)
		default:
			others = append(others, f)
		}
	}
	job.Meta = merge(job.Meta, others)
	if found.hasID() {
		if badID := job.ID.UnmarshalJSON(fields[found.id].value); badID != nil && err == nil {
			return fmt.Errorf("id: %w", badID)
		}
	}
	if err != nil {
		return err
	}
	job.Input, err = found.input(fields)
	if err != nil {
		return err
	}
	return applySettings(job, settings)
}

// isSetting says that a key tells how the job is to be run.
func (f field) isSetting() bool {
	switch f.name {
	case "budget", "deadline":
		return true
	case "model":
		return f.value.Kind() == jsontext.KindString
	case "task":
		return f.value.Kind() == '{'
	}
	return false
}

// applySettings reads the keys as a worker would, so that their faults are worded alike.
func applySettings(job *wire.Job, settings []field) error {
	if len(settings) == 0 {
		return nil
	}
	placeholder := field{"input", []byte("0")}
	read, err := wire.DecodeJob(object(append(settings, placeholder)))
	if err != nil {
		return err
	}
	job.Budget = read.Budget
	job.Deadline = read.Deadline
	job.Model = read.Model
	job.Task = read.Task
	return nil
}

// merge adds a record's other keys to its meta. A meta that cannot take them goes beside them.
func merge(meta []byte, others []field) []byte {
	if len(others) == 0 {
		return meta
	}
	if meta == nil {
		return object(others)
	}
	own, err := readFields(new(jsontext.Decoder), meta)
	merged := jsontext.Value(object(slices.Concat(own, others)))
	if err == nil && merged.IsValid() {
		return merged
	}
	return object(append(others, field{"meta", meta}))
}
