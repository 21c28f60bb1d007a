package openai

import (
	"bytes"
	"cmp"
	"errors"
	"strings"

	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"
)

// A completion is a response body, or one event of a stream. Its fields take
// each form that a provider has been seen to send, so that no oddity loses the usage.
type completion struct {
	Choices     []choice       `json:"choices"`
	Usage       usage          `json:"usage"`
	Error       jsontext.Value `json:"error"`
	Fingerprint text           `json:"system_fingerprint"`
	Tier        text           `json:"service_tier"`

	// logProbs are those of the first choice, or of each event of a stream.
	logProbs []jsontext.Value
}

func (c *completion) thinking() string {
	if len(c.Choices) == 0 {
		return ""
	}
	return c.Choices[0].Message.thinking()
}

type choice struct {
	Message *message       `json:"message"`
	Delta   *message       `json:"delta"`
	Finish  text           `json:"finish_reason"`
	Error   jsontext.Value `json:"error"`

	LogProbs jsontext.Value `json:"logprobs"`

	// StopReason is sent by vLLM alone.
	StopReason jsontext.Value `json:"stop_reason"`
}

type message struct {
	Content   text       `json:"content"`
	Refusal   text       `json:"refusal"`
	ToolCalls []toolCall `json:"tool_calls"`

	// Servers have two names for the model's thinking.
	Reasoning        text `json:"reasoning"`
	ReasoningContent text `json:"reasoning_content"`
}

func (m *message) thinking() string {
	if m == nil {
		return ""
	}
	return strings.TrimSpace(string(cmp.Or(m.ReasoningContent, m.Reasoning)))
}

type toolCall struct {
	Function function `json:"function"`
}

type function struct {
	Name      string `json:"name"`
	Arguments text   `json:"arguments"`
}

var lenient = json.JoinOptions(jsontext.AllowInvalidUTF8(true), jsontext.AllowDuplicateNames(true))

// A text is a string, the text parts of a list, or any other value as JSON.
type text string

func (t *text) UnmarshalJSONFrom(dec *jsontext.Decoder) error {
	if kind := dec.PeekKind(); kind == '"' || kind == 'n' {
		return json.UnmarshalDecode(dec, (*string)(t))
	}
	v, err := dec.ReadValue()
	var parts []struct {
		Type string `json:"type"`
		Text string `json:"text"`
	}
	isList := json.Unmarshal(v, &parts, lenient) == nil
	if !isList || len(parts) > 0 && parts[0].Type == "" {
		*t = text(v)
		return err
	}
	var b strings.Builder
	for _, part := range parts {
		if part.Type == "text" {
			b.WriteString(part.Text)
		}
	}
	*t = text(b.String())
	return err
}

// present reports whether an error field holds more than null, false or an empty value.
func present(v jsontext.Value) bool {
	return len(v) > len(`{}`) && v.Kind() != 'n' && v.Kind() != 'f'
}

func parseCompletion(resp response) (*completion, error) {
	var c completion
	err := json.Unmarshal(resp.body, &c, lenient)
	switch {
	case err == nil:
		if len(c.Choices) > 0 && present(c.Choices[0].LogProbs) {
			c.logProbs = []jsontext.Value{c.Choices[0].LogProbs}
		}
		return &c, nil
	case strings.HasPrefix(resp.header.Get("Content-Type"), "text/event-stream"):
		return joinEvents(resp.body)
	default:
		return &completion{}, err // even the usage may be half a number
	}
}

// joinEvents makes one completion of a stream, which some gateways send unasked.
func joinEvents(body []byte) (*completion, error) {
	var (
		whole                      completion
		last                       choice
		content, refusal, thinking strings.Builder
		done, ended                bool
	)
	for line := range bytes.Lines(body) {
		data, ok := bytes.CutPrefix(bytes.TrimSpace(line), []byte("data:"))
		if !ok {
			continue
		}
		done = string(bytes.TrimSpace(data)) == "[DONE]"
		if done {
			break
		}
		var event completion
		if err := json.Unmarshal(data, &event, lenient); err != nil {
			return &whole, err
		}
		if event.Usage != (usage{}) {
			whole.Usage = event.Usage
		}
		if present(event.Error) {
			whole.Error = event.Error
		}
		whole.Tier = cmp.Or(event.Tier, whole.Tier)
		whole.Fingerprint = max(whole.Fingerprint, event.Fingerprint)
		for _, c := range event.Choices {
			if present(c.LogProbs) {
				whole.logProbs = append(whole.logProbs, c.LogProbs)
			}
			if c.Delta != nil {
				content.WriteString(string(c.Delta.Content))
				refusal.WriteString(string(c.Delta.Refusal))
				thinking.WriteString(c.Delta.thinking())
			}
			if c.Finish != "" || present(c.Error) {
				last = c
				ended = true
			}
		}
	}
	if !done && !ended && !present(whole.Error) {
		return &whole, errors.New("the stream ended early")
	}
	last.Message = &message{
		Content:   text(content.String()),
		Refusal:   text(refusal.String()),
		Reasoning: text(thinking.String()),
	}
	whole.Choices = []choice{last}
	return &whole, nil
}
