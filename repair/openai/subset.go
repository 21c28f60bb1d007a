package openai

import (
	"cmp"
	"fmt"
	"slices"
	"strings"

	"github.com/go-json-experiment/json/jsontext"
)

// A subset is the part of JSON Schema that a provider gets: types, properties
// and choices. No subset has bounds, counts, patterns or formats, since a
// decoder that obeyed them would bend a wrong value until it looked valid.
type subset int

const (
	// loose leaves objects open and keys optional, as the schema has them.
	loose subset = iota

	// strict is OpenAI's: objects are closed and every key is required.
	strict
)

// OpenAI's limits, which also keep the rewriting cheap.
const (
	maxDepth      = 10
	maxNesting    = 4 * maxDepth // of subschemas of any kind
	maxProperties = 5000
	maxEnumValues = 1000
	maxSchema     = 256 << 10
)

var (
	// keptKeywords go to the provider as they are.
	keptKeywords = []string{"type", "enum", "const"}

	// wideningKeywords can admit keys or items that the rest of a schema does
	// not name. Without them a provider would forbid part of the right answer.
	wideningKeywords = []string{
		"allOf", "if", "then", "else", "dependentSchemas", "dependencies", "patternProperties",
		"prefixItems", "$dynamicRef", "$recursiveRef", "nullable",
	}

	// annotations constrain nothing, but tell the model something.
	annotations = []string{"title", "default", "examples", "deprecated", "readOnly", "writeOnly"}

	// silentKeywords tell the model nothing.
	silentKeywords = []string{"$schema", "$id", "id", "$anchor", "$comment", "$vocabulary", "$defs", "definitions"}
)

// A shape is a schema within a subset.
type shape struct {
	schema jsontext.Value

	// constraints are what the subset leaves out.
	constraints []constraint
}

// A constraint is what a schema asks of one field beyond its shape, such as "minimum 0, maximum 9".
type constraint struct{ field, rules string }

// listConstraints words each set of rules once, after all the fields that have it.
func listConstraints(constraints []constraint) string {
	var distinct []string
	fields := map[string][]string{}
	for _, c := range constraints {
		if fields[c.rules] == nil {
			distinct = append(distinct, c.rules)
		}
		fields[c.rules] = append(fields[c.rules], c.field)
	}
	clauses := make([]string, len(distinct))
	for i, rules := range distinct {
		clauses[i] = strings.Join(fields[rules], ", ") + ": " + rules
	}
	return strings.Join(clauses, "; ")
}

// A rewriter makes one schema fit a subset.
type rewriter struct {
	subset    subset
	root      node
	described bool

	// used are the definitions that have been referred to, and unused the root's others.
	used   node
	unused map[string]jsontext.Value

	constraints       []constraint
	properties, enums int
	failed            bool
}

// A place is where a subschema lies.
type place struct {
	// field names it to the model, as in lines[].quantity.
	field string

	// depth counts the objects around it, and nesting the subschemas.
	depth, nesting int
}

func (p place) under(suffix string) place {
	return place{field: strings.TrimPrefix(p.field+suffix, "."), depth: p.depth, nesting: p.nesting + 1}
}

// of returns root within the subset, or false if that would rule out a right
// answer. A described shape keeps descriptions, for a model that is shown it.
func (s subset) of(root node, described bool) (shape, bool) {
	if root == nil || s == strict && !root.is("object") {
		return shape{}, false
	}
	source := root.json()
	if len(source) > maxSchema {
		return shape{}, false
	}
	r := rewriter{subset: s, root: root, described: described}
	out := r.schema(source, place{})
	for i := 0; i < len(r.used); i++ { //nolint:intrange // a definition may bring in more
		rewritten := r.schema(r.used[i].value, place{field: r.used[i].name})
		r.used[i].value = encode(rewritten)
	}
	if len(r.used) > 0 {
		out.set("$defs", r.used)
	}
	if s == strict {
		r.require(r.properties <= maxProperties && r.enums <= maxEnumValues)
	}
	return shape{schema: encode(out), constraints: r.constraints}, !r.failed
}

func (r *rewriter) require(ok bool) { r.failed = r.failed || !ok }

// expressible reports whether a subschema's own keywords can be left out or kept without narrowing it.
func expressible(n node) bool {
	twoChoices := n.has("anyOf") && n.has("oneOf")
	extendsAnother := n.has("$ref", "anyOf", "oneOf") && n.has("properties", "items", "required")
	requiresUnnamed := n.has("required") && !n.has("properties")
	return !n.has(wideningKeywords...) && !twoChoices && !extendsAnother && !requiresUnnamed
}

// schema rewrites one subschema.
func (r *rewriter) schema(v jsontext.Value, at place) node {
	in := parseNode(v)
	out := node{}
	isAnything := v.Kind() == 't'
	r.require(in != nil || isAnything && r.subset == loose)
	r.require(at.nesting <= maxNesting && expressible(in))
	if r.failed {
		return out
	}
	var notes, rules []string
	for _, m := range in {
		switch m.name {
		case "properties":
			r.object(&out, in, at)
		case "required": // written with the properties
		case "additionalProperties", "unevaluatedProperties":
			out.set("additionalProperties", r.otherKeys(m.value, at))
		case "items":
			out.set("items", r.schema(m.value, at.under("[]")))
		case "anyOf", "oneOf":
			out.set("anyOf", r.branches(m.value, at))
		case "$ref":
			out.set("$ref", r.reference(decode[string](m.value)))
		case "description":
			if r.described {
				out = append(out, m)
			}
		default:
			switch {
			case slices.Contains(keptKeywords, m.name):
				out = append(out, m)
			case slices.Contains(annotations, m.name):
				notes = append(notes, m.name+": "+string(m.value))
			case !slices.Contains(silentKeywords, m.name):
				rules = append(rules, m.name+" "+string(m.value))
			}
		}
	}
	if len(rules) > 0 {
		r.constraints = append(r.constraints, constraint{cmp.Or(at.field, "the whole"), strings.Join(rules, ", ")})
	}
	if r.described && len(notes) > 0 {
		description := decode[string](out.get("description")) + " (" + strings.Join(notes, ", ") + ")"
		out.set("description", strings.TrimSpace(description))
	}
	if r.subset == strict {
		r.tighten(&out)
	}
	return out
}

// otherKeys rewrites what a schema says of the keys that it does not name.
func (r *rewriter) otherKeys(v jsontext.Value, at place) any {
	if v.Kind() == 'f' {
		return false
	}
	r.require(r.subset == loose)
	return r.schema(v, at.under(".*"))
}

func (r *rewriter) branches(list jsontext.Value, at place) []node {
	var out []node
	for i, branch := range decode[[]jsontext.Value](list) {
		out = append(out, r.schema(branch, at.under(fmt.Sprintf("(choice %d)", i+1))))
	}
	return out
}

// object writes the properties and the required keys of in to out.
func (r *rewriter) object(out *node, in node, at place) {
	at.depth++
	properties := parseNode(in.get("properties"))
	required := decode[[]string](in.get("required"))
	undescribed := map[string]bool{}
	for _, name := range required {
		undescribed[name] = true
	}
	var names []string
	for i, p := range properties {
		value := r.schema(p.value, at.under("."+p.name))
		if isRequired := undescribed[p.name]; r.subset == strict && !isRequired {
			value = nullable(value)
		}
		delete(undescribed, p.name)
		properties[i].value = encode(value)
		names = append(names, p.name)
	}
	r.properties += len(properties)
	r.require(len(undescribed) == 0)
	r.require(len(properties) > 0 || in.has("additionalProperties"))
	if r.subset == strict {
		r.require(at.depth <= maxDepth)
		required = names
	}
	out.set("properties", properties)
	out.set("required", required)
}

// reference returns ref as it is sent, and brings in the definition that it names.
func (r *rewriter) reference(ref string) string {
	if ref == "#" {
		return ref
	}
	section, name, ok := definition(ref)
	twoSections := r.root.has("$defs") && r.root.has("definitions")
	r.require(ok && !twoSections)
	if r.unused == nil {
		r.unused = map[string]jsontext.Value{}
		for _, def := range parseNode(r.root.get(section)) {
			r.unused[def.name] = def.value
		}
	}
	def, defined := r.unused[name]
	r.require(defined)
	if def != nil {
		r.used = append(r.used, member{name, def})
		r.unused[name] = nil
	}
	return "#/$defs/" + name
}

// tighten applies the rules of strict mode to one rewritten subschema.
func (r *rewriter) tighten(n *node) {
	values := decode[[]jsontext.Value](n.get("enum"))
	r.enums += len(values)
	if n.has("const") {
		values = append(values, n.get("const"))
	}
	notText := func(v jsontext.Value) bool { return v.Kind() != '"' }
	switch {
	case n.has("type"):
	case n.has("properties"):
		n.set("type", "object")
	case len(values) > 0 && !slices.ContainsFunc(values, notText):
		n.set("type", "string")
	}
	if i := n.index("$ref"); i >= 0 && len(*n) > 1 { // a reference may have no siblings
		r.require(!n.has("anyOf"))
		(*n)[i] = member{"anyOf", encode([]node{{(*n)[i]}})}
	}
	if i := n.index("type"); i >= 0 && n.has("anyOf") {
		*n = slices.Delete(*n, i, i+1)
	}
	r.require(n.has("type", "anyOf", "$ref"))
	r.require(!slices.Contains(n.types(), "array") || n.has("items"))
	if slices.Contains(n.types(), "object") {
		r.require(n.has("properties"))
		n.set("additionalProperties", false)
	}
}

// nullable lets the model write null where it would have left the key out.
func nullable(n node) node {
	null := node{{"type", jsontext.Value(`"null"`)}}
	isNull := func(branch jsontext.Value) bool { return parseNode(branch).is("null") }
	types := n.types()
	branches := decode[[]jsontext.Value](n.get("anyOf"))
	switch {
	case n.has("enum", "const") || len(types)+len(branches) == 0:
		return node{{"anyOf", encode([]node{n, null})}}
	case len(types) > 0 && !slices.Contains(types, "null"):
		n.set("type", append(types, "null"))
	case len(types) == 0 && !slices.ContainsFunc(branches, isNull):
		n.set("anyOf", append(branches, encode(null)))
	}
	return n
}
