package demo

import (
	"crypto/sha256"
	"fmt"
	"net"
	"net/http"
	"sync"
	"time"

	"github.com/emend/emend/budget"
	"github.com/emend/emend/repair"
	"github.com/emend/emend/repair/openai"
	"github.com/emend/emend/repair/repairtest"
)

// Price is an example, for a small hosted model.
var Price = budget.Price{Input: budget.Dollar / 2, Output: 3 * budget.Dollar / 2}

// Origin says who wrote a reply.
type Origin string

const (
	// Recorded is a reply that a real model gave to the very request that it now answers.
	Recorded Origin = "recorded"

	// Scripted is any other.
	Scripted Origin = "scripted"
)

// Replay is a chat completions server on loopback that plays a script.
type Replay struct {
	// Config reaches the server.
	Config openai.Config

	script *Script
	server *http.Server

	mu      sync.Mutex
	calls   map[string]int
	origins map[string][]Origin
}

// Replay starts the server.
func (s *Script) Replay() (*Replay, error) {
	socket, err := net.Listen("tcp", "127.0.0.1:0")
	if err != nil {
		return nil, fmt.Errorf("starting the replayed model: %w", err)
	}
	r := &Replay{
		Config: openai.Config{Model: "replay", BaseURL: "http://" + socket.Addr().String() + "/v1", Mode: openai.None, Price: &Price},
		script: s, calls: map[string]int{}, origins: map[string][]Origin{},
	}
	r.server = &http.Server{Handler: repairtest.Func(r.answer), ReadHeaderTimeout: time.Minute}
	go func() { _ = r.server.Serve(socket) }() // a failure shows as the model's outage
	return r, nil
}

// Close stops the server.
func (r *Replay) Close() { _ = r.server.Close() }

// Origins returns the origin of each reply that a job has had.
func (r *Replay) Origins(id string) []Origin {
	r.mu.Lock()
	defer r.mu.Unlock()
	return r.origins[id]
}

func (r *Replay) answer(c repairtest.Call) repairtest.Turn {
	for _, act := range r.script.Acts {
		for _, s := range act.Scenes {
			if s.isAbout(c.Input()) && c.Temperature != nil {
				return r.play(s, requestHash(c.Messages, *c.Temperature))
			}
		}
	}
	return repairtest.Turn{Refusal: "the demo has replies only for its own jobs"}
}

func (r *Replay) play(s Scene, request string) repairtest.Turn {
	r.mu.Lock()
	defer r.mu.Unlock()
	turn := s.Turns[min(r.calls[s.ID], len(s.Turns)-1)]
	r.calls[s.ID]++
	if turn.Status != 0 {
		return repairtest.Turn{Status: turn.Status, Header: http.Header{"Retry-After-Ms": {"200"}}}
	}
	origin := Scripted
	if turn.Request == request {
		origin = Recorded
	}
	r.origins[s.ID] = append(r.origins[s.ID], origin)
	return repairtest.Turn{Text: turn.Reply, Input: turn.InputTokens, Output: turn.OutputTokens}
}

func requestHash(messages []repair.Message, temperature float64) string {
	sum := sha256.Sum256(fmt.Appendf(nil, "%q %v", messages, temperature))
	return fmt.Sprintf("sha256:%x", sum[:8])
}
