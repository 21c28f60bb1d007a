package jsonvalue_test

import (
	"bytes"
	"encoding/json"
	"reflect"
	"strings"
	"testing"
	"unicode/utf8"

	"github.com/emend/emend/internal/jsonvalue"
)

func parse(t *testing.T, text string) any {
	t.Helper()
	_, data, err := jsonvalue.Parse(text)
	if err != nil {
		t.Fatalf("Parse(%q): %v", text, err)
	}
	return data
}

func TestParseRefuses(t *testing.T) {
	for text, want := range map[string]string{
		``:                                  "no JSON value",
		`{"a":[{"b":1,"\u0062":2}]}`:        "duplicate key at /a/0/b",
		"{\"a\":\"\xff\"}":                  "invalid UTF-8 at /a",
		`["\ud83c"]`:                        "surrogate",
		`{"a":1e999999999999}`:              "exponent beyond ±400 at /a",
		`[1e-401]`:                          "exponent beyond ±400 at /0",
		strings.Repeat("9", 401):            "longer than 400",
		strings.Repeat("[", 129):            "nested more than 128",
		`{"a":1} {"a":1}`:                   "text follows",
		`{"a":[1`:                           "cut off",
		`{1:2}`:                             "must be a string",
		`[1,]`:                              "invalid character",
		`[1}`:                               "invalid character",
		`{"a":1,` + strings.Repeat(" ", 99): "cut off",
	} {
		if _, _, err := jsonvalue.Parse(text); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("Parse(%.40q) = %v; want %q", text, err, want)
		}
	}
}

func FuzzParseAgreesWithTheStandardLibrary(f *testing.F) {
	f.Add(` {"z": [1.50, -0, 9007199254740993, 1E+2], "a": {"\u00e9<": "\n\ud83c\udf6e"}, "n": [null, true, false, {}, []]} `)
	f.Add(strings.Repeat("[", jsonvalue.MaxDepth) + strings.Repeat("]", jsonvalue.MaxDepth))
	f.Fuzz(func(t *testing.T, text string) {
		compact, data, err := jsonvalue.Parse(text)
		if err != nil {
			return
		}
		var wantCompact bytes.Buffer
		var want any
		dec := json.NewDecoder(strings.NewReader(text))
		dec.UseNumber()
		if json.Compact(&wantCompact, []byte(text)) != nil || dec.Decode(&want) != nil {
			t.Fatalf("accepted %q", text)
		}
		if !bytes.Equal(compact, wantCompact.Bytes()) || !reflect.DeepEqual(data, want) {
			t.Errorf("Parse(%q) = %s, %v", text, compact, data)
		}
	})
}

func TestAt(t *testing.T) {
	data := parse(t, `{"a/b":{"~":[7,null]},"":1}`)
	list := jsonvalue.Child(jsonvalue.Child("", "a/b"), "~")
	for pointer, want := range map[string]string{
		list + "/0": "7", list + "/1": "null", "/": "1",
		list + "/2": "", list + "/01": "", list + "/-1": "", list + "/0/x": "", "a": "", "/a": "",
	} {
		got, ok := jsonvalue.At(data, pointer)
		if ok != (want != "") || ok && jsonvalue.Brief(got) != want {
			t.Errorf("At(%q) = %v, %t; want %q", pointer, got, ok, want)
		}
	}
}

func TestEqual(t *testing.T) {
	for pair, want := range map[string]bool{
		`[1, 1.0]`: true, `[1200, 1.2e3]`: true, `[0, -0.0]`: true, `[0.05, 5E-2]`: true,
		`[{"a":1,"b":[2]}, {"b":[2.0],"a":1}]`: true,
		`[9007199254740993, 9007199254740992]`: false,
		`[1, -1]`:                              false, `[1, "1"]`: false, `[null, {}]`: false, `[[], {}]`: false, `[10, 1]`: false,
	} {
		if v := parse(t, pair).([]any); jsonvalue.Equal(v[0], v[1]) != want {
			t.Errorf("Equal%s = %t", pair, !want)
		}
	}
}

func TestInteger(t *testing.T) {
	for number, want := range map[string]string{"3.0": "3", "-1.2e3": "-1200", "-0.0": "0", "100e-2": "1", "3.5": "", "1e400": ""} {
		if got, ok := jsonvalue.Integer(number); got != want || ok != (want != "") {
			t.Errorf("Integer(%s) = %q, %t", number, got, ok)
		}
	}
}

func TestBrief(t *testing.T) {
	if got := jsonvalue.Brief(parse(t, `{"b":[1.50,null],"":true,"a":"<\n"}`)); got != `{"":true,"a":"<\n","b":[1.50,null]}` {
		t.Errorf("Brief = %s", got)
	}
	for _, text := range []string{`"` + strings.Repeat("é", 999) + `"`, "[" + strings.Repeat("[1],", 999) + "1]"} {
		got := jsonvalue.Brief(parse(t, text))
		if kept, cut := strings.CutSuffix(got, "…"); !cut || len(kept) > 80 || !strings.HasPrefix(text, kept) || !utf8.ValidString(got) {
			t.Errorf("Brief = %s", got)
		}
	}
}
