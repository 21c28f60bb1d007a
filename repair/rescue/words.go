package rescue

import (
	"slices"
	"strings"

	"github.com/emend/emend/repair/internal/lazy"
)

// A caption, a tag or a key around a value may change its meaning, as "not", "draft" or "free_from" would, and nothing
// in its structure shows it. So only the names below are taken off. Any other, in any language, means asking again.
var (
	answerNames = strings.Fields(`answer answers final result results output response value values data json
		item items list object record records extracted extraction tool call`)
	captionNames = slices.Concat(answerNames, strings.Fields(`the my this it its s a an is here overall predicted
		correct best detected assigned label class classification category sentiment intent prediction verdict
		decision type topic tag queue priority severity urgency status language emotion tone department team route rating
		choice code id number date for of review text message ticket email document
		kategorie antwort catégorie réponse categoría respuesta etiqueta категория ответ 类别 分类 标签 答案 分類 回答`))
)

// Structure leaves a reply one plain clause, and cannot tell "The result:" from "An example:". These patterns
// settle that last clause, and the stock phrases of chat models, which by structure are the same as "That is wrong."
var (
	greeting = lazy.Regexp(`^(?i:(?:(?:based on|according to|from) the(?: [a-z]+){1,3},|(?:ok|okay|sure)[.,]|` +
		`I can help with that[.!]|(?:I apologi[sz]e|(?:my )?apologies|sorry) for the (?:[a-z]+ )?[a-z]+\.)\s*)+`)

	// presents matches a clause that points at what follows, and so needs no colon.
	presents = lazy.Regexp(`^(?i:here is|here's|here are|below is|voici|hier ist|aquí|ecco|вот)|以下`)

	signOff = lazy.Regexp(`^(?i:(?:(?:I )?hope th(?:is|at) helps|is there anything else I can [a-z ]{4,20}|` +
		`(?:if you need [a-z ]{4,30}, )?(?:(?:please |just )?let me know|feel free to ask)` +
		`(?: if you(?:[a-z'’]* ?){1,9})?)[.!?]?\s*)+$`)

	// disowning matches a negation, a doubt, and the words for an example, a draft or a guess.
	disowning = lazy.Regexp(`(?i:(?:^|\PL)(?:not?|non|nicht|kein\pL*|pas|aucun\pL*|não|niet|geen|nie|нет?|` +
		`\pL+n['’]t|cannot|unable|would be|might|maybe|like this|this format|instead|real|made.up)(?:\PL|$)|` +
		`^\PL*(?:thought|thinking|reasoning|sample|思考)|e[xjs][ae]mp[li]|an? sample|beispiel|voorbeeld|przykład|` +
		`пример|مثال|उदाहरण|예시|[示事]例|例[如えは:：]|draft|entwurf|template|placeholder|platzhalter|dummy|ficti|` +
		`hypothe|guess|assum|estimated|geschätzt|wrong|falsch|incorrect|unknown|unbekannt|illegible|[未假仮]|无法|没有|不明)`)
)

func isAnswerName(text string) bool { return isMadeOf(text, answerNames) }

func isCaption(text string) bool { return isMadeOf(text, captionNames) }

// isMadeOf says whether a text has words, and only known ones.
func isMadeOf(text string, known []string) bool {
	words := strings.FieldsFunc(text, func(r rune) bool { return strings.ContainsRune(" \t\r\n*_#\"'’", r) })
	isUnknown := func(word string) bool { return !slices.Contains(known, strings.ToLower(word)) }
	return len(words) > 0 && !slices.ContainsFunc(words, isUnknown)
}

// cutCaption removes an opening such as "Label:", "**Answer:**" or "The sentiment is".
func cutCaption(text string) (rest string, found bool) {
	for _, mark := range []string{":", "：", " is ", "="} {
		caption, _, marked := strings.Cut(head(text), mark)
		if !marked {
			continue
		}
		if !isCaption(caption) {
			return "", false
		}
		rest = text[len(caption)+len(mark):]
		if strings.Count(caption, "**") == 1 {
			return strings.CutPrefix(rest, "**")
		}
		return rest, strings.Count(caption, `"`) != 1
	}
	return "", false
}
