// Package catalog has the list prices, context sizes and image support of the best-known hosted models.
//
// The figures are a cut of LiteLLM's model_prices_and_context_window.json, under the licence in
// LICENSE.litellm. The command in the folder refresh makes a new cut.
package catalog

import (
	_ "embed" // for the table
	"strings"
	"sync"

	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"

	"github.com/emend/emend/budget"
)

//go:embed models.json
var embedded []byte

// Table is the form of models.json.
type Table struct {
	// Source names what was cut, and Date is when, as YYYY-MM-DD.
	Source string `json:"source"`
	Date   string `json:"date"`

	// Models has a [Model] under each provider/name.
	Models map[string]jsontext.Value `json:"models"`
}

// Model is what is known of one model at one provider.
type Model struct {
	Price budget.Price `json:"price"`

	// Priority is how many times the list price the priority tier costs at most, or zero.
	Priority float64 `json:"priority,omitzero"`

	// Context is the most input tokens that the model takes, or zero.
	Context int64 `json:"context,omitzero"`

	// Vision says that the model takes images, and Flex that it has the flex tier.
	Vision bool `json:"vision,omitzero"`
	Flex   bool `json:"flex,omitzero"`
}

var table = sync.OnceValue(func() (t Table) {
	_ = json.Unmarshal(embedded, &t) // a test reads every entry
	return t
})

// Date is the day of the cut.
func Date() string { return table().Date }

// Find returns nil for a model that the table lacks. Only the exact name counts, since a like one can cost far more.
func Find(provider, name string) *Model {
	name = strings.TrimPrefix(name, "models/") // as Gemini lists them
	if tuned, ok := strings.CutPrefix(name, "ft:"); ok {
		base, _, _ := strings.Cut(tuned, ":") // the owner and an id follow
		name = "ft:" + base
	}
	var m Model
	if json.Unmarshal(table().Models[provider+"/"+name], &m) != nil {
		return nil
	}
	return &m
}
