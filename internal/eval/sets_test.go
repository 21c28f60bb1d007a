package eval

import "testing"

func TestSetsCompareInAnyOrder(t *testing.T) {
	const form = `schema: {$defs: {topic: {enum: [a, b, c]}}, properties: {
		topics: {anyOf: [{items: {$ref: "#/$defs/topic"}}, {type: "null"}]},
		unique: {uniqueItems: true},
		steps: {items: {type: string}},
		podium: {uniqueItems: true, prefixItems: [{}, {}]},
		rows: {items: {properties: {tags: {uniqueItems: true}}}}}}`
	for _, tt := range []struct {
		name, truth, value string
		wrong              int
	}{
		{"labels", `{"topics":["a","b","c"]}`, `{"topics":["c","a","b"]}`, 0},
		{"one other label", `{"topics":["a","b"]}`, `{"topics":["c","a"]}`, 1},
		{"a missing label", `{"topics":["a","b"]}`, `{"topics":["b"]}`, 2},
		{"an extra label", `{"topics":["a"]}`, `{"topics":["b","a"]}`, 1},
		{"a label twice", `{"topics":["a","b"]}`, `{"topics":["a","a"]}`, 1},
		{"labels that repeat are a sequence", `{"topics":["a","a","b"]}`, `{"topics":["b","a","a"]}`, 2},
		{"unique items", `{"unique":["X",1]}`, `{"unique":[1.0,"x"]}`, 0},
		{"objects labelled in part", `{"unique":[{"k":1},{"k":1,"n":2}]}`, `{"unique":[{"k":1,"n":2},{"k":1,"n":3}]}`, 0},
		{"a set in a list", `{"rows":[{"tags":[1,2]}]}`, `{"rows":[{"tags":[2,1]}]}`, 0},
		{"a plain list", `{"steps":["x","y"]}`, `{"steps":["y","x"]}`, 2},
		{"a tuple", `{"podium":[1,2]}`, `{"podium":[2,1]}`, 2},
	} {
		t.Run(tt.name, func(t *testing.T) {
			s, err := scorerFor(t, form, Options{}, tt.truth)
			if err != nil {
				t.Fatal(err)
			}
			wrong := 0
			for _, miss := range scoreOf(t, s, tt.value).Misses {
				wrong += len(miss.Wrong)
			}
			if wrong != tt.wrong {
				t.Errorf("%d parts are wrong, want %d", wrong, tt.wrong)
			}
		})
	}
}
