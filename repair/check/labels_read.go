package check

import (
	"encoding/json"
	"fmt"
	"slices"
	"strconv"
	"strings"

	"github.com/emend/emend/internal/jsonvalue"
	"github.com/emend/emend/repair"
	"github.com/emend/emend/repair/rescue"
)

// oneLabel asks for {"label": "a"}. A server may ignore that, so the label alone is as good.
type oneLabel struct{ *labelSet }

func (o oneLabel) ReplyKey() string             { return "label" }
func (o oneLabel) ReplySchema() json.RawMessage { return o.enum }
func (o oneLabel) Schema() json.RawMessage      { return nil }
func (o oneLabel) BriefPrompt() string          { return `Reply with only JSON: {"label": …}` }

func (o oneLabel) Prompt() string {
	return o.BriefPrompt() + "\nUse exactly one of these labels:" + listLabels(o.labels)
}

func (o oneLabel) Read(reply string, mend bool) repair.Reading {
	if text := strings.TrimSpace(reply); o.has(text) {
		return repair.Reading{Value: textValue(text)}
	}
	_, data, _ := jsonvalue.Parse(reply)
	if text, ok := soleMember(data, o.ReplyKey()).(string); ok {
		return o.readLabel(text, mend)
	}
	plain := o.readLabel(reply, mend)
	if !mend || len(plain.Problems) == 0 {
		return plain
	}
	mended, _ := rescue.JSON(reply, nil)
	if text, ok := soleMember(mended.Data, o.ReplyKey()).(string); ok {
		return after(mended.Fixes, o.readLabel(text, mend))
	}
	return plain
}

// readLabel reads a text that should be one label.
func (s *labelSet) readLabel(reply string, mend bool) repair.Reading {
	text := strings.TrimSpace(reply)
	if s.has(text) {
		return repair.Reading{Value: textValue(text)}
	}
	if !mend {
		return wrongText(text, s.expected)
	}
	// Small models often leave this tag open. A label is whole without the end; a pattern's text might not be.
	if strings.HasPrefix(text, "<output>") && !strings.Contains(text, "</output>") {
		reply = text + "</output>"
	}
	text, fixes, err := rescue.Text(reply, s.fits)
	if err != nil {
		return unreadable(err)
	}
	label, fix, found := s.find(text)
	if !found {
		return wrongText(text, s.expected)
	}
	if label != text {
		fixes = append(fixes, rescue.Fix{Kind: fix})
	}
	return repair.Reading{Value: textValue(label), Fixes: listFixes(fixes)}
}

// soleMember returns what an object has under key, and nil if it says anything else. A provider's strict mode
// has the model write every key, so the key for abstaining may be there, but empty.
func soleMember(data any, key string) any {
	object, _ := data.(map[string]any)
	for name, value := range object {
		isEmpty := value == nil || value == ""
		if name != key && (name != repair.AbstainKey || !isEmpty) {
			return nil
		}
	}
	return object[key]
}

// after adds to a reading the fixes that came before it.
func after(fixes []rescue.Fix, r repair.Reading) repair.Reading {
	r.Fixes = append(listFixes(fixes), r.Fixes...)
	return r
}

// manyLabels asks for {"labels": ["a", "b"]}. The list alone is as good, and so is one label alone.
type manyLabels struct{ *labelSet }

func (o manyLabels) ReplyKey() string { return "labels" }

func (o manyLabels) ReplySchema() json.RawMessage {
	return fmt.Appendf(nil, `{"type":"array","items":%s}`, o.enum)
}

func (o manyLabels) Schema() json.RawMessage {
	return fmt.Appendf(nil, `{"type":"array","uniqueItems":true,"items":%s}`, o.enum)
}

func (o manyLabels) BriefPrompt() string { return `Reply with only JSON: {"labels": […]}` }

func (o manyLabels) Prompt() string {
	return o.BriefPrompt() + "\nList each of these labels that applies, and no other:" + listLabels(o.labels)
}

var anyList = rescue.NewGuide(json.RawMessage(`{"type":"array"}`))

func (o manyLabels) Read(reply string, mend bool) repair.Reading {
	text := strings.TrimSpace(reply)
	if o.has(text) {
		return o.readItems([]any{text}, mend)
	}
	_, data, _ := jsonvalue.Parse(reply)
	if items, ok := o.itemsOf(data); ok {
		return o.readItems(items, mend)
	}
	wrong := wrongText(text, "a JSON list of labels")
	if !mend {
		return wrong
	}
	for _, guide := range []*rescue.Guide{nil, anyList} {
		mended, _ := rescue.JSON(reply, guide)
		if items, ok := o.itemsOf(mended.Data); ok {
			return after(mended.Fixes, o.readItems(items, mend))
		}
	}
	isList := func(text string) bool { return o.split(text) != nil }
	text, fixes, err := rescue.Text(reply, isList)
	switch {
	case err != nil:
		return unreadable(err)
	case !isList(text):
		return wrong
	}
	if len(fixes) == 0 {
		fixes = []rescue.Fix{{Kind: rescue.FixDecoration}}
	}
	return after(fixes, o.readItems(o.split(text), mend))
}

func (o manyLabels) itemsOf(data any) ([]any, bool) {
	if member := soleMember(data, o.ReplyKey()); member != nil {
		data = member
	}
	items, ok := data.([]any)
	return items, ok
}

// split divides plain text at commas and line ends. It returns nil unless each part is a label.
func (o manyLabels) split(text string) []any {
	if o.fits(text) {
		return []any{text}
	}
	var items []any
	for part := range strings.FieldsFuncSeq(text, func(r rune) bool { return r == ',' || r == '\n' }) {
		part = strings.TrimPrefix(strings.TrimSpace(part), "- ")
		if !o.fits(part) {
			return nil
		}
		items = append(items, part)
	}
	return items
}

// readItems puts labels in order. If some item is no label, the list stays as it came, so that the paths hold.
func (o manyLabels) readItems(items []any, mend bool) repair.Reading {
	var list repair.Reading
	names := make([]string, len(items))
	for i, item := range items {
		text, isText := item.(string)
		if !isText {
			text = jsonvalue.Brief(item)
		}
		one := wrongText(text, o.expected)
		if isText {
			one = o.readLabel(text, mend)
		}
		names[i] = text
		if label, ok := one.Value.Data.(string); ok {
			names[i] = label
		}
		for _, problem := range one.Problems {
			problem.Path = "/" + strconv.Itoa(i)
			list.Problems = append(list.Problems, problem)
		}
		for _, fix := range one.Fixes {
			if !slices.Contains(list.Fixes, fix) {
				list.Fixes = append(list.Fixes, fix)
			}
		}
	}
	if len(list.Problems) == 0 {
		names = o.inOrder(names)
	}
	list.Value = listValue(names)
	return list
}

func listValue(texts []string) repair.Value {
	quoted := make([]string, len(texts))
	data := make([]any, len(texts))
	for i, text := range texts {
		quoted[i] = string(textValue(text).JSON)
		data[i] = text
	}
	return repair.Value{JSON: json.RawMessage("[" + strings.Join(quoted, ",") + "]"), Data: data}
}
