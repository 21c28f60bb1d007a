package rescue

import (
	"errors"
	"slices"
	"strings"

	"github.com/emend/emend/repair/internal/lazy"
)

var errComment = errors.New("a comment may change the meaning of the value; write the JSON without comments")

// longestComment is in words: enough to say where a value is from, and seldom to argue with it.
const longestComment = 5

var (
	// plainClause is at most twelve words. It has no number or quotation, which
	// could be another answer, and no punctuation that could start a second thought.
	plainClause = lazy.Regexp(`^[\pL\pM_{}]+(?:[ '’/-][\pL\pM_{}]+){0,11}$`)

	// interjection is a short opening such as "Sure!" or "好的，".
	interjection = lazy.Regexp(`^¡?(?:[\p{Latin}\p{Cyrillic}\p{Greek} ]{1,9}|\pL{1,2})[!,！，、]\s*`)

	filler = lazy.Regexp(`^(?:[0\pP\pZ]*|-1|(?i:n/a))$`)

	// placeholder matches the gaps in a form: "...", "___", "<name>", "[name]", "{{name}}" and "XXX".
	placeholder = lazy.Regexp(`^(?:[._?]{2,}|…|<[^<>]+>|\[[\pL _]+\]|\{+[\pL _]+\}+|[xX]{3,})$`)
)

// isLeadIn says whether the text before a value does no more than introduce it: markup,
// and at most one plain clause that points at the value. A refusal that shows an example needs two.
func isLeadIn(text string, log *fixes) bool {
	text = skipMarkup(text, log)
	if text == "" {
		return true
	}
	log.add(FixProse)
	text = text[len(interjection().FindString(text)):]
	text = text[len(greeting().FindString(text)):]
	end := strings.IndexAny(text, ":：\n")
	if end < 0 {
		end = len(text)
	}
	clause := strings.Trim(text[:end], " \r\u00a0\u202f#*.。")
	rest := strings.TrimLeft(text[end:], ":：")
	isHeading := skipMarkup(clause, log) == "" || isAnswerName(clause)
	introduces := plainClause().MatchString(clause) && (startsWithAny(text[end:], ":：") || presents().MatchString(clause))
	return (isHeading || introduces) && skipMarkup(rest, log) == ""
}

// isDoubtful says whether the words of a lead-in could be saying that there is no answer:
// they disown it, or it is empty, has a filler in it, is a quotation, or is a citation such as "see: [3]".
func isDoubtful(lead string, value *node) bool {
	var unused fixes
	if skipMarkup(lead, &unused) == "" {
		return false
	}
	line := lead[strings.LastIndexByte(lead, '\n')+1:]
	isNumbers := value.kind == kindArray && value.first != nil && value.first.kind&kindNumber != 0
	isCitation := isNumbers && skipMarkup(line, &unused) != ""
	return value.kind == kindString || isCitation || hasGaps(value) || disowning().MatchString(lead)
}

func hasGaps(value *node) bool {
	return everyLeaf(value, isBlank) || !everyLeaf(value, func(leaf *node) bool { return !isFiller(leaf) })
}

// checkComment refuses a comment that may take back the value that it is on, or stand for items that are left out.
func (o options) checkComment(n *node) error {
	if n.comment == "" {
		return nil
	}
	if n.kind == kindArray {
		return errLeftOut
	}
	clause := strings.TrimSuffix(strings.Trim(n.comment, "/*# \t\r\n"), ".")
	words := strings.Fields(clause)
	isNote := plainClause().MatchString(clause) && len(words) <= longestComment && !disowning().MatchString(clause)
	if !isNote || everyLeaf(n, isBlank) || slices.ContainsFunc(words, o.spellsValue) {
		return errComment
	}
	return nil
}

// spellsValue says whether a word is a value even without quotes.
func (o options) spellsValue(word string) bool {
	_, isMember := o.enumMember(word)
	k, _ := keyword(word)
	return isMember || k != 0
}

// everyLeaf says whether all the scalars and empty containers in n pass.
func everyLeaf(n *node, pass func(*node) bool) bool {
	if n.first == nil {
		return pass(n)
	}
	for child := range n.children() {
		if !everyLeaf(child, pass) {
			return false
		}
	}
	return true
}

// isBlank says whether a leaf is what a model writes when it has nothing to say.
func isBlank(leaf *node) bool {
	return leaf.kind&(kindNull|kindContainer) != 0 || leaf.kind == kindBool && leaf.text == "false" || isFiller(leaf)
}

// isFiller spots what stands in for a number or a string that is required but not known: 0, -1, "" or "0000-00-00".
func isFiller(leaf *node) bool {
	return leaf.kind&(kindNumber|kindString) != 0 && filler().MatchString(leaf.text) || isPlaceholder(leaf)
}

// isPlaceholder spots a gap, or a string that only repeats its key or names its type.
func isPlaceholder(leaf *node) bool {
	if leaf.kind != kindString {
		return false
	}
	repeatsKey := leaf.key != "" && strings.EqualFold(leaf.text, leaf.key)
	return repeatsKey || kindsByName[leaf.text] != 0 || placeholder().MatchString(leaf.text)
}

// isTemplate spots a form that was not filled in, such as {"name": "string", "age": "<age>"}.
func isTemplate(value *node) bool { return everyLeaf(value, isPlaceholder) }
