package repair

import (
	"sync"
	"unicode/utf8"

	"github.com/tiktoken-go/tokenizer/codec"
)

// What chat templates add around the text, in tokens.
const (
	requestFraming = 64
	messageFraming = 8
)

// Bound is the most input tokens that the messages can count as, since no
// token is shorter than a byte.
func (r *Request) Bound() int64 { return requestFraming + count(r.Messages, byteCount) }

func count(messages []Message, tokens func(string) int64) int64 {
	var n int64
	for _, m := range messages {
		n += messageFraming + tokens(m.Text)
	}
	return n
}

func byteCount(s string) int64 { return int64(len(s)) }

// leastCount is the floor of [likelyCount], had without tokenising.
func leastCount(s string) int64 { return int64(len(s)+3) / 4 }

// estimates keeps the [likelyCount] of each text, since tokenising is slow.
type estimates map[string]int64

func (e estimates) likely(s string) int64 {
	n, known := e[s]
	if !known {
		n = likelyCount(s)
		e[s] = n
	}
	return n
}

// wide allows for a language that the model's vocabulary fits badly.
func (e estimates) wide(s string) int64 { return min(e.likely(s)*4/3, byteCount(s)) }

var vocabulary = sync.OnceValue(codec.NewO200kBase)

// likelyCount is a high estimate of the tokens in s. It starts from OpenAI's
// vocabulary and allows for smaller ones, which split more words, capitals and
// other scripts, and give each digit a token.
func likelyCount(s string) int64 {
	n, err := vocabulary().Count(s)
	if err != nil {
		return byteCount(s)
	}
	var digits, capitals, wide int
	for _, c := range []byte(s) {
		switch {
		case c >= '0' && c <= '9':
			digits++
		case c >= 'A' && c <= 'Z':
			capitals++
		case c >= utf8.RuneSelf:
			wide++
		}
	}
	high := int64(n + n/5 + digits*2/3 + capitals/8 + wide/2)
	return min(max(high, leastCount(s)), byteCount(s))
}
