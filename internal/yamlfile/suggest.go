package yamlfile

import (
	"fmt"
	"reflect"
	"slices"
	"strings"

	"github.com/emend/emend/internal/spelling"
)

// otherNames has, for a key, what other tools call it. The first key that a place has is the one suggested there.
var otherNames = []struct{ key, others string }{
	{"instructions", "prompt system system_prompt system_message description task"},
	{"template", "user user_prompt user_message prompt_template"},
	{"schema", "output output_schema json_schema response_model response_format response_schema fields"},
	{"labels", "classes categories choices options enum"},
	{"pattern", "regex regexp"},
	{"rules", "checks validators validate validation validations assert asserts assertions"},
	{"examples", "few_shot shots demos"},
	{"max_output_tokens", "max_tokens max_completion_tokens"},
	{"attempts", "retries max_retries max_attempts tries"},
	{"usd", "cost max_cost max_usd dollars"},
	{"fallback", "default on_fail"},
	{"assert", "rule expr expression condition check cel when if"},
	{"when", "if condition assert"},
	{"message", "error msg description"},
	{"output", "label answer expected truth"},
	{"input", "text document"},
	{"api_key_env", "api_key key openai_api_key token"},
	{"base_url", "url endpoint api_base host"},
	{"dialect", "provider"},
	{"concurrency", "workers parallelism threads"},
	{"listen", "port address addr"},
}

// schemaKeywords begin a JSON Schema that was pasted in without a key above it.
var schemaKeywords = []string{"$schema", "$defs", "type", "properties", "required", "title"}

type key struct {
	name string
	of   reflect.Type
}

// keysOf returns the keys of a struct, or of the structs in a list.
func keysOf(t reflect.Type) (keys []key) {
	for t.Kind() == reflect.Pointer || t.Kind() == reflect.Slice {
		t = t.Elem()
	}
	if t.Kind() != reflect.Struct {
		return nil
	}
	for _, field := range reflect.VisibleFields(t) {
		if name, _, _ := strings.Cut(field.Tag.Get("json"), ","); name != "" && name != "-" {
			keys = append(keys, key{name, field.Type})
		}
	}
	return keys
}

func keyNames(t reflect.Type) (names []string) {
	for _, k := range keysOf(t) {
		names = append(names, k.name)
	}
	return names
}

// ourName returns the one of the known keys that word is, or is another tool's name for.
func ourName(word string, known []string) string {
	if slices.Contains(known, word) {
		return word
	}
	for _, entry := range otherNames {
		if slices.Contains(known, entry.key) && slices.Contains(strings.Fields(entry.others), strings.ToLower(word)) {
			return entry.key
		}
	}
	return ""
}

// suggestKey says what to write for a key that a struct does not have.
func suggestKey(word string, t reflect.Type) string {
	known := keyNames(t)
	if name := ourName(word, known); name != "" {
		return fmt.Sprintf("did you mean %q?", name)
	}
	if slices.Contains(known, "schema") && slices.Contains(schemaKeywords, word) {
		return `a JSON Schema belongs under "schema", or in a file that "schema_file" names`
	}
	if name := spelling.Nearest(word, known); name != "" {
		return fmt.Sprintf("did you mean %q?", name)
	}
	var places []string
	for _, outer := range keysOf(t) {
		if name := ourName(word, keyNames(outer.of)); name != "" {
			places = append(places, fmt.Sprintf("%q under %q", name, outer.name))
		}
	}
	if places != nil {
		return "did you mean " + strings.Join(places, ", or ") + "?"
	}
	return "the keys here are " + strings.Join(known, ", ")
}

// syntaxCures has, for words of the YAML parser's errors, what most often mends the file.
var syntaxCures = []struct{ words, cure string }{
	{"mapping values are not allowed", `put text that has ": " in quotes, or line the key up with those beside it`},
	{"cannot start any token", "indent with spaces and not tabs, and put text that begins with @, % or ` in quotes"},
	{"tab character", "indent with spaces and not tabs"},
	{"unknown escape character", "put a pattern in single quotes, in which a backslash is just a character"},
	{"did not find expected key", "line the keys up, and put the whole of a text that begins with a quote in quotes"},
}

func syntaxCure(message string) string {
	for _, entry := range syntaxCures {
		if strings.Contains(message, entry.words) {
			return "; " + entry.cure
		}
	}
	return ""
}
