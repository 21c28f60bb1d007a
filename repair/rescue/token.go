package rescue

import (
	"errors"
	"strings"

	"github.com/emend/emend/repair/internal/lazy"
)

var (
	errToken   = errors.New("a special token or a reasoning marker is left in the answer; give the final answer only")
	errControl = errors.New("the text holds a control character; write each letter as itself")
)

// specialTokens matches the control tokens of chat templates. Most have a bar inside their brackets.
const specialTokens = `<\|close\|>\w+<\|sep\|>|<[|｜][^\s<>]{1,48}>|<\w+\|>|◁[^\s▷]{1,48}▷|\[\|\w+\|\]|` +
	`<(?:/s|(?:seed:)?[be]os|eo[tp]|pad|unk|(?:start|end)_of_\w+|\w+_TOKEN|(?:SPECIAL_|extra_id_|unused)\d+)>|` +
	`\[(?:/?INST|EOS|unused\d+|END FINAL RESPONSE|end of text)\]|\[e~\[|<[|｜]\w+\|?$`

const (
	longestToken = 64 // bytes

	// mostTokens is how many are taken off either end of a reply. A run of one token, as in padding, is first cut to two.
	mostTokens = 32
)

var (
	specialToken = lazy.Regexp(specialTokens)
	closingToken = lazy.Regexp(`(?:` + specialTokens + `)$`)

	// openingToken matches only what is known to open an answer. An unknown token may open a draft.
	openingToken = lazy.Regexp(`^(?i:<s>\s|<bos>|` +
		`(?:<\|(?:im_start|start|begin)\|>|<start_of_turn>|<\|turn>)(?:assistant|model)\b|` +
		`<\|start_header_id\|>assistant<\|end_header_id\|>|<\|constrain\|>\w+|` +
		`<\|open\|>(?:response|message role="assistant")<\|sep\|>|` +
		`<[|｜](?:start_|begin[_▁]of[_▁])?` +
		`(?:assistant|message(?:_model)?|response|answer|solution|box|text|sentence|python_tag)[|｜]>)`)
)

func trimOpeningTokens(text string, log *fixes) string {
	for range mostTokens {
		token := openingToken().FindString(head(text))
		if token == "" {
			break
		}
		log.add(FixToken)
		text = strings.TrimSpace(text[len(token):])
	}
	return text
}

func trimClosingTokens(text string, log *fixes) string {
	for range mostTokens {
		token := lastToken(text)
		if token == "" {
			break
		}
		log.add(FixToken)
		for thrice := strings.Repeat(token, 3); strings.HasSuffix(text, thrice); {
			text = strings.TrimSuffix(text, token)
		}
		text = strings.TrimSpace(strings.TrimSuffix(text, token))
	}
	return text
}

// lastToken returns the special token that text ends with, if any. <unk> is none: it stands for lost text.
func lastToken(text string) string {
	tail := text[max(0, len(text)-longestToken):]
	if !endsWithAny(tail, ">▷[]") || !strings.ContainsAny(tail, "<◁[") {
		return ""
	}
	token := closingToken().FindString(tail)
	if token == "<unk>" || token == "</s>" && endsStrikethrough(text) {
		return ""
	}
	return token
}

// endsStrikethrough says whether the </s> at the end of text is HTML's.
func endsStrikethrough(text string) bool {
	inside := strings.TrimSuffix(text, "</s>")
	inside = inside[max(0, strings.LastIndex(inside, "</s>")):]
	return strings.Contains(inside, "<s>")
}

// checkText refuses plain text that still holds something of the model's own workings.
func checkText(text string) error {
	if hasControl(text) {
		return errControl
	}
	if _, found := firstMarker(text); found {
		return errToken
	}
	if strings.Contains(text, "<s>") {
		text = strings.ReplaceAll(text, "</s>", "")
	}
	if strings.ContainsAny(text, "<◁[") && specialToken().MatchString(text) {
		return errToken
	}
	return nil
}

// checkString is [checkText] for a JSON string. Its quotes show that tokens inside it are meant, unless one ends it.
func checkString(text string) error {
	if hasControl(text) {
		return errControl
	}
	if lastToken(text) != "" {
		return errToken
	}
	return nil
}

// hasControl spots NUL and its like, which models write in place of accented letters.
// White space and the escape that starts a terminal's colours are found in real text.
func hasControl(text string) bool {
	return strings.ContainsFunc(text, func(r rune) bool { return r < '\t' || '\r' < r && r < ' ' && r != '\x1b' })
}
