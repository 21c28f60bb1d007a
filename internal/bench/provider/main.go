// Provider is the benchmark's model: a chat completions server that knows the
// answer to each invoice, in calls and in batches. GET /bill tells what it has served.
package main

import (
	"flag"
	"fmt"
	"hash/maphash"
	"io"
	"log"
	"math"
	"net/http"
	"strconv"
	"sync"
	"time"

	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"
	"golang.org/x/time/rate"

	"github.com/emend/emend/internal/bench/workload"
	"github.com/emend/emend/repair/repairtest"
)

func main() {
	s := &server{chats: map[int]chat{}, seed: maphash.MakeSeed()}
	listen := flag.String("listen", "127.0.0.1:18622", "the address to listen on")
	rps := flag.Int("rps", 0, "requests a second, with one second of burst; 0 is no limit")
	flag.DurationVar(&s.latency, "latency", 0, "the time that each reply takes")
	flag.IntVar(&s.shape.Items, "items", 0, "lines on each invoice (default 4)")
	flag.BoolVar(&s.faults, "faults", false, "spoil a fifth of the replies")
	flag.BoolVar(&s.inFull, "in-full", false, "answer in full even when asked for only some values")
	flag.Parse()
	if *rps > 0 {
		s.limiter = rate.NewLimiter(rate.Limit(*rps), *rps)
	}
	http.HandleFunc("POST /v1/chat/completions", s.complete)
	http.Handle("/v1/", repairtest.NewBatches(http.HandlerFunc(s.complete)))
	http.HandleFunc("GET /bill", func(w http.ResponseWriter, _ *http.Request) {
		s.mu.Lock()
		defer s.mu.Unlock()
		_ = json.MarshalWrite(w, s.bill)
	})
	log.Fatal(http.ListenAndServe(*listen, nil))
}

type server struct {
	model
	latency time.Duration
	limiter *rate.Limiter
	seed    maphash.Seed

	mu    sync.Mutex
	bill  workload.Bill
	chats map[int]chat // by invoice
}

// A chat is the calls about one invoice. It starts anew when its first request comes again, so that a repeated
// input meets the same faults.
type chat struct {
	opening uint64
	calls   int
}

const rateLimited = `{"error":{"message":"Rate limit reached on requests per min (RPM).",` +
	`"type":"requests","code":"rate_limit_exceeded"}}`

type request struct {
	Messages jsontext.Value `json:"messages"`
	Tools    jsontext.Value `json:"tools"`
	Format   jsontext.Value `json:"response_format"`
}

func (s *server) complete(w http.ResponseWriter, r *http.Request) {
	w.Header().Set("Content-Type", "application/json")
	var req request
	err := json.UnmarshalRead(r.Body, &req)
	job, found := workload.Find(req.Messages)
	if err != nil || !found {
		http.Error(w, `{"error":{"message":"the messages name no invoice"}}`, http.StatusBadRequest)
		return
	}
	call, ok := s.admit(job, maphash.Bytes(s.seed, req.Messages), w.Header())
	if !ok {
		w.WriteHeader(http.StatusTooManyRequests)
		_, _ = io.WriteString(w, rateLimited)
		return
	}
	time.Sleep(s.latency)
	text := s.reply(job, call, req.Messages)
	in := (len(req.Messages) + len(req.Tools) + len(req.Format)) / 4
	out := len(text) / 4
	s.charge(call, in, out, r.Header.Get(repairtest.BatchHeader) != "")
	fmt.Fprintf(w, `{"id":"chatcmpl-%d-%d","object":"chat.completion","created":%d,"model":"fake","choices":[%s],`+
		`"usage":{"prompt_tokens":%d,"completion_tokens":%d,"total_tokens":%d}}`,
		job, call, time.Now().Unix(), req.choice(text, call), in, out, in+out)
}

// choice puts text in a call of the request's tool, if it has one.
func (r *request) choice(text string, call int) string {
	quoted, _ := jsontext.AppendQuote(nil, text)
	var tools []struct{ Function struct{ Name string } }
	if r.Tools != nil {
		_ = json.Unmarshal(r.Tools, &tools, json.MatchCaseInsensitiveNames(true)) // or else there are none
	}
	if len(tools) == 0 {
		return fmt.Sprintf(`{"index":0,"message":{"role":"assistant","content":%s},"finish_reason":"stop"}`, quoted)
	}
	return fmt.Sprintf(`{"index":0,"message":{"role":"assistant","content":null,"tool_calls":[{"id":"call_%d",`+
		`"type":"function","function":{"name":%q,"arguments":%s}}]},"finish_reason":"tool_calls"}`,
		call, tools[0].Function.Name, quoted)
}

// admit returns which of the job's calls this is, unless the rate limit refuses it.
func (s *server) admit(job int, messages uint64, h http.Header) (call int, ok bool) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.bill.Began.IsZero() {
		s.bill.Began = time.Now()
	}
	if s.limiter != nil && !s.allow(h) {
		s.bill.Limited++
		return 0, false
	}
	c := s.chats[job]
	if c.calls == 0 || c.opening == messages {
		c = chat{opening: messages}
	}
	c.calls++
	s.chats[job] = c
	return c.calls, true
}

// allow applies the rate limit, and states it in OpenAI's headers.
func (s *server) allow(h http.Header) bool {
	ok := s.limiter.Allow()
	left, rps := s.limiter.Tokens(), float64(s.limiter.Limit())
	if !ok {
		h.Set("Retry-After", "1")
	}
	h.Set("X-Ratelimit-Limit-Requests", strconv.Itoa(int(rps*60)))
	h.Set("X-Ratelimit-Remaining-Requests", strconv.Itoa(int(left)))
	h.Set("X-Ratelimit-Reset-Requests", fmt.Sprintf("%.0fms", math.Ceil((rps-left)/rps*1000)))
	return ok
}

func (s *server) charge(call, in, out int, batched bool) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if batched {
		s.bill.Batched.Add(in, out)
	}
	if call == 1 {
		s.bill.First.Add(in, out)
		return
	}
	s.bill.Repair.Add(in, out)
	if call == 2 {
		s.bill.Second.Add(in, out)
	}
}
