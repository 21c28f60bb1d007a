package rescue_test

import (
	"strings"
	"testing"

	"github.com/emend/emend/repair/rescue"
)

// families holds how a reply opens its reasoning, goes from it to the answer, and ends.
var families = map[string][3]string{
	"DeepSeek":       {"<think>", "</think>\n\n", "<｜end▁of▁sentence｜>"},
	"Qwen":           {"<|im_start|>assistant\n<think>\n", "\n</think>\n", "<|im_end|>\n<|endoftext|>"},
	"Seed":           {"<seed:think>", "</seed:think>", "<seed:eos>"},
	"GLM":            {"<think>", "</think><|begin_of_box|>", "<|end_of_box|><|user|>"},
	"Hunyuan":        {"<think>\n", "\n</think>\n<answer>\n", "\n</answer><|eos|>"},
	"Gemma 4":        {"<|channel>thought\n", "<channel|>", "<turn|>"},
	"Gemma 4, bare":  {"thought\n", "<channel|>", "<eos>"},
	"Kimi VL":        {"◁think▷", "◁/think▷", "<|im_end|>"},
	"Kimi K3":        {"<|open|>think<|sep|>", "<|close|>think<|sep|><|open|>response<|sep|>", "<|close|>response<|sep|><|end_of_msg|>"},
	"Cohere":         {"<|START_THINKING|>", "<|END_THINKING|><|START_RESPONSE|>", "<|END_RESPONSE|><|END_OF_TURN_TOKEN|>"},
	"gpt-oss":        {"<|channel|>analysis<|message|>", "<|end|><|start|>assistant<|channel|>final <|constrain|>json<|message|>", "<|return|>"},
	"gpt-oss, bare":  {"analysis", "assistantfinal", ""},
	"Mistral":        {"[THINK]", "[/THINK]", "</s>"},
	"Apertus":        {"<|inner_prefix|>", "<|inner_suffix|>", "<|assistant_end|>"},
	"Inkling":        {"<|message_model|><|content_thinking|>", "<|end_message|><|message_model|><|content_text|>", "<|end_message|>"},
	"Muse":           {" to=self<|message|>", "<|eom|><|start|>assistant to=user<|message|>", "<|eot|>"},
	"Pangu":          {"[unused16]", "[unused17]", "[unused10]"},
	"MedGemma":       {"<unused94>thought\n", "<unused95>", "<end_of_utterance>"},
	"Ollama":         {"Thinking...\n", "\n...done thinking.\n\n", " [end of text]"},
	"padded":         {"<think>", "</think>", "<EOS_TOKEN>" + strings.Repeat("<pad>", 500)},
	"Apriel":         {"Here are my reasoning steps:\n", "\n[BEGIN FINAL RESPONSE]\n", "\n[END FINAL RESPONSE]\n<|end|>"},
	"Granite":        {"Here is my thought process:\n", "\nHere is my response:\n", "<|end_of_text|>"},
	"thought tokens": {"<|begin_of_thought|>", "<|end_of_thought|><|begin_of_solution|>", "<|end_of_solution|>"},
	"prompted":       {`<REASONING effort="low">`, "</reasoning>", "<pad><pad>"},
	"two blocks":     {"<think>a</think><inner_monologue>", "</inner_monologue>", ""},
}

func TestOnlyWhatFollowsTheReasoningIsTheAnswer(t *testing.T) {
	const draft = `Draft: {"name": "Sanditon"}`
	anyText := func(string) bool { return true }
	for name, marks := range families {
		t.Run(name, func(t *testing.T) {
			open, turn, end := marks[0], marks[1], marks[2]
			cases{
				open + draft + turn + emma + end:       emma,
				open + draft + turn + "No book." + end: refused,
				open + draft + turn + end:              refused,
				open + draft:                           refused,
			}.run(t, book)
			if got, _, err := rescue.Text(open+draft+turn+"A novel."+end, anyText); got != "A novel." {
				t.Errorf("text: got %q, %v", got, err)
			}
			got, err := rescue.Answer(open + draft + turn + "{\x00" + end)
			if !strings.Contains(got, "{\x00") || strings.Contains(got, draft) {
				t.Errorf("broken answer: got %q, %v", got, err)
			}
			if got, _, err := rescue.Text(open+draft, anyText); err == nil {
				t.Errorf("unfinished reasoning gave %q", got)
			}
		})
	}
}

func TestTheTemplateMayHaveOpenedTheReasoning(t *testing.T) {
	about(emma,
		"Try {\"name\": \"X\", oops\n</think>\n@", "Try {\"name\": \"X\n</think>\n@", `{"name":"X"} or {"name":"Y"}</think>@`,
		`{"name":"X"}<|END_THINKING|>@`, `{"name":"X"}◁/think▷@`, "<|channel|>final<|message|>@",
	).run(t, book)
}

func TestUnknownOrMisplacedMarkersMeanAskingAgain(t *testing.T) {
	about(refused,
		"<|ponder|>@", "<|ponder|>@<|/ponder|>", "<think><analysis>a</analysis>@", "@<reflection>No.</reflection>",
		"<|channel|>commentary<|message|>@", "@<|im_end|>@ is wrong",
	).run(t, book)
}

func TestStringsWithControlCharactersOrAClosingToken(t *testing.T) {
	all(refused,
		`{"name":"Bront\u0000eb"}`, "{\"name\":\"a\x00\"}", `{"name":"caf\u0001e9"}`, `{"name":"a","x\u0000":1}`,
		`{"name":"a","x":[["\u0000"]]}`, `{"name":"Emma<|im_end|>"}`,
	).run(t, book)
	for _, value := range []string{
		`{"name":"a\tb\r\n\u001b[0m"}`, `{"name":"What <|im_end|> means"}`, `{"name":"<s>Emma</s>"}`, `{"name":"a</think>b"}`,
	} {
		cases{value: value, "´´´json\n" + value + "\n´´´": value}.run(t, book)
	}
}

func TestTextThatEndsInHalfATokenIsAskedAgain(t *testing.T) {
	if got, _, err := rescue.Text("A novel.<|im_end", func(string) bool { return true }); err == nil {
		t.Errorf("got %q", got)
	}
}
