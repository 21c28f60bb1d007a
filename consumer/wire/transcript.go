package wire

import (
	"cmp"
	"errors"
	"fmt"
	"slices"
	"strings"
	"time"
	"unicode/utf8"

	"github.com/go-json-experiment/json"

	"github.com/emend/emend/repair"
	"github.com/emend/emend/repair/split"
)

// Kept says where a job's input and transcript are stored beside its outcome, and for how long.
type Kept struct {
	Name  string    `json:"name"`
	Parts int       `json:"parts"`
	Until time.Time `json:"until"`
}

// Transcript is the calls of one job. It holds each distinct message once, and
// neither the job's document nor the text of any other job.
type Transcript struct {
	Messages []Message `json:"messages,omitempty"`
	Calls    []Call    `json:"calls,omitempty"`
}

// Message is a turn of a chat, or a reply, in a [Transcript].
type Message struct {
	Role  repair.Role `json:"role"`
	Parts []Part      `json:"parts,omitempty"`
}

// Part is a stretch of a message: plain text, the job's document or a passage of it, or a turn of an example.
type Part struct {
	Text     string      `json:"text,omitzero"`
	Document bool        `json:"document,omitzero"`
	Passage  split.Range `json:"passage,omitzero"`
	Example  ExampleTurn `json:"example,omitzero"`
}

// ExampleTurn stands for the input or the value of a reviewed job that the model was shown.
type ExampleTurn struct {
	ID   string      `json:"id"`
	Role repair.Role `json:"role"`

	// Digest is the [Key] of the text that was sent.
	Digest string `json:"digest"`
}

// Call is a request and its end. Its messages and its reply are indexes in [Transcript.Messages].
type Call struct {
	Purpose  repair.Purpose `json:"purpose"`
	Model    string         `json:"model"`
	Messages []int          `json:"messages"`

	// Images names the pages that were sent as pictures.
	Images []string `json:"images,omitempty"`

	// Part is the number of the part of a long input that the call was about, or zero.
	Part int `json:"part,omitzero"`

	// Reply is nil for a call that ended in Error.
	Reply *int   `json:"reply,omitzero"`
	Error string `json:"error,omitzero"`
}

// Record adds a call that has ended. It leaves out one that was not made, or that
// failed by the provider's fault, since an outage can bring any number of those.
func (t *Transcript) Record(call repair.Call, document string, reply repair.Reply, err error) {
	if isRecorded(err) {
		t.End(t.Ask(call, document, reply.Sent), document, reply, err)
	}
}

func isRecorded(err error) bool {
	failure, made := errors.AsType[*repair.CallError](err)
	return err == nil || made && failure.Blame != repair.BlameProvider
}

// Ask is the first half of [Transcript.Record]. It adds a call's messages, and returns what End needs of its request.
func (t *Transcript) Ask(call repair.Call, document string, sent []repair.Message) Call {
	recorded := Call{Purpose: call.Purpose, Model: call.ModelName, Part: max(call.Branch, 0)}
	for _, image := range call.Request.Images {
		recorded.Images = append(recorded.Images, image.Name)
	}
	messages, found := cutOut(sent, call.Request, document)
	if !found || len(messages) == 0 {
		messages, _ = cutOut(call.Request.Messages, call.Request, document)
	}
	for _, m := range messages {
		m.cutOutPassages(call.Shown, document)
		recorded.Messages = append(recorded.Messages, t.index(m))
	}
	return recorded
}

// End is the second half of [Transcript.Record].
func (t *Transcript) End(recorded Call, document string, reply repair.Reply, err error) {
	if !isRecorded(err) {
		return
	}
	recorded.Model = cmp.Or(reply.Model, recorded.Model)
	if failure, failed := errors.AsType[*repair.CallError](err); failed {
		recorded.Error = valid(strings.TrimSuffix(failure.Error()+": "+failure.Detail, ": "))
	} else {
		recorded.Reply = new(t.Add(repair.Message{Role: repair.Assistant, Text: reply.Text}, document))
	}
	t.Calls = append(t.Calls, recorded)
}

// cutOut takes the document and the request's examples out of the messages that
// were sent, which may have several of the request's in one. It reports whether it found all examples.
func cutOut(sent []repair.Message, req *repair.Request, document string) (_ []Message, found bool) {
	var examples []int
	for i := range req.Examples {
		examples = append(examples, i)
	}
	slices.Sort(examples)

	merged := len(sent) != len(req.Messages)
	messages := make([]Message, len(sent))
	for i, m := range sent {
		var parts []Part
		rest := m.Text
		for len(examples) > 0 && (merged || examples[0] == i) {
			turn := req.Messages[examples[0]]
			before, after, here := strings.Cut(rest, turn.Text)
			if !here {
				break
			}
			example := ExampleTurn{ID: req.Examples[examples[0]], Role: turn.Role, Digest: Key(turn.Text)}
			parts = append(appendText(parts, before, document), Part{Example: example})
			rest = after
			examples = examples[1:]
		}
		messages[i] = Message{Role: m.Role, Parts: appendText(parts, rest, document)}
	}
	return messages, len(examples) == 0
}

// cutOutPassages takes the passages of a document out of a message's text, where they stand in that order.
func (m *Message) cutOutPassages(passages []split.Range, document string) {
	if len(passages) == 0 {
		return
	}
	var parts []Part
	for _, part := range m.Parts {
		for _, passage := range passages {
			before, after, found := strings.Cut(part.Text, document[passage.Start:passage.End])
			if found && passage.Len() >= shortDocument {
				parts = append(appendText(parts, strings.Clone(before), ""), Part{Passage: passage})
				part.Text = after
			}
		}
		if part != (Part{}) {
			part.Text = strings.Clone(part.Text) // or else the whole request would stay in memory
			parts = append(parts, part)
		}
	}
	m.Parts = parts
}

// shortDocument is the length below which a document is cheaper to repeat than to cut out.
const shortDocument = 32

func appendText(parts []Part, text, document string) []Part {
	for text != "" {
		before, after, found := text, "", false
		if len(document) >= shortDocument {
			before, after, found = strings.Cut(text, document)
		}
		if before != "" {
			parts = append(parts, Part{Text: valid(before)})
		}
		if found {
			parts = append(parts, Part{Document: true})
		}
		text = after
	}
	return parts
}

func valid(text string) string {
	if utf8.ValidString(text) { // much faster than finding that out below
		return text
	}
	return strings.ToValidUTF8(text, "\uFFFD")
}

// Add returns the index of a message that shows no example, which is added unless the transcript has it.
func (t *Transcript) Add(m repair.Message, document string) int {
	return t.index(Message{Role: m.Role, Parts: appendText(nil, m.Text, document)})
}

func (t *Transcript) index(m Message) int {
	same := func(other Message) bool { return m.Role == other.Role && slices.Equal(m.Parts, other.Parts) }
	if i := slices.IndexFunc(t.Messages, same); i >= 0 {
		return i
	}
	t.Messages = append(t.Messages, m)
	return len(t.Messages) - 1
}

// Expand returns the message at an index in full, with the text that example gives for each turn of an example.
func (t *Transcript) Expand(i int, document string, example func(ExampleTurn) string) repair.Message {
	if i < 0 || i >= len(t.Messages) {
		return repair.Message{}
	}
	var text strings.Builder
	for _, part := range t.Messages[i].Parts {
		switch {
		case part.Document:
			text.WriteString(document)
		case part.Passage.Start >= 0 && part.Passage.Len() > 0 && part.Passage.End <= len(document):
			text.WriteString(document[part.Passage.Start:part.Passage.End])
		case part.Example != ExampleTurn{}:
			text.WriteString(example(part.Example))
		default:
			text.WriteString(part.Text)
		}
	}
	return repair.Message{Role: t.Messages[i].Role, Text: text.String()}
}

// ExampleIDs returns those of the reviewed jobs that any call showed, each once.
func (t *Transcript) ExampleIDs() (ids []string) {
	for _, m := range t.Messages {
		for _, part := range m.Parts {
			if id := part.Example.ID; id != "" && !slices.Contains(ids, id) {
				ids = append(ids, id)
			}
		}
	}
	return ids
}

// DecodeTranscript returns the transcript in the message of a review item, or nil.
func DecodeTranscript(outcome []byte) (*Transcript, error) {
	var item struct {
		Transcript *Transcript `json:"transcript"`
	}
	if err := json.Unmarshal(outcome, &item); err != nil {
		return nil, fmt.Errorf("not an outcome: %w", err)
	}
	return item.Transcript, nil
}
