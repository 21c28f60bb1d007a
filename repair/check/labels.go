package check

import (
	"encoding/json"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/go-json-experiment/json/jsontext"

	"github.com/emend/emend/internal/jsonvalue"
	"github.com/emend/emend/repair"
	"github.com/emend/emend/repair/rescue"
)

// Labels is the output of a task whose replies are one of labels, in plain
// text. Aliases maps other words that a model may use to the labels they mean.
func Labels(labels []string, aliases map[string]string) (repair.Output, error) {
	if len(labels) == 0 {
		return nil, errors.New("labels: the list is empty")
	}
	o := &labelOutput{labels: map[string]bool{}, list: strings.Join(labels, ", ")}
	for _, label := range labels {
		switch {
		case label == "" || label != strings.TrimSpace(label):
			return nil, fmt.Errorf("labels: %q is empty or has white space at an end", label)
		case o.labels[label]:
			return nil, fmt.Errorf("labels: %q is listed twice", label)
		case strings.ContainsAny(label, ",\n"):
			o.list = fmt.Sprintf("%q", labels)
		}
		o.labels[label] = true
		o.names.Add(label, label)
	}
	for _, alias := range slices.Sorted(maps.Keys(aliases)) {
		if err := o.addAlias(alias, aliases[alias]); err != nil {
			return nil, fmt.Errorf("aliases: %q %w", alias, err)
		}
	}
	for _, label := range labels {
		// Models leave out a label's closing punctuation.
		if bare := strings.TrimRight(label, "?!."); bare != "" && !o.fits(bare) {
			o.aliases.Add(bare, label)
		}
	}
	return o, nil
}

type labelOutput struct {
	labels         map[string]bool
	names, aliases rescue.Names

	// list is the labels as the model is shown them.
	list string
}

func (o *labelOutput) addAlias(alias, label string) error {
	switch {
	case strings.TrimSpace(alias) == "":
		return errors.New("is empty")
	case !o.labels[label]:
		return fmt.Errorf("stands for %q, which is not a label", label)
	}
	if other, taken := o.names.Find(alias); taken && other != label {
		return fmt.Errorf("is a spelling of the label %q", other)
	}
	o.aliases.Add(alias, label)
	return nil
}

func (o *labelOutput) Prompt() string {
	return "Reply with exactly one of these labels and nothing else: " + o.list
}

func (o *labelOutput) Schema() json.RawMessage { return nil }

func (o *labelOutput) Read(reply string, mend bool) repair.Reading {
	text := strings.TrimSpace(reply)
	if o.labels[text] {
		return repair.Reading{Value: textValue(text)}
	}
	if !mend {
		return wrongText(text, o.expectation())
	}
	// Small models answer the prompt's <input> in kind, and often leave the tag
	// open. A label is whole without the end; a pattern's text might not be.
	if strings.HasPrefix(text, "<output>") && !strings.Contains(text, "</output>") {
		reply = text + "</output>"
	}
	text, fixes, err := rescue.Text(reply, o.fits)
	if err != nil {
		return unreadable(err)
	}
	label, fix, found := o.find(text)
	if !found {
		return wrongText(text, o.expectation())
	}
	if label != text {
		fixes = append(fixes, rescue.Fix{Kind: fix})
	}
	return repair.Reading{Value: textValue(label), Fixes: listFixes(fixes)}
}

func (o *labelOutput) find(text string) (label, fix string, ok bool) {
	if label, ok := o.names.Find(text); ok {
		return label, rescue.FixLabelCase, true
	}
	label, ok = o.aliases.Find(text)
	return label, rescue.FixLabelAlias, ok
}

func (o *labelOutput) fits(text string) bool {
	_, _, ok := o.find(text)
	return ok
}

// expectation does not repeat a long list, which the prompt has already.
func (o *labelOutput) expectation() string {
	if len(o.list) > 200 {
		return "exactly one of the listed labels"
	}
	return "exactly one of " + o.list
}

func textValue(text string) repair.Value {
	quoted, _ := jsontext.AppendQuote(nil, text) // fails only on invalid UTF-8, which is refused earlier
	return repair.Value{JSON: quoted, Data: text}
}

// wrongText is the reading of a plain-text reply that is not what was expected.
func wrongText(text, expected string) repair.Reading {
	return repair.Reading{Problems: []repair.Problem{{
		Message: fmt.Sprintf("expected %s, got %s", expected, jsonvalue.Brief(text)),
		Check:   repair.CheckSchema,
	}}}
}
