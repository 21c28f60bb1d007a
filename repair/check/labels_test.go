package check_test

import (
	"fmt"
	"strconv"
	"strings"
	"testing"

	"github.com/emend/emend/repair"
	"github.com/emend/emend/repair/check"
)

// readsAs checks that each reply gives the text it is listed under, or is refused if under "".
func readsAs(t *testing.T, out repair.Output, mend bool, replies map[string][]string) {
	t.Helper()
	for want, list := range replies {
		if want != "" {
			want = strconv.Quote(want)
		}
		for _, reply := range list {
			if got := out.Read(reply, mend); accepted(got) != want {
				t.Errorf("Read(%q, %t) = %s %v; want %s", reply, mend, got.Value.JSON, got.Problems, want)
			}
		}
	}
}

func TestLabels(t *testing.T) {
	out, err := check.Labels([]string{"spam", "not_spam", "C", "C++", "us", "US", "lost_card?", "5"}, map[string]string{"junk mail": "spam"})
	if err != nil {
		t.Fatal(err)
	}
	readsAs(t, out, true, map[string][]string{
		"spam": {
			"SPAM!", "'spam'", "“Spam”.", "`spam`", "***spam***", "_spam_", "[spam]", `["spam"]`, "(spam)", "- spam", "## Spam", "> spam",
			"**Label:** spam", "**Label**: `spam`", "Final answer:\nspam", "The category is \"spam\".", "It's: spam", "This is spam.", `{"label": "spam"}`,
			"```\nspam\n```", "```json\n{\"category\": \"Spam\"}\n```", "<label>spam</label>", "<output>\nspam", `$\boxed{spam}$`, "\ufeffspam", "spam</s>",
			"<think>not_spam?</think>\nspam", "Is it not_spam? No.</think>spam", "Junk-Mail.", "**Label: spam**", "Label - spam", "label=spam",
			"【spam】", "„spam“", "« spam »", "spam।", "spam！", "<|channel>thought\nC?<channel|>spam<turn|>",
		},
		"not_spam":   {"Not spam", "NOT-SPAM.", "It is not spam", `not\_spam`},
		"C++":        {"c++", "**C++**"},
		"US":         {"US."},
		"lost_card?": {"Lost card", "lost_card?"},
		"5":          {"Rating: 5"},
		"": {
			"", "**", "spam?", "spam...", "~~spam~~", "no spam", "Not: spam", "Ruled out: spam", "It isn't spam", "spam or not_spam", "spam\nC", "spam/C",
			"spam, probably", "spammy", "Us", "C#", "C*", "C-", "- 5", "-5", "(5)", ".5", `{"spam": false}`, `["spam", "C"]`, `{"not": "spam"}`,
			"Nicht: spam", "<s>spam</s>", "spam。。", "spam\x00", "spam<|im_end|>C", "<not>spam</not>", "spam <think>or</think> C", "<think>spam", "<think>spam</think>", "spam\xff", strings.Repeat("[", 999) + "spam" + strings.Repeat("]", 999),
		},
	})
	readsAs(t, out, false, map[string][]string{"spam": {"spam", " spam\n"}, "": {"Spam", "spam.", "junk mail"}})

	for reply, want := range map[string]string{
		"spam\n":      "[] []",
		"`Spam`":      "[{decoration  false} {label_case  false}] []",
		"junk mail":   "[{label_alias  false}] []",
		"spam or ham": `[] [{ expected exactly one of spam, not_spam, C, C++, us, US, lost_card?, 5, got "spam or ham" schema}]`,
	} {
		if got := out.Read(reply, true); fmt.Sprint(got.Fixes, got.Problems) != want {
			t.Errorf("Read(%q) = %v %v; want %s", reply, got.Fixes, got.Problems, want)
		}
	}
}

func TestLabelsPromptKeepsLabelsApart(t *testing.T) {
	out, err := check.Labels([]string{"food, drink", "travel"}, nil)
	if err != nil || !strings.HasSuffix(out.Prompt(), `: "food, drink", "travel"`) || out.Schema() != nil {
		t.Errorf("got %v, %v", out, err)
	}
}

func TestLabelsRefusesBadDefinitions(t *testing.T) {
	for _, tt := range []struct {
		labels  []string
		aliases map[string]string
		want    string
	}{
		{nil, nil, "the list is empty"},
		{[]string{"a", "a"}, nil, "listed twice"},
		{[]string{"a "}, nil, "white space"},
		{[]string{"a"}, map[string]string{"b": "c"}, "not a label"},
		{[]string{"a"}, map[string]string{" ": "a"}, "is empty"},
		{[]string{"a", "b"}, map[string]string{"A": "b"}, `a spelling of the label "a"`},
	} {
		if _, err := check.Labels(tt.labels, tt.aliases); err == nil || !strings.Contains(err.Error(), tt.want) {
			t.Errorf("Labels(%q, %v) = %v; want %q", tt.labels, tt.aliases, err, tt.want)
		}
	}
}
