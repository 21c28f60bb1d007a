package schema

import (
	"encoding/json"
	"fmt"
	"hash/maphash"
	"math"
	"slices"
	"strings"

	"github.com/santhosh-tekuri/jsonschema/v5"

	"github.com/emend/emend/internal/jsonvalue"
)

// kinds is a set of JSON Schema's types.
type kinds uint8

const (
	kindObject kinds = 1 << iota
	kindArray
	kindString
	kindNumber
	kindInteger
	kindBoolean
	kindNull

	numeric = kindNumber | kindInteger
)

var (
	kindNames   = []string{"object", "array", "string", "number", "integer", "boolean", "null"}
	kindPhrases = []string{"an object", "an array", "a string", "a number", "an integer", "a boolean", "null"}
)

func kindsNamed[T any](names []T) (k kinds) {
	for _, name := range names {
		text, _ := any(name).(string)
		if i := slices.Index(kindNames, text); i >= 0 {
			k |= 1 << i
		}
	}
	return k
}

func (k kinds) String() string {
	var phrases []string
	for i, phrase := range kindPhrases {
		if k&(1<<i) != 0 {
			phrases = append(phrases, phrase)
		}
	}
	return strings.Join(phrases, " or ")
}

func (r *run) isOneOf(k kinds, v any) bool {
	switch v := v.(type) {
	case map[string]any:
		return k&kindObject != 0
	case []any:
		return k&kindArray != 0
	case string:
		return k&kindString != 0
	case json.Number:
		return k&kindNumber != 0 || k&kindInteger != 0 && (!strings.ContainsAny(string(v), ".eE") || r.exact(v).IsInt())
	case bool:
		return k&kindBoolean != 0
	}
	return k&kindNull != 0
}

func addValueRules(n *node, s *jsonschema.Schema) {
	for _, values := range [][]any{s.Constant, s.Enum} {
		if values == nil {
			continue
		}
		want := describeValues(values)
		blame := blameValue
		set := valueSet{}
		if len(values) == 1 {
			blame = blameTag
		}
		for _, v := range values {
			set.add(new(run), v, 0)
		}
		n.add(func(r *run, v any, _ evaluated) bool {
			_, found := set.find(r.hash(v), v)
			return found || r.expected(blame, want, v)
		})
	}
}

func describeValues(values []any) string {
	switch len(values) {
	case 0:
		return "no value"
	case 1:
		return jsonvalue.Brief(values[0])
	}
	return "one of " + listValues(values)
}

// maxHops is how far a description looks into a schema.
const maxHops = 8

// resolved follows references that stand alone.
func resolved(s *jsonschema.Schema) *jsonschema.Schema {
	for hops := 0; s != nil && s.Ref != nil && s.Types == nil && hops < maxHops; hops++ {
		s = s.Ref
	}
	return s
}

// describe says in a few words what s accepts, or nothing if that takes more.
func describe(s *jsonschema.Schema) string {
	s = resolved(s)
	switch {
	case s.Constant != nil:
		return describeValues(s.Constant)
	case s.Enum != nil:
		return describeValues(s.Enum)
	case s.Types != nil:
		return kindsNamed(s.Types).String()
	}
	var branches []string
	for i, branch := range s.AnyOf {
		branch = resolved(branch)
		if branch.Types == nil || i == maxHops {
			return ""
		}
		branches = append(branches, branch.Types...)
	}
	return kindsNamed(branches).String()
}

// A valueSet finds equal values by hash, so that enum and uniqueItems take linear time.
type valueSet map[uint64][]entry

type entry struct {
	value any
	index int
}

func (s valueSet) find(hash uint64, v any) (index int, found bool) {
	for _, e := range s[hash] {
		if jsonvalue.Equal(e.value, v) {
			return e.index, true
		}
	}
	return 0, false
}

// add keeps v unless the set has its equal, whose index it then returns.
func (s valueSet) add(r *run, v any, index int) (first int, found bool) {
	hash := r.hash(v)
	first, found = s.find(hash, v)
	if !found {
		s[hash] = append(s[hash], entry{v, index})
	}
	return first, found
}

var seed = maphash.MakeSeed()

// hash is the same for values that are [jsonvalue.Equal].
func (r *run) hash(v any) uint64 {
	r.steps--
	mix := func(a, b uint64) uint64 { return maphash.Comparable(seed, [2]uint64{a, b}) }
	switch v := v.(type) {
	case string:
		r.steps -= len(v) / bytesPerStep
		return maphash.String(seed, v)
	case json.Number:
		text := string(v)
		if strings.ContainsAny(text, ".eE") || text == "-0" {
			text = r.exact(v).RatString()
		}
		return mix(uint64(kindNumber), maphash.String(seed, text))
	case []any:
		sum := uint64(kindArray)
		for _, item := range v {
			sum = mix(sum, r.hash(item))
		}
		return sum
	case map[string]any:
		sum := uint64(kindObject)
		for key, member := range v {
			sum += mix(r.hash(key), r.hash(member))
		}
		return sum
	}
	return maphash.Comparable(seed, v)
}

// addCountRule limits the size of values of type T.
func addCountRule[T any](n *node, least, most int, thing string, size func(*run, T) int) {
	least, most = span(least, most)
	if least == 0 && most == math.MaxInt {
		return
	}
	n.add(func(r *run, v any, _ evaluated) bool {
		typed, ok := v.(T)
		if !ok {
			return true
		}
		got := size(r, typed)
		if valid := least <= got && got <= most; valid || !r.explaining {
			return valid
		}
		want := describeCount(got, least, most, thing)
		return r.report(fault{at: r.at, want: want, got: v, text: fmt.Sprintf(" (%s)", count(got, thing))})
	})
}

// describeCount words the limit that got breaks.
func describeCount(got, least, most int, thing string) string {
	switch {
	case least == most:
		return "exactly " + count(least, thing)
	case got < least:
		return "at least " + count(least, thing)
	}
	return "at most " + count(most, thing)
}
