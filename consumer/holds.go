package consumer

import (
	"slices"
	"time"
)

var (
	fullHold = Hold{
		Cause: "outcomes_full", Lasting: true,
		Cure: "the outcomes stream is full, so no call is made: raise its limits, or delete results that have been read",
	}
	stallHold = Hold{Cause: "check_down", Cure: "a check does not answer: start its validator; the replies are kept meanwhile"}
)

// Holds says, by task, why work waits in this worker.
func (w *Worker) Holds() map[string][]Hold {
	holds := map[string][]Hold{}
	for _, l := range w.laneList() {
		for _, h := range l.holds() {
			if task := l.feed.Task; !slices.Contains(holds[task], h) {
				holds[task] = append(holds[task], h)
			}
		}
	}
	return holds
}

func (l *lane) holds() (holds []Hold) {
	duty := l.duty.Load()
	if p := l.w.state.pause(l.feed.Task, duty.version()); p != nil {
		holds = append(holds, p.Hold)
	}
	if l.w.unpublished.Load() > 0 {
		holds = append(holds, since(fullHold, l.w.fullSince.Load()))
	}
	if l.stalled.Load() > 0 {
		holds = append(holds, since(stallHold, l.stalledSince.Load()))
	}
	for _, m := range duty.models {
		if g, ok := m.(gate); ok {
			for _, h := range g.Holds(l.feed.Task) {
				holds = append(holds, Hold{Cause: h.Cause, Cure: h.Cure, Model: h.Model, Since: h.Since, Until: h.Until, Lasting: h.Lasting})
			}
		}
	}
	return holds
}

func since(h Hold, unixNano int64) Hold {
	h.Since = time.Unix(0, unixNano)
	return h
}

// recall hands back a task's jobs, except those in a call.
func (w *Worker) recall(task string) {
	for _, l := range w.laneList() {
		if l.feed.Task == task {
			l.recall()
		}
	}
}

func (w *Worker) pauseChanged(task string) {
	for _, l := range w.laneList() {
		if l.feed.Task != task {
			continue
		}
		p := w.state.pause(task, l.duty.Load().version())
		if l.breaker.reset(); p != nil {
			l.recall()
		}
		if l.feed.Stream == "" {
			w.logPause(task, p)
		}
	}
	w.wakeLanes()
}

func (w *Worker) wakeLanes() {
	for _, l := range w.laneList() {
		l.changed.raise()
	}
	w.report.raise()
}
