package client_test

import (
	"context"
	"errors"
	"fmt"
	"log"
	"os"

	"github.com/nats-io/nats.go"

	"github.com/emend/emend/client"
	"github.com/emend/emend/consumer"
	"github.com/emend/emend/consumer/wire"
	"github.com/emend/emend/internal/embedded"
	"github.com/emend/emend/repair"
	"github.com/emend/emend/repair/repairtest"
	"github.com/emend/emend/repair/task"
)

func Example() {
	ctx := context.Background()
	nc, stop := connect() // nats.Connect(url), where a worker has the task "mood"
	defer stop()

	c, err := client.New(ctx, nc, wire.Layout{})
	check(err)
	ticket, err := c.Submit(ctx, "mood", wire.Job{ID: "review-1", Input: wire.Text("Arrived early, works well.")})
	check(err)
	outcome, err := c.Wait(ctx, ticket)
	check(err)
	fmt.Println(outcome.ID, outcome.Status, string(outcome.Value))
	// Output: review-1 first_try "positive"
}

func ExampleClient_SubmitAll() {
	ctx := context.Background()
	nc, stop := connect()
	defer stop()
	c, err := client.New(ctx, nc, wire.Layout{})
	check(err)

	jobs := []wire.Job{{ID: "a", Input: wire.Text("Lovely.")}, {ID: "b", Input: wire.Text("Superb.")}}
	for range 2 { // the second time costs nothing
		tickets, err := c.SubmitAll(ctx, "mood", jobs)
		check(err)
		for outcome, err := range c.WaitAll(ctx, tickets) {
			check(err)
			fmt.Print(outcome.ID, " ")
		}
		fmt.Println(tickets[0].Standing)
	}
	// Output:
	// a b queued
	// a b answered
}

func ExampleClient_Results() {
	ctx, enough := context.WithCancel(context.Background())
	defer enough()
	nc, stop := connect()
	defer stop()
	c, err := client.New(ctx, nc, wire.Layout{})
	check(err)
	_, err = c.Submit(ctx, "mood", wire.Job{ID: "review-1", Input: wire.Text("Lovely.")})
	check(err)

	err = c.Results(ctx, "warehouse", "mood", func(_ context.Context, o *wire.Outcome) error {
		fmt.Println(o.ID, string(o.Value))
		enough()
		return nil // which acknowledges the result
	})
	fmt.Println(errors.Is(err, context.Canceled))
	// Output:
	// review-1 "positive"
	// true
}

// connect stands for an installation: a broker, and a worker with a scripted model.
func connect() (_ *nats.Conn, stop func()) {
	dir, err := os.MkdirTemp("", "emend-example")
	check(err)
	server, err := embedded.Start(embedded.Config{Dir: dir})
	check(err)
	nc, err := server.Connect()
	check(err)
	env := task.Env{Model: func(string) (repair.Model, error) { return repairtest.Script(repairtest.Turn{Text: "positive"}), nil }}
	mood, err := task.Parse("mood.yaml", []byte("{name: mood, labels: [positive, negative]}"), env)
	check(err)
	worker := consumer.New(consumer.Config{})
	check(worker.SetTasks(env, mood))
	ctx, cancel := context.WithCancel(context.Background())
	ended := make(chan error)
	go func() { ended <- worker.Run(ctx, nc) }()
	return nc, func() {
		cancel()
		check(<-ended)
		nc.Close()
		server.Close()
		check(os.RemoveAll(dir))
	}
}

func check(err error) {
	if err != nil {
		log.Panic(err)
	}
}
