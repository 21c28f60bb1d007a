package openai

import (
	"cmp"
	"regexp"
	"slices"
	"strings"
	"unicode/utf8"

	"github.com/go-json-experiment/json/jsontext"

	"github.com/emend/emend/repair"
)

var (
	// finished are the reasons of a reply that ended by itself. Any other counts as a cut.
	finished = []string{
		"stop", "eos", "eos_token", "end_turn", "stop_sequence", "complete", "completed",
		"tool_calls", "tool_use", "function_call",
	}
	filtered = regexp.MustCompile(`filter|safety|refusal|recitation|prohibited|blocklist|guardrail|sensitive`)
	broken   = []string{"error", "abort", "insufficient_system_resource"}

	// likeCompletion matches keep-alive space, and the start of an object or a stream.
	likeCompletion = regexp.MustCompile(`^\s*($|\{|data:|: )`)
)

// read returns the reply in resp and the completion that held it, or else the failure.
func (c *call) read(resp response) (repair.Reply, *completion, *failure) {
	if !resp.ok() {
		reply, fail := c.readError(resp, resp.body)
		return reply, nil, fail
	}
	if resp.overflow {
		fail := tooLong()
		fail.Unconfirmed = true
		return repair.Reply{}, nil, fail
	}
	answer, err := parseCompletion(resp)
	reply, fail := c.judge(resp, answer, err)
	if fail != nil {
		fail.Usage = answer.Usage.billed()
		fail.Unconfirmed = fail.Unconfirmed && fail.Usage.Tokens() == 0
		return repair.Reply{}, nil, fail
	}
	reply.Usage = answer.Usage.billed()
	return reply, answer, nil
}

func (c *call) judge(resp response, answer *completion, malformed error) (repair.Reply, *failure) {
	switch {
	case present(answer.Error):
		return c.readError(resp, answer.Error)
	case malformed != nil || len(answer.Choices) == 0:
		return c.readOther(resp, malformed)
	case present(answer.Choices[0].Error):
		return c.readError(resp, answer.Choices[0].Error)
	}
	msg, finish := answer.Choices[0].Message, strings.ToLower(string(answer.Choices[0].Finish))
	ended := slices.Contains(finished, finish)
	switch {
	case !ended && filtered.MatchString(finish):
		return repair.Reply{}, newFailure(causeContentFilter, "the reply was stopped: "+finish)
	case slices.Contains(broken, finish):
		return repair.Reply{}, newFailure(causeServerError, "the reply was stopped: "+finish)
	case msg == nil && finish == "":
		return repair.Reply{}, newFailure(causeBadResponse, "the choice has no message")
	case msg == nil:
		msg = &message{}
	case msg.Refusal != "":
		return repair.Reply{}, newFailure(causeRefusal, string(msg.Refusal))
	}

	reply := repair.Reply{Text: cmp.Or(c.arguments(msg.ToolCalls), string(msg.Content)), Cut: !ended}
	if len(reply.Text) > maxText {
		return repair.Reply{}, tooLong()
	}
	if finish == "" {
		reply.Cut = int64(answer.Usage.Completion) >= c.maxOutput
	}
	// Bytes that were not UTF-8 have been replaced, so this is not what the model wrote.
	if strings.ContainsRune(reply.Text, utf8.RuneError) && !jsontext.Value(resp.body).IsValid(jsontext.AllowDuplicateNames(true)) {
		reply.Cut = true
	}
	return reply, nil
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
func (c *call) readOther(resp response, malformed error) (repair.Reply, *failure) {
	if said := parseComplaint(resp.body); said.structured && len(said.messages) > 0 {
		return c.readError(resp, resp.body)
	}
	fail := newFailure(causeBadResponse, string(resp.body))
	// A completion that breaks off was probably billed; a proxy's page was not.
	fail.Unconfirmed = malformed != nil && likeCompletion.Match(resp.body)
	return repair.Reply{}, fail
}

// readError names an error, unless it only reports a reply that the provider found invalid.
func (c *call) readError(resp response, body []byte) (repair.Reply, *failure) {
	said := parseComplaint(body)
	if !said.hasGeneration {
		return repair.Reply{}, c.classify(resp, said)
	}
	if strings.HasPrefix(said.generation, "max completion tokens reached") {
		return repair.Reply{Cut: true}, nil
	}
	call := toolCall{decode[function](jsontext.Value(said.generation))}
	return repair.Reply{Text: cmp.Or(c.arguments([]toolCall{call}), said.generation)}, nil
}

func tooLong() *failure {
	f := newFailure(causeResponseTooLarge, "the reply is longer than 4 MiB")
	f.FitOutput = noCapFits
	return f
}
