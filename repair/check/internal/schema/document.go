package schema

import (
	"crypto/sha256"
	"fmt"
	"maps"
	"reflect"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"sync"
	"time"

	"github.com/emend/emend/internal/jsonvalue"
	"github.com/emend/emend/repair/check/internal/ecma"
)

// A document is a schema, rewritten into a form that the library accepts.
type document struct {
	tree     any
	written  func() any // the tree as it was given
	declared *dialect   // what the schema says that it is
	dialect  *dialect   // what it is compiled as
	deadline compileDeadline
	parts    []part
	roots    []string // the pointers of the top, and of the parts that only a reference reaches

	// Pydantic writes no $schema, and titles everywhere.
	namesDraft, hasTitles bool

	// patterns is keyed by the text that stands for each in tree.
	patterns     map[string]*ecma.Regexp
	patternBytes int
}

// A part is a subschema that is an object.
type part struct {
	pointer  string
	resource string // the pointer of the nearest part, at or above this one, that has an id
	keywords map[string]any
}

func prepare(compact []byte, tree any) (*document, error) {
	parts, err := countParts(tree, 0, 0)
	if err != nil {
		return nil, err
	}
	if parts > maxParts {
		return nil, fmt.Errorf("the schema has more than %d objects and booleans "+
			"(values %d or more levels deep count extra)", maxParts, shallow)
	}
	d := &document{tree: tree, declared: draft2020, patterns: map[string]*ecma.Regexp{}}
	d.deadline = compileDeadline(time.Now().Add(maxCompileTime))
	d.written = sync.OnceValue(func() any {
		_, again, _ := jsonvalue.Parse(string(compact)) // it parsed before
		return again
	})
	root, _ := tree.(map[string]any)
	if name, ok := root["$schema"]; ok {
		d.declared, err = dialectOf(name)
		if err != nil {
			return nil, err
		}
		d.namesDraft = true
		delete(root, "$schema")
	}
	d.findParts()
	d.chooseDialect()
	d.dropUnusedIDs()
	d.hasTitles = d.uses("title")
	for _, p := range d.parts {
		dropRepeatedChoices(p)
		if d.dialect.version > 4 {
			modernize(p.keywords, "exclusiveMinimum", "minimum")
			modernize(p.keywords, "exclusiveMaximum", "maximum")
		}
		if err := d.maskPatterns(p); err != nil {
			return nil, err
		}
	}
	return d, nil
}

// chooseDialect prefers 2019-09 to 2020-12 where both mean the same. It reads a
// list under items as a tuple, and the library compiles it in linear time.
func (d *document) chooseDialect() {
	d.dialect = d.declared
	if d.declared == draft2020 && !d.uses(changedIn2020...) {
		d.dialect = draft2019
	}
}

// dropUnusedIDs forgives repeated ids, which schema generators write, where nothing can refer to one.
func (d *document) dropUnusedIDs() {
	if d.uses("$ref", "$dynamicRef", "$recursiveRef") {
		return
	}
	for _, p := range d.parts {
		maps.DeleteFunc(p.keywords, func(name string, value any) bool {
			_, isString := value.(string)
			return isString && (name == "id" || name == "$id")
		})
	}
}

// dropRepeatedChoices forgives an enum that lists a value twice, which the meta-schemas up to draft 7 refuse.
func dropRepeatedChoices(p part) {
	choices, ok := p.keywords["enum"].([]any)
	if !ok {
		return
	}
	seen := valueSet{}
	p.keywords["enum"] = slices.DeleteFunc(choices, func(choice any) bool {
		_, isRepeat := seen.add(new(run), choice, 0)
		return isRepeat
	})
}

func (d *document) uses(anyOf ...string) bool {
	return slices.ContainsFunc(d.parts, func(p part) bool { return slices.ContainsFunc(anyOf, p.has) })
}

func (p part) has(keyword string) bool {
	_, ok := p.keywords[keyword]
	return ok
}

// findParts follows references as well as keywords, to reach places such as #/components/schemas.
func (d *document) findParts() {
	seen := map[uintptr]bool{}
	var visit func(v any, pointer, resource string)
	visit = func(v any, pointer, resource string) {
		object, ok := v.(map[string]any)
		if !ok || seen[reflect.ValueOf(v).Pointer()] {
			return
		}
		seen[reflect.ValueOf(v).Pointer()] = true
		if id, _ := object["$id"].(string); id != "" && id[0] != '#' {
			resource = pointer
		}
		d.parts = append(d.parts, part{pointer, resource, object})
		for name, value := range object {
			eachSubschema(pointer, name, value, func(sub any, at string) { visit(sub, at, resource) })
		}
	}
	visit(d.tree, "", "")
	d.roots = []string{""}
	for i := 0; i < len(d.parts); i++ { //nolint:intrange // the list grows
		p := d.parts[i]
		pointer, ok := jsonvalue.ResolveRef(d.tree, p.pointer)
		if !ok {
			continue
		}
		target, _ := jsonvalue.At(d.tree, pointer)
		known := len(d.parts)
		visit(target, pointer, p.resource)
		if len(d.parts) > known {
			d.roots = append(d.roots, pointer)
		}
	}
	slices.SortFunc(d.parts, func(a, b part) int { return strings.Compare(a.pointer, b.pointer) })
}

// search returns where the part at pointer is, or would be, in d.parts.
func (d *document) search(pointer string) (int, bool) {
	return slices.BinarySearchFunc(d.parts, pointer, func(p part, pointer string) int {
		return strings.Compare(p.pointer, pointer)
	})
}

func eachSubschema(pointer, name string, value any, visit func(sub any, pointer string)) {
	switch keywords[name].holds {
	case holdsNone:
	case holdsOne:
		visit(value, pointer+"/"+name)
		list, _ := value.([]any)
		for i, sub := range list {
			visit(sub, pointer+"/"+name+"/"+strconv.Itoa(i))
		}
	case holdsNamed:
		named, _ := value.(map[string]any)
		for key, sub := range named {
			visit(sub, jsonvalue.Child(pointer+"/"+name, key))
		}
	}
}

// modernize turns draft 4's boolean exclusive bound into the later number.
func modernize(object map[string]any, exclusive, bound string) {
	if limit, ok := object[bound]; ok && object[exclusive] == true {
		object[exclusive] = limit
		delete(object, bound)
	} else if object[exclusive] == false {
		delete(object, exclusive)
	}
}

// maskPatterns hides patterns from the library, which refuses what RE2 lacks.
func (d *document) maskPatterns(p part) error {
	if expr, ok := p.keywords["pattern"].(string); ok {
		mask, err := d.addPattern(expr)
		if err != nil {
			return invalid(p.pointer+"/pattern", err.Error())
		}
		p.keywords["pattern"] = mask
	}
	named, _ := p.keywords["patternProperties"].(map[string]any)
	for _, expr := range slices.Sorted(maps.Keys(named)) {
		mask, err := d.addPattern(expr)
		if err != nil {
			return invalid(jsonvalue.Child(p.pointer+"/patternProperties", expr), err.Error())
		}
		if !libraryAccepts(d.patterns[mask]) { // otherwise the key stays, as a reference may lead through it
			named[mask] = named[expr]
			delete(named, expr)
		}
	}
	return nil
}

func libraryAccepts(re *ecma.Regexp) bool {
	if !re.Linear() {
		return false
	}
	_, err := regexp.Compile(re.String())
	return err == nil
}

func (d *document) addPattern(expr string) (mask string, err error) {
	mask = fmt.Sprintf("%.12x", sha256.Sum256([]byte(expr)))
	if d.patterns[mask] != nil {
		return mask, nil
	}
	d.patternBytes += len(expr)
	if d.patternBytes > maxPatternBytes || len(d.patterns) == maxPatterns {
		return "", fmt.Errorf("more than %d different patterns, or %d KiB of them", maxPatterns, maxPatternBytes>>10)
	}
	if d.deadline.passed() {
		return "", errTooSlow
	}
	d.patterns[mask], err = ecma.Compile(expr)
	return mask, err
}

// pattern returns the expression that the library knows as re. The document is
// nil for a meta-schema.
func (d *document) pattern(re *regexp.Regexp) (*ecma.Regexp, error) {
	if d == nil {
		return ecma.Compile(re.String())
	}
	if masked := d.patterns[re.String()]; masked != nil {
		return masked, nil
	}
	mask, err := d.addPattern(re.String())
	return d.patterns[mask], err
}
