package main

import (
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"
)

func TestRefresh(t *testing.T) {
	const rates = `"mode":"chat","input_cost_per_token":1e-6,"output_cost_per_token":4e-6`
	const source = `{
		"plain": {"litellm_provider":"openai",` + rates + `,"max_input_tokens":8000,"supports_vision":true,
			"input_cost_per_token_flex":5e-7,"input_cost_per_token_priority":1.8e-6},
		"cached": {"litellm_provider":"openai",` + rates + `,"cache_read_input_token_cost":2.5e-7},
		"gemini/long": {"litellm_provider":"gemini",` + rates + `,
			"input_cost_per_token_above_200k_tokens":2e-6,"output_cost_per_token_above_200k_tokens":6e-6},
		"azure/twin": {"litellm_provider":"azure",` + rates + `,"supports_vision":true},
		"azure/eu/twin": {"litellm_provider":"azure","mode":"chat","input_cost_per_token":1.1e-6,"output_cost_per_token":4.4e-6},
		"half-long": {"litellm_provider":"openai",` + rates + `,"input_cost_per_token_above_200k_tokens":2e-6},
		"free": {"litellm_provider":"openai","mode":"chat"},
		"web-search": {"litellm_provider":"openai",` + rates + `},
		"elsewhere": {"litellm_provider":"bedrock",` + rates + `}
	}`
	input, output := filepath.Join(t.TempDir(), "in.json"), filepath.Join(t.TempDir(), "out.json")
	if err := os.WriteFile(input, []byte(source), 0o600); err != nil {
		t.Fatal(err)
	}
	if err := refresh("a test", input, output); err != nil {
		t.Fatal(err)
	}
	table, err := os.ReadFile(output)
	if err != nil {
		t.Fatal(err)
	}
	want := []string{
		`"azure/twin":{"price":{"input":1.1,"output":4.4},"vision":true},`,
		`"gemini/long":{"price":{"input":1,"output":4,"long":{"input":2,"output":6},"long_above":200000}},`,
		`"openai/cached":{"price":{"input":1,"cached_input":0.25,"output":4,` +
			`"batch":{"input":0.5,"cached_input":0.25,"output":2}}},`,
		`"openai/plain":{"price":{"input":1,"output":4},"priority":1.8,"context":8000,"vision":true,"flex":true}`,
		`}}`,
	}
	if got := strings.Fields(strings.SplitN(string(table), "\n", 2)[1]); !slices.Equal(got, want) {
		t.Errorf("got\n%s", table)
	}
}
