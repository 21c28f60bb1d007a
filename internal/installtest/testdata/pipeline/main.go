// Pipeline runs a worker with a check written in Go, and sends it a job through the client.
package main

import (
	"context"
	"fmt"
	"log"
	"os"
	"time"

	"github.com/nats-io/nats.go"

	"github.com/emend/emend/client"
	"github.com/emend/emend/consumer"
	"github.com/emend/emend/consumer/wire"
	"github.com/emend/emend/repair"
	"github.com/emend/emend/repair/openai"
	"github.com/emend/emend/repair/pace"
	"github.com/emend/emend/repair/task"
)

func inCatalogue(_ context.Context, s *repair.Subject) ([]repair.Problem, error) {
	if order, _ := s.Output.Data.(map[string]any); order["sku"] != "A-17" {
		return []repair.Problem{{Path: "/sku", Message: "no such product"}}, nil
	}
	return nil, nil
}

func main() {
	ctx, stop := context.WithTimeout(context.Background(), time.Minute)
	defer stop()
	nc := must(nats.Connect(os.Args[1]))
	defer nc.Close()

	worker := consumer.New(consumer.Config{})
	endpoint := must(openai.New(openai.Config{Model: "m", BaseURL: os.Getenv("OPENAI_BASE_URL")}))
	model := worker.Fleet().Model(pace.Endpoint{Model: endpoint, Key: endpoint.Endpoint()})
	env := task.Env{Model: func(string) (repair.Model, error) { return model, nil }}
	order := must(task.Parse("order.yaml", []byte("{name: order, schema: {type: object, required: [sku]}}"), env))
	order.Checks = append(order.Checks, repair.CheckFunc(inCatalogue))
	check(worker.SetTasks(env, order))
	go func() { check(worker.Run(ctx, nc)) }()

	producer := must(client.New(ctx, nc, wire.Layout{}))
	ticket := must(producer.Submit(ctx, "order", wire.Job{ID: "1", Input: []byte(`"One A-17, please"`)}))
	out := must(producer.Wait(ctx, ticket))
	fmt.Printf("%s %s after: %s\n", out.Status, out.Value, out.History[0].Problems[0].Message)
	stop()
}

func must[T any](value T, err error) T {
	check(err)
	return value
}

func check(err error) {
	if err != nil {
		log.Fatal(err)
	}
}
