package repair

import (
	"math"
	"sync"
	"unicode/utf8"

	"github.com/tiktoken-go/tokenizer/codec"

	"github.com/emend/emend/budget"
)

// What chat templates add around the text, in tokens.
const (
	requestFraming = 64
	messageFraming = 8
)

// A counter measures a text in tokens.
type counter func(text string) int64

// mostTokens cannot be too low, since no token is shorter than a byte.
func mostTokens(text string) int64 { return int64(len(text)) }

// fewestTokens is the floor of [estimateTokens], had without tokenising.
func fewestTokens(text string) int64 { return int64(len(text)+3) / 4 }

// Bound is the most input tokens that the messages can count as.
func (r *Request) Bound() int64 { return Profile{}.input(r, mostTokens) }

// Worst is the most that the model can bill for a request.
func (p Profile) Worst(req *Request) budget.Call {
	return budget.Call{Input: p.input(req, mostTokens), Output: req.MaxOutput, Extra: p.ExtraOutput, Price: p.Price}
}

// input is the input tokens of a request to the model.
func (p Profile) input(req *Request, count counter) int64 {
	text := messagesInput(req.Messages, count) + p.schemaInput(req, count)
	return requestFraming + p.Framing + text + p.imageInput(req, MostImageTokens)
}

func (p Profile) schemaInput(req *Request, count counter) int64 {
	if req.Format == nil || !p.billsSchemaOf(req.Format) {
		return 0
	}
	return count(string(req.Format.Schema)) + req.Format.Growth()
}

// Growth is the tokens that are reserved, beyond the schema's own, for a [Model] to rewrite it for a provider that
// bills it. A choice that may abstain grows in strict mode, and would otherwise have to go unenforced.
func (f *Format) Growth() int64 {
	const ofChoice = 16
	if f.IsChoice {
		return ofChoice
	}
	return 0
}

func (p Profile) billsSchemaOf(f *Format) bool { return p.SchemaTwice || p.ChoiceTwice && f.IsChoice }

func messagesInput(messages []Message, count counter) int64 {
	var n int64
	for _, m := range messages {
		n += messageFraming + count(m.Text)
	}
	return n
}

// estimates counts texts for one model. It keeps each count, since tokenising is slow.
type estimates struct {
	tokensPerByte float64
	known         map[string]int64
}

func newEstimates(p Profile) estimates { return estimates{p.TokensPerByte, map[string]int64{}} }

// tokens is [estimateTokens], or more if the model has been seen to bill more.
func (e estimates) tokens(text string) int64 {
	n, known := e.known[text]
	if !known {
		asBilled := int64(math.Ceil(e.tokensPerByte * float64(len(text))))
		n = min(max(estimateTokens(text), asBilled), mostTokens(text))
		e.known[text] = n
	}
	return n
}

// withMargin allows for a language that the model's vocabulary fits badly.
func (e estimates) withMargin(text string) int64 { return min(e.tokens(text)*4/3, mostTokens(text)) }

var vocabulary = sync.OnceValue(codec.NewO200kBase)

// openAITokens counts a text by OpenAI's vocabulary.
func openAITokens(text string) int64 {
	n, err := vocabulary().Count(text)
	if err != nil {
		return mostTokens(text)
	}
	return int64(n)
}

// estimateTokens is a high estimate. It starts from OpenAI's vocabulary and
// allows for smaller ones, which split more words, capitals and other scripts,
// and give each digit a token.
func estimateTokens(text string) int64 {
	digits := countBytes(text, isDigit)
	capitals := countBytes(text, func(c byte) bool { return c >= 'A' && c <= 'Z' })
	wide := countBytes(text, func(c byte) bool { return c >= utf8.RuneSelf })
	n := openAITokens(text)
	high := n + n/5 + digits*2/3 + capitals/8 + wide/2
	return min(max(high, fewestTokens(text)), mostTokens(text))
}

func isDigit(c byte) bool { return c >= '0' && c <= '9' }

func countBytes(text string, match func(byte) bool) (n int64) {
	for _, c := range []byte(text) {
		if match(c) {
			n++
		}
	}
	return n
}

// Forecast returns about how many input tokens a model will bill for one of the task's requests.
func (t *Task) Forecast(req *Request, p Profile) int64 {
	prefix := t.compiled().prefix
	t.forecastOnce.Do(func() { t.prefixTokens = messagesInput(prefix, openAITokens) })
	tokens := t.prefixTokens + messagesInput(req.Messages[len(prefix):], openAITokens)
	if system := req.Messages[0].Text; system != prefix[0].Text { // it does not list all labels
		tokens += openAITokens(system) - openAITokens(prefix[0].Text)
	}
	if p.OpenAIVocabulary {
		return tokens
	}
	// Most others give each digit a token, where OpenAI's joins up to three.
	for _, m := range req.Messages {
		tokens += countBytes(m.Text, isDigit) * 2 / 3
	}
	return tokens
}

// ForecastShared returns about how many tokens a model will bill for the messages that all of the task's jobs share.
func (t *Task) ForecastShared(p Profile) int64 {
	return t.Forecast(&Request{Messages: t.compiled().prefix}, p)
}
