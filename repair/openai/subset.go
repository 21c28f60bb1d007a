package openai

import (
	"slices"
	"strings"

	"github.com/go-json-experiment/json/jsontext"
)

// A subset is the part of JSON Schema that a provider takes.
type subset int

const (
	// structure is types, properties and choices. A grammar with bounds or
	// patterns would cut or bend a value until it looked valid.
	structure subset = iota

	// described is structure with the descriptions.
	described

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
	// shaping keywords can admit keys or items that the rest of a schema does
	// not name. Without them a provider would forbid part of the right answer.
	shaping = []string{
		"allOf", "if", "then", "else", "dependentSchemas", "dependencies", "patternProperties",
		"prefixItems", "$dynamicRef", "$recursiveRef", "nullable",
	}

	// silent keywords tell the model nothing.
	silent = []string{"$schema", "$id", "id", "$anchor", "$comment", "$vocabulary", "$defs", "definitions"}

	strictBounds = []string{
		"minimum", "maximum", "exclusiveMinimum", "exclusiveMaximum", "multipleOf", "minItems", "maxItems",
	}
	strictFormats = []string{"date-time", "time", "date", "duration", "email", "hostname", "ipv4", "ipv6", "uuid"}
)

// A rewriter makes one schema fit a subset.
type rewriter struct {
	subset
	root node

	// note moves each keyword that is dropped into the description.
	note bool

	// defs are the definitions in use, and known those of the root that are not yet.
	defs  node
	known map[string]jsontext.Value

	properties, enums int
	failed            bool
}

// of returns root within the subset, or false if that would rule out a right answer.
// With note, the model still sees every constraint.
func (s subset) of(root node, note bool) (jsontext.Value, bool) {
	if root == nil || s == strict && !root.is("object") {
		return nil, false
	}
	source := encode(root)
	if len(source) > maxSchema {
		return nil, false
	}
	r := rewriter{subset: s, root: root, note: note}
	out := r.schema(source, 0, 0)
	for i := 0; i < len(r.defs); i++ { //nolint:intrange // a definition may bring in more
		def := encode(r.schema(r.defs[i].value, 0, 0))
		r.defs[i].value = def
	}
	if len(r.defs) > 0 {
		out.set("$defs", r.defs)
	}
	tooMany := s == strict && (r.properties > maxProperties || r.enums > maxEnumValues)
	return encode(out), !r.failed && !tooMany
}

func (r *rewriter) require(ok bool) { r.failed = r.failed || !ok }

// schema rewrites one subschema, which lies within depth objects and nesting subschemas.
func (r *rewriter) schema(v jsontext.Value, depth, nesting int) node {
	in, out := parseNode(v), node{}
	r.require(in != nil || r.subset != strict && v.Kind() == 't')
	r.require(nesting <= maxNesting && !in.has(shaping...) && (!in.has("anyOf") || !in.has("oneOf")))
	r.require(!in.has("$ref", "anyOf", "oneOf") || !in.has("properties", "items", "required"))
	if r.failed {
		return out
	}
	var notes []string
	for _, m := range in {
		switch {
		case r.descend(&out, m, in, depth, nesting+1), slices.Contains(silent, m.name):
		case r.takes(m):
			out = append(out, m)
		case r.note:
			notes = append(notes, m.name+": "+string(m.value))
		}
	}
	if len(notes) > 0 {
		out.set("description", strings.TrimSpace(decode[string](out.get("description"))+" ("+strings.Join(notes, ", ")+")"))
	}
	r.require(in.has("properties") || !in.has("required"))
	if r.subset == strict {
		r.tighten(&out)
	}
	return out
}

// descend rewrites a keyword that holds subschemas, and reports whether m is one.
func (r *rewriter) descend(out *node, m member, in node, depth, nesting int) bool {
	switch m.name {
	case "properties":
		r.object(out, in, depth+1, nesting)
	case "required": // written with the properties
	case "additionalProperties", "unevaluatedProperties":
		if m.value.Kind() == 'f' {
			out.set("additionalProperties", false)
			break
		}
		r.require(r.subset != strict)
		out.set("additionalProperties", r.schema(m.value, depth, nesting))
	case "items":
		out.set("items", r.schema(m.value, depth, nesting))
	case "anyOf", "oneOf":
		var branches []node
		for _, branch := range decode[[]jsontext.Value](m.value) {
			branches = append(branches, r.schema(branch, depth, nesting))
		}
		out.set("anyOf", branches)
	case "$ref":
		out.set("$ref", r.reference(decode[string](m.value)))
	default:
		return false
	}
	return true
}

func (r *rewriter) takes(m member) bool {
	switch m.name {
	case "type", "enum", "const":
		return true
	case "description":
		return r.note
	case "format":
		return r.subset == strict && slices.Contains(strictFormats, decode[string](m.value))
	case "pattern":
		return r.subset == strict && !strings.Contains(string(m.value), "(?") // no lookaround
	}
	return r.subset == strict && slices.Contains(strictBounds, m.name) && m.value.Kind() == '0'
}

func (r *rewriter) object(out *node, in node, depth, nesting int) {
	properties := parseNode(in.get("properties"))
	optional := map[string]bool{}
	var names []string
	for _, p := range properties {
		optional[p.name], names = true, append(names, p.name)
	}
	required := decode[[]string](in.get("required"))
	for _, name := range required {
		_, described := optional[name]
		r.require(described)
		optional[name] = false
	}
	for i, p := range properties {
		value := r.schema(p.value, depth, nesting)
		if r.subset == strict && optional[p.name] {
			value = nullable(value)
		}
		properties[i].value = encode(value)
	}
	r.properties += len(properties)
	r.require(len(properties) > 0 || in.has("additionalProperties"))
	if r.subset == strict {
		r.require(depth <= maxDepth)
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
	r.require(ok && (!r.root.has("$defs") || !r.root.has("definitions")))
	if r.known == nil {
		r.known = map[string]jsontext.Value{}
		for _, def := range parseNode(r.root.get(section)) {
			r.known[def.name] = def.value
		}
	}
	def, found := r.known[name]
	if r.require(found); def != nil {
		r.defs, r.known[name] = append(r.defs, member{name, def}), nil
	}
	return "#/$defs/" + name
}

// tighten applies the rules of strict mode to one rewritten subschema.
func (r *rewriter) tighten(n *node) {
	values := decode[[]jsontext.Value](n.get("enum"))
	if r.enums += len(values); n.has("const") {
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
	switch types, branches := n.types(), decode[[]jsontext.Value](n.get("anyOf")); {
	case len(types) > 0 && !n.has("enum", "const"):
		if !slices.Contains(types, "null") {
			n.set("type", append(types, "null"))
		}
	case len(branches) > 0 && !n.has("enum", "const"):
		if !slices.ContainsFunc(branches, func(b jsontext.Value) bool { return parseNode(b).is("null") }) {
			n.set("anyOf", append(branches, encode(null)))
		}
	default:
		return node{{"anyOf", encode([]node{n, null})}}
	}
	return n
}
