package extract

import (
	"cmp"
	"encoding/json"
	"fmt"
	"reflect"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/go-json-experiment/json/jsontext"
	"github.com/invopop/jsonschema"
)

// schemaOf returns the JSON Schema of what encoding/json reads into a type.
func schemaOf(t reflect.Type) (_ json.RawMessage, err error) {
	defer func() {
		if cause := recover(); cause != nil { // as the reflector reports a channel or a function
			err = fmt.Errorf("no schema can be made: %v", cause)
		}
	}()
	// Small models follow a schema better without references, so only a type that needs them gets any.
	reflector := jsonschema.Reflector{
		Anonymous: true, DoNotReference: !isRecursive(t, nil), Mapper: ownForm, Namer: distinctNames(),
	}
	root := reflector.ReflectFromType(t)
	r := refiner{definitions: root.Definitions, seen: map[*jsonschema.Schema]bool{}}
	for t.Kind() == reflect.Pointer { // a nil result would pass for an answer
		t = t.Elem()
	}
	if err := r.refine(t, root); err != nil {
		return nil, err
	}
	whole := *r.resolve(root)
	whole.Definitions = root.Definitions
	whole.Version = ""
	return json.Marshal(&whole)
}

// isRecursive reports whether a type holds itself, or one of those that enclose it.
func isRecursive(t reflect.Type, enclosing []reflect.Type) bool {
	if slices.Contains(enclosing, t) {
		return true
	}
	enclosing = append(enclosing, t)
	switch t.Kind() {
	case reflect.Pointer, reflect.Slice, reflect.Array, reflect.Map:
		return isRecursive(t.Elem(), enclosing)
	case reflect.Struct:
		for field := range t.Fields() {
			if (field.IsExported() || field.Anonymous) && isRecursive(field.Type, enclosing) {
				return true
			}
		}
	}
	return false
}

var notForName = regexp.MustCompile(`\W.*`)

// distinctNames names definitions, so that types of one name from two packages, or generic ones, stay apart.
func distinctNames() func(reflect.Type) string {
	var named []reflect.Type
	return func(t reflect.Type) string {
		if t.Name() == "" {
			return ""
		}
		if !slices.Contains(named, t) {
			named = append(named, t)
		}
		return notForName.ReplaceAllString(t.Name(), "") + "_" + strconv.Itoa(slices.Index(named, t)+1)
	}
}

type selfDescribing interface{ JSONSchema() *jsonschema.Schema }

// ownForm is the schema of a type that reads itself, and nil for any other. It is asked for in the form
// in which it writes itself, since its fields say nothing of what it reads.
func ownForm(t reflect.Type) *jsonschema.Schema {
	switch {
	case implements[selfDescribing](t):
		described, _ := reflect.New(t).Interface().(selfDescribing)
		own := *described.JSONSchema() // a copy, since tags will change it
		return &own
	case t == numberType:
		return &jsonschema.Schema{Type: "number"}
	case t == timeType || !readsItself(t):
		return nil
	case !implements[json.Unmarshaler](t):
		return &jsonschema.Schema{Type: "string"}
	}
	written, _ := json.Marshal(reflect.New(t).Interface()) // if it fails, the form is unknown
	switch jsontext.Value(written).Kind() {
	case jsontext.KindString:
		return &jsonschema.Schema{Type: "string"}
	case jsontext.KindNumber:
		return &jsonschema.Schema{Type: "number"}
	}
	if implements[json.Marshaler](t) || string(written) == "{}" {
		return &jsonschema.Schema{}
	}
	return nil
}

// refiner walks a type beside its schema. It lets pointers be null, and refuses what would silently check nothing.
type refiner struct {
	definitions jsonschema.Definitions
	seen        map[*jsonschema.Schema]bool
}

func (r *refiner) resolve(s *jsonschema.Schema) *jsonschema.Schema {
	return cmp.Or(r.definitions[strings.TrimPrefix(s.Ref, "#/$defs/")], s)
}

func (r *refiner) refine(t reflect.Type, s *jsonschema.Schema) error {
	if s == nil {
		return nil
	}
	if t.Kind() == reflect.Pointer {
		err := r.refine(t.Elem(), s)
		allowNull(s)
		return err
	}
	s = r.resolve(s)
	if r.seen[s] || implements[selfDescribing](t) {
		return nil
	}
	r.seen[s] = true
	switch kind := t.Kind(); {
	case t == reflect.TypeFor[time.Duration]():
		s.Description = strings.TrimSpace(s.Description + " (in nanoseconds)")
	case kind == reflect.Slice || kind == reflect.Array:
		return r.refine(t.Elem(), s.Items)
	case kind == reflect.Map && s.PatternProperties == nil:
		return r.refine(t.Elem(), s.AdditionalProperties)
	case kind == reflect.Interface && t.NumMethod() > 0:
		return fmt.Errorf("JSON cannot be read into the interface %v", t)
	case kind == reflect.Struct && s.Properties != nil:
		return r.refineFields(t, s)
	}
	return nil
}

func (r *refiner) refineFields(t reflect.Type, s *jsonschema.Schema) error {
	if s.Properties.Len() == 0 {
		return fmt.Errorf("%v has no exported fields: begin their names with a capital", t)
	}
	for _, field := range reflect.VisibleFields(t) {
		name, _, _ := strings.Cut(field.Tag.Get("json"), ",")
		property, ok := s.Properties.Get(cmp.Or(name, field.Name))
		if !ok || !field.IsExported() {
			continue
		}
		if keyword := ignoredKeyword(field, property); keyword != "" {
			return fmt.Errorf("field %s: %q in its jsonschema tag has no effect on %v", field.Name, keyword, field.Type)
		}
		if err := r.refine(field.Type, property); err != nil {
			return err
		}
	}
	return nil
}

func allowNull(s *jsonschema.Schema) {
	if s.Type == "" && s.Ref == "" && s.Enum == nil { // it takes anything, or says for itself
		return
	}
	value := *s
	value.Description = ""
	*s = jsonschema.Schema{Description: s.Description, AnyOf: []*jsonschema.Schema{&value, {Type: "null"}}}
}

var (
	// tagItem matches what stands between a tag's commas, but for escaped ones.
	tagItem = regexp.MustCompile(`(\\,|[^,])+`)

	// notKeyword matches the items of a tag that become no keyword of the same name.
	notKeyword = regexp.MustCompile(`^(required|nullable|example|anchor|(one|any)of_(required|ref|type))$`)
)

// ignoredKeyword returns an item of a field's tag that the reflector has dropped:
// a misspelt one, or one for another type.
func ignoredKeyword(field reflect.StructField, property *jsonschema.Schema) string {
	written, _ := json.Marshal(property) // the whole schema's marshalling reports any error
	for _, item := range tagItem.FindAllString(field.Tag.Get("jsonschema"), -1) {
		keyword, _, _ := strings.Cut(item, "=")
		if !notKeyword.MatchString(keyword) && !strings.Contains(string(written), strconv.Quote(keyword)+":") {
			return item
		}
	}
	return ""
}
