package rescue_test

import (
	"fmt"
	"slices"
	"strings"
	"testing"

	"github.com/emend/emend/repair/check"
	"github.com/emend/emend/repair/rescue"
)

// cases maps replies to the JSON they must give. In a reply, ´ stands for a backtick.
type cases map[string]string

// refused is what a reply must give if it has to be asked again.
const refused = ""

// run judges replies as a task does: mended, then validated.
func (c cases) run(t *testing.T, schema string) {
	t.Helper()
	compiled, err := check.CompileSchema([]byte(schema))
	if err != nil {
		t.Fatal(err)
	}
	out := check.JSON(compiled)
	for reply, want := range c {
		reading := out.Read(strings.ReplaceAll(reply, "´", "`"), true)
		got := string(reading.Value.JSON)
		if len(reading.Problems) > 0 {
			got = refused
		}
		if got != want {
			t.Errorf("reply %q\n got %s %v\nwant %s", reply, got, reading.Problems, want)
		}
	}
}

// all makes cases of replies that give the same result.
func all(want string, replies ...string) cases {
	c := cases{}
	for _, reply := range replies {
		c[reply] = want
	}
	return c
}

const (
	// book has only optional keys, so validation hides no mistake of rescue's.
	book = `{"title":"Book","type":"object","properties":{"name":{"type":"string"},"page_count":{"type":"integer"}}}`
	emma = `{"name":"Emma"}`
)

// about puts emma for each @ in the replies.
func about(want string, replies ...string) cases {
	for i := range replies {
		replies[i] = strings.ReplaceAll(replies[i], "@", emma)
	}
	return all(want, replies...)
}

func TestFindsTheAnswer(t *testing.T) {
	about(emma,
		"´´´jsonc\n@\n´´´", "´´´ json\n@", "@\n´´´", "´@´", "´´´json@´´´</s>", "~~~~\r\n@\r\n~~~~", "json\n@", "**@**",
		"<answer>@</answer>", "<tool_call>\n@\n</tool_call>", "@;", "\ufeff´´´json\n@\n´´´", "@\u200b", "@}",
		"@@@", "@\n´´´\n{ 'name': 'Emma' }\n´´´", "### Final answer\n@", "**Result:**\n@", "Sure!\n@", "Here it is: @.",
		"Of course, here's the book in the requested JSON format:\n\n´´´json\n@\n´´´",
		"Natürlich! Hier ist das Buch:\n@", "Voici l’objet demandé\u00a0:\n@", "好的，以下是提取结果：\n@", "Конечно, вот результат: @",
		"¡Claro! Aquí está:\n@", "यह रहा परिणाम:\n@",
		"Here is the book:\n´´´json\n@\n´´´\nLet me know if you need anything else.", "@ I hope this helps! Feel free to ask.",
	).run(t, book)
}

func TestRefusesWhatIsNotOneWholeAnswer(t *testing.T) {
	about(refused,
		" \n", "´´´json\n´´´", "null", "No book here.", "I would return {} but there is no text.",
		"<think>@", "<think>@</think>", "<think>@</think> Done.", "@</think>", "@ <thinking>but", "<think>a</think><think>@",
		`@ or {"name":"Persuasion"}`, `@ and {"page_count":3}`, `@{"price":3}`, "[@,{\"name\":\"X\"}]", "@\n{}",
		"{\"name\": \"X\", \"page_count\": 1+1}\nFixed:\n@", "@\n{\"name\": \"Pers", "@\n{", "@ {\"na", "@,", "@, ...", "@\n...",
		`{"a": @`, `[@`, `So {"a": NaN, "b": @`, `Here: [oops, @`, `See [oops, @]`, `[@, `, `{"a": NaN, "b": @}`, `{first name: "x", b: @}`, "[oops,\n@]", "[...,\n\n@]", "{first name: 1,\n\n\"b\": @}",
		`"a": @, "page_count": 2}`, `"name": "X", "sequel": @}`, `@, "page_count": 2}`, "@\n\"page_count\": 2}", "@, page_count: 2}",
		"I can't open the file. An example would be:\n@", "Sorry, I cannot return @ for this.", "@\nWait, that is the sequel.",
		`@ and more"}`, "{\"name\": \"a \"// b\" c\"\n}", "{\"name\": \"press \" # \" twice\",\n\"page_count\": 1}", `Here: {"name": "..."}`,
		`{"name": "a", "note": NaN, "b": "</think> @"}`, `{"message": "Sorry, I can’t help with that."}`,
	).run(t, book)
}

func TestSyntax(t *testing.T) {
	cases{
		`{a: 1, $b_2: 2, c-d: 3, größe: 4, 5: 6}`:         `{"a":1,"$b_2":2,"c-d":3,"größe":4,"5":6}`,
		`{'a': (1, 2), 'b': ('x',), 'c': (), 'd': FALSE}`: `{"a":[1,2],"b":["x"],"c":[],"d":false}`,
		"{\"a\": 1 \"b\": [{} {}]\n c: [\"x\"\n\"y\"]}":   `{"a":1,"b":[{},{}],"c":["x","y"]}`,
		"{\"a\": 1, # it's one\n\"b\" : /*b}*/ 2}":        `{"a":1,"b":2}`,
		"{\"a\": 4 // remaining stock\n}":                 `{"a":4}`,
		"{\n// additional details\n\"a\": 1}":             `{"a":1}`,
		"{\u00a0\"a\":\u20031.50e+3}":                     `{"a":1.50e+3}`,
		`{'a': 'it\'s', 'b': "'"}`:                        `{"a":"it's","b":"'"}`,
		`{“a”: “say “hi”, or "yo", ok”, ‘b’: ‘it’s’}`:     `{"a":"say “hi”, or \"yo\", ok","b":"it’s"}`,
		`{„a“: ”x”, “b": “y"}`:                            `{"a":"x","b":"y"}`,
		"{\"a\": ´x\n\"y\"´}":                             `{"a":"x\n\"y\""}`,
		"{\"a\": \"x\r\n´´´\n<think>\",}":                 "{\"a\":\"x\\r\\n```\\n<think>\"}",
		`{"a": "\ud83c\udf6e \/ \ufffd",}`:                "{\"a\":\"🍮 / \ufffd\"}",
	}.run(t, `{"type":"object"}`)
	all(refused,
		`{"a": 1`, `{"a": "x"`, `{"a": [1}`, `{"a":}`, `{"a"}`, `{,}`, `{"a": [1,,2]}`, `{"a": [,1]}`, `{"a": 1 /* }`,
		`{"a": 1,234}`, `{"a": 1 234}`, `{"a": [1 234]}`, `{"a": 007}`, `{"a": 0x1F}`, `{"a": 1_000}`, `{"a": $5}`, `{"a": 5kg}`,
		`{"a": 5%}`, `{"a": 1/2}`, `{"a": 3 - 1}`, `{"a": (5)}`, `{"a": (1,234)}`, `{"a": (1,234.50)}`, `{"a": 1e999999}`, `{"a": 7 // 2}`,
		`{"a": -Infinity}`, `{"a": undefined}`, `{"a": yes}`, `{"a": 2031-05-04}`, "{\"a\": [10\n- 2]}",
		`{"a": 1, ...}`, `{"a": [1, …]}`, `{"a": [1, etc.]}`, "{\"a\": [1,\n// 20 more\n]}", `{"a": [1 /* ... */]}`,
		"{\"a\": 1,\n# rest of the fields\n}", "{\"a\": [1, // and so on\n]}", "{\"a\": [1, /* rows 2-9 omitted */ 10]}",
		"{\"a\": [1,\n// 20 more\n22]}",
		`{"a": "Linz," "b": 2}`, "{\"a\": \"Linz, \"\n\"b\": 2}", "{\"a\": [\"one long \"\n\"line\"]}",
		`{"a": "say "hi" now"}`, `{"a": ["x" "y"]}`, `{"a": "x" + "y"}`, `{'a': 'it's'}`, `{"a": "x""b": 1}`, "{\"a\": \"x\"\n\"y\"}",
		`{"a": “x", "b": "y”}`, "{\"a\": ´${x}´}", `{"a": "\ud83c"}`, `{"a": "\u12"}`, "{\"a\": \"\xff\"}",
		`{a: 1, 'a': 1}`, `{"a": {"b": 1, "\u0062": 2},}`, `{"a":`+strings.Repeat("[", 128)+strings.Repeat("]", 128)+`}`,
	).run(t, `{"type":"object"}`)
}

func TestBackslashes(t *testing.T) {
	c := cases{}
	for body, want := range map[string]string{
		`\$5 \& \*more\*\nnext`:          `$5 & *more*\nnext`,
		`C:\Users\sam\_old`:              `C:\\Users\\sam\\_old`,
		`^\d+\.\d{2}\$`:                  `^\\d+\\.\\d{2}\\$`,
		`$\frac{1}{2} \times \beta$`:     `$\\frac{1}{2} \\times \\beta$`,
		`So:\n\n\(5 \text{ m}\)\nDone`:   `So:\n\n\\(5 \\text{ m}\\)\nDone`,
		`\\frac and \\times`:             `\\frac and \\times`,
		`a\tb\nnext \ne.g. $5\f\text 12`: `a\tb\nnext \ne.g. $5\f\text 12`,
		`Q:\nwhy \u0009imes`:             `Q:\nwhy \u0009imes`,
		`{\rm kg} or {\bf b}`:            `{\\rm kg} or {\\bf b}`,
		`\textit is, $x \not= y$`:        `\\textit is, $x \\not= y$`,
		`sum \(1 + 2\)`:                  `sum \\(1 + 2\\)`,
		`I did \nnot go\n\treturn`:       `I did \nnot go\n\treturn`,
		`A \rightleftharpoons B`:         refused,
		`2\tan x`:                        refused,
		`r\tau`:                          refused,
		`n\to0`:                          refused,
		`x\neq y`:                        refused,
		`2\tand 3\ttons`:                 `2\tand 3\ttons`,
		`x \to y`:                        refused,
		`a \neq b`:                       refused,
		`$\nexists x$`:                   refused,
		`x\biggl`:                        refused,
		`C:\Users\nina`:                  refused,
		`C:\temp\new`:                    refused,
		`\\server\share`:                 refused,
		`$a \ne b$`:                      refused,
		`$a\neq b$`:                      refused,
		`a\.b`:                           refused,
		`^\$[0-9]+`:                      refused,
		`caf\xe9`:                        refused,
		"one \\\n two":                   refused,
	} {
		if want != refused {
			want = `{"name":"` + want + `"}`
		}
		c[`{"name": "`+body+`"}`] = want
	}
	c.run(t, book)
}

func TestNilGuideMendsSyntaxOfAnObject(t *testing.T) {
	got, err := rescue.JSON("Sure:\n```\n{'/total': '3', \"Wrap\": {a: 2.0},}\n```", nil)
	if want := `{"/total":"3","Wrap":{"a":2.0}}`; err != nil || string(got.JSON) != want {
		t.Errorf("got %s, %v; want %s", got.JSON, err, want)
	}
	for _, reply := range []string{`[1]`, `"text"`, `4`, `[{}, {}]`} {
		if got, err := rescue.JSON(reply, nil); err == nil {
			t.Errorf("%s gave %s", reply, got.JSON)
		}
	}
}

func TestErrorsNameTheFault(t *testing.T) {
	for reply, want := range map[string]string{
		`{"name": "Em`:                          "cut off",
		`{"page_count": 4 * 2}`:                 "near `{\"page_count\": 4 * 2}`: expected a comma",
		`{"name": Emma}`:                        "expected a quoted string",
		`{"name": "", "a": [{"b": 1, "b": 2}]}`: "duplicate key at /a/0/b",
		emma + `{"name": "Sanditon"}`:           "several different answers",
		"```" + book:                            "repeats the schema",
		"<think>" + emma:                        "reasoning never ends",
		`{"error": "no book in here"}`:          "none of the schema's keys",
	} {
		if _, err := rescue.JSON(reply, rescue.NewGuide([]byte(book))); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("%s: got %v; want %q", reply, err, want)
		}
	}
}

func TestFixesAreListedAndBounded(t *testing.T) {
	guide := rescue.NewGuide([]byte(`{"type":"array","items":` + book + `}`))
	got, _ := rescue.JSON("Here:\n```json\n[{}, {'PageCount': '3',},]\n```", guide)
	want := "[{prose } {fence } {single_quotes } {trailing_comma } {key_case /1/page_count} {string_number /1/page_count}]"
	if fmt.Sprint(got.Fixes) != want {
		t.Errorf("fixes = %v; want %s", got.Fixes, want)
	}
	got, _ = rescue.JSON("["+strings.Repeat(`{"page_count":"3"},`, 999)+`{"name":null}]`, guide)
	if len(got.Fixes) != 33 || !slices.Contains(got.Fixes, rescue.Fix{Kind: rescue.FixOptionalNull, Path: "/999/name"}) {
		t.Errorf("fixes = %v; want 32 and the last kind", got.Fixes)
	}
}

func TestLaTeXBoxesAndBracketsKeepTheirBackslash(t *testing.T) {
	cases{`{"name":"\fbox a"}`: `{"name":"\\fbox a"}`, `{"name":"\bigl( a"}`: `{"name":"\\bigl( a"}`}.run(t, book)
}

func TestCaseIsKeptInAUnitWithAPrefix(t *testing.T) {
	all(refused, `"Mmol"`, `"Mg/L"`, `"Nm"`, `"mbit"`).run(t, `{"enum":["mmol","mg/L","nm","Mbit"]}`)
}
