package repair_test

import (
	"context"
	"encoding/json"
	"fmt"
	"log"
	"os"

	"github.com/emend/emend/budget"
	"github.com/emend/emend/repair"
	"github.com/emend/emend/repair/check"
	"github.com/emend/emend/repair/openai"
	"github.com/emend/emend/repair/pace"
	"github.com/emend/emend/repair/repairtest"
	"github.com/emend/emend/repair/task"
)

// The model here is scripted: its first reply is out of range.
func ExampleRun() {
	schema, err := check.CompileSchema([]byte(`{
		"type": "object", "required": ["stars"],
		"properties": {"stars": {"type": "integer", "minimum": 1, "maximum": 5}}}`))
	if err != nil {
		log.Fatal(err)
	}
	model := repairtest.Script(repairtest.Turn{Text: `{"stars": 9}`}, repairtest.Turn{Text: `{"stars": 5}`})
	rating := &repair.Task{Instructions: "Rate the review.", Output: check.JSON(schema), Steps: []repair.Step{{Model: model}}}

	out, err := repair.Run(context.Background(), rating, repair.Job{
		Input:  repair.Input{Text: "Nine out of ten, would buy again."},
		Budget: budget.Limits{Tokens: 2000},
	})
	if err != nil {
		log.Fatal(err)
	}
	fmt.Println(out.Status, out.Attempts, string(out.Value))
	// Output: repaired 2 {"stars":5}
}

func ExampleCheckFunc() {
	model := repairtest.Script(repairtest.Turn{Text: "AB-1234"})
	code, err := task.Parse("code.yaml", []byte(`{name: code, pattern: '[A-Z]{2}-\d{4}'}`), task.Env{
		Model: func(string) (repair.Model, error) { return model, nil },
	})
	if err != nil {
		log.Fatal(err)
	}
	stocked := map[string]bool{"AB-1243": true}
	code.Checks = append(code.Checks, repair.CheckFunc(func(_ context.Context, s *repair.Subject) ([]repair.Problem, error) {
		var part string
		if json.Unmarshal(s.Output.JSON, &part) != nil || !stocked[part] {
			return []repair.Problem{{Message: "no such part is in stock"}}, nil
		}
		return nil, nil
	}))

	out, err := repair.Run(context.Background(), code.Task, repair.Job{Input: repair.Input{Text: "Two of AB-1234, please."}})
	if err != nil {
		log.Fatal(err)
	}
	fmt.Println(out.Status, out.Reason, string(out.Candidate), out.Problems[0].Message)
	// Output: fallback attempts "AB-1234" no such part is in stock
}

// A real model, paced so that 429s and outages are waited out.
func Example_openAI() {
	client, err := openai.New(openai.Config{Model: "gpt-4o-mini", APIKey: os.Getenv("OPENAI_API_KEY")})
	if err != nil {
		log.Fatal(err)
	}
	model := pace.NewFleet(pace.FleetConfig{}).Model(pace.Endpoint{Model: client, Key: client.Endpoint(), CountsCap: client.CountsCap()})
	sentiment, err := task.Load("../examples/tasks/sentiment.yaml", task.Env{
		Model: func(string) (repair.Model, error) { return model, nil },
	})
	if err != nil {
		log.Fatal(err)
	}
	out, err := repair.Run(context.Background(), sentiment.Task, repair.Job{Input: repair.Input{Text: "It broke on the second day."}})
	if err != nil {
		log.Fatal(err)
	}
	fmt.Println(out.Status, string(out.Value))
}
