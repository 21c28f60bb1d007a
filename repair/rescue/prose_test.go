package rescue_test

import (
	"strings"
	"testing"
	"unicode"

	"pgregory.net/rapid"

	"github.com/emend/emend/repair/rescue"
)

// bill has only optional keys, so validation hides no mistake of rescue's.
const bill = `{"type":"object","properties":{"shop":{"type":"string"},"sum":{"type":["number","null"]},
	"paid":{"type":"boolean"},"state":{"enum":["open","closed"]},"lines":{"type":"array"},"note":{"type":"string"}}}`

func TestWordsAfterTheValueMeanAskingAgain(t *testing.T) {
	for _, words := range []string{
		"With tax that makes 31.", "The shop is really Fenn.", "That is wrong.", "Das stimmt nicht!", "Ce n'est qu'un modèle.",
		"Perdón, son treinta y uno.", "以上仅为示例", "正しくは三十一です", "Это неверно", "هذا مجرد مثال", "// a guess", "(?)", "❌",
		"Let me know if it is 31.", "Hope this helps but it is a guess.", "It is a guess. Let me know if that is fine.",
		`"sum": 31`, "<note>made up</note>", "<|im_end|>\n<|im_start|>assistant\nNo.",
	} {
		all(refused, `{"sum": 28} `+words, "´´´json\n{\"sum\": 28}\n´´´\n\n"+words).run(t, bill)
	}
}

func TestNoWordInAnyScriptMayFollowTheValue(t *testing.T) {
	guide := rescue.NewGuide([]byte(bill))
	letters := rapid.StringOfN(rapid.RuneFrom(nil, unicode.Letter, unicode.Number), 1, 12, -1)
	gaps := rapid.SampledFrom([]string{"", " ", "\n", "\n```\n", ". ", "</answer>", "<|im_end|>", "} ", "**"})
	rapid.Check(t, func(t *rapid.T) {
		reply := `{"sum": 28}` + gaps.Draw(t, "before") + "(" + letters.Draw(t, "word") + gaps.Draw(t, "after")
		if rapid.Bool().Draw(t, "bare") {
			reply = strings.Replace(reply, "(", "x", 1)
		}
		if got, err := rescue.JSON(reply, guide); err == nil {
			t.Fatalf("%q gave %s", reply, got.JSON)
		}
	})
}

func TestALeadInThatSaysMoreMeansAskingAgain(t *testing.T) {
	for _, lead := range []string{
		"I can't read it, but it might look like this:", "Das ist kein Beleg. So sähe einer aus:",
		"Je ne vois aucune facture ; voici un modèle :", "No hay factura, pero este sería el formato:",
		"抱歉，文档无法读取。示例如下：", "請求書が見つかりません。例：", "Счёт не найден. Пример:", "لا توجد فاتورة، هذا مثال:",
		"बिल नहीं मिला। उदाहरण:", "영수증이 없습니다. 예시:", "Geen bon gevonden\nVoorbeeld:", "The sum is not stated.",
		"The sum is 31:", "The sum is ٣١:", `The shop is "Fenn":`, "The shop is 'Fenn':", "Here it is (invented):",
		"No bill here - a sample:", "Do not use", "<example>", "<Entwurf>",
	} {
		all(refused, lead+` {"shop": "Ash", "sum": 28}`, lead+"\n´´´json\n{\"shop\": \"Ash\", \"sum\": 28}\n´´´").run(t, bill)
	}
}

func TestWordsAroundAnEmptyValueMeanAskingAgain(t *testing.T) {
	for _, value := range []string{
		`{}`, `{"sum":0}`, `{"sum":null}`, `{"paid":false}`, `{"lines":[]}`, `{"shop":"Ash","sum":0.00}`, `{"shop":"Ash","sum":-1}`,
		`{"shop":"","sum":28}`, `{"shop":"___","sum":28}`, `{"shop":"<Name>","sum":28}`, `{"shop":"string","sum":28}`,
		`{"shop":"N/A","sum":28}`, `{"shop":"Shop","sum":28}`, `{"shop":"[店名]","sum":28}`, `{"note":"0000-00-00"}`,
	} {
		cases{"Nichts gefunden:\n" + value: refused, value + "\nLet me know.": refused, value: value}.run(t, bill)
	}
	cases{"Here:\n" + `{"shop":"Ash","sum":null}`: `{"shop":"Ash","sum":null}`, "´´´\n{\"sum\":0}\n´´´": `{"sum":0}`}.run(t, bill)
}

func TestComments(t *testing.T) {
	all(`{"sum":28,"paid":false}`,
		"{\"sum\": 28, // from the last line\n\"paid\": false}", "{\n// letzte Zeile\n\"sum\": 28,\n\"paid\": false}",
	).run(t, bill)
	all(refused,
		"{\"sum\": 0 // nicht angegeben\n}", `{"sum": /* 不明 */ 0}`, "{\n// absent\n\"sum\": 0}", "{\"shop\": \"\", # inconnu\n\"sum\": 28}",
		"{\"paid\": false // not stated\n}", "{\"note\": null // see overleaf\n}", "{\"sum\": 28 // or 31\n}", "{\"sum\": 28 // net?\n}",
		"{\"shop\": \"Ash\" // 「Fenn」\n}", "{\"state\": \"open\" // eigentlich closed\n}", "{\"paid\": true // maybe false\n}",
		"{\"sum\": 28 // illegible, guessed\n}", "{\"sum\": 28 // this is not in the text at all\n}",
		"{\"lines\": [1, 2 // usw\n]}", "{\"lines\": [1, /* 以下省略 */ 9]}", "{\"lines\": [1] // gekürzt\n}",
		"{\"sum\": 28,\n// autres champs\n}", "{\"sum\": 28, // autres champs\n}",
	).run(t, bill)
}

func TestOneClauseThatDisownsTheValueMeansAskingAgain(t *testing.T) {
	const value = `{"shop": "Ash", "sum": 28}`
	for _, lead := range []string{
		"An example:", "Zum Beispiel:", "Por ejemplo:", "例如：", "Например:", "Sorry, here is a sample:", "Draft:",
		"If it were a bill it would be:", "Do not use this:", "No, this is wrong:", "Reply in this format:", "Thought:",
		"Here is an example.\n", "Based on the empty page, here is a guess:",
	} {
		cases{lead + " " + value: refused}.run(t, bill)
	}
	for _, comment := range []string{"guessed", "geschätzt", "placeholder", "not found in the text", "文档中未找到金额"} {
		cases{`{"sum": 28 /* ` + comment + ` */}`: refused}.run(t, bill)
	}
	all(refused, value+" Let me know if you want the real sum.", value+" Let me know if this is off.").run(t, bill)
}

func TestAChatModelsStockPhrasesPass(t *testing.T) {
	about(emma,
		"Based on the provided text, the book is:\n@", "Here is the book.\n\n´´´json\n@\n´´´", "Okay. Here it is:\n@",
		"Sure, I can help with that. Here is the JSON:\n@", "I apologize for the mistake. Here is the corrected JSON:\n@",
		"結果は以下の通りです。\n@", "@\nIs there anything else I can help you with?", "@\nIf you need more, just let me know!",
		"@ Let me know if you'd like any changes.",
	).run(t, book)
	cases{`{"type":"function","parameters":{"sum":28},"name":"bill"}`: `{"sum":28}`}.run(t, bill)
}
