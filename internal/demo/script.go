// Package demo holds the jobs of `emend demo`, and a model that replays their replies.
//
// A reply is either recorded from a real model or scripted. To record again:
//
//	EMEND_LIVE_URL=http://127.0.0.1:8081/v1 EMEND_LIVE_MODEL=smollm2 go test ./internal/demo -record
package demo

import (
	"bytes"
	_ "embed"
	"fmt"
	"slices"
	"strings"

	"github.com/go-json-experiment/json"

	"github.com/emend/emend/consumer/wire"
	"github.com/emend/emend/examples"
	"github.com/emend/emend/internal/yamlfile"
	"github.com/emend/emend/repair/task"
)

const scriptFile = "script.yaml"

//go:embed script.yaml
var scriptText []byte

// Script is the demo's jobs and what the model says to each.
type Script struct {
	// Model wrote the recorded replies.
	Model string `json:"model"`
	Acts  []Act  `json:"acts"`
}

// Act is the jobs of one of the example tasks.
type Act struct {
	Task string `json:"task"`

	// JobFile is among the examples.
	JobFile string  `json:"job_file"`
	Scenes  []Scene `json:"scenes"`
}

// Scene is one job and the answers to its calls, in order. The last repeats.
type Scene struct {
	ID string `json:"id"`

	// Input is given only for a job that is there to fill the review queue. The others are in the act's file.
	Input string `json:"input,omitempty"`

	// PDF says that the input is printed on a page, which is sent in its place.
	PDF bool `json:"pdf,omitempty"`

	Turns []Turn `json:"turns"`

	// Correction, unless nil, is what the demo then approves in a reviewer's place.
	Correction *Correction `json:"correction,omitempty"`

	job wire.Job
}

// Job returns the scene's job.
func (s Scene) Job() wire.Job {
	if !s.PDF {
		return s.job
	}
	job := s.job
	job.Input = nil
	job.Files = []wire.File{{Name: s.ID + ".pdf", Data: printInvoice(s.job.Document().Text)}}
	return job
}

// isAbout reports whether a document is the scene's. A page has the same words as its text, in other spacing.
func (s Scene) isAbout(document string) bool {
	words := func(text string) string { return strings.Join(strings.Fields(text), " ") }
	return strings.Contains(words(document), words(s.job.Document().Text))
}

// Correction is the right label of a job that has gone to review.
type Correction struct {
	Value  string `json:"value"`
	Reason string `json:"reason"`
}

// Turn is the answer to one call: a reply, or an HTTP status.
type Turn struct {
	Reply  string `json:"reply,omitempty"`
	Status int    `json:"status,omitempty"`

	// Request is the hash of the request that a real model answered so, with its usage. A scripted turn has none.
	Request      string `json:"request,omitempty"`
	InputTokens  int64  `json:"input_tokens,omitempty"`
	OutputTokens int64  `json:"output_tokens,omitempty"`
}

// Load returns the script that is built in.
func Load() (*Script, error) {
	var s Script
	if _, err := yamlfile.Decode(scriptFile, scriptText, &s); err != nil {
		return nil, err
	}
	for _, act := range s.Acts {
		if err := act.findJobs(); err != nil {
			return nil, err
		}
	}
	return &s, nil
}

func (a Act) findJobs() error {
	lines, err := examples.Files.ReadFile(a.JobFile)
	if err != nil {
		return err
	}
	for line := range bytes.Lines(lines) {
		var job wire.Job
		if err := json.Unmarshal(line, &job); err != nil {
			return fmt.Errorf("%s: %w", a.JobFile, err)
		}
		if i := slices.IndexFunc(a.Scenes, func(s Scene) bool { return s.ID == string(job.ID) }); i >= 0 {
			a.Scenes[i].job = job
		}
	}
	for i, s := range a.Scenes {
		if s.Input != "" {
			input, _ := json.Marshal(s.Input) // YAML is valid UTF-8
			a.Scenes[i].job = wire.Job{ID: wire.ID(s.ID), Input: input}
		}
	}
	return nil
}

// Compile returns the act's task.
func (a Act) Compile(env task.Env) (*task.Task, error) {
	file := "tasks/" + a.Task + ".yaml"
	data, err := examples.Files.ReadFile(file)
	if err != nil {
		return nil, err
	}
	return task.Parse(file, data, env)
}

// Played returns the scenes of the example jobs, and with forReview also those that fill the review queue.
func (a Act) Played(forReview bool) []Scene {
	return slices.DeleteFunc(slices.Clone(a.Scenes), func(s Scene) bool { return s.Input != "" && !forReview })
}
