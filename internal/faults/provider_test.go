//go:build linux

package faults

import (
	"fmt"
	"net/http"
	"regexp"
	"strconv"
	"sync/atomic"

	"github.com/emend/emend/repair/repairtest"
)

// provider is a model that writes all it may, and bills each call as it arrives, answered or not.
type provider struct {
	jobs  []job
	calls atomic.Int64

	// trouble, unless nil, is the answer to every call. Only one that drops the connection is billed.
	trouble atomic.Pointer[repairtest.Turn]

	// slowCalls is the plan's.
	slowCalls int32

	// batches is nil unless settings, further keys of the model's config, ask for them.
	batches  *repairtest.Batches
	settings string
}

func (p *provider) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	if p.batches != nil {
		p.serveBatches(w, r)
		return
	}
	p.serveChat(w, r)
}

// serveChat uses a model for one call only, since a model keeps its calls.
func (p *provider) serveChat(w http.ResponseWriter, r *http.Request) {
	repairtest.Func(p.answer).ServeHTTP(w, r)
}

var jobNumber, lastTry = regexp.MustCompile(`\{"n":(\d+)`), regexp.MustCompile(`\{"try":(\d+)`)

func lastNumber(pattern *regexp.Regexp, text string) (n int) {
	for _, match := range pattern.FindAllStringSubmatch(text, -1) {
		n, _ = strconv.Atoi(match[1])
	}
	return n
}

// answer tells the attempt from the reply that the request quotes, so a job
// that has lost its progress has to start over.
func (p *provider) answer(c repairtest.Call) repairtest.Turn {
	trouble := p.trouble.Load()
	if c.Header.Get(repairtest.BatchHeader) != "" { // the trouble is with reaching the provider
		trouble = nil
	}
	if trouble != nil && !trouble.Drop {
		return *trouble
	}
	if c.IsCanary() {
		return repairtest.Turn{Text: "OK", Drop: trouble != nil}
	}
	text := c.Text()
	j, try := &p.jobs[lastNumber(jobNumber, text)], lastNumber(lastTry, text)+1
	answer := -try
	if try >= j.needs {
		answer = 3 * j.n
	}
	turn := repairtest.Turn{
		Text: fmt.Sprintf(`{"try":%d,"answer":%d}`, try, answer), Delay: j.delay, Drop: trouble != nil,
		Input: int64(len(text)+3) / 4, Output: c.MaxOutput,
	}
	p.calls.Add(1)
	if made := j.calls.Add(1); p.slowCalls > 0 && made > p.slowCalls {
		turn.Delay = 0
	}
	j.billed.Add(turn.Input + turn.Output)
	return turn
}
