package telemetry

import (
	"strconv"

	"github.com/prometheus/client_golang/prometheus"

	"github.com/emend/emend/consumer"
)

var (
	heldDesc = prometheus.NewDesc("emend_held",
		"1 while anything holds the task's work in this worker.", []string{"task"}, nil)
	holdsDesc = prometheus.NewDesc("emend_holds",
		"1 for each hold in force; a lasting one will not clear soon by itself.",
		[]string{"task", "model", "cause", "lasting"}, nil)
)

// WatchHolds has each scrape ask a worker why its work waits.
func (m *Metrics) WatchHolds(holds func() map[string][]consumer.Hold) {
	m.registry.MustRegister(collector(func(out chan<- prometheus.Metric) {
		byTask := holds()
		for task := range m.tasks.Range {
			out <- sample(heldDesc, oneIf(len(byTask[task.(string)]) > 0), task.(string))
		}
		// Two holds can differ only in what is no label.
		series := map[[4]string]bool{}
		for task, holds := range byTask {
			for _, h := range holds {
				series[[4]string{task, h.Model, h.Cause, strconv.FormatBool(h.Lasting)}] = true
			}
		}
		for labels := range series {
			out <- sample(holdsDesc, 1, labels[:]...)
		}
	}))
}

// collector reads gauges at each scrape. Unlike [prometheus.CollectorFunc], it is not run when it is registered.
type collector func(chan<- prometheus.Metric)

func (c collector) Describe(chan<- *prometheus.Desc)     {}
func (c collector) Collect(out chan<- prometheus.Metric) { c(out) }

func sample(desc *prometheus.Desc, value float64, labels ...string) prometheus.Metric {
	return prometheus.MustNewConstMetric(desc, prometheus.GaugeValue, value, labels...)
}
