package main

import (
	"net/http"
	"strings"
	"sync/atomic"
	"testing"

	"github.com/emend/emend/consumer/wire"
	"github.com/emend/emend/repair"
	"github.com/emend/emend/repair/repairtest"
)

func TestAJobWhoseCallsAreLostNamesTheCause(t *testing.T) {
	tests := map[string]struct {
		turn   repairtest.Turn
		calls  int32
		detail string
	}{
		"a gateway's error": {repairtest.Turn{Status: http.StatusBadGateway}, 8, "HTTP 502"},
		"a hang":            {repairtest.Turn{Wait: make(chan struct{})}, 3, "raise call_timeout"},
	}
	for name, tt := range tests {
		t.Run(name, func(t *testing.T) {
			var calls atomic.Int32
			s := newRunSite(t, func(c repairtest.Call) repairtest.Turn {
				if c.IsCanary() {
					return repairtest.Turn{Text: "OK"}
				}
				calls.Add(1)
				return tt.turn
			})
			s.write("emend.yaml", "models: [{name: m, model: m, call_timeout: 2s}]")
			s.write("in.csv", "id,input\na,1\n")
			p := s.start(runArgs()...)
			p.wait()
			o, err := wire.DecodeOutcome([]byte(p.stdout.String()))
			if err != nil {
				t.Fatal(err)
			}
			if o.Reason != repair.ReasonProvider || !strings.Contains(o.Detail, tt.detail) || calls.Load() != tt.calls {
				t.Errorf("%s after %d calls: %s", o.Reason, calls.Load(), o.Detail)
			}
		})
	}
}

func TestRunSaysWhenAnOutageBeginsAndEnds(t *testing.T) {
	var isBack atomic.Bool
	lastRow := make(chan struct{})
	s := newRunSite(t, func(c repairtest.Call) repairtest.Turn {
		turn := echo(c)
		if !isBack.Load() {
			turn.Status = http.StatusServiceUnavailable
		} else if turn.Text == "2" {
			turn.Wait = lastRow
		}
		return turn
	})
	s.write("in.csv", "id,input\na,1\nb,2\n")
	p := s.start(runArgs("--max-wait=1m")...)
	p.await("Waiting: overloaded on model m")
	isBack.Store(true)
	p.await("The wait is over.")
	close(lastRow)
	if status := p.wait(); status != 0 || s.pairs(p) != "a=1 b=2" {
		t.Errorf("exit status %d with %q", status, s.pairs(p))
	}
}
