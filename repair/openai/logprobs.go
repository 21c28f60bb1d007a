package openai

import (
	"slices"
	"strings"

	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"

	"github.com/emend/emend/repair"
	"github.com/emend/emend/repair/confidence"
)

// logProbFields ask for the probability of each token and of its runner-up, where llama.cpp would add twenty.
// They bypass go-openai's own fields, which it refuses by the model's name.
var logProbFields = object{"logprobs": true, "top_logprobs": 2}

// floorLogProb is what providers send in place of minus infinity.
const floorLogProb = -9999

// A scoredToken is an entry of a choice's log probabilities.
type scoredToken struct {
	Token string `json:"token"`

	// Bytes is exact where a token is only a part of a character.
	Bytes   []uint16      `json:"bytes"`
	LogProb *float64      `json:"logprob"`
	Top     []scoredToken `json:"top_logprobs"`
}

func (t scoredToken) text() string {
	if len(t.Bytes) == 0 {
		return t.Token
	}
	text := make([]byte, len(t.Bytes))
	for i, b := range t.Bytes {
		text[i] = byte(b)
	}
	return string(text)
}

// token must have a probability. Providers list the tokens in its place from the likeliest down.
func (t scoredToken) token() confidence.Token {
	token := confidence.Token{Text: t.text(), LogProb: *t.LogProb}
	for _, other := range t.Top {
		if other.LogProb != nil && other.text() != token.Text {
			token.RunnerUp = other.text()
			token.RunnerUpLogProb = *other.LogProb
			break
		}
	}
	return token
}

// isGraded reports whether a token, or one in its place, has a probability between 0 and 1.
func (t scoredToken) isGraded() bool {
	isBetween := t.LogProb != nil && floorLogProb < *t.LogProb && *t.LogProb < 0
	return isBetween || slices.ContainsFunc(t.Top, scoredToken.isGraded)
}

// readTokens returns the tokens in the log probabilities of a choice, or of each event of a stream. It returns none
// if any lacks its probability, or if all are certain: some providers report them after a temperature of zero.
func readTokens(parts []jsontext.Value) []confidence.Token {
	var scored []scoredToken
	for _, part := range parts {
		var probs struct {
			Content []scoredToken `json:"content"`
		}
		if json.Unmarshal(part, &probs, lenient) != nil {
			return nil
		}
		scored = append(scored, probs.Content...)
	}
	if !slices.ContainsFunc(scored, scoredToken.isGraded) {
		return nil
	}
	tokens := make([]confidence.Token, len(scored))
	for i, t := range scored {
		if t.LogProb == nil {
			return nil
		}
		tokens[i] = t.token()
	}
	return tokens
}

// namesLogProbs reports whether f complains of the log probabilities that c asks for. OpenAI does so with a 403.
func (c *call) namesLogProbs(f *failure) bool {
	isRefusal := f.Fault != repair.Limited && !f.Unconfirmed && f.Usage.Tokens() == 0
	return c.uses&logProbs != 0 && isRefusal && strings.Contains(f.words, "logprob")
}
