package batch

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
		err := bufio.ErrBufferFull
		for line = line[:0]; errors.Is(err, bufio.ErrBufferFull); {
			var part []byte
			if part, err = text.ReadSlice('\n'); len(line) <= wire.MaxJobBytes {
				line = append(line, part...)
			}
		}
		// Files that were joined keep their byte order marks.
		if data := bytes.TrimSpace(bytes.TrimPrefix(line, []byte("\uFEFF"))); len(data) > 0 {
			if err := emit(o.record(&dec, data, n)); err != nil {
				return err
			}
		}
		if err != nil {
			return unlessEOF(err)
		}
	}
}

func unlessEOF(err error) error {
	if errors.Is(err, io.EOF) {
		return nil
	}
	return err
}

// readValues reads JSON objects, and arrays of objects or strings, however they are spread over lines.
func (o *Options) readValues(text io.Reader, emit func(Record) error) error {
	counted := &lineCounter{Reader: text}
	// A repeated key is the fault of one record, which finds it again.
	dec := jsontext.NewDecoder(counted, jsontext.AllowDuplicateNames(true))
	line := func() int { return counted.line() - bytes.Count(dec.UnreadBuffer(), newline) }
	var inner jsontext.Decoder
	for {
		var value jsontext.Value
		var err error
		counted.limit = counted.read + 3*wire.MaxJobBytes // the decoder reads ahead as much again
		if kind := dec.PeekKind(); kind == '[' && dec.StackDepth() == 0 || kind == ']' {
			_, err = dec.ReadToken()
		} else {
			value, err = dec.ReadValue()
		}
		if e, ok := errors.AsType[*jsontext.SyntacticError](err); ok {
			unread := dec.UnreadBuffer()
			at := line() + bytes.Count(unread[:min(max(e.ByteOffset-dec.InputOffset(), 0), int64(len(unread)))], newline)
			return &lineError{at, fmt.Errorf("not valid JSON (%.100w): mend it, or write one record on each line", e.Err)}
		} else if errors.Is(err, errTooLarge) {
			return &lineError{line(), errTooLarge}
		} else if err != nil {
			return unlessEOF(err)
		}
		switch begins := value.Kind(); {
		case value == nil:
		case begins == '"':
			err = emit(Record{Job: wire.Job{Input: bytes.Clone(value)}, Line: line()})
		default:
			err = emit(o.record(&inner, value, line()-bytes.Count(value, newline)))
		}
		if err != nil {
			return err
		}
	}
}

// record makes a job of a JSON object. Keys that are not a job's go into its meta.
func (o *Options) record(dec *jsontext.Decoder, data []byte, line int) Record {
	r := Record{Line: line}
	if len(data) > wire.MaxJobBytes {
		r.Err = errTooLarge
		return r
	}
	dec.Reset(bytes.NewBuffer(data))
	fields, err := fieldsOf(dec)
	if err == nil && len(bytes.TrimSpace(data[dec.InputOffset():])) > 0 {
		err = errors.New("more follows the record on its line")
	} else if e, ok := errors.AsType[*jsontext.SyntacticError](err); ok {
		err = fmt.Errorf("the record is not valid JSON: %.100w, at byte %d", e.Err, e.ByteOffset)
	}
	r.Err = cmp.Or(err, o.fill(&r.Job, fields))
	return r
}

func (o *Options) fill(job *wire.Job, fields []field) error {
	names := make([]string, len(fields))
	for i, f := range fields {
		names[i] = f.name
	}
	id, input, err := o.columns(names)
	var terms, others []field
	for i, f := range fields {
		switch {
		case i == id || i == input:
		case f.name == "meta":
			job.Meta = []byte(f.value)
		case f.name == "budget" || f.name == "deadline" || f.name == "task" && f.value.Kind() == '{':
			terms = append(terms, f)
		default:
			others = append(others, f)
		}
	}
	job.Meta = merge(job.Meta, others)
	if id >= 0 && job.ID.UnmarshalJSON(fields[id].value) != nil {
		err = cmp.Or(err, errors.New("id: want a string or a number"))
	}
	if err != nil {
		return err
	}
	if job.Input = []byte(fields[input].value); terms == nil {
		return nil
	}
	read, err := wire.DecodeJob(object(append(terms, field{"input", []byte("0")})))
	if err == nil {
		job.Budget, job.Deadline, job.Task = read.Budget, read.Deadline, read.Task
	}
	return err
}

// merge adds a record's other keys to its meta. A meta that cannot take them goes beside them.
func merge(meta []byte, others []field) []byte {
	switch {
	case len(others) == 0:
		return meta
	case meta == nil:
		return object(others)
	}
	own, err := fieldsOf(jsontext.NewDecoder(bytes.NewBuffer(meta)))
	if merged := jsontext.Value(object(slices.Concat(own, others))); err == nil && merged.IsValid() {
		return merged
	}
	return object(append(others, field{"meta", meta}))
}
