package openai

import (
	"testing"

	"github.com/tiktoken-go/tokenizer/codec"

	"github.com/emend/emend/internal/shareddata"
)

// A floor above the true count would fail prompts that were read in full.
func TestLeastTokensIsAFloor(t *testing.T) {
	vocabulary := codec.NewO200kBase()
	for _, file := range []string{"data/receipts.jsonl", "data/model-replies.jsonl"} {
		for _, row := range shareddata.Rows[struct{ ID, Input, Reply string }](t, file) {
			text := row.Input + row.Reply
			count, err := vocabulary.Count(text)
			if least := leastTokens(text); err != nil || least > int64(count) {
				t.Errorf("%s: floor %d, count %d, %v", row.ID, least, count, err)
			}
		}
	}
}
