package repairtest

import (
	"cmp"
	"encoding/base64"
	"encoding/json"
	"io"
	"net/http"
	"strings"

	"github.com/emend/emend/repair"
)

type object = map[string]any

// ServeHTTP answers a chat completions request, whatever its path.
func (m *Model) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	call, err := readCall(r)
	if err != nil {
		http.Error(w, "not a chat completions request: "+err.Error(), http.StatusBadRequest)
		return
	}
	turn, err := m.play(r.Context(), call)
	if err != nil || turn.Drop {
		panic(http.ErrAbortHandler)
	}
	w.Header().Set("Content-Type", "application/json")
	for name, values := range turn.Header {
		w.Header()[http.CanonicalHeaderKey(name)] = values
	}
	w.WriteHeader(cmp.Or(turn.Status, http.StatusOK))

	// A write fails only when the caller has gone.
	switch {
	case turn.Body != "":
		_, _ = io.WriteString(w, turn.Body)
	case turn.failed():
		_ = json.NewEncoder(w).Encode(object{"error": object{"message": http.StatusText(turn.Status)}})
	default:
		_ = json.NewEncoder(w).Encode(turn.completion(call.Model))
	}
}

// content is that of a message, which is a string or a list of parts.
type content struct {
	text   string
	images []repair.Image
}

func (c *content) UnmarshalJSON(data []byte) error {
	if data[0] != '[' {
		return json.Unmarshal(data, &c.text)
	}
	var parts []struct {
		Text  content
		Image struct{ URL string } `json:"image_url"`
	}
	err := json.Unmarshal(data, &parts)
	for _, part := range parts {
		c.text += part.Text.text
		mediaType, encoded, isInline := strings.Cut(strings.TrimPrefix(part.Image.URL, "data:"), ";base64,")
		if isInline {
			image, badImage := base64.StdEncoding.DecodeString(encoded)
			c.images = append(c.images, repair.Image{MediaType: mediaType, Data: image})
			err = cmp.Or(err, badImage)
		}
	}
	return err
}

func readCall(r *http.Request) (Call, error) {
	body, err := io.ReadAll(r.Body)
	if err != nil {
		return Call{}, err
	}
	var req struct {
		Model    string
		Messages []struct {
			Role    repair.Role
			Content content
		}
		MaxTokens           int64 `json:"max_tokens"`
		MaxCompletionTokens int64 `json:"max_completion_tokens"`
		Temperature         *float64
		LogProbs            bool
	}
	if err := json.Unmarshal(body, &req); err != nil {
		return Call{}, err
	}
	call := Call{
		Model: req.Model, MaxOutput: cmp.Or(req.MaxCompletionTokens, req.MaxTokens),
		Temperature: req.Temperature, LogProbs: req.LogProbs, Body: body, Header: r.Header,
	}
	for i, m := range req.Messages {
		call.Messages = append(call.Messages, repair.Message{Role: m.Role, Text: m.Content.text})
		for _, image := range m.Content.images {
			image.Message = i
			call.Images = append(call.Images, image)
		}
	}
	return call, nil
}

func (t Turn) completion(model string) object {
	message := object{"role": "assistant", "content": t.Text}
	if t.Refusal != "" {
		message["content"] = nil
		message["refusal"] = t.Refusal
	}
	finish := "stop"
	if t.Cut {
		finish = "length"
	}
	body := object{
		"id": "scripted", "object": "chat.completion", "model": model,
		"choices": []object{{"index": 0, "message": message, "finish_reason": finish, "logprobs": t.logProbs()}},
	}
	if total := t.Input + t.Output; total > 0 {
		body["usage"] = object{"prompt_tokens": t.Input, "completion_tokens": t.Output, "total_tokens": total}
	}
	return body
}
