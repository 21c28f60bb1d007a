package openai

import (
	"maps"
	"strings"

	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"

	"github.com/emend/emend/repair"
)

// planKey is all that decides the part of a request that a task's jobs share.
type planKey struct {
	format     *repair.Format
	system     string
	dialect    *dialect
	off        feature
	capIgnored bool
}

// A plan is the shared part of a task's requests, worked out and encoded once.
type plan struct {
	planKey
	uses feature

	// prompt is the system message as it is sent.
	prompt string

	// head is the body up to and including the system message.
	head []byte
}

type object = map[string]any

func (m *Model) bestMode(d *dialect) Mode {
	if m.cfg.Mode == Auto {
		return d.mode
	}
	return m.cfg.Mode
}

func (m *Model) plan(key planKey) *plan {
	if p, ok := m.plans.Get(key); ok {
		return p
	}
	p := &plan{planKey: key, uses: m.capFields(key) | (temperature|systemRole)&^key.off, prompt: key.system}
	fields := object{"model": m.cfg.Model}
	maps.Copy(fields, key.dialect.body)
	if key.format != nil {
		maps.Copy(fields, p.structure(m.bestMode(key.dialect)))
	}
	maps.Copy(fields, m.cfg.ExtraBody)

	// New has encoded the extra fields, and structure has parsed the schema.
	p.head, _ = json.Marshal(fields, json.Deterministic(true), jsontext.AllowInvalidUTF8(true))
	p.head = append(p.head[:len(p.head)-1], `,"messages":[`...)
	if p.prompt == "" {
		p.uses &^= systemRole
	}
	if p.uses&systemRole != 0 {
		p.head = appendMessage(p.head, repair.Message{Role: repair.System, Text: p.prompt})
	}
	m.plans.Add(key, p)
	return p
}

// capFields picks the fields for the output cap. An unknown server gets
// max_tokens, which servers honour or refuse but are not known to ignore.
func (m *Model) capFields(key planKey) feature {
	want := key.dialect.cap
	switch {
	case key.capIgnored || want&key.off != 0:
		want = eitherCap
	case key.dialect == generic && openAIReasoners.MatchString(m.cfg.Model) && key.off&maxCompletionTokens == 0:
		want = maxCompletionTokens
	}
	return want &^ key.off
}

// structure settles on the best mode that the provider and the schema allow, and returns its fields.
func (p *plan) structure(mode Mode) object {
	root := parseNode(jsontext.Value(p.format.Schema))
	switch {
	case mode == Schema && p.off&schemaMode == 0:
		if fields := p.schemaFields(root); fields != nil {
			p.uses |= schemaMode
			return fields
		}
	case mode == Tool && p.off&toolMode == 0 && root.is("object"):
		p.uses |= toolMode
		p.prompt = p.unshown()
		return object{
			"tools":       []object{{"type": "function", "function": object{"name": p.format.Name, "parameters": root}}},
			"tool_choice": object{"type": "function", "function": object{"name": p.format.Name}},
		}
	}
	wantsObject := p.format.Schema == nil || root.describesObject()
	if mode == None || p.off&objectMode != 0 || !wantsObject || p.dialect == anthropic {
		return nil
	}
	p.uses |= objectMode
	if !strings.Contains(strings.ToLower(p.prompt), "json") {
		p.prompt += "\nReply in JSON." // providers refuse the mode without the word
	}
	return object{"response_format": object{"type": "json_object"}}
}

func (p *plan) schemaFields(root node) object {
	d := p.dialect
	schema, ok := d.subset.of(root, d.shows)
	if !ok {
		return nil
	}
	prompt := p.prompt
	if d.shows {
		prompt = p.unshown()
	}
	// The budget covers the messages and the schema once more, and a third of a
	// rewritten schema's bytes is above its tokens: the additions are keywords.
	if growth := len(schema) - len(p.format.Schema); !d.steers && growth/3 > len(p.prompt)-len(prompt)+int(d.framing)/2 {
		return nil
	}
	p.prompt = prompt
	spec := object{"name": p.format.Name, "schema": schema}
	if d.subset == strict {
		spec["strict"] = true
	}
	fields := object{"response_format": object{"type": "json_schema", "json_schema": spec}}
	maps.Copy(fields, d.schemaBody)
	return fields
}

// unshown is the system message without the schema.
func (p *plan) unshown() string {
	return strings.TrimSpace(strings.TrimSuffix(p.system, p.format.Shown))
}
