package repairtest

import (
	"math"
	"regexp"

	"github.com/emend/emend/repair/confidence"
)

var tokenPattern = regexp.MustCompile(`(?s)[\pL\pN]+|.`)

// Doubting returns a turn with log probabilities. Each word of the text, and each other
// character, is a token. It has the probability given for it, or else nearly 1.
func Doubting(text string, probabilities map[string]float64) Turn {
	const nearlySure = -1e-6
	turn := Turn{Text: text}
	for _, piece := range tokenPattern.FindAllString(text, -1) {
		token := confidence.Token{Text: piece, LogProb: nearlySure}
		if p, ok := probabilities[piece]; ok {
			token.LogProb = math.Log(p)
		}
		turn.Tokens = append(turn.Tokens, token)
	}
	return turn
}

// logProbs is the turn's tokens as a choice of a completion has them, or nil.
func (t Turn) logProbs() object {
	if t.Tokens == nil {
		return nil
	}
	content := make([]object, len(t.Tokens))
	for i, token := range t.Tokens {
		content[i] = object{"token": token.Text, "logprob": token.LogProb}
		if token.RunnerUp != "" {
			content[i]["top_logprobs"] = []object{{"token": token.RunnerUp, "logprob": token.RunnerUpLogProb}}
		}
	}
	return object{"content": content}
}
