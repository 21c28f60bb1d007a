package schema

import (
	"cmp"
	"math"
	"net/url"
	"regexp"
	"strings"

	"github.com/santhosh-tekuri/jsonschema/v5"

	"github.com/emend/emend/internal/jsonvalue"
	"github.com/emend/emend/repair/check/internal/ecma"
)

// A node is a subschema, ready to run.
type node struct {
	kinds kinds // zero allows all
	rules []rule

	// never marks the schema false.
	never bool

	// tracks says that a rule needs to know which members the others evaluated.
	tracks bool

	// anchors is shared by all the nodes of one resource.
	anchors *anchors

	// want and source serve to word problems.
	want   string
	source *jsonschema.Schema
}

// A rule is one keyword, or a few that work together. It notes in seen, unless
// that is nil, which members of v it has evaluated.
type rule func(r *run, v any, seen evaluated) bool

func (n *node) add(r rule) { n.rules = append(n.rules, r) }

// A builder turns the library's graph into nodes.
type builder struct {
	doc       *document // nil for a meta-schema
	address   string    // of doc, which its $id may have changed
	nodes     map[*jsonschema.Schema]*node
	resources map[string]*anchors
	err       error
}

func build(c *jsonschema.Compiler, address string, doc *document) (*node, error) {
	compiled, err := c.Compile(address)
	if err != nil {
		return nil, err
	}
	b := builder{
		doc:       doc,
		address:   addressOf(compiled),
		nodes:     map[*jsonschema.Schema]*node{},
		resources: map[string]*anchors{},
	}
	root := b.node(compiled)
	if doc != nil && doc.dialect.version == 2020 {
		b.addDynamicAnchors(c)
	}
	return root, b.err
}

// addDynamicAnchors builds the subschemas that only a $dynamicRef can reach.
func (b *builder) addDynamicAnchors(c *jsonschema.Compiler) {
	for _, p := range b.doc.parts {
		if !p.has("$dynamicAnchor") {
			continue
		}
		tokens := strings.Split(p.pointer, "/")
		for i, token := range tokens {
			tokens[i] = url.PathEscape(token)
		}
		s, err := c.Compile(rootURL + "#" + strings.Join(tokens, "/"))
		b.err = cmp.Or(b.err, err)
		if err == nil {
			b.node(s)
		}
	}
}

// node returns nil for nil, an absent keyword.
func (b *builder) node(s *jsonschema.Schema) *node {
	if n := b.nodes[s]; n != nil || s == nil {
		return n
	}
	n := &node{kinds: kindsNamed(s.Types), never: s.Always != nil && !*s.Always, want: describe(s), source: s}
	b.nodes[s] = n
	b.placeInResource(n, s)
	addValueRules(n, s)
	addNumberRules(n, s)
	b.addStringRules(n, s)
	b.addObjectRules(n, s)
	b.addArrayRules(n, s)
	b.addReferenceRules(n, s)
	b.addLogicRules(n, s)
	b.addDecimalRules(n, s)
	b.addUnevaluatedRules(n, s) // last, as they depend on all the others
	return n
}

func (b *builder) list(schemas []*jsonschema.Schema) []*node {
	nodes := make([]*node, len(schemas))
	for i, s := range schemas {
		nodes[i] = b.node(s)
	}
	return nodes
}

// either reads a field that the library types as nil, a boolean or a schema.
func (b *builder) either(field any) *node {
	switch field := field.(type) {
	case bool:
		return &node{never: !field}
	case *jsonschema.Schema:
		return b.node(field)
	}
	return nil
}

func (b *builder) pattern(re *regexp.Regexp) *ecma.Regexp {
	compiled, err := b.doc.pattern(re)
	b.err = cmp.Or(b.err, err)
	return compiled
}

// partOf finds s in the document. It is not there if it belongs to a meta-schema.
func (b *builder) partOf(s *jsonschema.Schema) (part, bool) {
	address, fragment, _ := strings.Cut(s.Location, "#")
	if b.doc == nil || address != b.address {
		return part{}, false
	}
	pointer, _ := url.PathUnescape(fragment)
	i, found := b.doc.search(pointer)
	if !found {
		return part{}, false
	}
	return b.doc.parts[i], true
}

// quote shows the start of s as it was written.
func (b *builder) quote(s *jsonschema.Schema) string {
	p, ok := b.partOf(s)
	if !ok {
		return "its schema"
	}
	written, _ := jsonvalue.At(b.doc.written(), p.pointer)
	return jsonvalue.Brief(written)
}

// resourceOf names the schema resource that holds s.
func (b *builder) resourceOf(s *jsonschema.Schema) string {
	if p, ok := b.partOf(s); ok {
		return p.resource
	}
	return addressOf(s)
}

func addressOf(s *jsonschema.Schema) string {
	address, _, _ := strings.Cut(s.Location, "#")
	return address
}

// refersByPointer reports whether the $dynamicRef of s names no anchor, which makes it a plain $ref.
func (b *builder) refersByPointer(s *jsonschema.Schema) bool {
	p, ok := b.partOf(s)
	ref, _ := p.keywords["$dynamicRef"].(string)
	return ok && !strings.HasSuffix(ref, "#"+s.DynamicRef.DynamicAnchor)
}

// span reads a pair of count limits, in which -1 is none and any other negative number has overflowed.
func span(least, most int) (int, int) {
	if least < -1 {
		least = math.MaxInt
	}
	if most < 0 {
		most = math.MaxInt
	}
	return max(least, 0), most
}
