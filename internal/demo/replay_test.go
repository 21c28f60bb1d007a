package demo

import (
	"slices"
	"testing"

	"github.com/emend/emend/consumer/wire"
	"github.com/emend/emend/repair"
	"github.com/emend/emend/repair/openai"
)

func TestAReplyIsRecordedOnlyForItsOwnRequest(t *testing.T) {
	messages := []repair.Message{{Role: repair.User, Text: "\"\"\"\na document\n\"\"\""}}
	scene := Scene{ID: "a", job: wire.Job{Input: []byte(`"a document"`)}, Turns: []Turn{{Reply: "one"}, {Reply: "two", Request: requestHash(messages, 0)}}}
	replay, err := (&Script{Acts: []Act{{Scenes: []Scene{scene}}}}).Replay()
	if err != nil {
		t.Fatal(err)
	}
	defer replay.Close()
	model, err := openai.New(replay.Config)
	if err != nil {
		t.Fatal(err)
	}
	defer model.Close()

	for _, temperature := range []float64{0, 0, 0.5} {
		if _, err := model.Complete(t.Context(), &repair.Request{Messages: messages, Temperature: temperature, MaxOutput: 10}); err != nil {
			t.Fatal(err)
		}
	}
	if got, want := replay.Origins("a"), []Origin{Scripted, Recorded, Scripted}; !slices.Equal(got, want) {
		t.Errorf("origins %v, want %v", got, want)
	}
}
