package schema

import (
	"encoding/json"
	"fmt"
	"time"

	"github.com/santhosh-tekuri/jsonschema/v5"

	"github.com/emend/emend/internal/jsonvalue"
)

// Limits on a schema. Nesting and numbers are limited by [jsonvalue.Parse].
const (
	maxBytes        = 1 << 20
	maxSourceBytes  = 8 * maxBytes // with white space
	maxParts        = 10_000       // objects and booleans, each of which may be a subschema
	shallow         = 40           // the depth from which values count extra
	maxAddressBytes = 4 << 10      // of a place or an id, which the library copies to all below it
	maxPatterns     = 1000
	maxPatternBytes = 128 << 10
	maxCompileTime  = 10 * time.Second
)

// Limits on judging one value. A step is about one keyword applied to one value.
const (
	baseSteps      = 5_000_000
	stepsPerValue  = 100
	bytesPerStep   = 16
	maxNested      = 10_000 // subschemas within one another
	maxPatternTime = 2 * time.Second
	maxProblems    = 100
)

var (
	errTooLarge = fmt.Errorf("the schema is larger than %d MiB", maxBytes>>20)
	errTooSlow  = fmt.Errorf("it takes more than %v to compile", maxCompileTime)
)

// countParts counts what may be a subschema wherever it stands, since a
// reference can point anywhere. Deep values count extra, as the library spends
// the square of its depth on each.
func countParts(v any, depth, addressBytes int) (int, error) {
	if addressBytes > maxAddressBytes {
		return 0, fmt.Errorf("a path or id in the schema is longer than %d bytes", maxAddressBytes)
	}
	parts := depth * depth / (shallow * shallow)
	var err error
	add := func(child any, nameBytes int) {
		n, childErr := countParts(child, depth+1, addressBytes+nameBytes+1)
		parts += n
		if childErr != nil {
			err = childErr
		}
	}
	switch v := v.(type) {
	case bool:
		parts++
	case []any:
		for _, item := range v {
			add(item, 1)
		}
	case map[string]any:
		parts++
		id, _ := v["$id"].(string)
		oldID, _ := v["id"].(string)
		for key, member := range v {
			add(member, len(key)+len(id)+len(oldID))
		}
	}
	return parts, err
}

// compileDeadline is an extension that stops the library, which some webs of
// references keep busy far beyond their size.
type compileDeadline time.Time

func (d compileDeadline) passed() bool { return time.Now().After(time.Time(d)) }

// Compile is called after each subschema.
func (d compileDeadline) Compile(jsonschema.CompilerContext, map[string]any) (jsonschema.ExtSchema, error) {
	if d.passed() {
		return nil, errTooSlow
	}
	return nil, nil
}

// meta is applied before each part that a reference brings in.
func (d compileDeadline) meta() *jsonschema.Schema {
	return &jsonschema.Schema{MaxProperties: -1, Extensions: map[string]jsonschema.ExtSchema{"deadline": d}}
}

// Validate is called by meta.
func (d compileDeadline) Validate(ctx jsonschema.ValidationContext, _ any) error {
	if d.passed() {
		return ctx.Error("", "%v", errTooSlow)
	}
	return nil
}

// weigh returns the size of v in values, a long text counting as several. It
// refuses what [jsonvalue.Parse] would not have made, so the rules need not.
func weigh(v any, depth int) (int, error) {
	size := 1
	var err error
	add := func(child any) {
		if depth == jsonvalue.MaxDepth {
			err = jsonvalue.ErrDepth
		}
		if err == nil {
			var n int
			n, err = weigh(child, depth+1)
			size += n
		}
	}
	switch v := v.(type) {
	case nil, bool:
	case string:
		size += len(v) / bytesPerStep
	case json.Number:
		err = checkNumber(string(v))
	case []any:
		for _, item := range v {
			add(item)
		}
	case map[string]any:
		for key, member := range v {
			size += len(key) / bytesPerStep
			add(member)
		}
	default:
		err = fmt.Errorf("a Go %T is not a decoded JSON value", v)
	}
	return size, err
}

func checkNumber(text string) error {
	if err := jsonvalue.CheckNumber(text); err != nil {
		return err
	}
	if text == "" || text[0] != '-' && !isDigit(text[0]) || !isDigit(text[len(text)-1]) || !json.Valid([]byte(text)) {
		return fmt.Errorf("%q is not a number", text)
	}
	return nil
}

func isDigit(c byte) bool { return '0' <= c && c <= '9' }
