package main

import (
	"context"

	"github.com/emend/emend/consumer/wire"
	"github.com/emend/emend/internal/config"
	"github.com/emend/emend/internal/telemetry"
	"github.com/emend/emend/repair"
)

// monitor is how an engine is watched from outside. What is not asked for is nil, and costs a job nothing.
type monitor struct {
	app     *app
	address string

	metrics  *telemetry.Metrics
	traces   *telemetry.Traces
	listener *listener
}

// newMonitor hooks itself into the options of the engine that it is to watch.
// With no address it serves nothing, and may still trace.
func (a *app) newMonitor(address string, o *engineOptions) *monitor {
	m := &monitor{app: a, address: address}
	if address != "" {
		m.metrics = telemetry.NewMetrics(version())
		o.observer = m.metrics
	}
	m.traces = telemetry.StartTraces(version(), func(err error) { a.log.Warn().Err(err).Msg("tracing fails") })
	if m.traces != nil {
		o.observer = m.traces.Observer(m.metrics)
	}
	o.wrap = m.wrap
	return m
}

func (m *monitor) wrap(model repair.Model) repair.Model {
	if m.traces != nil {
		model = m.traces.Wrap(model)
	}
	if m.metrics != nil {
		model = m.metrics.Wrap(model)
	}
	return model
}

// listen binds the address. Called before the engine runs, it fails before any job is taken.
func (m *monitor) listen(cfg *config.Config) (err error) {
	if m.metrics == nil {
		return nil
	}
	if _, err := configuredReviewers(cfg); err != nil {
		return err
	}
	m.listener, err = m.app.listen(m.address, m.metrics)
	return err
}

// open shows a running engine, which counts as ready until ctx ends.
func (m *monitor) open(ctx context.Context, e *engine, dataDir string) error {
	if m.metrics == nil {
		return nil
	}
	m.reloaded(e, nil)
	m.metrics.WatchHolds(e.worker.Holds)
	m.metrics.WatchQueue(e.store)
	return m.listener.open(ctx, e, dataDir)
}

// reloaded shows the tasks in force, and whether the attempt to load them failed.
func (m *monitor) reloaded(e *engine, err error) {
	if m.metrics == nil {
		return
	}
	m.metrics.Reloaded(err)
	m.metrics.AddTask(wire.InlineTask)
	for _, t := range *e.tasks.Load() {
		m.metrics.AddTask(t.Name)
	}
}

// close follows the end of the engine's run, so that the drain is seen too.
func (m *monitor) close() {
	if m.traces != nil {
		m.traces.Close(m.app.hurry)
	}
	if m.listener != nil {
		m.listener.close()
	}
}
