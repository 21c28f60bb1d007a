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

var desks = []check.Label{{Name: "billing", Description: "Charges\nand refunds"}, {Name: "card"}, {Name: "öl"}}

func TestALabelMayComeInTheObjectThatIsAskedFor(t *testing.T) {
	out, err := check.OneOf(desks, map[string]string{"fees": "billing"})
	if err != nil {
		t.Fatal(err)
	}
	asAsked := map[string][]string{
		"card": {"card", `{"label":"card"}`, "{\n  \"label\": \"card\"\n}\n", `{"label":"card","not_applicable":null}`},
		"öl":   {`{"label":"\u00f6l"}`},
		"": {
			`{}`, `{"label":null}`, `{"label":"cards"}`, `{"label":["card","billing"]}`, `{"label":"card","label":"billing"}`,
			`{"label":"card","or":"billing"}`, `{"label":"card","not_applicable":"a poem"}`, `{"label":"card"} or billing`,
			`{"label":"card"}{"label":"billing"}`, `{"label":"card`,
		},
	}
	readsAs(t, out, false, asAsked)
	readsAs(t, out, true, asAsked)
	for _, reply := range asAsked["card"] {
		if fixes := out.Read(reply, true).Fixes; fixes != nil {
			t.Errorf("%q takes the fixes %v", reply, fixes)
		}
	}
	readsAs(t, out, true, map[string][]string{"billing": {`{"label":"Fees"}`, "Here it is:\n```json\n{\"label\": \"billing\",}\n```"}})

	if want := ":\n- billing: Charges and refunds\n- card\n- öl"; !strings.HasSuffix(out.Prompt(), want) {
		t.Errorf("the prompt is %q", out.Prompt())
	}
}

func TestSeveralLabels(t *testing.T) {
	out, err := check.AnyOf(desks, map[string]string{"fees": "billing"})
	if err != nil {
		t.Fatal(err)
	}
	const both = `["billing","card"]`
	for _, tt := range []struct {
		want    string
		mended  bool
		replies []string
	}{
		{both, false, []string{both, `{"labels":["card","billing","card"]}`, `{"labels":["card","billing"],"not_applicable":null}`}},
		{both, true, []string{"card, billing", "- Card\n- fees", `["CARD","billing","fees"]`, "```json\n" + both + "\n```", "card, billing.", `{'labels': ['card', 'billing']}`}},
		{`["card"]`, false, []string{"card\n"}},
		{`["card"]`, true, []string{`"card"`, `{"label":"card"}`}},
		{`[]`, false, []string{`[]`, `{"labels":[]}`}},
		{"", false, []string{"none", "null", ",", `{}`, `{"labels":null}`, "card, not billing", "card or billing", `["card","loans"]`, `["card",null]`, `["card",`, `{"not":["card"]}`, `["card"] or ["billing"]`}},
	} {
		for _, reply := range tt.replies {
			got := out.Read(reply, true)
			if accepted(got) != tt.want || tt.want != "" && (got.Fixes != nil) != tt.mended {
				t.Errorf("Read(%q) = %s %v %v; want %s", reply, got.Value.JSON, got.Fixes, got.Problems, tt.want)
			}
			if strict := accepted(out.Read(reply, false)); (strict == tt.want) == tt.mended {
				t.Errorf("Read(%q) without mending = %s", reply, strict)
			}
		}
	}
	if got := out.Read(`["card","card","loans"]`, true); len(got.Problems) != 1 || got.Problems[0].Path != "/2" {
		t.Errorf("problems %v", got.Problems)
	}
}
