package store_test

import (
	"errors"
	"fmt"
	"reflect"
	"strings"
	"testing"
	"time"

	"github.com/nats-io/nats.go/jetstream"

	"github.com/emend/emend/budget"
	"github.com/emend/emend/consumer/wire"
	"github.com/emend/emend/internal/natstest"
	"github.com/emend/emend/internal/store"
	"github.com/emend/emend/repair"
)

func TestACheckpointInSegmentsComesBackWholeOrAsItsSpending(t *testing.T) {
	s := natstest.Start(t).Store()
	id := store.CheckpointID{Task: "t", Key: wire.Key("1"), Fingerprint: "f"}
	c := &store.Checkpoint{Writer: "w", State: repair.State{
		Spent: budget.Spent{Usage: budget.Usage{InputTokens: 7}}, Parts: &repair.Parts{}, Branches: map[int]*repair.State{1: {}},
	}}
	for i := range 25 {
		text := fmt.Sprint(i, strings.Repeat("a", 2000))
		c.State.Parts.Ended = append(c.State.Parts.Ended, repair.EndedPart{History: []repair.Attempt{{Reply: text}}})
		c.State.Transcripts = append(c.State.Transcripts, repair.Transcript{Text: text})
		c.Transcript.Add(repair.Message{Role: repair.User, Text: text}, "")
		noError(t, s.Checkpoints.Save(t.Context(), id, c))
		if i%10 == 9 { // another worker goes on
			read, err := s.Checkpoints.Get(t.Context(), id)
			noError(t, err)
			c = read
		}
	}
	read, err := s.Checkpoints.Get(t.Context(), id)
	noError(t, err)
	for i, part := range read.State.Parts.Ended {
		text := part.History[0].Reply
		if !strings.HasPrefix(text, fmt.Sprint(i, "a")) || read.State.Transcripts[i].Text != text {
			t.Fatalf("entry %d is %.9q", i, text)
		}
	}
	if len(read.State.Parts.Ended) != 25 || !reflect.DeepEqual(read.Transcript, c.Transcript) || read.Format != 2 {
		t.Fatalf("%d parts and %d messages in format %d", len(read.State.Parts.Ended), len(read.Transcript.Messages), read.Format)
	}

	objects, err := natstest.JetStream(s).ObjectStore(t.Context(), "EMEND_OBJECTS")
	noError(t, err)
	noError(t, objects.Delete(t.Context(), c.Segments.Last.Object))
	read, err = s.Checkpoints.Get(t.Context(), id)
	noError(t, err)
	if read.State.Parts != nil || read.State.Transcripts != nil || read.State.Spent.Usage.InputTokens != 7 {
		t.Errorf("without a segment the state is %.200v", read.State)
	}

	noError(t, s.Checkpoints.Drop(t.Context(), id))
	natstest.Eventually(t, "the sweep of the segments before the lost one", func() bool { // once the key's marker has gone
		noError(t, s.Cleanup.Sweep(t.Context(), time.Now().Add(time.Hour)))
		_, err := objects.List(t.Context())
		return errors.Is(err, jetstream.ErrNoObjectsFound)
	})
}
