package confidence

import (
	"bytes"
	"strings"

	"github.com/go-json-experiment/json/jsontext"
)

// keyReach is how many letters may lie before the next key, such as those of a comment or of a null that was dropped.
const keyReach = 1024

// A locator finds the parts of a value in the text that it was read from. It goes through both in step. A part
// that was rewritten, such as a rounded number, gets all the text between the parts around it.
type locator struct {
	text     string
	skeleton skeleton
	spans    map[string]span

	// next is the first letter, and end the first byte, after the last part that was found.
	next, end int

	// rewritten has the parts that were passed since then.
	rewritten []string
}

// locate returns, by JSON Pointer, where text has each scalar and each empty container of value, and the end of
// each list. What it cannot place is left out.
func locate(value jsontext.Value, text string) map[string]span {
	l := &locator{text: text, skeleton: newSkeleton(text), spans: map[string]span{}}
	kind := value.Kind()
	if kind != '{' && kind != '[' {
		l.placeAlone(value)
		return l.spans
	}
	l.passTo(max(strings.IndexByte(text, byte(kind)), 0))
	l.walk(jsontext.NewDecoder(bytes.NewReader(value)))
	l.placeRewritten(strings.LastIndexAny(text, "]}") + 1)
	return l.spans
}

// placeAlone places a value that is one scalar, such as a label.
func (l *locator) placeAlone(value jsontext.Value) {
	scalar := newSkeleton(string(value))
	l.next = l.skeleton.findWords(scalar.letters, 0, len(l.skeleton.letters))
	if l.next < 0 {
		l.spans[""] = span{0, len(l.text)}
		return
	}
	l.placeScalar("", value)
}

// walk places the decoder's next value. That has been parsed before, so the decoder cannot fail.
func (l *locator) walk(dec *jsontext.Decoder) {
	kind := dec.PeekKind()
	if kind != '{' && kind != '[' {
		scalar, _ := dec.ReadValue()
		l.placeScalar(string(dec.StackPointer()), scalar)
		return
	}
	_, _ = dec.ReadToken()
	pointer := string(dec.StackPointer())
	members := 0
	for ; !isEnd(dec.PeekKind()); members++ {
		if kind == '{' && !l.passKey(dec) {
			_ = dec.SkipValue()
			continue
		}
		l.walk(dec)
	}
	_, _ = dec.ReadToken()
	if members == 0 {
		l.rewritten = append(l.rewritten, pointer) // it has no letters to be found by
	} else if kind == '[' {
		l.placeListEnd(pointer)
	}
}

func isEnd(kind jsontext.Kind) bool {
	return kind == '}' || kind == ']' || kind == jsontext.KindInvalid
}

// passKey moves past the decoder's next key and its colon, and reports whether the text has them.
func (l *locator) passKey(dec *jsontext.Decoder) bool {
	key, _ := dec.ReadValue()
	letters := newSkeleton(string(key)).letters
	limit := l.next + keyReach
	for index := l.next; ; index++ {
		index = l.skeleton.findWords(letters, index, limit)
		if index < 0 {
			return false
		}
		found := l.skeleton.source(index, len(letters))
		colon := strings.IndexFunc(l.text[found.end:], func(r rune) bool { return r == ':' || isLetterOrDigit(r) })
		if colon >= 0 && l.text[found.end+colon] == ':' {
			l.placeRewritten(found.start - len(`"`))
			l.passTo(found.end + colon + 1)
			return true
		}
	}
}

// placeScalar takes in the punctuation at a scalar's ends, since that is where the model chose to write a string
// and not null, and to stop. For a number, that choice is in the character after it.
func (l *locator) placeScalar(pointer string, value jsontext.Value) {
	scalar := newSkeleton(string(value))
	if !l.skeleton.hasWords(l.next, scalar.letters) {
		l.rewritten = append(l.rewritten, pointer)
		return
	}
	inValue := scalar.source(0, len(scalar.letters))
	found := l.skeleton.source(l.next, len(scalar.letters))
	whole := span{found.start - inValue.start, found.end + len(value) - inValue.end}
	if value.Kind() == jsontext.KindNumber {
		whole.end++
	}
	l.placeRewritten(whole.start)
	l.spans[pointer] = whole
	l.passTo(found.end)
}

// placeListEnd places the text from a list's last item to its bracket, where the model chose to add no more.
func (l *locator) placeListEnd(pointer string) {
	bracket := strings.IndexByte(l.text[l.end:], ']')
	if bracket < 0 {
		return
	}
	end := l.end + bracket + 1
	l.spans[pointer] = span{l.end, end}
	l.placeRewritten(end)
	l.passTo(end)
}

// placeRewritten gives the parts that were not found the text up to an offset.
func (l *locator) placeRewritten(offset int) {
	const separators = ", \t\r\n"
	if len(l.rewritten) == 0 {
		return
	}
	between := strings.TrimRight(l.text[l.end:max(offset, l.end)], separators)
	end := l.end + len(between)
	start := end - len(strings.TrimLeft(between, separators))
	for _, pointer := range l.rewritten {
		if start < end {
			l.spans[pointer] = span{start, end}
		}
	}
	l.rewritten = nil
}

func (l *locator) passTo(offset int) {
	l.end = offset
	l.next = l.skeleton.indexAt(offset)
}
