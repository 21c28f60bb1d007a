package repair

import "encoding/json"

// Neighbor is a reviewed job whose input is like that of the job in hand.
type Neighbor struct {
	ID string `json:"id"`

	// Input is the reviewed job's [Input.Text]. It is empty unless the model is shown the neighbor.
	Input string `json:"input,omitzero"`

	// Value is what the reviewer approved, as compact JSON.
	Value json.RawMessage `json:"value"`

	// Similarity is from 0 to 1, which is the same input.
	Similarity float64 `json:"similarity"`

	// Shown says that the neighbor is an example in the job's requests.
	Shown bool `json:"shown,omitzero"`
}

// Examples returns the neighbors that the model is shown, the nearest first.
func (s *State) Examples() []Neighbor {
	var shown []Neighbor
	for _, n := range s.Neighbors {
		if n.Shown {
			shown = append(shown, n)
		}
	}
	return shown
}

func (s *State) exampleIDs() []string {
	var ids []string
	for _, n := range s.Examples() {
		ids = append(ids, n.ID)
	}
	return ids
}
