package openai_test

import (
	"fmt"
	"strings"
	"testing"

	"github.com/emend/emend/repair"
	"github.com/emend/emend/repair/openai"
	"github.com/emend/emend/repair/repairtest"
)

func scoredRequest() *repair.Request {
	req := cityRequest()
	req.LogProbs = true
	return req
}

func TestLogProbabilitiesAreAskedForOnlyWhereTheyAreOfUse(t *testing.T) {
	tests := []struct {
		cfg  openai.Config
		req  *repair.Request
		want bool
	}{
		{openai.Config{}, scoredRequest(), true},
		{openai.Config{Model: "gpt-5.1", Dialect: "openai"}, scoredRequest(), true},
		{openai.Config{}, cityRequest(), false},
		{openai.Config{Mode: openai.Tool}, scoredRequest(), false},
		{openai.Config{Dialect: "groq"}, scoredRequest(), false},
	}
	for _, tt := range tests {
		server := repairtest.Script(repairtest.Doubting(valid.Text, nil))
		reply := mustReply(t, serve(t, tt.cfg, server), tt.req)
		if asked := strings.Contains(string(server.Calls()[0].Body), "logprobs"); asked != tt.want || (reply.Tokens != nil) != tt.want {
			t.Errorf("%+v: sent %s, got %v", tt.cfg, server.Calls()[0].Body, reply.Tokens)
		}
	}
}

func TestARefusalOfLogProbabilitiesCostsOneRequest(t *testing.T) {
	for _, refusal := range []turn{
		complaint(400, "Logprobs is not enabled for this model"),
		complaint(403, "You are not allowed to request logprobs from this model"),
		complaint(400, "logprobs cannot be combined with response_format"),
		complaint(400, "Request contains an invalid argument."),
	} {
		server := repairtest.Func(func(c repairtest.Call) turn {
			if c.LogProbs {
				return refusal
			}
			return valid
		})
		m := serve(t, openai.Config{}, server)
		mustReply(t, m, scoredRequest())
		mustReply(t, m, scoredRequest())
		calls := server.Calls()
		if len(calls) != 3 || summary(t, calls[2]) != summary(t, calls[0]) {
			t.Errorf("%s: %d calls, the last %s", refusal.Body, len(calls), calls[len(calls)-1].Body)
		}
	}
}

func TestARejectedDocumentDoesNotTurnLogProbabilitiesOff(t *testing.T) {
	rejection := complaint(400, "Bad request.")
	m := serve(t, openai.Config{}, repairtest.Script(rejection, rejection, repairtest.Doubting(valid.Text, nil)))
	if fail := mustFail(t, m, scoredRequest()); fail.Fault != repair.Rejected {
		t.Errorf("got %v", fail)
	}
	if mustReply(t, m, scoredRequest()).Tokens == nil {
		t.Error("no tokens")
	}
}

func TestLogProbabilitiesAreReadOnlyWhenTheySaySomething(t *testing.T) {
	for logprobs, want := range map[string]string{
		`{"content":[{"token":"\\xc3","bytes":[195],"logprob":-1},{"token":"\\xa9","bytes":[169],"logprob":0}]}`:          "[{\xc3 -1  0} {\xa9 0  0}]",
		`{"content":[{"token":"é","logprob":0,"top_logprobs":[{"token":"e","logprob":-20}]}]}`:                            "[{é 0 e -20}]",
		`{"content":[{"token":"é","logprob":-1,"top_logprobs":[{"token":"é","logprob":-1},{"token":"e","logprob":-2}]}]}`: "[{é -1 e -2}]",
		`{"content":[{"token":"é","logprob":0,"top_logprobs":[{"token":"e","logprob":-9999}]}]}`:                          "[]",
		`{"content":[{"token":"é","logprob":-1},{"token":"","logprob":null}]}`:                                            "[]",
		`{"content":null}`: "[]",
		`[1,2]`:            "[]",
	} {
		body := `{"choices":[{"message":{"content":"é"},"finish_reason":"stop","logprobs":` + logprobs + `}]}`
		reply := mustReply(t, serve(t, openai.Config{}, repairtest.Script(turn{Body: body})), scoredRequest())
		if got := fmt.Sprint(reply.Tokens); got != want || reply.Text != "é" {
			t.Errorf("%s: got %q", logprobs, got)
		}
	}
}
