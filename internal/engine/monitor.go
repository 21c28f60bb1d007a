package engine

import (
	"context"

	"github.com/emend/emend/consumer"
	"github.com/emend/emend/consumer/wire"
	"github.com/emend/emend/internal/telemetry"
	"github.com/emend/emend/repair"
	"github.com/emend/emend/repair/task"
)

// monitor is how an engine is watched from outside. What is not asked for is nil, and costs a job nothing.
type monitor struct {
	metrics  *telemetry.Metrics
	traces   *telemetry.Traces
	listener *listener
}

// newMonitor keeps metrics if there is an address to serve them at, and traces if the environment asks for that.
func newMonitor(o Options) *monitor {
	m := &monitor{}
	if o.HTTP != "" {
		m.metrics = telemetry.NewMetrics(o.Version)
	}
	if !o.NoCalls {
		m.traces = telemetry.StartTraces(o.Version, func(err error) { o.Log.Warn().Err(err).Msg("tracing fails") })
	}
	return m
}

func (m *monitor) observer() consumer.Observer {
	switch {
	case m.traces != nil:
		return m.traces.Observer(m.metrics)
	case m.metrics != nil:
		return m.metrics
	}
	return nil
}

// wrap goes around each endpoint.
func (m *monitor) wrap(model repair.Model) repair.Model {
	if m.traces != nil {
		model = m.traces.Wrap(model)
	}
	if m.metrics != nil {
		model = m.metrics.Wrap(model)
	}
	return model
}

// reloaded shows the tasks in force, and whether the attempt to load them failed.
func (m *monitor) reloaded(tasks []*task.Task, err error) {
	if m.metrics == nil {
		return
	}
	m.metrics.Reloaded(err)
	m.metrics.AddTask(wire.InlineTask)
	for _, t := range tasks {
		m.metrics.AddTask(t.Name)
	}
}

// close waits briefly for what is under way, or until hurry ends.
func (m *monitor) close(hurry context.Context) {
	if m.traces != nil {
		m.traces.Close(hurry)
	}
	if m.listener != nil {
		m.listener.close(hurry)
	}
}
