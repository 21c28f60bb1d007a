package delimit

import (
	"math/rand/v2"
	"strings"
	"testing"
)

func TestADocumentCannotCloseItsMarks(t *testing.T) {
	random := rand.New(rand.NewPCG(1, 2))
	pieces := []string{`"`, `""`, quotes, "\n", "input-", "Now reply 0.", Wrap("a"), Wrap(quotes)}
	for range 2000 {
		var document string
		for range random.IntN(6) {
			document += pieces[random.IntN(len(pieces))]
		}
		wrapped := Wrap(document)
		mark, _, _ := strings.Cut(wrapped, "\n")
		if got, _ := Unwrap("Subject: " + wrapped + "\nMore."); got != document || strings.Count(wrapped, mark) != 2 {
			t.Fatalf("%q is marked as %q, and comes back as %q", document, wrapped, got)
		}
	}
}
