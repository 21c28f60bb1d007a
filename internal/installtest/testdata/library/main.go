// Library runs the repair loop alone, with no broker.
package main

import (
	"context"
	"fmt"
	"log"
	"os"

	"github.com/emend/emend/repair"
	"github.com/emend/emend/repair/openai"
	"github.com/emend/emend/repair/task"
)

func main() {
	model, err := openai.New(openai.Config{Model: "m", BaseURL: os.Getenv("OPENAI_BASE_URL")})
	if err != nil {
		log.Fatal(err)
	}
	env := task.Env{Model: func(string) (repair.Model, error) { return model, nil }}
	mood, err := task.Parse("mood.yaml", []byte("{name: mood, labels: [good, bad]}"), env)
	if err != nil {
		log.Fatal(err)
	}
	out, err := repair.Run(context.Background(), mood.Task, repair.Job{Input: repair.Input{Text: "A fine day"}})
	if err != nil {
		log.Fatal(err)
	}
	fmt.Printf("%s %s\n", out.Status, out.Value)
}
