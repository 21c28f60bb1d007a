package openai

import (
	"cmp"
	"errors"
	"fmt"
	"io"
	"net/url"
	"slices"
	"strings"

	"github.com/go-json-experiment/json"
	"golang.org/x/net/http/httpguts"

	"github.com/emend/emend/budget"
)

// DefaultBaseURL is where calls go when [Config.BaseURL] is empty.
const DefaultBaseURL = "https://api.openai.com/v1"

// Config describes one model at one endpoint. Only Model is required. Printing
// it shows no secret.
type Config struct {
	// Name stands in outcomes and logs. Empty means Model.
	Name string `json:"name,omitzero"`

	// Model is the provider's name for the model; at Azure, the deployment.
	Model string `json:"model"`

	// BaseURL is the URL before /chat/completions. Empty means [DefaultBaseURL].
	BaseURL string `json:"base_url,omitzero"`

	// APIKey goes to the host of BaseURL and nowhere else. Empty sends none.
	APIKey string `json:"-"`

	// APIKeyFile is a file that holds the key, in place of APIKey. It is read
	// for each call, so a token in it can be replaced at any time.
	APIKeyFile string `json:"api_key_file,omitzero"`

	// Dialect names the provider, such as "azure". Empty means by host, and
	// for an unknown host by what its responses reveal.
	Dialect string `json:"dialect,omitzero"`

	// Mode is how a JSON reply is asked for. Empty means [Auto].
	Mode Mode `json:"structured,omitzero"`

	// Tier is how the provider is asked to serve calls. Empty means [budget.Standard].
	Tier budget.Tier `json:"tier,omitzero"`

	// Batch tunes the tier [budget.Batch], which only a worker uses. [Model.Complete] is then a standard call.
	Batch BatchConfig `json:"batch,omitzero"`

	// Price is the list price. Nil means that of the built-in table, and else that it is unknown.
	Price *budget.Price `json:"price,omitzero"`

	// Reasoning says that the model spends output tokens on thinking. Nil
	// means by its name, and by what its replies show.
	Reasoning *bool `json:"reasoning,omitzero"`

	// Vision says that the model takes images. Nil means by its name.
	Vision *bool `json:"vision,omitzero"`

	// MaxOutput is the largest output cap that the model takes. Zero means unknown.
	MaxOutput int64 `json:"max_output_tokens,omitzero"`

	// ContextTokens is the size of the model's context, which bounds the prompt
	// and the output cap. Zero means that of the built-in table, and else
	// that it is unknown, which a local Ollama does not allow.
	ContextTokens int64 `json:"context_tokens,omitzero"`

	// Headers are added to each request, and are treated as secrets.
	Headers map[string]string `json:"headers,omitzero"`

	// ExtraBody is merged into each request's body. Fields that could defeat the
	// output cap or change the form of the response are refused.
	ExtraBody map[string]any `json:"extra_body,omitzero"`

	// CallTimeout ends a call that is still unanswered. Zero means 10 minutes, or 15 for flex.
	CallTimeout budget.Duration `json:"call_timeout,omitzero"`

	// MaxConns caps the connections kept open between calls. Zero means 4,096.
	MaxConns int `json:"-"`
}

// Mode is a way to ask for a JSON reply. One that the provider refuses gives
// way to a plainer one.
type Mode string

// The modes of structured output.
const (
	// Auto is the best mode of the dialect.
	Auto Mode = "auto"

	// Schema sends the schema as response_format.
	Schema Mode = "schema"

	// Object asks for any JSON object, and shows the schema in the prompt.
	Object Mode = "object"

	// Tool forces a call of a tool whose parameters are the schema.
	Tool Mode = "tool"

	// None relies on the prompt alone.
	None Mode = "none"
)

// reservedFields are set by the client, multiply or lift the output cap, or cut the input.
var reservedFields = []string{
	"model", "models", "messages", "temperature", "stream", "stream_options",
	"response_format", "tools", "tool_choice", "functions", "function_call",
	"n", "n_cmpl", "best_of", "prediction", "truncate_prompt_tokens",
	"max_tokens", "max_completion_tokens", "max_new_tokens", "max_output_tokens", "n_predict", "num_predict",
}

// reservedHeaders would change how a body is framed or encoded.
var reservedHeaders = []string{"accept-encoding", "content-encoding", "content-length", "host", "transfer-encoding"}

// Format prints the model's name alone, whatever the verb: the key, the headers and the URL may all be secret.
func (c Config) Format(f fmt.State, _ rune) {
	_, _ = io.WriteString(f, "openai.Config("+cmp.Or(c.Name, c.Model)+")")
}

func (c Config) withDefaults() Config {
	c.Name = cmp.Or(c.Name, c.Model)
	c.BaseURL = cmp.Or(strings.TrimSpace(c.BaseURL), DefaultBaseURL)
	c.APIKey = strings.TrimSpace(c.APIKey)
	c.Mode = cmp.Or(c.Mode, Auto)
	c.Tier = cmp.Or(c.Tier, budget.Standard)
	c.CallTimeout = cmp.Or(c.CallTimeout, budget.Duration(defaultCallTimeout(c.Tier)))
	c.MaxConns = cmp.Or(c.MaxConns, 4096)
	return c
}

func (c Config) withoutSecrets() Config {
	c.APIKey = ""
	c.BaseURL = ""
	c.Headers = nil
	return c
}

func (c Config) validate() error {
	switch {
	case c.Model == "":
		return errors.New("model is required: the provider's name for it, such as gpt-4o-mini")
	case !slices.Contains([]Mode{Auto, Schema, Object, Tool, None}, c.Mode):
		return fmt.Errorf("structured is %q; want auto, schema, object, tool or none", c.Mode)
	case c.MaxOutput < 0 || c.ContextTokens < 0 || c.CallTimeout < 0 || c.MaxConns < 0:
		return errors.New("max_output_tokens, context_tokens, call_timeout and the connection limit cannot be negative")
	case c.APIKey != "" && c.APIKeyFile != "":
		return errors.New("give the key or api_key_file, not both")
	case !httpguts.ValidHeaderFieldValue(c.APIKey):
		return errors.New("the API key holds a line break or another control character")
	}
	if c.Price != nil {
		if err := c.Price.Validate(); err != nil {
			return err
		}
	}
	return cmp.Or(c.validateTier(), validateHeaders(c.Headers), validateExtraBody(c.ExtraBody))
}

func validateHeaders(headers map[string]string) error {
	for name, value := range headers {
		if !httpguts.ValidHeaderFieldName(name) {
			return errors.New("headers: a name holds a space, a colon or another character that HTTP forbids")
		}
		if !httpguts.ValidHeaderFieldValue(value) {
			return fmt.Errorf("headers: the value of %s holds a control character", name)
		}
		if slices.Contains(reservedHeaders, strings.ToLower(name)) {
			return fmt.Errorf("headers: %s cannot be set", name)
		}
	}
	return nil
}

func validateExtraBody(fields map[string]any) error {
	if _, err := json.Marshal(fields); err != nil {
		return fmt.Errorf("extra_body: %w", err)
	}
	for name := range fields {
		if slices.ContainsFunc(reservedFields, func(r string) bool { return strings.EqualFold(r, name) }) {
			return fmt.Errorf("extra_body: %s cannot be set, since the budget and the checks depend on it", name)
		}
	}
	return nil
}

// parseBase never quotes the URL in an error, since it may hold a password.
func parseBase(raw string) (*url.URL, error) {
	u, err := url.Parse(raw)
	if err != nil || u.Hostname() == "" || u.Scheme != "http" && u.Scheme != "https" {
		return nil, errors.New("base_url must be an http or https URL, such as http://localhost:11434/v1")
	}
	u.Host = strings.ToLower(u.Host)
	u.Fragment = ""
	u.Path = strings.TrimSuffix(strings.TrimRight(u.Path, "/"), "/chat/completions")
	return u, nil
}
