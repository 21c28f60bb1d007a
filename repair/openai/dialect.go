package openai

import (
	"cmp"
	"fmt"
	"net/http"
	"net/url"
	"slices"
	"strings"

	"github.com/emend/emend/repair"
)

// A dialect is what sets one provider apart from the others.
type dialect struct {
	name string

	// domains are the hosted service's, which needs a key.
	domains []string

	// path completes a base URL that has none.
	path string

	// cap is the field that holds the output cap.
	cap feature

	// modes are the ways to ask for JSON, best first, and subset is what [Schema] mode takes of a schema.
	modes  []Mode
	subset subset

	// showsSchema says that the provider shows the schema to the model, and
	// schemaIsFree that it only constrains decoding and so bills nothing for it.
	// With neither, it depends on the model.
	showsSchema, schemaIsFree bool

	// takesAnyCap says that the output cap need not fit the context.
	takesAnyCap bool

	// framing is the most input tokens that the provider adds.
	framing int64

	// countsCap says that the output cap is known to count against the token
	// limit. A wrong no is corrected by a 429, and a wrong yes by nothing.
	countsCap bool

	// dailyRequests says that the request headers speak of a day.
	dailyRequests bool

	// lacksLogProbs says that no model gives log probabilities.
	lacksLogProbs bool

	// hasFlex says that some models have the flex tier, and flexAtListPrice that it is no cheaper.
	hasFlex, flexAtListPrice bool

	// cacheKeyField or cacheKeyHeader sends calls that start alike to the same prompt cache.
	cacheKeyField, cacheKeyHeader string

	// body is added to every request, and schemaBody to those in [Schema] mode.
	body, schemaBody object
}

var (
	schemaFirst = []Mode{Schema, Object}
	objectOnly  = []Mode{Object}
)

var (
	generic = &dialect{name: "generic", cap: maxTokens, modes: objectOnly, subset: strict, framing: 32, hasFlex: true}
	openAI  = &dialect{
		name: "openai", domains: []string{"api.openai.com"}, path: "/v1",
		cap: maxCompletionTokens, modes: schemaFirst, subset: strict, showsSchema: true, framing: 64, countsCap: true,
		hasFlex: true, cacheKeyField: promptCacheKey,
	}
	azure = &dialect{
		name: "azure",
		domains: []string{
			"openai.azure.com", "openai.azure.us", "cognitiveservices.azure.com", "services.ai.azure.com",
		},
		cap: maxCompletionTokens, modes: schemaFirst, subset: strict, showsSchema: true, framing: 128, countsCap: true,
		hasFlex: true, cacheKeyField: promptCacheKey,
	}
	anthropic = &dialect{
		name: "anthropic", domains: []string{"api.anthropic.com"}, path: "/v1",
		// It has been known to ignore a schema, and its newer models refuse a forced tool. It never takes Object.
		cap: maxTokens, modes: []Mode{Tool, Schema}, subset: strict, framing: 32, lacksLogProbs: true,
	}
	gemini = &dialect{
		name: "gemini", domains: []string{"generativelanguage.googleapis.com"}, path: "/v1beta/openai",
		cap: maxTokens, modes: schemaFirst, subset: loose, showsSchema: true, framing: 64, hasFlex: true,
	}
	openRouter = &dialect{
		name: "openrouter", domains: []string{"openrouter.ai"}, path: "/api/v1",
		cap: maxTokens, modes: schemaFirst, subset: strict, framing: toolFraming,
		hasFlex: true, cacheKeyField: "session_id",
		// Left alone, it drops the middle of a prompt that is too long, and a format that the host lacks.
		body: object{
			"transforms": []any{},
			"plugins":    []any{object{"id": "context-compression", "enabled": false}},
		},
		schemaBody: object{"provider": object{"require_parameters": true}},
	}
	groq = &dialect{
		name: "groq", domains: []string{"api.groq.com"}, path: "/openai/v1",
		cap: maxCompletionTokens, modes: schemaFirst, subset: strict, showsSchema: true, framing: 192,
		countsCap: true, dailyRequests: true, lacksLogProbs: true, hasFlex: true, flexAtListPrice: true,
	}
	mistral = &dialect{
		name: "mistral", domains: []string{"mistral.ai"}, path: "/v1",
		cap: maxTokens, modes: schemaFirst, subset: loose, framing: 64, cacheKeyField: promptCacheKey,
	}
	deepSeek = &dialect{
		name: "deepseek", domains: []string{"api.deepseek.com"},
		cap: maxTokens, modes: objectOnly, subset: strict, framing: 64,
	}
	xAI = &dialect{
		name: "xai", domains: []string{"api.x.ai"}, path: "/v1",
		cap: maxTokens, modes: objectOnly, subset: strict, framing: 32, cacheKeyHeader: "X-Grok-Conv-Id",
	}
	vLLM = &dialect{
		name: "vllm", path: "/v1",
		cap: maxTokens, modes: schemaFirst, subset: loose, schemaIsFree: true, framing: 32,
	}
	llamaCpp = &dialect{
		name: "llama.cpp", path: "/v1",
		cap: maxTokens, modes: schemaFirst, subset: loose, schemaIsFree: true, takesAnyCap: true, framing: 32,
	}
	ollama = &dialect{
		name: "ollama", domains: []string{"ollama.com"}, path: "/v1",
		cap: maxTokens, modes: schemaFirst, subset: loose, schemaIsFree: true, takesAnyCap: true, framing: 32,
	}

	dialects = []*dialect{
		openAI, azure, anthropic, gemini, openRouter, groq, mistral, deepSeek, xAI, vLLM, llamaCpp, ollama, generic,
	}
)

const (
	// toolFraming covers the instructions that a provider adds to explain tools.
	toolFraming = 768

	ollamaPort = "11434"

	// azureAPIVersion is the first stable version that takes a schema.
	azureAPIVersion = "2024-10-21"
)

// modesFrom returns the modes to try, best first, when the config asks for first.
func (d *dialect) modesFrom(first Mode) []Mode {
	i := slices.Index(d.modes, first)
	switch {
	case first == Auto:
		return d.modes
	case first == None:
		return nil
	case i >= 0:
		return d.modes[i:]
	}
	return []Mode{first, Object}
}

// triesLabels reports whether labels are sent as a schema, though the server is not known to take one.
// Most servers do, and a small model that is left to itself makes labels up.
func (d *dialect) triesLabels(first Mode) bool { return d == generic && first == Auto }

// modesFor is [dialect.modesFrom] for one format.
func (d *dialect) modesFor(format *repair.Format, first Mode) []Mode {
	if format.IsChoice && d.triesLabels(first) {
		return schemaFirst
	}
	return d.modesFrom(first)
}

// hostedAt returns the provider that runs host, or nil.
func hostedAt(host string) *dialect {
	for _, d := range dialects {
		for _, domain := range d.domains {
			if strings.HasSuffix("."+host, "."+domain) {
				return d
			}
		}
	}
	return nil
}

func findDialect(name string, base *url.URL) (*dialect, error) {
	if name == "" {
		if base.Port() == ollamaPort {
			return ollama, nil
		}
		return cmp.Or(hostedAt(base.Hostname()), generic), nil
	}
	var names []string
	for _, d := range dialects {
		if strings.EqualFold(d.name, name) {
			return d, nil
		}
		names = append(names, d.name)
	}
	return nil, fmt.Errorf("dialect is %q; want one of %s", name, strings.Join(names, ", "))
}

// revealed returns the server that a response gives away, or [generic].
func revealed(header http.Header, c *completion) *dialect {
	server := header.Get("Server")
	hasStopReason := len(c.Choices) > 0 && c.Choices[0].StopReason != nil
	switch {
	case c.Fingerprint == "fp_ollama":
		return ollama
	case server == "llama.cpp":
		return llamaCpp
	case strings.HasPrefix(string(c.Fingerprint), "vllm"), server == "uvicorn" && hasStopReason:
		return vLLM
	}
	return generic
}

// complete adds to base what the provider needs and a user may leave out.
func (d *dialect) complete(base *url.URL, model string) {
	if d != azure {
		base.Path = cmp.Or(base.Path, d.path)
		return
	}
	query := base.Query()
	versioned := query.Has("api-version")
	bare := base.Path == "" || base.Path == "/openai"
	switch {
	case bare && versioned:
		base.Path = "/openai/deployments/" + model
	case bare:
		base.Path = "/openai/v1"
	case !versioned && !strings.HasSuffix(base.Path, "/v1"):
		query.Set("api-version", azureAPIVersion)
		base.RawQuery = query.Encode()
	}
}
