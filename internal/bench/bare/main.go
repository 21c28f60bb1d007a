// Bare is the least that a worker can do: pull, call, publish, ack. It does not
// parse, check or repair a reply, look for an earlier answer, or log.
package main

import (
	"context"
	"encoding/json"
	"flag"
	"log"
	"net/http"
	"time"

	"github.com/nats-io/nats.go"
	"github.com/nats-io/nats.go/jetstream"
	"github.com/sashabaranov/go-openai"

	"github.com/emend/emend/internal/bench/workload"
)

func main() {
	natsURL := flag.String("nats", nats.DefaultURL, "the NATS server")
	provider := flag.String("provider", "", "the model's base URL")
	inFlight := flag.Int("in-flight", 64, "jobs at once")
	flag.Parse()

	config := openai.DefaultConfig("unused")
	config.BaseURL = *provider
	config.HTTPClient = &http.Client{Transport: &http.Transport{
		MaxIdleConnsPerHost: *inFlight, MaxConnsPerHost: *inFlight, DisableCompression: true,
	}}
	w := worker{
		js:    must(jetstream.New(must(nats.Connect(*natsURL)))),
		model: openai.NewClientWithConfig(config),
		format: &openai.ChatCompletionResponseFormat{
			Type: openai.ChatCompletionResponseFormatTypeJSONSchema,
			JSONSchema: &openai.ChatCompletionResponseFormatJSONSchema{
				Name: "invoice", Schema: json.RawMessage(workload.Schema()),
			},
		},
	}
	ctx := context.Background()
	consumer := must(w.js.CreateConsumer(ctx, "EMEND_JOBS", jetstream.ConsumerConfig{
		Durable: "bare", AckWait: 2 * time.Minute, MaxAckPending: max(2**inFlight, 512),
	}))
	jobs := make(chan jetstream.Msg)
	for range *inFlight {
		go func() {
			for m := range jobs {
				if err := w.handle(ctx, m); err != nil {
					log.Fatal(err)
				}
			}
		}()
	}
	consuming := must(consumer.Consume(func(m jetstream.Msg) { jobs <- m }, jetstream.PullMaxMessages(256)))
	log.Print("ready")
	<-consuming.Closed()
}

type worker struct {
	js     jetstream.JetStream
	model  *openai.Client
	format *openai.ChatCompletionResponseFormat
}

func (w *worker) handle(ctx context.Context, m jetstream.Msg) error {
	var job struct{ ID, Input string }
	if err := json.Unmarshal(m.Data(), &job); err != nil {
		return err
	}
	reply, err := w.model.CreateChatCompletion(ctx, openai.ChatCompletionRequest{
		Model: "fake", ResponseFormat: w.format,
		Messages: []openai.ChatCompletionMessage{
			{Role: openai.ChatMessageRoleSystem, Content: workload.Instructions},
			{Role: openai.ChatMessageRoleUser, Content: job.Input},
		},
	})
	if err != nil {
		return err
	}
	text := reply.Choices[0].Message.Content
	subject := "emend.results.invoice." + job.ID
	if _, err := w.js.Publish(ctx, subject, []byte(text), jetstream.WithMsgID(job.ID)); err != nil {
		return err
	}
	return m.Ack()
}

func must[T any](v T, err error) T {
	if err != nil {
		log.Fatal(err)
	}
	return v
}
