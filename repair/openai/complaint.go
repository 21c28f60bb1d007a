package openai

import (
	"cmp"
	"slices"
	"strconv"
	"strings"

	"github.com/go-json-experiment/json"
)

const (
	// maxWords bounds the text that the patterns search.
	maxWords = 4 << 10

	// maxStrings bounds how many messages, and how many labels, are read.
	maxStrings = 32
)

// A complaint is what an error body says, whichever of the many shapes it has:
// nested or flat, in a list, a bare string, or not JSON at all.
type complaint struct {
	structured bool

	// messages are for people, and may quote the request.
	messages []string

	// labels are codes and types, and fields name the parts of the request that are at fault.
	labels, fields []string

	// status is an HTTP status given in the body, or zero.
	status int

	// retryDelay is the wait that Gemini asks for.
	retryDelay string

	// generation is the model's reply, which Groq returns as an error when it is not valid.
	generation    string
	hasGeneration bool
}

// Only these keys are read. Others, such as "input", repeat the request.
var (
	messageKeys = []string{
		"error", "errors", "message", "msg", "detail", "details", "metadata", "raw", "violations", "innererror",
	}
	labelKeys  = []string{"code", "type", "status", "error_type", "error_code", "reason", "quotaId"}
	fieldKeys  = []string{"param", "loc"}
	statusKeys = []string{"code", "status", "status_code", "error_code"}
)

func parseComplaint(body []byte) complaint {
	var v any
	if json.Unmarshal(body, &v, lenient) != nil {
		return complaint{messages: []string{string(body)}}
	}
	c := complaint{structured: true}
	c.collect(v, &c.messages)
	return c
}

func (c *complaint) collect(v any, into *[]string) {
	switch v := v.(type) {
	case string:
		if v != "" && len(*into) < maxStrings && !slices.Contains(*into, v) {
			*into = append(*into, v)
		}
	case []any:
		for _, item := range v {
			c.collect(item, into)
		}
	case map[string]any:
		c.collectObject(v)
	}
}

func (c *complaint) collectObject(v map[string]any) {
	if generation, ok := v["failed_generation"].(string); ok || v["code"] == "json_validate_failed" {
		c.generation = generation
		c.hasGeneration = true
	}
	if delay, ok := v["retryDelay"].(string); ok {
		c.retryDelay = delay
	}
	for _, key := range statusKeys {
		c.status = cmp.Or(c.status, errorStatus(v[key]))
	}
	for _, key := range labelKeys {
		into := &c.labels
		if label, _ := v[key].(string); strings.Contains(label, " ") {
			into = &c.messages // a sentence, and no code
		}
		c.collect(v[key], into)
	}
	for _, key := range fieldKeys {
		c.collect(v[key], &c.fields)
	}
	for _, key := range messageKeys {
		c.collect(v[key], &c.messages)
	}
}

// errorStatus reads an HTTP error status from a number or a string. Anything else is zero.
func errorStatus(v any) int {
	var status int
	switch v := v.(type) {
	case float64:
		status = int(v)
	case string:
		status, _ = strconv.Atoi(v)
	}
	if status < 400 || status >= 600 {
		return 0
	}
	return status
}

func (c *complaint) message() string {
	return cmp.Or(strings.Join(c.messages, "; "), strings.Join(slices.Concat(c.labels, c.fields), "; "))
}

// words is all that the provider said, for matching.
func (c *complaint) words() string { return forMatching(slices.Concat(c.labels, c.fields, c.messages)) }

func forMatching(texts []string) string {
	all := strings.Join(texts, "\n")
	return strings.ToLower(all[:min(len(all), maxWords)])
}
