package openai

import (
	"encoding/base64"
	"slices"
	"strconv"

	goopenai "github.com/sashabaranov/go-openai"

	"github.com/emend/emend/repair"
)

// turnFraming is the most tokens that a chat template adds to a message.
const turnFraming = 8

// A call is a request in the form that the provider takes.
type call struct {
	*plan
	req       *repair.Request
	maxOutput int64

	// turns are the messages as they are sent.
	turns []turn
}

// A turn is a message with its images.
type turn struct {
	repair.Message
	images []repair.Image
}

func (m *Model) prepare(req *repair.Request, dropped refusal) *call {
	l := m.learnt.Load()
	forFormat, _ := m.offByFormat.Peek(req.Format)
	key := planKey{
		format: req.Format, dialect: l.dialect, cache: l.cache, capIgnored: l.capIgnored, off: l.off | forFormat,
	}
	if dropped.always&eitherCap != 0 {
		key.off &^= eitherCap // whatever other calls have learnt meanwhile, one field stays
	}
	key.off |= dropped.always | dropped.forFormat
	if m.traits.loopsWhenCold && req.Temperature == 0 {
		key.off |= temperature
	}
	if !req.LogProbs || l.dialect.lacksLogProbs {
		key.off |= logProbs
	}
	turns := turnsOf(req)
	if turns[0].Role == repair.System {
		key.system = turns[0].Text
		turns = turns[1:]
	}

	c := &call{plan: m.plan(key), req: req, maxOutput: req.MaxOutput}
	c.setTurns(turns)
	if m.cutsInSilence(c.dialect) && m.mayLoseTurns(c) {
		c.setTurns([]turn{asOneTurn(turns)})
	}
	if l.maxOutput > 0 {
		c.maxOutput = min(c.maxOutput, l.maxOutput)
	}
	if m.cfg.ContextTokens > 0 {
		c.fitCap(m.cfg.ContextTokens)
	}
	return c
}

func turnsOf(req *repair.Request) []turn {
	turns := make([]turn, len(req.Messages))
	for i, message := range req.Messages {
		turns[i].Message = message
		for _, image := range req.Images {
			if image.Message == i {
				turns[i].images = append(turns[i].images, image)
			}
		}
	}
	return turns
}

// setTurns puts the plan's system message before turns, or into the first where the role is refused.
func (c *call) setTurns(turns []turn) {
	switch {
	case c.prompt == "":
		c.turns = turns
	case c.uses&systemRole != 0 || len(turns) == 0:
		system := turn{Message: repair.Message{Role: repair.System, Text: c.prompt}}
		c.turns = slices.Concat([]turn{system}, turns)
	default:
		c.turns = slices.Clone(turns)
		c.turns[0].Text = c.prompt + "\n\n" + turns[0].Text
	}
}

// changedMessages returns the messages that the call sends, or nil if they are the request's.
func (c *call) changedMessages() []repair.Message {
	if slices.EqualFunc(c.turns, c.req.Messages, func(t turn, m repair.Message) bool { return t.Message == m }) {
		return nil
	}
	messages := make([]repair.Message, len(c.turns))
	for i, t := range c.turns {
		messages[i] = t.Message
	}
	return messages
}

// chat adds the job's own part to the plan's request.
func (c *call) chat() *chat {
	request := new(c.shared)
	if end := c.cacheEnd(); end >= 0 {
		request.fields = append(slices.Clip(request.fields), c.markedMessages(end))
	} else {
		request.Messages = make([]goopenai.ChatCompletionMessage, len(c.turns))
		for i, t := range c.turns {
			request.Messages[i] = t.chatMessage()
		}
	}
	if c.uses&maxTokens != 0 {
		request.MaxTokens = int(c.maxOutput) //nolint:staticcheck // most servers know no other cap
	}
	if c.uses&maxCompletionTokens != 0 {
		request.MaxCompletionTokens = int(c.maxOutput)
	}
	if c.uses&temperature != 0 {
		// go-openai leaves out a zero, which servers then take for their own default.
		value := strconv.AppendFloat(nil, c.req.Temperature, 'f', -1, 64)
		request.fields = append(slices.Clip(request.fields), member{"temperature", value})
	}
	return request
}

// chatMessage sends text alone as a string, which every server takes, and text with images as content parts.
func (t turn) chatMessage() goopenai.ChatCompletionMessage {
	if len(t.images) == 0 {
		return goopenai.ChatCompletionMessage{Role: string(t.Role), Content: t.Text}
	}
	parts := []goopenai.ChatMessagePart{{Type: goopenai.ChatMessagePartTypeText, Text: t.Text}}
	for _, image := range t.images {
		url := "data:" + image.MediaType + ";base64," + base64.StdEncoding.EncodeToString(image.Data)
		parts = append(parts, goopenai.ChatMessagePart{
			Type:     goopenai.ChatMessagePartTypeImageURL,
			ImageURL: &goopenai.ChatMessageImageURL{URL: url, Detail: goopenai.ImageURLDetailHigh},
		})
	}
	return goopenai.ChatCompletionMessage{Role: string(t.Role), MultiContent: parts}
}

// inputBytes is the size of the text that the provider bills.
func (c *call) inputBytes() int64 {
	n := c.schemaBytes
	for _, t := range c.turns {
		n += len(t.Text)
	}
	return int64(n)
}

// mostInput is the most tokens that the input can count as, since no token of text is shorter than a byte.
func (c *call) mostInput() int64 {
	n := c.inputBytes() + c.dialect.framing + turnFraming*int64(len(c.turns)) + c.mostImageInput()
	if c.uses&toolMode != 0 {
		n += toolFraming
	}
	return n
}

// leastInput is the fewest tokens that the text can count as.
func (c *call) leastInput() int64 {
	var n int64
	for _, t := range c.turns {
		n += leastTokens(t.Text)
	}
	return n
}
