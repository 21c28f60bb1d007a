package openai

import (
	"cmp"
	"slices"
	"strconv"
	"strings"

	"github.com/go-json-experiment/json"
)

// maxWords bounds the text that the patterns search.
const maxWords = 4 << 10

// A complaint is what an error body says, whichever of the many shapes it has:
// nested or flat, in a list, a bare string, or not JSON at all.
type complaint struct {
	structured bool

	// messages are for people, and labels are codes, types and field names.
	messages, labels []string

	// status is an HTTP status given in the body, or zero.
	status int

	// generation is the model's reply, which Groq returns as an error when it is not valid.
	generation    string
	hasGeneration bool
}

// Only these keys are read. Others, such as "input", repeat the request.
var (
	messageKeys = []string{"error", "errors", "message", "msg", "detail", "details", "metadata", "raw", "violations", "innererror"}
	labelKeys   = []string{"code", "type", "param", "loc", "status", "status_code", "error_type", "error_code", "reason", "quotaId"}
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
		if v != "" && len(*into) < 32 && !slices.Contains(*into, v) {
			*into = append(*into, v)
		}
	case float64:
		if 400 <= v && v < 600 && into == &c.labels {
			c.status = cmp.Or(c.status, int(v))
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
	code, _ := v["code"].(string)
	if generation, ok := v["failed_generation"].(string); ok || code == "json_validate_failed" {
		c.generation, c.hasGeneration = generation, true
	}
	if status, err := strconv.Atoi(code); err == nil {
		c.collect(float64(status), &c.labels)
	}
	if delay, ok := v["retryDelay"].(string); ok {
		c.labels = append(c.labels, "retry in "+delay)
	}
	for _, key := range labelKeys {
		c.collect(v[key], &c.labels)
	}
	for _, key := range messageKeys {
		c.collect(v[key], &c.messages)
	}
}

func (c *complaint) message() string {
	return cmp.Or(strings.Join(c.messages, "; "), strings.Join(c.labels, "; "))
}

// words is the labels and the messages in lower case, for matching.
func (c *complaint) words() string {
	all := strings.Join(slices.Concat(c.labels, c.messages), "\n")
	return strings.ToLower(all[:min(len(all), maxWords)])
}
