package rescue

import (
	"slices"
	"strings"
	"unicode/utf8"
)

// mostDecorations is how many layers are taken off a plain-text reply.
const mostDecorations = 8

// Text takes the reasoning and the special tokens off a plain-text reply, and then
// one decoration at a time, such as a fence, quotes or "Label:", until fits is
// content. If it never is, the text is returned with its decorations.
func Text(reply string, fits func(string) bool) (string, []Fix, error) {
	var log fixes
	text, err := finalText(reply, &log)
	if err != nil {
		return "", nil, err
	}
	if err := checkText(text); err != nil {
		return "", nil, err
	}
	// Some chat templates follow the reasoning with <answer> or <response>, which a loose pattern would take in.
	hadReasoning := slices.Contains(log, Fix{Kind: FixThink})
	if inner := peelTag(text, isAnswerName); hadReasoning && inner != "" && fits(inner) {
		log.add(FixDecoration)
		return inner, log, nil
	}
	text, decorations := undecorate(text, fits)
	return text, append(log, decorations...), nil
}

// undecorate peels text until it fits, and leaves it whole if it never does.
func undecorate(text string, fits func(string) bool) (string, fixes) {
	var log fixes
	bare := text
	for layers := 0; bare != "" && layers <= mostDecorations; layers++ {
		if fits(bare) {
			return bare, log
		}
		inner, fix := peel(bare)
		bare = strings.TrimSpace(inner)
		log.add(fix)
	}
	return text, nil
}

var brackets = [][2]string{
	{`"`, `"`}, {"'", "'"}, {"`", "`"}, {"“", "”"}, {"‘", "’"}, {"„", "“"}, {"„", "”"}, {"‚", "‘"}, {"”", "”"},
	{"«", "»"}, {"»", "«"}, {"‹", "›"}, {"「", "」"}, {"『", "』"}, {"【", "】"}, {"《", "》"}, {"〈", "〉"}, {"〔", "〕"},
	{"**", "**"}, {"*", "*"}, {"__", "__"}, {"_", "_"}, {"[", "]"}, {"{", "}"},
	{"$", "$"}, {`\boxed{`, "}"}, {`\text{`, "}"},
}

// fullStops are those of the Latin, Chinese, Indic, Urdu, Armenian, Ethiopic, Burmese and Khmer scripts.
const fullStops = ".。．｡।۔։።။។"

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
	if inside := peelTag(text, isCaption); inside != "" {
		return inside, FixDecoration
	}
	// Several full stops are an ellipsis, which shows doubt.
	if rest := strings.TrimRight(text, fullStops); utf8.RuneCountInString(text[len(rest):]) == 1 {
		return rest, FixDecoration
	}
	if strings.Contains(text, `\_`) {
		return strings.ReplaceAll(text, `\_`, "_"), FixEscape
	}
	return peelWord(text), FixDecoration
}

// peelTag returns what is inside a pair of tags that have a harmless name and enclose all of text; or "".
func peelTag(text string, isHarmless func(string) bool) string {
	name, size := tagAt(text)
	inside, closed := strings.CutSuffix(text[size:], "</"+name+">")
	if !closed || !isHarmless(name) {
		return ""
	}
	return strings.TrimSpace(inside)
}

// peelWord removes marks that decorate a word, but would change a number: - 5, (5) or 5!.
func peelWord(text string) string {
	caption, afterDash, hasDash := strings.Cut(text, " - ")
	bullet, afterBullet, hasSpace := strings.Cut(text, " ")
	var inner string
	switch {
	case hasDash && isCaption(caption):
		inner = afterDash
	case hasSpace && strings.Trim(bullet, "-*•#>") == "":
		inner = afterBullet
	case startsWithAny(text, "(（") && endsWithAny(text, ")）"):
		inner = strings.Trim(text, "(（)）")
	default:
		inner = strings.TrimRight(text, "!！")
	}
	first, _ := utf8.DecodeRuneInString(strings.TrimLeft(inner, "*_`\""))
	if inner == text || !isLetter(first) {
		return ""
	}
	return inner
}

func startsWithAny(text, chars string) bool {
	first, size := utf8.DecodeRuneInString(text)
	return size > 0 && strings.ContainsRune(chars, first)
}

func endsWithAny(text, chars string) bool {
	last, size := utf8.DecodeLastRuneInString(text)
	return size > 0 && strings.ContainsRune(chars, last)
}
