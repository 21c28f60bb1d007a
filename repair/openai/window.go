package openai

import (
	"fmt"
	"strings"
	"unicode"

	"github.com/emend/emend/budget"
	"github.com/emend/emend/repair"
)

// A local Ollama answers a prompt that overflows its context as if nothing had
// happened: it drops whole turns, then tokens, and says nothing of either, nor
// of the context's size. Only the usage that it reports gives the cut away.
const (
	// fullEdge is how far below the context's size older versions cut a prompt.
	fullEdge = 4

	// halfEdge is how far above half the size newer ones do: half of the first
	// tokens that they keep, of which there are up to 25.
	halfEdge = 13

	// shortPrompt is a size in bytes that no default context has ever cut.
	shortPrompt = 2048
)

func (m *Model) cutsInSilence(d *dialect) bool { return d == ollama && !m.hosted }

func (m *Model) lacksContextSize(d *dialect) bool {
	return m.cutsInSilence(d) && m.cfg.ContextTokens == 0
}

// admit refuses, without a call, a request that could not be answered in full.
func (m *Model) admit(c *call) *failure {
	size := m.cfg.ContextTokens
	if m.lacksContextSize(c.dialect) {
		return noContextSize()
	}
	if size == 0 || c.mostInput() < size {
		return nil
	}
	least := c.leastInput()
	if least < size {
		return nil
	}
	detail := fmt.Sprintf("the prompt has at least %d tokens; context_tokens is %d", least, size)
	f := newFailure(causeContextLength, detail)
	f.FitOutput = noCapFits
	return f
}

func noContextSize() *failure {
	return newFailure(causeNoContextSize, "the server is Ollama, which cuts a long prompt in silence")
}

// fitCap lowers the output cap to the room that the prompt leaves in a context of that size.
func (c *call) fitCap(size int64) {
	sure := size - c.mostInput()
	if c.maxOutput <= sure {
		return
	}
	room := size - c.leastInput()
	if !c.dialect.takesAnyCap {
		room = max(sure, room/2) // the server refuses a cap that is one token too high
	}
	c.maxOutput = min(c.maxOutput, max(room, budget.MinOutput))
}

// mayLoseTurns reports whether Ollama could drop an early turn of c, which in a
// repair is the source text, and leave too small a trace to be seen.
func (m *Model) mayLoseTurns(c *call) bool {
	turns := len(c.turns)
	if c.turns[0].Role == repair.System {
		turns--
	}
	return turns > 1 && c.mostInput() > m.cfg.ContextTokens
}

// asOneTurn writes a chat as a single message, which Ollama never drops.
func asOneTurn(turns []turn) turn {
	var one turn
	var text strings.Builder
	for _, t := range turns {
		fmt.Fprintf(&text, "[%s]\n%s\n\n", t.Role, t.Text)
		one.images = append(one.images, t.images...)
	}
	one.Message = repair.Message{Role: repair.User, Text: strings.TrimSpace(text.String())}
	return one
}

// checkWindow fails a reply that may have been written without the whole of
// its prompt, of which the server says that it read so many tokens.
func (m *Model) checkWindow(c *call, read int64, billed budget.Usage) *failure {
	d := m.learnt.Load().dialect // this very response may have revealed it
	var f *failure
	switch {
	case !m.cutsInSilence(d):
		return nil
	case m.lacksContextSize(d):
		f = noContextSize()
	case c.wasCut(m.cfg.ContextTokens, read, billed.OutputTokens):
		f = newFailure(causeInputCut, fmt.Sprintf("the server read %d tokens of a prompt of %d bytes, and wrote %d",
			read, c.inputBytes(), billed.OutputTokens))
		f.FitOutput = noCapFits
	case m.mayLoseTurns(c):
		f = newFailure(causeServerError, "the server turned out to be Ollama, and may have dropped a message")
	default:
		return nil
	}
	f.Usage = billed
	return f
}

// wasCut judges a call by the tokens that Ollama read and wrote.
func (c *call) wasCut(size, read, wrote int64) bool {
	mayOverflow := c.mostInput() >= size
	if read == 0 {
		return mayOverflow // no usage, so only a prompt that surely fits can pass
	}
	filled := read >= size-fullEdge || read+wrote > size
	halved := mayOverflow && size/2 <= read && read <= size/2+halfEdge
	tooFew := c.inputBytes() > shortPrompt && read < c.leastInput() // the context is smaller than was said
	return filled || halved || tooFew
}

// leastTokens is below the count of any common tokeniser. These start a token
// at each word and at every third digit, and have few longer than 16 bytes.
func leastTokens(text string) int64 {
	var n int64
	var wordEnd, digitsEnd int
	for i, r := range text {
		switch {
		case unicode.IsLetter(r) || unicode.IsMark(r):
			digitsEnd = 0
			if i >= wordEnd {
				n++
				wordEnd = i + 16
			}
		case unicode.IsDigit(r):
			wordEnd = 0
			if i >= digitsEnd {
				n++
				digitsEnd = i + 3
			}
		default:
			wordEnd = 0
			digitsEnd = 0
		}
	}
	return n * 85 / 100 // some tokens, such as "don't", span two words
}
