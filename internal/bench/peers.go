package main

import (
	_ "embed" // for Bento's pipeline
	"fmt"
	"strconv"
	"time"

	"github.com/nats-io/nats.go"

	"github.com/emend/emend/internal/bench/workload"
)

// peer is one way to get the jobs done.
type peer struct {
	// name is what -peers takes, and title what tables show.
	name, title string

	// drive has the trial's jobs done and judged, and returns when the last one ended.
	drive func(*trial) (time.Time, error)
}

var (
	bare       = peer{"bare", "Bare loop", throughQueue(startBare)}
	emend      = peer{"emend", "emend", throughQueue(startEmend("emend"))}
	other      = peer{"other", "emend (-other)", throughQueue(startEmend("other"))}
	bento      = peer{"bento", "Bento", throughQueue(startBento)}
	instructor = peer{"instructor", "Instructor", fromFile("instructor-tools")}
	pydanticAI = peer{"pydantic-ai", "PydanticAI", fromFile("pydantic-ai-tools")}

	instructorJSON = peer{instructor.name, "Instructor, JSON mode", fromFile("instructor-json")}
	pydanticNative = peer{pydanticAI.name, "PydanticAI, native output", fromFile("pydantic-ai-native")}
)

func startBare(t *trial) (*process, error) {
	return t.start(nil, t.program("bare"), "-nats", t.natsURL,
		"-provider", t.providerURL+"/v1", "-in-flight", strconv.Itoa(t.inFlight))
}

// checkSubject is where a validator that passes everything listens.
const checkSubject = "checks.invoice"

// startEmend starts a worker that has only what it cannot do without: a model and the tasks.
func startEmend(program string) func(*trial) (*process, error) {
	return func(t *trial) (*process, error) {
		model := fmt.Sprintf("{model: fake, base_url: %q, dialect: %q, %s}", t.providerURL+"/v1", t.dialect, t.model)
		files := map[string]string{
			"emend.yaml": fmt.Sprintf("models: [%s]\nconcurrency: %d\ntasks: [\"*.task.yaml\"]\n%s",
				model, t.inFlight, t.config),
		}
		for n := range t.tasks {
			name := taskName(n, t.tasks)
			files[name+".task.yaml"] = fmt.Sprintf("name: %s\ninstructions: %s\nschema: %s\n%s",
				name, workload.Instructions, workload.Schema(), t.keys)
		}
		if err := t.write(files); err != nil {
			return nil, err
		}
		if t.serve {
			return t.start(nil, t.program(program), "serve", "--nats", t.natsURL, "--http", "127.0.0.1:0")
		}
		if _, err := t.store.Conn().QueueSubscribe(checkSubject, "validators", func(m *nats.Msg) {
			_ = m.Respond([]byte(`{"problems":[]}`)) // or else the worker asks again
		}); err != nil {
			return nil, err
		}
		return t.start(nil, t.program(program), "worker", "--nats", t.natsURL)
	}
}

//go:embed bento.yaml
var bentoPipeline string

func startBento(t *trial) (*process, error) {
	err := t.write(map[string]string{"bento.yaml": bentoPipeline, "schema.json": string(workload.Schema())})
	if err != nil {
		return nil, err
	}
	return t.start([]string{
		"NATS_URL=" + t.natsURL, "PROVIDER_URL=" + t.providerURL,
		"INSTRUCTIONS=" + workload.Instructions, "SCHEMA=" + string(workload.Schema()),
		fmt.Sprint("IN_FLIGHT=", t.inFlight), fmt.Sprint("AHEAD=", max(2*t.inFlight, 512)),
	}, t.program("bento"), "-c", "bento.yaml")
}
