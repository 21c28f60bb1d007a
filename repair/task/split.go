package task

import (
	"errors"

	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"

	"github.com/emend/emend/repair"
)

// minSplitTokens leaves a part room for its overlap and a few lines of its own.
const minSplitTokens = 100

// Split is the key split: "auto", which is the zero value, "never" or {"tokens": N}.
type Split repair.Split

type splitTokens struct {
	Tokens int64 `json:"tokens"`
}

var errSplit = errors.New("want auto, never, or a size of 100 tokens or more, such as {tokens: 8000}")

// UnmarshalJSONFrom reads any of the three forms.
func (s *Split) UnmarshalJSONFrom(dec *jsontext.Decoder) error {
	if dec.PeekKind() == jsontext.KindBeginObject {
		var size splitTokens
		if err := json.UnmarshalDecode(dec, &size); err != nil {
			return err
		}
		if size.Tokens < minSplitTokens {
			return errSplit
		}
		*s = Split{Tokens: size.Tokens}
		return nil
	}
	var word string
	if json.UnmarshalDecode(dec, &word) != nil || word != "auto" && word != "never" {
		return errSplit
	}
	*s = Split{Never: word == "never"}
	return nil
}

// MarshalJSONTo writes the form that the key was given in.
func (s Split) MarshalJSONTo(enc *jsontext.Encoder) error {
	switch {
	case s.Never:
		return json.MarshalEncode(enc, "never")
	case s.Tokens > 0:
		return json.MarshalEncode(enc, splitTokens{s.Tokens})
	}
	return json.MarshalEncode(enc, "auto")
}
