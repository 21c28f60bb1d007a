package main

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"net/http"
	"os"
	"path/filepath"
	"strconv"
	"sync"
	"time"

	"github.com/go-json-experiment/json"
	"github.com/nats-io/nats.go/jetstream"

	"github.com/emend/emend/internal/bench/workload"
	"github.com/emend/emend/internal/store"
)

// trialTimeout ends a trial that is stuck.
const trialTimeout = 2 * time.Minute

// setup is the conditions of one row. Zero fields mean the plain case.
type setup struct {
	jobs, inFlight int
	shape          workload.Shape
	feed           feed

	// thirdRepeats gives the last third of the jobs the inputs of earlier ones.
	thirdRepeats bool

	// What the provider does.
	latency        time.Duration
	rps            int
	faults, inFull bool

	// nodes is the size of the NATS cluster. With serve, `emend serve` is the broker.
	nodes int
	serve bool

	// For emend alone: keys is YAML to add to each task, model to the model, and config to the config.
	workers, tasks      int
	keys, model, config string
	dialect             string
	inline              bool
}

// measure is what one trial found.
type measure struct {
	setup
	verdicts
	bill workload.Bill

	// took runs from the provider's first request to the last stored result.
	took   time.Duration
	worker usage

	// The broker's CPU time in taking the jobs, and from then on.
	enqueueCPU, brokerCPU time.Duration

	// waits is each job's time from its publishing to its result, in order of length.
	waits []time.Duration
}

// trial is one run of one row, with a provider and a broker of its own.
type trial struct {
	measure
	*tools

	ctx     context.Context
	end     context.CancelCauseFunc
	running sync.WaitGroup
	dir     string

	providerURL string
	natsURL     string
	brokers     []*process
	store       *store.Store
	js          jetstream.JetStream
}

func (r row) run(ctx context.Context, tools *tools) (_ measure, err error) {
	t := &trial{measure: measure{setup: r.setup}, tools: tools}
	t.inFlight = cmp.Or(t.inFlight, 64)
	t.workers = cmp.Or(t.workers, 1)
	t.tasks = cmp.Or(t.tasks, 1)
	t.nodes = cmp.Or(t.nodes, 1)
	if t.thirdRepeats {
		t.shape.Distinct = t.jobs * 2 / 3
	}
	t.dir, err = os.MkdirTemp(tools.bin, "trial")
	if err != nil {
		return measure{}, err
	}
	defer os.RemoveAll(t.dir)
	ctx, cancel := context.WithTimeoutCause(ctx, trialTimeout, fmt.Errorf("no end after %v", trialTimeout))
	defer cancel()
	t.ctx, t.end = context.WithCancelCause(ctx)
	defer t.running.Wait()
	defer t.end(nil)

	if err := t.startProvider(); err != nil {
		return measure{}, err
	}
	finished, err := r.peer.drive(t)
	if err := cmp.Or(context.Cause(t.ctx), err, t.readBill()); err != nil {
		return measure{}, err
	}
	t.took = finished.Sub(t.bill.Began)
	return t.measure, nil
}

func (t *trial) startProvider() error {
	address, err := freeAddresses(1)
	if err != nil {
		return err
	}
	t.providerURL = "http://" + address[0]
	_, err = t.start(nil, t.program("provider"), "-listen", address[0],
		"-latency", t.latency.String(), "-rps", strconv.Itoa(t.rps), "-items", strconv.Itoa(t.shape.Items),
		fmt.Sprint("-faults=", t.faults), fmt.Sprint("-in-full=", t.inFull))
	if err != nil {
		return err
	}
	return t.await(func() bool { return t.readBill() == nil })
}

func (t *trial) readBill() error {
	resp, err := http.Get(t.providerURL + "/bill")
	if err != nil {
		return err
	}
	defer resp.Body.Close()
	return json.UnmarshalRead(resp.Body, &t.bill)
}

// write puts files in the trial's folder.
func (t *trial) write(files map[string]string) (err error) {
	for name, text := range files {
		err = errors.Join(err, os.WriteFile(filepath.Join(t.dir, name), []byte(text), 0o600))
	}
	return err
}
