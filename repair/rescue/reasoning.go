package rescue

import (
	"errors"
	"slices"
	"strings"

	"github.com/emend/emend/repair/internal/lazy"
)

var errUnfinished = errors.New("the reasoning never ends, so there is no final answer")

// mostBlocks is how many blocks of reasoning are taken off one reply.
const mostBlocks = 16

// reasoningMarkers are the markers of chat templates that [firstTag] cannot pair by their shape.
var reasoningMarkers = []struct {
	open, close string

	// isPhrase says that the closing marker could be ordinary text, so it counts only after the opening one.
	isPhrase bool
}{
	{open: "<|channel|>analysis", close: "<|channel|>final"},                             // gpt-oss
	{open: "assistantanalysis", close: "assistantfinal"},                                 // gpt-oss, less its tokens
	{open: "<|channel>", close: "<channel|>"},                                            // Gemma 4
	{open: "◁think▷", close: "◁/think▷"},                                                 // Kimi VL
	{open: "<|open|>think<|sep|>", close: "<|close|>think<|sep|>"},                       // Kimi K3
	{open: "[THINK]", close: "[/THINK]"},                                                 // Mistral
	{open: "[think]", close: "[/think]"},                                                 // Mistral, in lower case
	{open: "<|inner_prefix|>", close: "<|inner_suffix|>"},                                // Apertus
	{open: "<|content_thinking|>", close: "<|content_text|>"},                            // Inkling
	{open: "<|think|>", close: "<|content|>"},                                            // Solar
	{open: "to=self<|message|>", close: "to=user<|message|>"},                            // Muse
	{open: "[unused16]", close: "[unused17]"},                                            // Pangu
	{open: "<unused94>", close: "<unused95>"},                                            // MedGemma
	{open: "Thinking...", close: "...done thinking.", isPhrase: true},                    // Ollama's command line
	{open: "Here are my reasoning steps:", close: "[BEGIN FINAL RESPONSE]"},              // Apriel
	{open: "Here is my thought process:", close: "Here is my response:", isPhrase: true}, // Granite
	{open: "Here's my thought process:", close: "Here's my response:", isPhrase: true},
}

// reasoningWords name the tags around reasoning, such as <think>, </seed:think> and <|START_THINKING|>, and pair them.
var reasoningWords = []string{"think", "thought", "reason", "reflect", "scratch", "analysis", "monologue"}

var (
	anyTag     = lazy.Regexp(`^<[|｜/]*[\w:▁-]+(?: [^<>\n]{0,40})?[|｜]?>`)
	closingTag = lazy.Regexp(`^[|｜]?/|[|｜:_]end`)

	// bareChannel is how the reasoning of gpt-oss or Gemma 4 starts once a server has dropped the special tokens.
	bareChannel = lazy.Regexp(`^(?:analysis\p{Lu}|thought\n)`)
)

// Answer returns a reply without the reasoning before it and the special tokens around it. It does not judge the rest.
func Answer(reply string) (string, error) { return finalText(reply, new(fixes)) }

func finalText(reply string, log *fixes) (string, error) {
	text, err := trim(reply, log)
	if err != nil {
		return "", err
	}
	for range mostBlocks + 1 {
		text = trimOpeningTokens(text, log)
		size, err := reasoningLength(text)
		if err != nil {
			return "", err
		}
		if size == 0 {
			return trim(trimClosingTokens(text, log), log)
		}
		log.add(FixThink)
		text = strings.TrimSpace(text[size:])
	}
	return "", errUnfinished
}

// reasoningLength measures the reasoning that text starts with; zero if there is none.
func reasoningLength(text string) (int, error) {
	first, found := firstMarker(text)
	switch {
	case found && first.opens && first.start == 0:
		return first.blockLength(text)
	case found && !first.opens && !first.isQuoted(text):
		return first.end, nil // the chat template supplied the opening marker
	case bareChannel().MatchString(text):
		return 0, errUnfinished
	}
	return 0, nil
}

// marker is a place where reasoning opens or closes.
type marker struct {
	start, end int
	opens      bool

	// closer is the text that closes the block. A tag has none, but is closed by another with the same word.
	closer, word string
}

func firstMarker(text string) (first marker, found bool) {
	first, found = firstTag(text, reasoningWords...)
	if found {
		text = text[:first.start+len(head(text[first.start:]))] // nothing further on can be first
	}
	for _, pair := range reasoningMarkers {
		if strings.HasPrefix(text, pair.open) {
			return marker{end: len(pair.open), opens: true, closer: pair.close}, true
		}
		for _, literal := range []string{pair.open, pair.close} {
			start := strings.Index(text, literal)
			if !pair.isPhrase && start >= 0 && (!found || start < first.start) {
				first = marker{start: start, end: start + len(literal), opens: literal == pair.open}
				found = true
			}
		}
	}
	return first, found
}

// firstTag finds the first tag that has one of the words in its name.
func firstTag(text string, words ...string) (marker, bool) {
	for start := 0; ; start++ {
		ahead := strings.IndexByte(text[start:], '<')
		if ahead < 0 {
			return marker{}, false
		}
		start += ahead
		name := head(text[start+1:])
		name = strings.ToLower(name[:max(0, strings.IndexAny(name, " <>"))])
		i := slices.IndexFunc(words, func(word string) bool { return strings.Contains(name, word) })
		if i >= 0 && anyTag().MatchString(text[start:]) {
			end := start + strings.IndexByte(text[start:], '>') + 1
			return marker{start: start, end: end, opens: !closingTag().MatchString(name), word: words[i]}, true
		}
	}
}

// blockLength measures text up to the end of the marker that closes m.
func (m marker) blockLength(text string) (int, error) {
	if m.closer != "" {
		_, rest, closed := strings.Cut(text, m.closer)
		if !closed {
			return 0, errUnfinished
		}
		return len(text) - len(rest), nil
	}
	for end := m.end; ; {
		tag, found := firstTag(text[end:], m.word)
		if !found {
			return 0, errUnfinished
		}
		end += tag.end
		if !tag.opens {
			return end, nil
		}
	}
}

var withoutEscapes = strings.NewReplacer(`\\`, "", `\"`, "")

// isQuoted says whether the marker is only talked about: in a string, or as a word of a sentence.
func (m marker) isQuoted(text string) bool {
	before, after := text[:m.start], text[m.end:]
	line := before[strings.LastIndexByte(before, '\n')+1:]
	inString := strings.Count(withoutEscapes.Replace(line), `"`)%2 == 1
	inSentence := endsWithAny(before, " `'(") && startsWithAny(after, " `').,")
	return inString || inSentence
}
