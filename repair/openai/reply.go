package openai

import (
	"cmp"
	"slices"
	"strings"
	"unicode/utf8"

	"github.com/go-json-experiment/json/jsontext"

	"github.com/emend/emend/repair"
	"github.com/emend/emend/repair/internal/lazy"
)

var (
	// finished are the reasons of a reply that ended by itself. Any other counts as a cut.
	finished = []string{
		"stop", "eos", "eos_token", "end_turn", "stop_sequence", "complete", "completed",
		"tool_calls", "tool_use", "function_call",
	}
	filtered = lazy.Regexp(`filter|safety|refusal|recitation|prohibited|blocklist|guardrail|sensitive`)
	broken   = []string{"error", "abort", "insufficient_system_resource"}

	// asksForMoreOutput matches errors that are only a cap too low for the model's thinking.
	asksForMoreOutput = lazy.Regexp(`^could not finish the message because max_tokens|` +
		`^.?max_tokens.? must be greater than .?thinking`)
)

// completion decodes a successful response. For any other it is empty.
func (r *response) completion() (answer *completion, malformed error) {
	if !r.ok() || r.overflow {
		return &completion{}, nil
	}
	return parseCompletion(*r)
}

// read returns the reply in resp, whose completion is answer, or else the failure.
func (c *call) read(resp response, answer *completion, malformed error) (repair.Reply, *failure) {
	if !resp.ok() {
		return c.readError(resp, resp.body)
	}
	if resp.overflow {
		return repair.Reply{}, tooLong()
	}
	reply, fail := c.judge(resp, answer, malformed)
	billed := c.believable(answer.Usage.billed(), reply.Text)
	billed.Tier = c.servedTier(answer)
	if fail != nil {
		fail.Usage = billed
		fail.Unconfirmed = fail.Unconfirmed && billed.Tokens() == 0
		return repair.Reply{}, fail
	}
	reply.Usage = billed
	return reply, nil
}

// judge reads a successful response.
func (c *call) judge(resp response, answer *completion, malformed error) (repair.Reply, *failure) {
	switch {
	case present(answer.Error):
		return c.readError(resp, answer.Error)
	case malformed != nil || len(answer.Choices) == 0:
		return c.readOther(resp)
	case present(answer.Choices[0].Error):
		return c.readError(resp, answer.Choices[0].Error)
	}
	msg := answer.Choices[0].Message
	finish := strings.ToLower(string(answer.Choices[0].Finish))
	ended := slices.Contains(finished, finish)
	switch {
	case !ended && filtered().MatchString(finish):
		return repair.Reply{}, afterWork(causeContentFilter, "the reply was stopped: "+finish)
	case slices.Contains(broken, finish):
		return repair.Reply{}, afterWork(causeServerError, "the reply was stopped: "+finish)
	case msg == nil && finish == "":
		return repair.Reply{}, afterWork(causeBadResponse, "the choice has no message")
	case msg == nil:
		msg = &message{}
	case msg.Refusal != "":
		return repair.Reply{}, afterWork(causeRefusal, string(msg.Refusal))
	}

	reply := repair.Reply{Text: cmp.Or(c.arguments(msg.ToolCalls), string(msg.Content)), Cut: !ended}
	if len(reply.Text) > maxText {
		return repair.Reply{}, tooLong()
	}
	if finish == "" {
		reply.Cut = int64(answer.Usage.Completion) >= c.maxOutput
	}
	if c.req.LogProbs {
		reply.Tokens = readTokens(answer.logProbs)
	}
	if lostBytes(reply.Text, resp.body) {
		reply.Cut = true
	}
	return reply, nil
}

// lostBytes reports whether bytes that were not UTF-8 were replaced, so that text is not what the model wrote.
func lostBytes(text string, body jsontext.Value) bool {
	return strings.ContainsRune(text, utf8.RuneError) && !body.IsValid(jsontext.AllowDuplicateNames(true))
}

// arguments returns what the model passed to the format's tool. Several calls
// are all returned, since choosing one could hide a second answer.
func (c *call) arguments(calls []toolCall) string {
	var all []string
	for _, call := range calls {
		if c.format != nil && call.Function.Name == c.format.Name {
			all = append(all, string(call.Function.Arguments))
		}
	}
	return strings.Join(all, "\n")
}

// readOther names a successful response that is no completion.
func (c *call) readOther(resp response) (repair.Reply, *failure) {
	if said := parseComplaint(resp.body); said.structured && len(said.messages) > 0 {
		return c.readError(resp, resp.body)
	}
	return repair.Reply{}, afterWork(causeBadResponse, string(resp.body))
}

// readError names an error, unless it only reports a reply that the provider found invalid or cut.
func (c *call) readError(resp response, body []byte) (repair.Reply, *failure) {
	said := parseComplaint(body)
	if ranOutOfOutput(said) {
		return repair.Reply{Cut: true}, nil
	}
	if !said.hasGeneration {
		return repair.Reply{}, c.classify(resp, said)
	}
	call := toolCall{decode[function](jsontext.Value(said.generation))}
	return repair.Reply{Text: cmp.Or(c.arguments([]toolCall{call}), said.generation)}, nil
}

// ranOutOfOutput reports an error that a larger cap would cure. Groq has an
// empty generation when the thinking used up the cap.
func ranOutOfOutput(said complaint) bool {
	if said.hasGeneration {
		generation := strings.TrimSpace(said.generation)
		return generation == "" || strings.HasPrefix(generation, "max completion tokens reached")
	}
	return asksForMoreOutput().MatchString(forMatching(said.messages))
}

// afterWork is the failure of a call that the provider accepted, and so may have billed.
func afterWork(cause, detail string) *failure {
	f := newFailure(cause, detail)
	f.Unconfirmed = true
	return f
}

func tooLong() *failure {
	f := afterWork(causeResponseTooLarge, "the reply is longer than 4 MiB")
	f.FitOutput = noCapFits
	return f
}
