package openai

import (
	"cmp"
	"errors"
	"fmt"
	"math/bits"
	"strings"
	"unicode"

	"github.com/emend/emend/budget"
	"github.com/emend/emend/repair"
)

// A local Ollama answers a prompt that overflows its context as if nothing had
// happened: it drops whole turns, then tokens, and says nothing of either, nor
// of the context's size. Only the usage that it reports gives the cut away.
const (
	ollamaContext    = 4096
	oldOllamaContext = 2048

	// edge is how near to the context's size a cut prompt's count lies.
	edge = 4
)

// admit refuses, without a call, a request that no server could answer in full.
func (m *Model) admit(req *repair.Request) error {
	if len(req.Messages) == 0 || req.MaxOutput <= 0 {
		return errors.New("openai: a request needs messages and an output cap above zero")
	}
	size := m.cfg.ContextTokens
	if size == 0 || textBytes(req.Messages) < size {
		return nil
	}
	if least := leastTokens(req.Messages); least >= size {
		f := newFailure(causeContextLength, fmt.Sprintf("the prompt has at least %d tokens; context_tokens is %d", least, size))
		f.FitOutput = noCapFits
		return &f.CallError
	}
	return nil
}

// mayDropTurns reports whether the server could drop an early turn of c, which
// in a repair is the source text, and leave too small a trace to be seen.
func (m *Model) mayDropTurns(c *call) bool {
	return c.dialect == ollama && !m.hosted && len(c.turns) > 1 &&
		textBytes(c.req.Messages) > cmp.Or(m.cfg.ContextTokens, ollamaContext)
}

// asOneTurn writes a chat as a single message, which Ollama never drops.
func asOneTurn(turns []repair.Message) []repair.Message {
	var b strings.Builder
	for _, turn := range turns {
		fmt.Fprintf(&b, "[%s]\n%s\n\n", turn.Role, turn.Text)
	}
	return []repair.Message{{Role: repair.User, Text: strings.TrimSpace(b.String())}}
}

// checkWindow fails a reply that was written without the whole of its prompt.
func (m *Model) checkWindow(c *call, u budget.Usage) *failure {
	if m.dialect.Load() != ollama || m.hosted {
		return nil
	}
	longest := max(m.longestRead.Load(), u.InputTokens)
	m.longestRead.Store(longest) // a store that is lost to a race only makes the check stricter
	if !wasCut(c.req.Messages, u, m.cfg.ContextTokens, longest) {
		return nil
	}
	f := newFailure(causeInputCut, fmt.Sprintf(
		"the server read %d tokens of a prompt of %d bytes, and wrote %d", u.InputTokens, textBytes(c.req.Messages), u.OutputTokens))
	f.Usage, f.FitOutput = u, noCapFits
	return f
}

// leastContext is the smallest usual context that holds so many tokens.
func leastContext(tokens int64) int64 {
	return 1 << bits.Len64(uint64(max(tokens-edge, ollamaContext)-1))
}

// wasCut judges a call by its usage. With the size unknown, a prompt must not
// end on any usual size, and the reply must fit the least that the longest prompt so far proves.
func wasCut(prompt []repair.Message, u budget.Usage, size, longest int64) bool {
	read, room := u.InputTokens, size
	switch {
	case size > 0:
	case oldOllamaContext-edge <= read && read <= oldOllamaContext+edge:
		return true
	default:
		size, room = leastContext(read), leastContext(longest)
	}
	if read == 0 {
		return textBytes(prompt) > size // no usage, so only a prompt that surely fits can pass
	}
	if read >= size-edge || u.Tokens() > room {
		return true
	}
	return textBytes(prompt) > min(size, oldOllamaContext) && read < leastTokens(prompt)
}

// leastTokens is below the count of any common tokeniser. These start a token
// at each word and at every third digit, and have few longer than 16 bytes.
func leastTokens(messages []repair.Message) int64 {
	var n int64
	for _, m := range messages {
		var wordEnd, digitsEnd int
		for i, r := range m.Text {
			switch {
			case unicode.IsLetter(r) || unicode.IsMark(r):
				if digitsEnd = 0; i >= wordEnd {
					n, wordEnd = n+1, i+16
				}
			case unicode.IsDigit(r):
				if wordEnd = 0; i >= digitsEnd {
					n, digitsEnd = n+1, i+3
				}
			default:
				wordEnd, digitsEnd = 0, 0
			}
		}
	}
	return n * 85 / 100 // some tokens, such as "don't", span two words
}
