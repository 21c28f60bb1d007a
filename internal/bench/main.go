// Bench measures emend beside a bare Go loop, Instructor, PydanticAI and Bento,
// and prints Markdown tables. Run it in the checkout, on Linux:
//
//	go run ./internal/bench
//	go run ./internal/bench -scenarios cpu,wide -peers bare,emend -other /tmp/emend-before
//
// Each trial has a fresh fake provider and a fresh nats-server, both processes
// on loopback, and each result is held against the right answer. The Python
// peers are installed from PyPI into the user's cache folder. Bento is measured
// if it is on the PATH; that path has not been tested.
package main

import (
	"context"
	"flag"
	"fmt"
	"io"
	"log"
	"os"
	"os/signal"
	"runtime"
	"slices"
	"strings"
	"syscall"
	"time"
)

type options struct {
	scenarios, peers []string
	runs             int
	size             float64
	other            string
}

func main() {
	log.SetFlags(0)
	o := options{peers: []string{bare.name, emend.name, bento.name, instructor.name, pydanticAI.name}}
	for _, s := range scenarios() {
		o.scenarios = append(o.scenarios, s.name)
	}
	subsetFlag("scenarios", &o.scenarios)
	subsetFlag("peers", &o.peers)
	flag.IntVar(&o.runs, "runs", 3, "trials of each row, of which the median is shown")
	flag.Float64Var(&o.size, "size", 1, "a factor on the number of jobs")
	flag.StringVar(&o.other, "other", "", "another emend `program`, to be measured beside the checkout's")
	flag.Parse()
	if o.runs < 1 || o.size <= 0 || flag.NArg() > 0 {
		flag.Usage()
		os.Exit(2)
	}
	ctx, stop := signal.NotifyContext(context.Background(), os.Interrupt, syscall.SIGTERM)
	err := run(ctx, os.Stdout, o)
	stop()
	if err != nil {
		log.Fatal("bench: ", err)
	}
}

// subsetFlag lets a flag narrow a list of names.
func subsetFlag(name string, list *[]string) {
	all := *list
	flag.Func(name, "some of "+strings.Join(all, ","), func(value string) error {
		*list = strings.Split(value, ",")
		for _, item := range *list {
			if !slices.Contains(all, item) {
				return fmt.Errorf("there is no %q", item)
			}
		}
		return nil
	})
}

func run(ctx context.Context, w io.Writer, o options) error {
	bin, err := os.MkdirTemp("", "emend-bench")
	if err != nil {
		return err
	}
	defer os.RemoveAll(bin)
	tools, err := prepareTools(ctx, bin, o)
	if err != nil {
		return err
	}
	fmt.Fprintf(w, "# Benchmark\n\n%s on %d cores, shared by all processes. Medians, with their ranges.\n",
		runtime.Version(), runtime.NumCPU())
	for _, note := range tools.notes {
		fmt.Fprintln(w, note)
	}
	for _, s := range scenarios() {
		s.rows = chooseRows(s.rows, tools.peers, o.size)
		if len(s.rows) == 0 || !slices.Contains(o.scenarios, s.name) {
			continue
		}
		trials, err := s.measure(ctx, tools, o.runs)
		if err != nil {
			return err
		}
		s.print(w, trials)
	}
	return nil
}

func chooseRows(all []row, peers []string, size float64) (rows []row) {
	for _, r := range all {
		r.jobs = max(int(float64(r.jobs)*size), 1)
		if slices.Contains(peers, r.peer.name) {
			rows = append(rows, r)
		}
		if r.peer.name == emend.name && slices.Contains(peers, other.name) {
			r.peer = other
			rows = append(rows, r)
		}
	}
	return rows
}

// measure runs the rows in turn, round after round, and returns each row's trials.
func (s scenario) measure(ctx context.Context, tools *tools, runs int) ([][]measure, error) {
	trials := make([][]measure, len(s.rows))
	for round := range runs {
		for i, r := range s.rows {
			if r.once && round > 0 {
				continue
			}
			began := time.Now()
			m, err := r.run(ctx, tools)
			if err == nil && r.peer.name == emend.name && (m.wrong > 0 || m.failed > 0 && !m.faults) {
				err = fmt.Errorf("%d results are wrong and %d jobs were given up", m.wrong, m.failed)
			}
			if err != nil {
				return nil, fmt.Errorf("%s: %s: %w", s.name, r.title(), err)
			}
			log.Printf("%s: %s: %.1f s", s.name, r.title(), time.Since(began).Seconds())
			trials[i] = append(trials[i], m)
		}
	}
	return trials, nil
}
