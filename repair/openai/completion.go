package openai

import (
	"bytes"
	"errors"
	"strconv"
	"strings"

	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"

	"github.com/emend/emend/budget"
)

// A completion is a response body, or one event of a stream. Its fields take
// each form that a provider has been seen to send, so that no oddity loses the usage.
type completion struct {
	Choices     []choice       `json:"choices"`
	Usage       usage          `json:"usage"`
	Error       jsontext.Value `json:"error"`
	Fingerprint text           `json:"system_fingerprint"`
}

type choice struct {
	Message *message       `json:"message"`
	Delta   *message       `json:"delta"`
	Finish  text           `json:"finish_reason"`
	Error   jsontext.Value `json:"error"`

	// StopReason is sent by vLLM alone.
	StopReason jsontext.Value `json:"stop_reason"`
}

type message struct {
	Content   text       `json:"content"`
	Refusal   text       `json:"refusal"`
	ToolCalls []toolCall `json:"tool_calls"`
}

type toolCall struct {
	Function function `json:"function"`
}

type function struct {
	Name      string `json:"name"`
	Arguments text   `json:"arguments"`
}

type usage struct {
	Prompt        count `json:"prompt_tokens"`
	Completion    count `json:"completion_tokens"`
	Total         count `json:"total_tokens"`
	CacheHit      count `json:"prompt_cache_hit_tokens"`
	PromptDetails struct {
		Cached     count `json:"cached_tokens"`
		CacheWrite count `json:"cache_write_tokens"`
	} `json:"prompt_tokens_details"`
	CompletionDetails struct {
		Reasoning count `json:"reasoning_tokens"`
	} `json:"completion_tokens_details"`
}

var lenient = json.JoinOptions(jsontext.AllowInvalidUTF8(true), jsontext.AllowDuplicateNames(true))

// billed counts as output whatever the total holds beyond the prompt, since
// some providers leave reasoning out of completion_tokens.
func (u usage) billed() budget.Usage {
	output := u.Completion
	if u.Prompt > 0 {
		output = max(output, u.Total-u.Prompt)
	}
	reasoning := u.CompletionDetails.Reasoning
	if u.Completion > 0 {
		reasoning = max(reasoning, output-u.Completion)
	}
	cached := min(max(u.PromptDetails.Cached, u.CacheHit), u.Prompt)
	return budget.Usage{
		InputTokens: int64(u.Prompt), OutputTokens: int64(output), ReasoningTokens: int64(min(reasoning, output)),
		CachedTokens: int64(cached), CacheWriteTokens: int64(min(u.PromptDetails.CacheWrite, u.Prompt-cached)),
	}
}

// A count is a number of tokens. One that makes no sense reads as not reported.
type count int64

func (c *count) UnmarshalJSONFrom(dec *jsontext.Decoder) error {
	const most = 1 << 40
	v, err := dec.ReadValue()
	if n, bad := strconv.ParseFloat(string(bytes.Trim(v, `"`)), 64); bad == nil && n > 0 && n < most {
		*c = count(n)
	}
	return err
}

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
	if json.Unmarshal(v, &parts, lenient) != nil || len(parts) > 0 && parts[0].Type == "" {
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
	switch err := json.Unmarshal(resp.body, &c, lenient); {
	case err == nil:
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
		whole            completion
		last             choice
		content, refusal strings.Builder
		done             bool
	)
	for line := range bytes.Lines(body) {
		data, ok := bytes.CutPrefix(bytes.TrimSpace(line), []byte("data:"))
		if done = done || string(bytes.TrimSpace(data)) == "[DONE]"; !ok || done {
			continue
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
		whole.Fingerprint = max(whole.Fingerprint, event.Fingerprint)
		for _, c := range event.Choices {
			if c.Delta != nil {
				content.WriteString(string(c.Delta.Content))
				refusal.WriteString(string(c.Delta.Refusal))
			}
			if c.Finish != "" || present(c.Error) {
				last, whole.Choices = c, []choice{c}
			}
		}
	}
	if !done && whole.Choices == nil && !present(whole.Error) {
		return &whole, errors.New("the stream ended early")
	}
	last.Message = &message{Content: text(content.String()), Refusal: text(refusal.String())}
	whole.Choices = []choice{last}
	return &whole, nil
}
