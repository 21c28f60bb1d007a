package task

import (
	"slices"

	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"

	"github.com/emend/emend/repair/check"
)

// Labels is written as a list of names, or as a map from each name to its description. Both keep their order.
type Labels []check.Label

// Names returns the labels without their descriptions.
func (l Labels) Names() []string {
	names := make([]string, len(l))
	for i, label := range l {
		names[i] = label.Name
	}
	return names
}

// UnmarshalJSONFrom reads either form.
func (l *Labels) UnmarshalJSONFrom(dec *jsontext.Decoder) error {
	*l = nil
	if dec.PeekKind() != '{' {
		var names []string
		err := json.UnmarshalDecode(dec, &names)
		for _, name := range names {
			*l = append(*l, check.Label{Name: name})
		}
		return err
	}
	if _, err := dec.ReadToken(); err != nil {
		return err
	}
	for {
		token, err := dec.ReadToken()
		if err != nil || token.Kind() == '}' {
			return err
		}
		label := check.Label{Name: token.String()}
		if err := json.UnmarshalDecode(dec, &label.Description); err != nil {
			return err
		}
		*l = append(*l, label)
	}
}

// MarshalJSON writes a list, unless some label has a description.
func (l Labels) MarshalJSON() ([]byte, error) {
	if !slices.ContainsFunc(l, func(label check.Label) bool { return label.Description != "" }) {
		return json.Marshal(l.Names())
	}
	out := []byte{'{'}
	for _, label := range l {
		out, _ = jsontext.AppendQuote(out, label.Name) // invalid UTF-8 is replaced
		out, _ = jsontext.AppendQuote(append(out, ':'), label.Description)
		out = append(out, ',')
	}
	out[len(out)-1] = '}'
	return out, nil
}
