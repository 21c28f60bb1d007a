package task_test

import (
	"strings"
	"testing"
)

func TestExtract(t *testing.T) {
	tests := []struct{ keys, body, id, input, err string }{
		{body: `{"b": 1.50, "a": 2}`, input: `{"b":1.50,"a":2}`},
		{body: `plain "text"`, input: `"plain \"text\""`},
		{body: "\xff", err: "not UTF-8"},
		{keys: "id: body.n, input: body.text", body: `{"n":12345678901234567890,"text":"hi"}`, id: "12345678901234567890", input: `"hi"`},
		{keys: "input: body.value", body: `{"value":{"z":[0.1,null],"a":true}}`, input: `{"a":true,"z":[0.1,null]}`},
		{keys: `id: "headers['Order'] + subject.split('.')[1]", input: "{'text': body}"`, body: "hi", id: "7eu", input: `{"text":"hi"}`},
		{keys: "id: body.n", body: `{}`, err: "source.id: no such key: n"},
		{keys: "id: body.n", body: `{"n":null}`, err: "source.id: want text or a number"},
		{keys: "id: body.n", body: `{"n":""}`, err: "source.id: want text or a number"},
		{keys: "input: body.text", body: `plain`, err: "source.input: "},
	}
	for _, tt := range tests {
		source := parse(t, labelled+"source: {stream: S, "+tt.keys+"}").Source
		id, input, err := source.Extract("orders.eu", map[string][]string{"Order": {"7", "8"}}, []byte(tt.body))
		if id != tt.id || string(input) != tt.input || (err == nil) != (tt.err == "") || err != nil && !strings.Contains(err.Error(), tt.err) {
			t.Errorf("%+v: got %q, %s, %v", tt, id, input, err)
		}
	}
}
