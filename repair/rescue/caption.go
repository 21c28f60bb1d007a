package rescue

import (
	"regexp"
	"strings"
)

// A caption, a tag or a key around a value may change its meaning, as "not", "draft" or "free_from" would, and nothing
// in its structure shows it. So only the names below are taken off. Any other, in any language, means asking again.
const (
	answerNames = `answer answers final result results output response value values data json
		item items list object record records extracted extraction tool call`
	captionNames = answerNames + ` the my this it its s a an is here overall predicted correct best detected assigned
		label class classification category sentiment intent prediction verdict decision type topic tag queue
		priority severity urgency status language emotion tone department team route rating choice
		code id number date for of review text message ticket email document`
)

// signOff matches the stock endings of a chat model. By structure alone they are the same as "That is wrong."
var signOff = regexp.MustCompile(`^(?i:(?:(?:I )?hope th(?:is|at) helps|` +
	`(?:(?:please )?let me know|feel free to ask)(?: if(?: [a-z'’]+){1,9})?)[.!]?\s*)+$`)

var (
	isAnswerName = madeOf(answerNames)
	isCaption    = madeOf(captionNames)
)

// madeOf returns a test of whether a text has words, and only words from the list.
func madeOf(list string) func(text string) bool {
	known := map[string]bool{}
	for word := range strings.FieldsSeq(list) {
		known[word] = true
	}
	isGap := func(r rune) bool { return strings.ContainsRune(" \t\r\n*_#\"'’", r) }
	return func(text string) (hasWords bool) {
		for word := range strings.FieldsFuncSeq(text, isGap) {
			if !known[strings.ToLower(word)] {
				return false
			}
			hasWords = true
		}
		return hasWords
	}
}

// cutCaption removes an opening such as "Label:", "**Answer:**" or "The sentiment is".
func cutCaption(text string) (rest string, found bool) {
	for _, mark := range []string{":", " is ", "="} {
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
