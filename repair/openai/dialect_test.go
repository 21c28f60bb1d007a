package openai_test

import (
	"net/http"
	"slices"
	"strings"
	"testing"

	"github.com/emend/emend/repair"
	"github.com/emend/emend/repair/openai"
	"github.com/emend/emend/repair/repairtest"
)

func TestRequestOfEachDialect(t *testing.T) {
	tests := []struct {
		cfg          openai.Config
		want         string
		shown, twice bool
	}{
		{openai.Config{}, "json_object mt temp", true, false},
		{openai.Config{Dialect: "openai"}, "json_schema mct temp", false, true},
		{openai.Config{Dialect: "azure"}, "json_schema mct temp", false, true},
		{openai.Config{Dialect: "anthropic"}, "none+tool mt temp", false, true},
		{openai.Config{Dialect: "gemini"}, "json_schema mt temp", false, true},
		{openai.Config{Dialect: "openrouter"}, "json_schema mt temp", true, true},
		{openai.Config{Dialect: "groq"}, "json_schema mct temp", false, true},
		{openai.Config{Dialect: "mistral"}, "json_schema mt temp", true, true},
		{openai.Config{Dialect: "deepseek"}, "json_object mt temp", true, false},
		{openai.Config{Dialect: "vllm"}, "json_schema mt temp", true, false},
		{openai.Config{Dialect: "llama.cpp"}, "json_schema mt temp", true, false},
		{openai.Config{Dialect: "ollama", ContextTokens: 8192}, "json_schema mt temp", true, false},
		{openai.Config{Dialect: "openai", Model: "gpt-5-mini"}, "json_schema mct", false, true},
		{openai.Config{Dialect: "azure", Reasoning: new(true)}, "json_schema mct", false, true},
		{openai.Config{Model: "openai/o3"}, "json_object mct", true, false},
		{openai.Config{Dialect: "xai"}, "json_object mt temp", true, false},
		{openai.Config{Dialect: "gemini", Model: "gemini-3-pro"}, "json_schema mt", false, true},
		{openai.Config{Model: "google/gemini-3.1-flash"}, "json_object mt", true, false},
		{openai.Config{Model: "gemini-2.5-flash"}, "json_object mt temp", true, false},
		{openai.Config{Model: "qwen3"}, "json_object mt temp", true, false},
		{openai.Config{Mode: openai.Schema}, "json_schema mt temp", true, true},
		{openai.Config{Mode: openai.Tool}, "none+tool mt temp", false, true},
		{openai.Config{Dialect: "openai", Mode: openai.None}, "none mct temp", true, false},
	}
	for _, tt := range tests {
		t.Run(tt.cfg.Dialect+"/"+tt.cfg.Model+"/"+string(tt.cfg.Mode), func(t *testing.T) {
			script, req := repairtest.Script(valid), cityRequest()
			m := serve(t, tt.cfg, script)
			mustReply(t, m, req)
			call := script.Calls()[0]
			shown := strings.Contains(call.Text(), citySchema)
			if got := summary(t, call); got != tt.want || shown != tt.shown || m.Profile().SchemaTwice != tt.twice {
				t.Errorf("got %q, shown %t, %+v; want %q, %t, twice %t", got, shown, m.Profile(), tt.want, tt.shown, tt.twice)
			}
			if call.MaxOutput != req.MaxOutput || !slices.Equal(req.Messages, cityRequest().Messages) {
				t.Errorf("sent a cap of %d, and left the request as %+v", call.MaxOutput, req)
			}
		})
	}
}

func TestModeFitsTheFormat(t *testing.T) {
	with := func(format *repair.Format) *repair.Request {
		req := cityRequest()
		req.Messages[0].Text, req.Format = "Extract.", format
		return req
	}
	tests := []struct {
		name, dialect string
		req           *repair.Request
		want, says    string
	}{
		{"plain text", "openai", with(nil), "none mct temp", "Extract."},
		{"any object needs the word JSON", "openai", with(&repair.Format{Name: "x"}), "json_object mct temp", "JSON"},
		{"a list cannot be forced to be an object", "openai", request(`{"type":"array"}`, "x"), "none mct temp", "array"},
		{"nor be a tool's parameters", "anthropic", request(`{"type":"array"}`, "x"), "none mt temp", "array"},
		{"but has a grammar", "llama.cpp", request(`{"type":"array"}`, "x"), "json_schema mt temp", "array"},
		{"an open object is not closed", "openai", request(`{"type":"object"}`, "x"), "json_object mct temp", "object"},
		{"an object by reference", "", request(`{"$ref":"#/$defs/a","$defs":{"a":{"type":"object"}}}`, "x"), "json_object mt temp", "$ref"},
	}
	for _, tt := range tests {
		t.Run(tt.name, func(t *testing.T) {
			script := repairtest.Script(valid)
			mustReply(t, serve(t, openai.Config{Dialect: tt.dialect}, script), tt.req)
			if call := script.Calls()[0]; summary(t, call) != tt.want || !strings.Contains(call.Text(), tt.says) {
				t.Errorf("sent %s; want %q and a prompt with %q", call.Body, tt.want, tt.says)
			}
		})
	}
}

// Each case makes three requests, the last with another format, and lists the calls that follow the first.
func TestLearnsFromTheFirstResponse(t *testing.T) {
	const object, schema = "json_object mt temp", "json_schema mt temp"
	thrice := func(s string) []string { return []string{s, s, s} }
	tests := []struct {
		name, dialect string
		first         turn
		want          []string
	}{
		{"no schemas at all", "vllm", complaint(400, "'response_format' of type 'json_schema' is not supported with this model."), thrice(object)},
		{"not this schema", "vllm", complaint(400, "Invalid schema for response_format: in context=('temperature'), not permitted"), []string{object, object, schema}},
		{"no grammar for it", "llama.cpp", complaint(500, "JSON schema conversion failed"), []string{object, object, schema}},
		{"no host with schemas", "openrouter", complaint(404, "No endpoints found that can handle the requested parameters."), thrice(object)},
		{"no objects", "", complaint(400, "'response_format.type' must be 'json_schema' or 'text'"), thrice("none mt temp")},
		{"no tools", "anthropic", complaint(400, "This model does not support tool_choice"), thrice(schema)},
		{"no forced tool while thinking", "anthropic", complaint(400, "Thinking may not be enabled when tool_choice forces tool use."), thrice(schema)},
		{"only one temperature", "", complaint(400, "`temperature` may only be set to 1 when thinking is enabled."), thrice("json_object mt")},
		{"no temperature", "", complaint(400, "Unsupported value: 'temperature' does not support 0 with this model."), thrice("json_object mt")},
		{"no max_tokens", "", complaint(400, "'max_tokens' is not supported with this model. Use 'max_completion_tokens' instead."), thrice("json_object mct temp")},
		{"no max_completion_tokens", "openai", raw(422, `{"message":{"detail":[{"type":"extra_forbidden","loc":["body","max_completion_tokens"]}]}}`), thrice(schema)},
		{"no system role", "", complaint(400, "The role 'system' is not supported here."), thrice(object + " nosystem")},
		{"llama.cpp", "", turn{Text: "{}", Header: header("Server", "llama.cpp")}, []string{schema, schema}},
		{"Ollama", "", raw(200, `{"system_fingerprint":"fp_ollama","choices":[{"message":{"content":"{}"}}]}`), []string{schema, schema}},
		{"vLLM", "", raw(200, `{"choices":[{"message":{"content":"{}"},"stop_reason":null}]}`, "Server", "uvicorn"), []string{schema, schema}},
		{"a cap that was ignored", "", raw(200, `{"choices":[{"message":{"content":"{}"}}],"usage":{"completion_tokens":5000}}`), []string{"json_object mt mct temp", "json_object mt mct temp"}},
	}
	for _, tt := range tests {
		t.Run(tt.name, func(t *testing.T) {
			script, req := repairtest.Script(tt.first, valid), cityRequest()
			m := serve(t, openai.Config{Dialect: tt.dialect, ContextTokens: 1 << 16}, script)
			for _, r := range []*repair.Request{req, req, cityRequest()} {
				mustReply(t, m, r)
			}
			var got []string
			for _, call := range script.Calls()[1:] {
				if got = append(got, summary(t, call)); !strings.Contains(string(call.Body), "city") {
					t.Errorf("call %d lost the schema: %s", call.N, call.Body)
				}
			}
			if !slices.Equal(got, tt.want) {
				t.Errorf("got %q, want %q", got, tt.want)
			}
		})
	}
}

func TestAStepThatDidNotHelpIsForgotten(t *testing.T) {
	script := repairtest.Func(func(c repairtest.Call) turn {
		if strings.Contains(c.Text(), "Oslo") {
			return valid
		}
		return complaint(400, "unsupported text: "+c.Text())
	})
	m := serve(t, openai.Config{Dialect: "openai"}, script)
	f := mustFail(t, m, request(citySchema, "max_tokens max_completion_tokens temperature system role response_format"))
	mustReply(t, m, cityRequest())
	calls := script.Calls()
	if got := summary(t, calls[len(calls)-1]); f.Fault != repair.Rejected || got != "json_schema mct temp" || len(calls) > 7 {
		t.Errorf("got %v, then %q, in %d calls", f, got, len(calls))
	}
	for _, call := range calls {
		if call.MaxOutput == 0 {
			t.Errorf("call %d had no cap", call.N)
		}
	}
}

func TestProfile(t *testing.T) {
	for _, tt := range []struct {
		cfg  openai.Config
		want int64
	}{
		{openai.Config{Model: "gpt-4o"}, 0},
		{openai.Config{Model: "o4-mini"}, 16384},
		{openai.Config{Model: "o4-mini", Reasoning: new(false)}, 0},
		{openai.Config{Model: "deepseek-reasoner", MaxOutput: 8000}, 8000},
		{openai.Config{MaxOutput: 8000}, repair.DefaultOutputCap},
	} {
		if got := build(t, tt.cfg).Profile().OutputCap; got != tt.want {
			t.Errorf("%v has a cap of %d, want %d", tt.cfg, got, tt.want)
		}
	}

	script, req := repairtest.Script(complaint(400, "max_tokens: 4096 > 1024, the most allowed"), turn{Text: "{}", Input: 1500}), cityRequest()
	m := serve(t, openai.Config{}, script)
	wantFailure(t, mustFail(t, m, req), repair.TooLarge, "output_limit", false)
	mustReply(t, m, req)
	if p := m.Profile(); p.MaxOutput != 1024 || script.Calls()[1].MaxOutput != 1024 || req.Bound()+p.Framing < 1500 {
		t.Errorf("profile %+v has not learnt the largest cap and the gateway's own prompt", p)
	}
}

func TestAddressing(t *testing.T) {
	tests := []struct{ dialect, base, uri, header, value string }{
		{"", "/v1/", "/v1/chat/completions", "Authorization", "Bearer the-key"},
		{"", "/v1/chat/completions?tenant=a", "/v1/chat/completions?tenant=a", "X-Team", "blue"},
		{"ollama", "/", "/v1/chat/completions", "Content-Type", "application/json"},
		{"anthropic", "/v1", "/v1/chat/completions", "Authorization", "Bearer the-key"},
		{"azure", "/", "/openai/v1/chat/completions", "Api-Key", "the-key"},
		{"azure", "/?api-version=1", "/openai/deployments/gpt-3.5/chat/completions?api-version=1", "Authorization", ""},
		{"azure", "/openai/deployments/d", "/openai/deployments/d/chat/completions?api-version=2024-10-21", "Api-Key", "the-key"},
	}
	for _, tt := range tests {
		script := repairtest.Script(valid)
		mustReply(t, serve(t, openai.Config{
			Dialect: tt.dialect, BaseURL: tt.base, Model: "gpt-3.5", APIKey: "the-key\n", ContextTokens: 8192,
			Headers: map[string]string{"x-team": "blue"}, ExtraBody: map[string]any{"seed": 7},
		}, http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
			if r.RequestURI != tt.uri || r.Header.Get(tt.header) != tt.value {
				t.Errorf("%s: got %s with %v; want %s with %s: %s", tt.base, r.RequestURI, r.Header, tt.uri, tt.header, tt.value)
			}
			script.ServeHTTP(w, r)
		})), cityRequest())
		if body := string(script.Calls()[0].Body); !strings.Contains(body, `"seed":7`) {
			t.Errorf("%s lacks the extra field", body)
		}
	}
}

func TestHostsAreRecognised(t *testing.T) {
	for base, want := range map[string]struct{ key, countsCap bool }{
		"":                                    {true, true},
		"https://API.anthropic.com/v1":        {true, false},
		"https://team.openai.azure.com":       {true, true},
		"https://api.anthropic.com.test/v1":   {false, false},
		"https://notopenrouter.ai.example/v1": {false, false},
		"http://localhost:11434":              {false, false},
	} {
		if m := build(t, openai.Config{BaseURL: base, ContextTokens: 8192}); m.NeedsKey() != want.key || m.CountsCap() != want.countsCap {
			t.Errorf("%q: NeedsKey = %t, CountsCap = %t; want %+v", base, m.NeedsKey(), m.CountsCap(), want)
		}
	}
}

func TestBadConfigs(t *testing.T) {
	for says, cfg := range map[string]openai.Config{
		"model is required":          {},
		"base_url":                   {Model: "m", BaseURL: "user:hunter2@localhost:8080"},
		"llama.cpp, ollama":          {Model: "m", Dialect: "llama"},
		"structured":                 {Model: "m", Mode: "json"},
		"negative":                   {Model: "m", MaxOutput: -1},
		"line break":                 {Model: "m", APIKey: "hunter2\nX: y"},
		"value of X":                 {Model: "m", Headers: map[string]string{"X": "hunter2\r\n"}},
		"Host cannot":                {Model: "m", Headers: map[string]string{"Host": "x"}},
		"not both":                   {Model: "m", APIKey: "hunter2", APIKeyFile: "key"},
		"context_tokens is required": {Model: "m", BaseURL: "http://localhost:11434"},
		"ollama ps":                  {Model: "m", Dialect: "ollama", BaseURL: "http://localhost:8080"},
		"n cannot":                   {Model: "m", ExtraBody: map[string]any{"n": 2}},
		"Max_Tokens cannot":          {Model: "m", ExtraBody: map[string]any{"Max_Tokens": 1 << 20}},
		"extra_body":                 {Model: "m", ExtraBody: map[string]any{"x": func() {}}},
	} {
		if _, err := openai.New(cfg); err == nil || !strings.Contains(err.Error(), says) || strings.Contains(err.Error(), "hunter2") {
			t.Errorf("got %v; want an error with %q and no secret", err, says)
		}
	}
}
