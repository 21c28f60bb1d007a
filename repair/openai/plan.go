package openai

import (
	"encoding/json"
	"maps"
	"slices"
	"strings"
	"sync/atomic"
	"time"

	"github.com/go-json-experiment/json/jsontext"
	goopenai "github.com/sashabaranov/go-openai"

	"github.com/emend/emend/budget"
	"github.com/emend/emend/repair"
)

// planKey is all that decides the part of a request that a task's jobs share.
type planKey struct {
	format     *repair.Format
	system     string
	dialect    *dialect
	cache      *cacheStyle
	off        feature
	capIgnored bool
}

// A plan is the shared part of a task's requests, worked out once.
type plan struct {
	planKey
	uses feature

	// prompt is the system message as it is sent.
	prompt string

	// shared is the request without its messages, cap and temperature.
	shared chat

	// schemaBytes is the size of a schema that is billed beside the messages.
	schemaBytes int

	// lastCall is when a request last used the plan. It is kept only where cache writes are charged.
	lastCall atomic.Pointer[time.Time]
}

type object = map[string]any

func (m *Model) plan(key planKey) *plan {
	if p, ok := m.plans.Get(key); ok {
		return p
	}
	p := &plan{planKey: key, prompt: key.system}
	p.shared.Model = m.cfg.Model
	p.uses = m.capFields(key) | temperature&^key.off
	if key.format != nil {
		p.chooseMode(key.dialect.modesFor(key.format, m.cfg.Mode))
	}
	if p.prompt != "" {
		p.uses |= systemRole &^ key.off
	}

	p.shared.header = p.cacheHeader()
	fields := merged(key.dialect.body, p.cacheFields())
	if p.uses&schemaMode != 0 {
		fields = merged(fields, key.dialect.schemaBody)
	}
	if key.off&logProbs == 0 && p.uses&toolMode == 0 { // the arguments of a tool have none
		p.uses |= logProbs
		fields = merged(fields, logProbFields)
	}
	if m.cfg.Tier == budget.Flex {
		p.uses |= flexTier
		p.shared.ServiceTier = goopenai.ServiceTierFlex
	}
	fields = merged(fields, m.cfg.ExtraBody)
	for _, name := range slices.Sorted(maps.Keys(fields)) {
		p.shared.fields.set(name, fields[name])
	}
	m.plans.Add(key, p)
	return p
}

// merged lays over on base. Objects are merged key by key, and lists are joined.
func merged(base, over object) object {
	out := object{}
	maps.Copy(out, base)
	for name, value := range over {
		switch under := out[name].(type) {
		case object:
			if upper := decode[object](encode(value)); upper != nil {
				value = merged(under, upper)
			}
		case []any:
			value = joined(under, decode[[]any](encode(value)))
		}
		out[name] = value
	}
	return out
}

// joined is over, and the items of base whose id it does not have.
func joined(base, over []any) []any {
	id := func(item any) string { return string(parseNode(encode(item)).get("id")) }
	for _, item := range base {
		if !slices.ContainsFunc(over, func(other any) bool { return id(other) == id(item) }) {
			over = append(over, item)
		}
	}
	return over
}

// capFields picks the fields for the output cap. An unknown server gets
// max_tokens, which servers honour or refuse but are not known to ignore.
func (m *Model) capFields(key planKey) feature {
	want := key.dialect.cap
	switch {
	case key.capIgnored || want&key.off != 0:
		want = eitherCap
	case key.dialect == generic && m.traits.refusesMaxTokens && key.off&maxCompletionTokens == 0:
		want = maxCompletionTokens
	}
	return want &^ key.off
}

// chooseMode uses the first of modes that the provider and the schema allow, if any.
func (p *plan) chooseMode(modes []Mode) {
	root := parseNode(jsontext.Value(p.format.Schema))
	for _, mode := range modes {
		switch {
		case mode == Schema && p.off&schemaMode == 0:
			p.trySchema(root)
		case mode == Tool && p.off&toolMode == 0:
			p.tryTool(root)
		case mode == Object && p.off&objectMode == 0:
			p.tryObject(root)
		}
		if p.uses&anyMode != 0 {
			return
		}
	}
}

func (p *plan) trySchema(root node) {
	d := p.dialect
	shape, ok := d.subset.of(root, d.showsSchema)
	if !ok {
		return
	}
	prompt := p.prompt
	if d.showsSchema {
		prompt = p.promptBeside(shape)
	}
	if !d.schemaIsFree {
		if !p.withinReserve(shape, prompt) {
			return
		}
		p.schemaBytes = len(shape.schema)
	}
	p.uses |= schemaMode
	p.prompt = prompt
	p.shared.ResponseFormat = &goopenai.ChatCompletionResponseFormat{
		Type: goopenai.ChatCompletionResponseFormatTypeJSONSchema,
		JSONSchema: &goopenai.ChatCompletionResponseFormatJSONSchema{
			Name:   p.format.Name,
			Schema: json.RawMessage(shape.schema),
			Strict: d.subset == strict,
		},
	}
}

// tryTool sends no bounds either, since servers decode a forced call by a grammar too.
func (p *plan) tryTool(root node) {
	shape, ok := loose.of(root, true)
	if !ok || !root.is("object") {
		return
	}
	p.uses |= toolMode
	p.prompt = p.promptBeside(shape)
	p.schemaBytes = len(shape.schema)
	p.shared.Tools = []goopenai.Tool{{
		Type:     goopenai.ToolTypeFunction,
		Function: &goopenai.FunctionDefinition{Name: p.format.Name, Parameters: json.RawMessage(shape.schema)},
	}}
	p.shared.ToolChoice = goopenai.ToolChoice{
		Type:     goopenai.ToolTypeFunction,
		Function: goopenai.ToolFunction{Name: p.format.Name},
	}
}

func (p *plan) tryObject(root node) {
	if p.format.Schema != nil && !root.describesObject() {
		return
	}
	p.uses |= objectMode
	if !strings.Contains(strings.ToLower(p.prompt), "json") {
		p.prompt += "\nReply in JSON." // providers refuse the mode without the word
	}
	p.shared.ResponseFormat = &goopenai.ChatCompletionResponseFormat{
		Type: goopenai.ChatCompletionResponseFormatTypeJSONObject,
	}
}

// promptBeside is the system message for a provider that shows the model the
// shape itself, and enforces it. So that it is not paid for twice, the schema in
// the message gives way to the constraints that the shape lacks, if they are
// shorter. A long list of labels gives way too.
func (p *plan) promptBeside(s shape) string {
	if p.format.Labels != "" {
		return strings.Replace(p.system, p.format.Labels, " see the attached schema", 1)
	}
	told := repair.SchemaPrompt(p.format.Schema)
	instead := "Reply in JSON."
	if !strings.Contains(p.system, told) { // an output with words of its own, which stay
		told = string(p.format.Schema)
		instead = "the one attached."
	}
	if len(s.constraints) > 0 {
		instead += " Constraints: " + listConstraints(s.constraints)
	}
	at := strings.LastIndex(p.system, told)
	if at < 0 || len(instead) >= len(told) {
		return p.system
	}
	return p.system[:at] + instead + p.system[at+len(told):]
}

// withinReserve reports whether what a job reserves, the messages and the
// schema once more, covers a shape that has grown in rewriting. The additions
// are keywords, which have more than three bytes to a token.
func (p *plan) withinReserve(s shape, prompt string) bool {
	addedTokens := (len(s.schema) - len(p.format.Schema)) / 3
	spare := len(p.system) - len(prompt) + int(p.dialect.framing/2+p.format.Growth())
	return addedTokens <= spare
}
