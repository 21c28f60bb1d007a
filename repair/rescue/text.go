package rescue

import (
	"strings"
	"unicode/utf8"
)

// mostDecorations is how many layers are taken off a plain-text reply.
const mostDecorations = 8

// Text takes the reasoning off a plain-text reply, and then one decoration at a
// time, such as a fence, quotes or "Label:", until fits is content. If it never
// is, the text is the reply less its reasoning.
func Text(reply string, fits func(string) bool) (string, []Fix, error) {
	var log fixes
	text, err := trim(reply, &log)
	if err == nil {
		text, err = afterReasoning(text, &log)
	}
	if err != nil {
		return "", nil, err
	}
	peeled := log
	for bare, layers := text, 0; bare != "" && layers <= mostDecorations; layers++ {
		if fits(bare) {
			return bare, peeled, nil
		}
		inner, fix := peel(bare)
		bare = strings.TrimSpace(inner)
		peeled.add(fix)
	}
	return text, log, nil
}

var brackets = [][2]string{
	{`"`, `"`}, {"'", "'"}, {"`", "`"}, {"“", "”"}, {"‘", "’"}, {"«", "»"}, {"「", "」"},
	{"**", "**"}, {"*", "*"}, {"__", "__"}, {"_", "_"}, {"[", "]"}, {"{", "}"},
	{"$", "$"}, {`\boxed{`, "}"}, {`\text{`, "}"},
}

// peel removes the outermost decoration, and returns "" if there is none.
func peel(text string) (inner, fix string) {
	if before, inside, after, found := cutFence(text); found && before == "" && after == "" {
		return inside, FixFence
	}
	if rest, ok := cutCaption(text); ok {
		return rest, FixDecoration
	}
	for _, pair := range brackets {
		if rest, ok := strings.CutPrefix(text, pair[0]); ok && strings.HasSuffix(rest, pair[1]) {
			return strings.TrimSuffix(rest, pair[1]), FixDecoration
		}
	}
	if name, size := tagAt(text); captionWords[name] {
		if rest, ok := strings.CutSuffix(text[size:], "</"+text[1:size]); ok {
			return rest, FixDecoration
		}
	}
	for _, stop := range []string{".", "。", "</s>", "<|im_end|>", "<|eot_id|>"} {
		if rest, ok := strings.CutSuffix(text, stop); ok && !strings.HasSuffix(rest, ".") {
			return rest, FixDecoration
		}
	}
	if strings.Contains(text, `\_`) {
		return strings.ReplaceAll(text, `\_`, "_"), FixEscape
	}
	return peelWord(text), FixDecoration
}

// peelWord removes marks that decorate a word, but would change a number: - 5, (5) or 5!.
func peelWord(text string) string {
	inner := strings.TrimRight(text, "!")
	if caption, rest, ok := strings.Cut(text, " - "); ok && captionWords[strings.ToLower(caption)] {
		inner = rest
	} else if mark, rest, ok := strings.Cut(text, " "); ok && strings.Trim(mark, "-*•#>") == "" {
		inner = rest
	} else if strings.HasPrefix(text, "(") && strings.HasSuffix(text, ")") {
		inner = text[1 : len(text)-1]
	}
	if first, _ := utf8.DecodeRuneInString(strings.TrimLeft(inner, "*_`\"")); inner == text || !isLetter(first) {
		return ""
	}
	return inner
}

// captionWords can announce an answer. It is a list of what is harmless, since
// there is no end to the ways of saying "not".
var captionWords = func() map[string]bool {
	words := map[string]bool{}
	for word := range strings.FieldsSeq(`the my this it its s a an here final overall predicted correct best detected assigned
		answer label class classification category sentiment intent result output response prediction verdict decision
		type topic tag queue priority severity urgency status language emotion tone department team route rating choice
		value code id number date for of review text message ticket email document`) {
		words[word] = true
	}
	return words
}()

// cutCaption removes an opening such as "Label:", "**Answer:**" or "The sentiment is".
func cutCaption(text string) (string, bool) {
	head := text[:min(len(text), 64)]
	var caption, mark string
	var found bool
	for _, mark = range []string{":", " is ", "="} {
		if caption, _, found = strings.Cut(head, mark); found {
			break
		}
	}
	words := strings.FieldsFunc(strings.ToLower(caption), func(r rune) bool { return strings.ContainsRune(blank+"*_#\"'’", r) })
	if !found || len(words) == 0 {
		return "", false
	}
	for _, word := range words {
		if !captionWords[word] && word != "is" {
			return "", false
		}
	}
	rest := text[len(caption)+len(mark):]
	if strings.Count(caption, "**") == 1 {
		return strings.CutPrefix(rest, "**")
	}
	return rest, strings.Count(caption, `"`) != 1
}
