package examples_test

import (
	"bytes"
	"encoding"
	"encoding/json"
	"io/fs"
	"maps"
	"os"
	"path/filepath"
	"reflect"
	"regexp"
	"slices"
	"strings"
	"sync"
	"testing"

	"github.com/santhosh-tekuri/jsonschema/v5"

	"github.com/emend/emend/consumer/wire"
	"github.com/emend/emend/internal/config"
	"github.com/emend/emend/internal/yamlfile"
	"github.com/emend/emend/repair/task"
)

// described maps each schema in docs/schemas to the type that it describes.
var described = map[string]reflect.Type{
	"job": reflect.TypeFor[wire.Job](), "outcome": reflect.TypeFor[wire.Outcome](),
	"task": reflect.TypeFor[task.Definition](), "config": reflect.TypeFor[config.Config](),
}

var schemas = sync.OnceValue(func() map[string]*jsonschema.Schema {
	c := jsonschema.NewCompiler()
	c.ExtractAnnotations = true
	compiled := map[string]*jsonschema.Schema{}
	for name := range described {
		compiled[name] = c.MustCompile("../docs/schemas/" + name + ".json")
	}
	return compiled
})

func validate(schema string, data []byte) error {
	var v any
	dec := json.NewDecoder(bytes.NewReader(data))
	dec.UseNumber()
	if err := dec.Decode(&v); err != nil {
		return err
	}
	return schemas()[schema].Validate(v)
}

func mustFit(t *testing.T, schema string, data []byte) {
	t.Helper()
	if err := validate(schema, data); err != nil {
		t.Errorf("%.500s\n%#v", data, err)
	}
}

func TestSchemasHaveTheKeysOfTheStructs(t *testing.T) {
	for name, typ := range described {
		compareKeys(t, name, typ, schemas()[name])
	}
}

func compareKeys(t *testing.T, path string, typ reflect.Type, s *jsonschema.Schema) {
	switch {
	case path == "outcome.job": // a bad job is kept too, so this has no keys of its own
	case path == "task.split": // a word, or a size
	case path == "task.labels": // names, and not objects with keys
	case strings.Contains(path, ".price.") && typ.Kind() == reflect.Pointer: // prices within a price
	case path == "outcome.transcript": // for emend's own reading
	case reflect.PointerTo(typ).Implements(reflect.TypeFor[encoding.TextUnmarshaler]()):
	case typ.Kind() == reflect.Pointer:
		compareKeys(t, path, typ.Elem(), s)
	case typ.Kind() == reflect.Slice && typ.Elem().Kind() == reflect.Struct:
		for _, part := range parts(s) {
			if items, ok := part.Items.(*jsonschema.Schema); ok {
				compareKeys(t, path+"[]", typ.Elem(), items)
				return
			}
		}
		t.Errorf("%s: the schema has no items", path)
	case typ.Kind() == reflect.Struct:
		fields, properties := jsonFields(typ), map[string]*jsonschema.Schema{}
		for _, part := range parts(s) {
			maps.Copy(properties, part.Properties)
		}
		if want, got := slices.Sorted(maps.Keys(fields)), slices.Sorted(maps.Keys(properties)); !slices.Equal(got, want) {
			t.Errorf("%s: docs/schemas has the keys\n%v, and %v has\n%v", path, got, typ, want)
			return
		}
		for key, p := range properties {
			if !slices.ContainsFunc(parts(p), func(s *jsonschema.Schema) bool { return s.Description != "" }) {
				t.Errorf("%s.%s has no description", path, key)
			}
			compareKeys(t, path+"."+key, fields[key], p)
		}
	}
}

// parts returns s and the schemas that apply with it.
func parts(s *jsonschema.Schema) []*jsonschema.Schema {
	if s == nil {
		return nil
	}
	all := append(parts(s.Ref), s)
	for _, also := range s.AllOf {
		all = append(all, parts(also)...)
	}
	return all
}

func jsonFields(typ reflect.Type) map[string]reflect.Type {
	fields := map[string]reflect.Type{}
	for _, f := range reflect.VisibleFields(typ) {
		if key, _, _ := strings.Cut(f.Tag.Get("json"), ","); f.IsExported() && !f.Anonymous && key != "-" {
			fields[key] = f.Type
		}
	}
	return fields
}

func TestShippedFilesFitTheSchemas(t *testing.T) {
	kinds := map[string]*regexp.Regexp{
		"task":   regexp.MustCompile(`(?m)^(schema|schema_file|labels|pattern):`),
		"config": regexp.MustCompile(`(?m)^(nats|http|tasks):`),
	}
	kubernetes := regexp.MustCompile(`(?m)^apiVersion:`)
	found := map[string]int{}
	visit := func(path string, _ fs.DirEntry, err error) error {
		if ext := filepath.Ext(path); err != nil || ext != ".yaml" && ext != ".yml" || strings.Contains(path, "node_modules") {
			return err
		}
		data, err := os.ReadFile(path)
		for schema, key := range kinds {
			if key.Match(data) && !kubernetes.Match(data) {
				var document json.RawMessage
				_, err := yamlfile.Decode(path, data, &document)
				check(t, err)
				t.Run(path, func(t *testing.T) { mustFit(t, schema, document) })
				found[schema]++
			}
		}
		return err
	}
	for _, root := range []string{".", "../deploy"} {
		check(t, filepath.WalkDir(root, visit))
	}
	if len(found) < len(kinds) {
		t.Errorf("found only %v", found)
	}
}

// The schemas must not pass what emend refuses for its form, or an editor would mislead.
func TestSchemasRefuseWhatEmendRefuses(t *testing.T) {
	load := map[string]func(path string, data []byte) error{
		"job":    func(_ string, data []byte) error { _, err := wire.DecodeJob(data); return err },
		"task":   func(path string, _ []byte) error { _, err := task.Load(path, task.Env{}); return err },
		"config": func(path string, _ []byte) error { _, err := config.Load(path); return err },
	}
	for schema, documents := range map[string][]string{
		"job": {
			`{"id":"1"}`, `{"input":null}`, `{"input":" "}`, `{"input":"a","inptu":1}`, `{"input":"a","id":true}`,
			`{"input":"a","budget":{"attempts":0}}`, `{"input":"a","budget":{"timeout":"30"}}`, `{"input":"a","deadline":"2031-05-04"}`,
		},
		"task": {
			`{"labels":["a"]}`, `{"name":"a"}`, `{"name":"A b","labels":["a"]}`, `{"name":"a","labels":["a"],"pattern":"a"}`,
			`{"name":"a","labels":["a"],"budgte":{}}`, `{"name":"a","labels":["a"],"source":{"stream":"S","start":"old"}}`,
		},
		"config": {`{"model":"a"}`, `{"models":[{"name":"a"}]}`, `{"models":[{"model":"a","api_key_env":"sk-123"}]}`, `{"nats":{"replicas":6}}`},
	} {
		for _, document := range documents {
			path, data := write(t, schema+".json", document), []byte(document)
			if ours, theirs := load[schema](path, data), validate(schema, data); ours == nil || theirs == nil {
				t.Errorf("%s %s: emend says %v, and the schema %v", schema, document, ours, theirs)
			}
		}
	}
}
