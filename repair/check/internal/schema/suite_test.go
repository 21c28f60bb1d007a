package schema

import (
	"encoding/json"
	"errors"
	"maps"
	"os"
	"path/filepath"
	"regexp"
	"strings"
	"testing"

	"github.com/emend/emend/internal/shareddata"
)

type suiteGroup struct {
	Description string
	Schema      json.RawMessage
	Tests       []struct {
		Description string
		Data        json.RawMessage
		Valid       bool
	}
}

// tally counts the cases of one part of the official suite.
type tally struct {
	passed int
	failed map[string]int // by file
}

func runSuite(t *testing.T, glob, draft string) tally {
	t.Helper()
	root := shareddata.Path(t, "data/json-schema-test-suite")
	files, err := filepath.Glob(filepath.Join(root, "tests", glob))
	if err != nil {
		t.Fatal(err)
	}
	result := tally{failed: map[string]int{}}
	for _, file := range files {
		var groups []suiteGroup
		readJSON(t, file, &groups)
		for _, g := range groups {
			s, err := Compile(bundle(t, g.Schema, draft, filepath.Join(root, "remotes")))
			for _, c := range g.Tests {
				if err == nil && (len(s.Validate(parse(t, string(c.Data)))) == 0) == c.Valid {
					result.passed++
					continue
				}
				result.failed[filepath.Base(file)]++
				t.Logf("%s: %s: %s: %s: want valid = %t (compile error: %v)", filepath.Base(file), g.Description, c.Description, c.Data, c.Valid, err)
			}
		}
	}
	return result
}

func readJSON(t *testing.T, file string, into any) {
	t.Helper()
	data, err := os.ReadFile(file)
	if err := errors.Join(err, json.Unmarshal(data, into)); err != nil {
		t.Fatal(err)
	}
}

const remoteURL = "http://localhost:1234/"

var outsideReference = regexp.MustCompile(`the reference to "` + remoteURL + `([^"]+)" leaves the schema`)

// bundle does what the error for an outside reference asks of a user: it copies
// each target from the suite's folder of remotes into the schema.
func bundle(t *testing.T, raw []byte, draft, remotes string) []byte {
	t.Helper()
	root, ok := parse(t, string(raw)).(map[string]any)
	if !ok {
		return raw
	}
	if root["$schema"] == nil {
		root["$schema"] = draft
	}
	for {
		raw, _ = json.Marshal(root)
		_, err := Compile(raw)
		if err == nil || !outsideReference.MatchString(err.Error()) {
			return raw
		}
		name := outsideReference.FindStringSubmatch(err.Error())[1]
		var remote map[string]any
		readJSON(t, filepath.Join(remotes, name), &remote)
		if id, ok := remote["$id"]; ok && id != remoteURL+name {
			remote = map[string]any{"allOf": []any{remote}}
		} else if ref, ok := remote["$ref"]; ok { // up to draft 7 it would hide the $id
			remote["allOf"] = []any{map[string]any{"$ref": ref}}
			delete(remote, "$ref")
		}
		remote["$id"] = remoteURL + name
		if root["definitions"] == nil {
			root["definitions"] = map[string]any{}
		}
		definitions := root["definitions"].(map[string]any)
		if definitions[name] != nil {
			return raw
		}
		definitions[name] = remote
	}
}

// The causes of the failures are in docs/quality.md.
func TestOfficialSuite(t *testing.T) {
	const latest, seven = "https://json-schema.org/draft/2020-12/schema", "http://json-schema.org/draft-07/schema#"
	tests := []struct {
		name, glob, draft string
		want              tally
	}{
		{"2020-12", "draft2020-12/*.json", latest, tally{1275, map[string]int{"format.json": 19, "vocabulary.json": 5}}},
		{"draft 7", "draft7/*.json", seven, tally{passed: 927}},
		{"numbers and patterns", "draft2020-12/optional/*.json", latest, tally{passed: 83}},
		{"formats", "draft2020-12/optional/format/*.json", latest, tally{731, map[string]int{
			"ecmascript-regex.json": 3, "hostname.json": 13, "idn-email.json": 2, "idn-hostname.json": 14, "iri.json": 1,
		}}},
	}
	for _, tt := range tests {
		t.Run(tt.name, func(t *testing.T) {
			if got := runSuite(t, tt.glob, tt.draft); got.passed != tt.want.passed || !maps.Equal(got.failed, tt.want.failed) {
				t.Errorf("got %v, want %v", got, tt.want)
			}
		})
	}
}

type realSchema struct {
	Name   string
	Schema json.RawMessage
}

func TestRealSchemasLoad(t *testing.T) {
	for _, row := range shareddata.Rows[realSchema](t, "data/schemas.jsonl") {
		s, err := Compile(row.Schema)
		if err != nil {
			t.Errorf("%s: %v", row.Name, err)
			continue
		}
		if strings.HasPrefix(row.Name, "Kubernetes/") && len(s.Ignored) > 0 {
			t.Errorf("%s: %q", row.Name, s.Ignored)
		}
	}
}

func TestSchemasOfRealRepliesLoad(t *testing.T) {
	for _, row := range shareddata.Rows[realSchema](t, "data/model-replies.jsonl") {
		if _, err := Compile(row.Schema); err != nil {
			t.Errorf("%s: %v", row.Schema, err)
		}
	}
}
