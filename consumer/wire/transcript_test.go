package wire_test

import (
	"math/rand/v2"
	"strings"
	"testing"

	"github.com/emend/emend/consumer/wire"
	"github.com/emend/emend/repair"
)

func TestATranscriptRestoresEachMessageAndStoresNoExample(t *testing.T) {
	random := rand.New(rand.NewPCG(1, 2))
	for range 500 {
		document := strings.Repeat("é, ", random.IntN(20)) + "ticket"
		words := []string{document, document[:len(document)/2*2-2], "cards", "\n", "<input>"}
		text := func() string {
			s := "."
			for range random.IntN(5) {
				s += strings.ToValidUTF8(words[random.IntN(len(words))], "")
			}
			return s
		}
		req := &repair.Request{Examples: map[int]string{1: "other", 2: "other"}, Messages: []repair.Message{
			{Role: repair.System, Text: text()},
			{Role: repair.User, Text: text() + "private"},
			{Role: repair.Assistant, Text: "cards"},
			{Role: repair.User, Text: text()},
		}}
		reply := repair.Reply{Text: text()}
		sent := req.Messages
		if random.IntN(2) == 0 { // as for a server that takes one turn
			sent = []repair.Message{{Role: repair.User}}
			for _, m := range req.Messages {
				sent[0].Text += "[" + string(m.Role) + "]" + m.Text
			}
			reply.Sent = sent
		}

		var recorded wire.Transcript
		recorded.Record(repair.Call{Request: req}, document, reply, nil)
		stored, err := wire.Encode(&wire.Outcome{Transcript: &recorded})
		if err != nil || strings.Contains(string(stored), "private") {
			t.Fatalf("stored as %s, %v", stored, err)
		}
		read, err := wire.DecodeTranscript(stored)
		if err != nil {
			t.Fatal(err)
		}
		example := func(turn wire.ExampleTurn) string {
			if turn.Role == repair.User {
				return req.Messages[1].Text
			}
			return req.Messages[2].Text
		}
		for i, index := range read.Calls[0].Messages {
			if got := read.Expand(index, document, example); got != sent[i] {
				t.Fatalf("message %d is %q, and was sent as %q", i, got, sent[i])
			}
		}
		if got := read.Expand(*read.Calls[0].Reply, document, example).Text; got != reply.Text {
			t.Fatalf("the reply is %q, and came as %q", got, reply.Text)
		}
	}
}

func TestATranscriptLeavesOutTheProvidersFailures(t *testing.T) {
	var recorded wire.Transcript
	call := repair.Call{Request: &repair.Request{Messages: []repair.Message{{Role: repair.User, Text: "hello"}}}}
	recorded.Record(call, "", repair.Reply{}, &repair.CallError{Fault: repair.Limited, Blame: repair.BlameProvider})
	recorded.Record(call, "", repair.Reply{}, &repair.CallError{Fault: repair.Refused, Detail: "not that"})
	if len(recorded.Calls) != 1 || !strings.Contains(recorded.Calls[0].Error, "not that") {
		t.Errorf("recorded %+v", recorded.Calls)
	}
}
