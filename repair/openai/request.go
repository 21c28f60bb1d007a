package openai

import (
	"slices"
	"strconv"

	"github.com/go-json-experiment/json/jsontext"

	"github.com/emend/emend/repair"
)

// A call is a request in the form that the provider takes.
type call struct {
	*plan
	req       *repair.Request
	maxOutput int64

	// turns are the messages that follow the plan's head.
	turns []repair.Message
}

func (m *Model) prepare(req *repair.Request, dropped refusal) call {
	c := call{req: req, maxOutput: req.MaxOutput, turns: req.Messages}
	if most := m.maxOutput.Load(); most > 0 {
		c.maxOutput = min(c.maxOutput, most)
	}
	forFormat, _ := m.offByFormat.Peek(req.Format)
	key := planKey{
		format: req.Format, dialect: m.dialect.Load(), capIgnored: m.capIgnored.Load(),
		off: feature(m.off.Load()) | forFormat,
	}
	if dropped.always&eitherCap != 0 {
		key.off &^= eitherCap // whatever other calls have learnt meanwhile, one field stays
	}
	key.off |= dropped.always | dropped.forFormat
	if c.turns[0].Role == repair.System {
		key.system, c.turns = c.turns[0].Text, c.turns[1:]
	}
	c.plan = m.plan(key)

	if m.mayDropTurns(&c) {
		c.turns = asOneTurn(c.turns)
	}
	if c.uses&systemRole == 0 && c.prompt != "" && len(c.turns) > 0 {
		c.turns = slices.Clone(c.turns)
		c.turns[0].Text = c.prompt + "\n\n" + c.turns[0].Text
	}
	return c
}

// body is written by hand so that only the job's own text is encoded for each call.
func (c *call) body() []byte {
	const tail, perTurn = 96, 40
	text := int(textBytes(c.turns))
	b := newBuffer(len(c.head) + text + text/8 + perTurn*len(c.turns) + tail)
	b = append(b, c.head...)
	for _, turn := range c.turns {
		b = appendMessage(b, turn)
	}
	b = append(b, ']')
	if c.uses&maxTokens != 0 {
		b = strconv.AppendInt(append(b, `,"max_tokens":`...), c.maxOutput, 10)
	}
	if c.uses&maxCompletionTokens != 0 {
		b = strconv.AppendInt(append(b, `,"max_completion_tokens":`...), c.maxOutput, 10)
	}
	if c.uses&temperature != 0 {
		b = strconv.AppendFloat(append(b, `,"temperature":`...), c.req.Temperature, 'f', -1, 64)
	}
	return append(b, '}')
}

// appendMessage adds m to the open array at the end of b. Bytes that are not
// UTF-8 become U+FFFD, which is all that AppendQuote's error reports.
func appendMessage(b []byte, m repair.Message) []byte {
	if b[len(b)-1] != '[' {
		b = append(b, ',')
	}
	b, _ = jsontext.AppendQuote(append(b, `{"role":`...), m.Role)
	b, _ = jsontext.AppendQuote(append(b, `,"content":`...), m.Text)
	return append(b, '}')
}

func textBytes(messages []repair.Message) (n int64) {
	for _, m := range messages {
		n += int64(len(m.Text))
	}
	return n
}
