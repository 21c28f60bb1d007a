package confidence

import (
	"encoding/json"
	"math"
	"sort"
	"strings"
	"unicode/utf8"

	"github.com/go-json-experiment/json/jsontext"

	"github.com/emend/emend/internal/jsonvalue"
	"github.com/emend/emend/repair/rescue"
)

// Token is a piece of a reply, with the natural logarithm of the probability that the model gave it.
type Token struct {
	Text    string
	LogProb float64

	// RunnerUp is the likeliest other token in its place, or is empty if that is not known.
	RunnerUp        string
	RunnerUpLogProb float64
}

// Doubts is what is kept of a reply's tokens: those that the model was not sure of.
type Doubts struct {
	Tokens []Doubt `json:"tokens,omitempty"`
}

// Doubt is a token, by its bytes in the reply.
type Doubt struct {
	Start   int     `json:"start"`
	End     int     `json:"end"`
	LogProb float32 `json:"logprob"`

	RunnerUp        string  `json:"runner_up,omitzero"`
	RunnerUpLogProb float32 `json:"runner_up_logprob,omitzero"`
}

const (
	// sureLogProb is that of a token which changes no score.
	sureLogProb = -1e-5

	// impossible is a log probability that makes any score zero, and can still be summed with precision.
	impossible = -100
)

// NewDoubts places tokens in their reply. They may have more around it, such as reasoning.
// It returns nil unless they spell the whole reply.
func NewDoubts(reply string, tokens []Token) *Doubts {
	if len(tokens) == 0 {
		return nil
	}
	var spelt strings.Builder
	for _, t := range tokens {
		spelt.WriteString(t.Text)
	}
	trimmed := strings.TrimSpace(reply)
	found := strings.LastIndex(spelt.String(), trimmed)
	if found < 0 {
		return nil
	}
	doubts := new(Doubts)
	start := strings.Index(reply, trimmed) - found
	for _, t := range tokens {
		end := start + len(t.Text)
		if t.LogProb > -sureLogProb || math.IsNaN(t.LogProb) {
			return nil // it is no log probability
		}
		if t.LogProb < sureLogProb && end > 0 && start < len(reply) {
			doubts.Tokens = append(doubts.Tokens, newDoubt(t, start))
		}
		start = end
	}
	return doubts
}

// newDoubt leaves out a runner-up that is too unlikely to matter, or could not be stored, such as half of a character.
func newDoubt(t Token, start int) Doubt {
	d := Doubt{Start: start, End: start + len(t.Text), LogProb: float32(max(t.LogProb, impossible))}
	isProbable := round(math.Exp(t.RunnerUpLogProb)) >= MinRunnerUp && t.RunnerUpLogProb <= 0
	if isProbable && utf8.ValidString(t.RunnerUp) {
		d.RunnerUp = t.RunnerUp
		d.RunnerUpLogProb = float32(t.RunnerUpLogProb)
	}
	return d
}

// Likelihood is the probability that the model gave each part of a value, by JSON Pointer. For a list with
// items it is that of its end. A part that is absent has no known probability.
type Likelihood map[string]float64

// Of returns the likelihood of a value that was read from the reply, with or without rescue. Doubts may be nil.
func (d *Doubts) Of(value json.RawMessage, reply string) Likelihood {
	if d == nil {
		return nil
	}
	answer, err := rescue.Answer(reply)
	offset := strings.LastIndex(reply, answer)
	if err != nil || offset < 0 {
		return nil
	}
	sums := make([]float64, len(d.Tokens)+1)
	for i, t := range d.Tokens {
		sums[i+1] = sums[i] + float64(t.LogProb)
	}
	likelihood := Likelihood{}
	for pointer, s := range locate(jsontext.Value(value), answer) {
		start := offset + max(s.start, 0)
		end := offset + min(s.end, len(answer))
		first := sort.Search(len(d.Tokens), func(i int) bool { return d.Tokens[i].End > start })
		after := sort.Search(len(d.Tokens), func(i int) bool { return d.Tokens[i].Start >= end })
		likelihood[pointer] = round(math.Exp(sums[max(after, first)] - sums[first]))
	}
	return likelihood
}

// OfPatch is [Doubts.Of] for a reply that is an object of values by JSON Pointer.
func (d *Doubts) OfPatch(reply string) Likelihood {
	patch, err := rescue.JSON(reply, nil)
	if err != nil {
		return nil
	}
	likelihood := Likelihood{}
	for pointer, p := range d.Of(patch.JSON, reply) {
		if tokens := jsonvalue.Tokens(pointer); len(tokens) > 0 {
			inside := strings.TrimPrefix(pointer, jsonvalue.Child("", tokens[0]))
			likelihood[tokens[0]+inside] = p
		}
	}
	return likelihood
}

// Repaired returns the likelihood of the value that a repair made of before, given that of the repair's own text.
// A part that has not changed keeps its doubt, since a model is sure of whatever it copies.
func (l Likelihood) Repaired(before, after any, repair Likelihood) Likelihood {
	merged := Likelihood{}
	for pointer, p := range l {
		was, _ := jsonvalue.At(before, pointer)
		if is, ok := jsonvalue.At(after, pointer); ok && sameShape(was, is) {
			merged[pointer] = p
		}
	}
	for pointer, p := range repair {
		if earlier, ok := merged[pointer]; !ok || p < earlier {
			merged[pointer] = p
		}
	}
	return merged
}

// Covers reports whether every field of a value has a probability.
func (l Likelihood) Covers(value any) bool { return l.coversAt("", value) }

func (l Likelihood) coversAt(pointer string, value any) bool {
	if isField(value) {
		_, ok := l[pointer]
		return ok
	}
	for key, member := range members(value) {
		if !l.coversAt(jsonvalue.Child(pointer, key), member) {
			return false
		}
	}
	return true
}
