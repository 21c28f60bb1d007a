package check_test

import (
	"strings"
	"testing"

	"github.com/emend/emend/repair"
	"github.com/emend/emend/repair/check"
)

func patternOutputOf(t *testing.T, expr string) repair.Output {
	t.Helper()
	out, err := check.Pattern(expr)
	if err != nil {
		t.Fatal(err)
	}
	return out
}

func TestPattern(t *testing.T) {
	code := patternOutputOf(t, `(?!0)\d{3}|none`)
	readsAs(t, code, true, map[string][]string{
		"123": {"123\n", "`123`", "```\n123\n```", "Code: 123.", "<think>456</think>123"},
		"":    {"", "012", "1234", "123 456", "123\n456", "nonesuch", "not 123", "- 123", "(123)", "<think>123", "123\xff"},
	})
	readsAs(t, code, false, map[string][]string{"123": {"123\n"}, "": {"`123`"}})
	readsAs(t, patternOutputOf(t, `[\s\S]*`), true, map[string][]string{`"Hi."`: {`"Hi."`, `<think>x</think> "Hi."`}, "": {"", " "}})
	readsAs(t, patternOutputOf(t, `(\w+\n){2}`), false, map[string][]string{"a\nb\n": {"a\nb\n"}, "": {"a\nb\n\n"}})

	for _, expr := range []string{"", "(", "a)|(b"} {
		if _, err := check.Pattern(expr); err == nil {
			t.Errorf("Pattern(%q) compiled", expr)
		}
	}
}

func TestFreeTextNeverKeepsMarkers(t *testing.T) {
	text := patternOutputOf(t, `[\s\S]+`)
	leaks := []string{"Paid.<|im_end|>", "Paid.<|im_end|>\n", "<think>Hm.</think>Paid.", "<think>Hm.</think>\n<answer>\nPaid.\n</answer>"}
	readsAs(t, text, false, map[string][]string{"": append(leaks, "Pa\x00id.")})
	readsAs(t, text, true, map[string][]string{
		"Paid.": leaks,
		"": {
			"Paid.<|im_end|>\n<|im_start|>user\nThanks", "Paid.<think>Or not.</think>", "Pa\x00id.", "<|endoftext|>Paid.",
			"End it with </think> as usual.", "Paid.</think>", "<|im_end|>", "Paid.</s> Unpaid.", "Caf<unk>",
		},
	})
	for _, reply := range []string{
		"It was <s>9</s>", "<response>ok</response>", "analysis of the bill", "a <| b |> c", "See [1] and <b>this</b>",
		"Dear Jo, Here is my response: no.", "x < y, and the reason is z > y",
	} {
		readsAs(t, text, true, map[string][]string{reply: {reply}})
	}
	const tagged = "<reason>Late.</reason> No"
	readsAs(t, patternOutputOf(t, `<reason>.+</reason> (Yes|No)`), true, map[string][]string{tagged: {tagged}})
}

func TestLength(t *testing.T) {
	for _, tt := range []struct {
		minChars, maxChars int
		fits, fails, want  string
	}{
		{2, 3, "ééé", "é", "2 to 3 characters"},
		{0, 3, "abc", "abcd", "at most 3 characters"},
		{2, 0, "ab", "🍮", "at least 2 characters"},
	} {
		out := check.Length(patternOutputOf(t, `.+`), tt.minChars, tt.maxChars)
		readsAs(t, out, true, map[string][]string{tt.fits: {tt.fits}})
		problems := out.Read(tt.fails, true).Problems
		if len(problems) != 1 || !strings.Contains(problems[0].Message, tt.want) || !strings.Contains(out.Prompt(), tt.want) {
			t.Errorf("problems %v, prompt %q; want %q in both", problems, out.Prompt(), tt.want)
		}
	}
}
