package jsonvalue_test

import (
	"testing"

	"github.com/emend/emend/internal/jsonvalue"
)

func TestResolveRef(t *testing.T) {
	_, schema, err := jsonvalue.Parse(`{
		"$defs": {
			"a b/c": {},
			"inner": {"$id": "inner.json", "$defs": {"x": {}}, "items": {"$ref": "#/$defs/x"}}
		},
		"anyOf": [
			{"$ref": "#"}, {"$ref": "#/$defs/a%20b~1c"}, {"$ref": "#/$defs/x"},
			{"$ref": "#anchor"}, {"$ref": "other.json#/$defs/inner"}, {}
		]}`)
	if err != nil {
		t.Fatal(err)
	}
	tests := []struct {
		name, from, want string
		ok               bool
	}{
		{"the root", "/anyOf/0", "", true},
		{"an escaped name", "/anyOf/1", "/$defs/a b~1c", true},
		{"relative to the nearest id", "/$defs/inner/items", "/$defs/inner/$defs/x", true},
		{"a missing target", "/anyOf/2", "", false},
		{"an anchor", "/anyOf/3", "", false},
		{"another document", "/anyOf/4", "", false},
		{"no reference", "/anyOf/5", "", false},
	}
	for _, tt := range tests {
		t.Run(tt.name, func(t *testing.T) {
			got, ok := jsonvalue.ResolveRef(schema, tt.from)
			if got != tt.want || ok != tt.ok {
				t.Errorf("ResolveRef(%q) = %q, %t; want %q, %t", tt.from, got, ok, tt.want, tt.ok)
			}
		})
	}
}
