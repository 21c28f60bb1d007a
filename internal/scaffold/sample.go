package scaffold

import (
	"fmt"
	"slices"
	"strings"

	"github.com/emend/emend/consumer/wire"
	"github.com/emend/emend/internal/jsonvalue"
	"github.com/emend/emend/internal/schemawalk"
)

// sample returns jobs, as JSON Lines, that the task has an answer for.
func (p Plan) sample() ([]byte, error) {
	inputs, err := p.sampleInputs()
	if err != nil {
		return nil, err
	}
	var lines []byte
	for i, input := range inputs {
		lines = fmt.Appendf(lines, `{"id": "sample-%d", "input": %s}`+"\n", i+1, wire.Text(input))
	}
	return lines, nil
}

func (p Plan) sampleInputs() ([]string, error) {
	if p.SchemaFile == "" && p.Labels == nil {
		return []string{"Please send 3 desk lamps to our office. Thanks, Alex"}, nil
	}
	d, err := p.form()
	if err != nil {
		return nil, err
	}
	if d.Schema == nil {
		return []string{"A sample text, for which the right label is " + p.Labels[0] + "."}, nil
	}
	_, schema, err := jsonvalue.Parse(string(d.Schema))
	if err != nil {
		return nil, err
	}
	var s sampler
	s.describe(schemawalk.Root(schema), nil)
	return []string{strings.Join(s.lines, "\n")}, nil
}

// sampler writes a text that states a value for each part of a schema, one on a line.
type sampler struct {
	lines  []string
	visits int
}

// These keep the sample of a large or recursive schema short.
const (
	maxSampleDepth  = 3
	maxSampleVisits = 100
)

func (s *sampler) describe(p schemawalk.Place, path []string) {
	s.visits++
	if len(path) > maxSampleDepth || s.visits > maxSampleVisits {
		return
	}
	keys := p.Keys()
	for _, key := range keys {
		s.describe(p.Step(key), append(slices.Clip(path), key))
	}
	switch {
	case len(keys) > 0:
	case slices.Contains(p.Types(), "array"):
		s.describe(p.Step(schemawalk.Any), path)
	default:
		s.lines = append(s.lines, strings.TrimPrefix(strings.Join(path, " ")+": "+sampleValue(p), ": "))
	}
}

var (
	formatSamples = map[string]string{
		"date": "2026-03-04", "date-time": "2026-03-04T09:30:00Z", "time": "09:30:00Z",
		"email": "alex@example.com", "uri": "https://example.com",
	}
	typeSamples = map[string]string{"integer": "3", "number": "12.50", "boolean": "yes"}
)

// sampleValue prefers a value that the schema names to one of its format or type.
func sampleValue(p schemawalk.Place) string {
	all := slices.Concat(p.Values("const"), p.Values("examples"), p.Values("enum"), p.Values("minimum"))
	for _, named := range all {
		if list, ok := named.([]any); ok && len(list) > 0 {
			named = list[0]
		}
		if named != nil {
			return fmt.Sprint(named)
		}
	}
	for _, format := range p.Values("format") {
		if sample, ok := formatSamples[fmt.Sprint(format)]; ok {
			return sample
		}
	}
	for _, kind := range p.Types() {
		if sample, ok := typeSamples[kind]; ok {
			return sample
		}
	}
	return "Sample"
}
