package rescue_test

import (
	"encoding/json"
	"reflect"
	"slices"
	"strings"
	"testing"

	"pgregory.net/rapid"

	"github.com/emend/emend/internal/jsonvalue"
	"github.com/emend/emend/internal/shareddata"
	"github.com/emend/emend/repair/rescue"
)

// tree is recursive, so that any complete part of a value fits it too.
const tree = `{"type":"object","properties":{"n":{"type":"integer"},"s":{"type":"string"},
	"kids":{"anyOf":[{"type":"array","items":{"$ref":"#"}},{"$ref":"#"}]}}}`

func FuzzJSON(f *testing.F) {
	for _, seed := range []string{
		`{"n": 1.0, "kids": [{"s": "a\n\u00e9"}, {}]}`, `[1, "[2]", {"a": null}]`, `"{\"N\": \"1\"}"`,
		"<think>{</think>```json\n{'s': “x”, /* c */ kids: (1, 2,),}\n``` [1]", `{"s": "\frac \d C:\\"}`, "**Label:** `a`.",
	} {
		f.Add(seed)
	}
	free := rescue.NewGuide([]byte(`{}`))
	guides := []*rescue.Guide{nil, free, rescue.NewGuide([]byte(tree)), rescue.NewGuide([]byte(`{"type":"array","items":` + tree + `}`))}
	f.Fuzz(func(t *testing.T, reply string) {
		for _, guide := range guides {
			if got, err := rescue.JSON(reply, guide); err == nil {
				if _, data, err := jsonvalue.Parse(string(got.JSON)); err != nil || !reflect.DeepEqual(data, got.Data) {
					t.Fatalf("%q gave %s and %v, which disagree (%v)", reply, got.JSON, got.Data, err)
				}
			}
		}
		if _, data, err := jsonvalue.Parse(reply); err == nil && !free.Suspects(reply, data) {
			if got, err := rescue.JSON(reply, free); err != nil || len(got.Fixes) > 0 || !reflect.DeepEqual(got.Data, data) {
				t.Fatalf("valid %q gave %s, %v, %v", reply, got.JSON, got.Fixes, err)
			}
		}
	})
}

func drawTree(t *rapid.T, depth int) map[string]any {
	pieces := rapid.SampledFrom([]string{"a", " ", `"`, "'", "{", "}", "[", "]", ",", ":", "\n", "```", "//", "”", "{}", "<think>", "</think>"})
	kids := []any{}
	for range rapid.IntRange(0, depth).Draw(t, "kids") {
		kids = append(kids, drawTree(t, depth-1))
	}
	return map[string]any{"kids": kids, "n": rapid.Int().Draw(t, "n"), "s": strings.Join(rapid.SliceOfN(pieces, 0, 6).Draw(t, "s"), "")}
}

func TestWholeValuesComeThroughAndTheirPrefixesNever(t *testing.T) {
	guide := rescue.NewGuide([]byte(tree))
	rapid.Check(t, func(t *rapid.T) {
		var encoded strings.Builder
		enc := json.NewEncoder(&encoded)
		enc.SetEscapeHTML(false)
		enc.SetIndent("", rapid.SampledFrom([]string{"", " "}).Draw(t, "indent"))
		if err := enc.Encode(drawTree(t, 2)); err != nil {
			t.Fatal(err)
		}
		text := strings.TrimSpace(encoded.String())
		want, _, _ := jsonvalue.Parse(text)
		around := rapid.SampledFrom([][2]string{{"", ""}, {"```json\n", "\n```"}, {"<|im_start|>assistant\n", "<|im_end|>"}, {"<think>{}</think>", ""}}).Draw(t, "around")
		if got, err := rescue.JSON(around[0]+text+around[1], guide); err != nil || string(got.JSON) != string(want) {
			t.Fatalf("got %s, %v; want %s", got.JSON, err, want)
		}
		for end := range len(text) {
			for _, reply := range []string{around[0] + text[:end], around[0] + text[:end] + around[1]} {
				if got, err := rescue.JSON(reply, guide); err == nil {
					t.Fatalf("the prefix %q gave %s", reply, got.JSON)
				}
			}
		}
	})
}

func TestRecordedReplies(t *testing.T) {
	type row struct {
		ID, Reply, Shape string
		Schema           json.RawMessage
	}
	mustRefuse := []string{"unclosed", "several-objects", "stray-quote", "no-json", "other-syntax", "empty"}
	mustRead := []string{"clean", "text-around", "fenced", "control-character"}
	// These have sentences after the value, or working before it. In 049 and 052 the sentences give another answer.
	argued := []string{"reply-030", "reply-032", "reply-049", "reply-052", "reply-068", "reply-069", "reply-076"}
	// These take the value back in a comment.
	argued = append(argued, "reply-138", "reply-139")
	read := 0
	defer func() { t.Logf("%d replies give a value", read) }()
	for _, c := range shareddata.Rows[row](t, "data/model-replies.jsonl") {
		got, err := rescue.JSON(c.Reply, rescue.NewGuide(c.Schema))
		if err == nil {
			read++
		}
		refuse := slices.Contains(mustRefuse, c.Shape) || slices.Contains(argued, c.ID)
		if err == nil && refuse || err != nil && !refuse && slices.Contains(mustRead, c.Shape) {
			t.Errorf("%s, %s: got %.60s, %v", c.ID, c.Shape, got.JSON, err)
		}
		if misread := strings.NewReplacer(`\\`, "").Replace(string(got.JSON)); strings.Contains(misread, `\frac`) || strings.Contains(misread, `\times`) {
			t.Errorf("%s: LaTeX was read as control characters", c.ID)
		}
	}
}
