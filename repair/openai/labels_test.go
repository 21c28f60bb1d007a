package openai_test

import (
	"fmt"
	"slices"
	"strings"
	"testing"

	"github.com/emend/emend/budget"
	"github.com/emend/emend/repair"
	"github.com/emend/emend/repair/openai"
	"github.com/emend/emend/repair/repairtest"
	"github.com/emend/emend/repair/task"
)

var ticket = repair.Job{Input: repair.Input{Text: "I was charged twice."}}

func labelTask(t *testing.T, m *openai.Model, keys string) *repair.Task {
	t.Helper()
	env := task.Env{Model: func(string) (repair.Model, error) { return m, nil }}
	parsed, err := task.Parse("route", []byte("{name: route, "+keys+"}"), env)
	if err != nil {
		t.Fatal(err)
	}
	return parsed.Task
}

func hasSchema(t *testing.T, c repairtest.Call) bool {
	return parseSent(t, c).ResponseFormat.Type == "json_schema"
}

func TestAnUnknownServerEnforcesLabelsFromTheFirstCall(t *testing.T) {
	for keys, enforced := range map[string]string{
		"labels: [billing, card]":                    `{"label":"billing"}`,
		"labels: [billing, card], multiple: true":    `{"labels":["billing"]}`,
		"labels: [billing, card], abstain: a ticket": `{"label":"billing","not_applicable":null}`,
	} {
		script := repairtest.Func(func(c repairtest.Call) turn {
			if hasSchema(t, c) {
				return turn{Text: enforced}
			}
			return turn{Text: `{"label":"Double charge"}`}
		})
		out, err := repair.Run(t.Context(), labelTask(t, serve(t, openai.Config{}, script), keys), ticket)
		if err != nil || out.Status != repair.FirstTry || !strings.Contains(string(out.Value), "billing") {
			t.Errorf("%s: got %+v, %v", keys, out, err)
		}
	}
}

func TestAnUnknownServerMayRefuseLabelsInAnyWords(t *testing.T) {
	const object, schema = "json_object mt temp", "json_schema mt temp"
	for _, refusal := range []turn{
		complaint(400, "This response_format type is unavailable now"),
		complaint(400, "Bad request"),
		complaint(422, "Input should be 'text' or 'json_object'"),
		complaint(500, "1 validation error: response_format.type"),
	} {
		script := repairtest.Func(func(c repairtest.Call) turn {
			if hasSchema(t, c) {
				return refusal
			}
			return repairtest.Doubting(`{"label":"billing"}`, map[string]float64{"billing": 0.9})
		})
		route := labelTask(t, serve(t, openai.Config{}, script), "labels: [billing, card], confidence: {min: 0.8}")
		for range 2 {
			if out, err := repair.Run(t.Context(), route, ticket); err != nil || out.Status != repair.FirstTry {
				t.Errorf("after %s: got %+v, %v", refusal.Body, out, err)
			}
		}
		var got []string
		for _, call := range script.Calls() {
			got = append(got, summary(t, call))
		}
		if want := []string{schema, object, object}; !slices.Equal(got, want) {
			t.Errorf("after %s: got %q, want %q", refusal.Body, got, want)
		}
	}
}

func TestObjectModeSendsNoLabels(t *testing.T) {
	script := repairtest.Script(turn{Text: `{"label":"billing"}`})
	route := labelTask(t, serve(t, openai.Config{Mode: openai.Object}, script), "labels: [billing, card]")
	if _, err := repair.Run(t.Context(), route, ticket); err != nil || hasSchema(t, script.Calls()[0]) {
		t.Errorf("sent %s: %v", script.Calls()[0].Body, err)
	}
}

// A gateway may stand before a provider that bills the schema.
func TestLabelsForAnUnknownServerAreReservedTwice(t *testing.T) {
	var labels []string
	for i := range 40 {
		labels = append(labels, fmt.Sprint("queue_", i))
	}
	route := labelTask(t, build(t, openai.Config{BaseURL: "http://gateway.test/v1"}),
		"labels: ["+strings.Join(labels, ", ")+"]")
	job := repair.Job{Input: ticket.Input, Budget: budget.Limits{Tokens: 1 << 20}, State: new(repair.State)}
	calls, _, err := route.Next(t.Context(), job)
	if err != nil {
		t.Fatal(err)
	}
	sent := len(calls[0].Request.Format.Schema)
	for _, m := range calls[0].Request.Messages {
		sent += len(m.Text)
	}
	if reserved := calls[0].Reserved.Input; reserved < int64(sent) {
		t.Errorf("reserved %d tokens for %d bytes", reserved, sent)
	}
}
