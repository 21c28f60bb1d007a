// Package confidence tells values that are likely right from those that are likely wrong.
//
// [Score] ranks a value by the model's own probabilities, by the agreement of
// other readings, and by that of reviewed jobs. A score is no probability:
// calibration finds what a threshold on it is worth.
package confidence

import (
	"cmp"
	"encoding/json"
	"math"
	"slices"

	"github.com/go-json-experiment/json/jsontext"

	"github.com/emend/emend/internal/jsonvalue"
)

const (
	// A neighbor that comes with no weight has sameInputWeight, times its similarity to the power nearness.
	// So far ones count for little beside the model, whose weight is 1.
	sameInputWeight = 100
	nearness        = 3

	// repairedFactor lowers the score of a field that an earlier reply had wrong.
	repairedFactor = 0.95

	// telling is the fewest letters and digits that are unlikely to be in an input by chance.
	telling = 6
)

// Signals is what is known of a value. Values are in the form of [jsonvalue.Parse].
type Signals struct {
	Likelihood Likelihood

	// Readings counts the readings that are compared, the value's own among them, or is zero.
	// Others has those that were made and could be read. The rest disagree.
	Readings int
	Others   []any

	// Neighbors are the reviewed jobs that are most like this one, whose input is Input.
	Neighbors []Neighbor
	Input     string

	// IsChoice reports whether the field at a pointer has one of a fixed set of values. Nil says that none has.
	IsChoice func(pointer string) bool

	// Repaired has the pointers at which an earlier reply had a problem.
	Repaired []string
}

// Neighbor is the approved value of a job whose input has a similarity from 0 to 1.
type Neighbor struct {
	Value      any
	Similarity float64

	// Weight is its say, where the model's is 1. Zero leaves it to Similarity.
	Weight float64
}

func (n Neighbor) weight() float64 {
	return cmp.Or(n.Weight, sameInputWeight*math.Pow(n.Similarity, nearness))
}

// Score returns the confidence in a value, and in each of its parts by JSON Pointer, from 0 to 1 in four decimals.
// An object or a list is no surer than any of its parts, and a field with no signal scores zero.
func Score(value any, signals Signals) (whole float64, parts map[string]float64) {
	s := &scorer{Signals: signals, parts: map[string]float64{}}
	root := part{value: value, others: signals.Others}
	for _, n := range signals.Neighbors {
		root.reviewed = append(root.reviewed, n.Value)
	}
	whole = s.score(root)
	delete(s.parts, "")
	return whole, s.parts
}

func round(score float64) float64 { return math.Round(score*1e4) / 1e4 }

type scorer struct {
	Signals
	parts map[string]float64

	// input is the skeleton of Input, once it is needed.
	input *skeleton
}

// A part is a place in the value, with what each other reading and each neighbor has there.
type part struct {
	pointer          string
	value            any
	others, reviewed []any
}

func (s *scorer) score(p part) float64 {
	score, known := s.modelSignal(p)
	if isField(p.value) {
		score = s.withNeighbors(p, score, known)
		if s.wasRepaired(p.pointer) {
			score *= repairedFactor
		}
	} else if !known {
		score = 1 // its parts decide
	}
	if list, _ := p.value.([]any); len(list) > 0 && s.isChoice(p.pointer) { // its items cannot show that one is missing
		score = s.withNeighbors(p, score, true)
	}
	for key, member := range members(p.value) {
		score = min(score, s.score(s.member(p, key, member)))
	}
	s.parts[p.pointer] = round(score)
	return round(score)
}

// modelSignal is the model's probability, or else the share of the readings that agree.
func (s *scorer) modelSignal(p part) (score float64, known bool) {
	if likelihood, ok := s.Likelihood[p.pointer]; ok {
		return likelihood, true
	}
	if s.Readings < 2 {
		return 0, false
	}
	agree := 1
	for _, other := range p.others {
		if sameShape(p.value, other) {
			agree++
		}
	}
	return float64(agree) / float64(s.Readings), true
}

// withNeighbors is the geometric mean of the model's signal and the weighed share of the neighbors that agree.
func (s *scorer) withNeighbors(p part, model float64, known bool) float64 {
	agree := model
	all := 1.0
	for i, reviewed := range p.reviewed {
		if !s.bearsOn(p, reviewed) {
			continue
		}
		weight := s.Neighbors[i].weight()
		all += weight
		if agrees(p.value, reviewed) {
			agree += weight
		}
	}
	if !known {
		return agree / all
	}
	return math.Sqrt(model * agree / all)
}

// bearsOn reports whether a neighbor's value says anything of this job's. Another invoice's total does not;
// its category does, and so does its vendor's name if this input has it too.
func (s *scorer) bearsOn(p part, reviewed any) bool {
	if s.isChoice(p.pointer) {
		return true
	}
	var letters string
	switch v := reviewed.(type) {
	case string:
		letters = newSkeleton(v).letters
	case json.Number:
		letters = newSkeleton(string(v)).letters
	}
	if len(letters) < telling {
		return false
	}
	if s.input == nil {
		s.input = new(newSkeleton(s.Input))
	}
	return s.input.findWords(letters, 0, len(s.input.letters)) >= 0
}

func (s *scorer) isChoice(pointer string) bool { return s.IsChoice != nil && s.IsChoice(pointer) }

func (s *scorer) wasRepaired(pointer string) bool {
	return slices.ContainsFunc(s.Repaired, func(wrong string) bool {
		return jsontext.Pointer(wrong).Contains(jsontext.Pointer(pointer))
	})
}

// member steps into a part. In a list of choices, such as labels, an item is looked for at any index.
func (s *scorer) member(p part, key string, value any) part {
	m := part{pointer: jsonvalue.Child(p.pointer, key), value: value}
	counterpart := func(container any) any {
		if list, ok := container.([]any); ok && s.isChoice(m.pointer) && hasItem(list, value) {
			return value
		}
		return jsonvalue.Part(container, jsonvalue.Child("", key))
	}
	for _, other := range p.others {
		m.others = append(m.others, counterpart(other))
	}
	for _, reviewed := range p.reviewed {
		m.reviewed = append(m.reviewed, counterpart(reviewed))
	}
	return m
}
