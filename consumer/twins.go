package consumer

import "sync"

// inHand lets one message at a time work on a job, so that copies of it in one
// worker are not paid for side by side.
type inHand struct {
	mu   sync.Mutex
	jobs map[[2]string]*turn
}

type turn struct {
	holder *delivery
	over   chan struct{} // made by the first that waits
}

// enter returns a nil channel when it is d's turn, and otherwise one to wait on.
func (h *inHand) enter(d *delivery) <-chan struct{} {
	h.mu.Lock()
	defer h.mu.Unlock()
	key := [2]string{d.id.Task, d.id.Key}
	t := h.jobs[key]
	switch {
	case t == nil:
		if h.jobs == nil {
			h.jobs = map[[2]string]*turn{}
		}
		h.jobs[key] = &turn{holder: d}
		return nil
	case t.holder == d:
		return nil
	case t.over == nil:
		t.over = make(chan struct{})
	}
	return t.over
}

func (h *inHand) leave(d *delivery) {
	h.mu.Lock()
	defer h.mu.Unlock()
	key := [2]string{d.id.Task, d.id.Key}
	if t := h.jobs[key]; t != nil && t.holder == d {
		delete(h.jobs, key)
		if t.over != nil {
			close(t.over)
		}
	}
}

// awaitTurn returns when no other message for the job is at work in this worker.
// It outlasts a shift, as that other does only to finish its call: a copy handed
// back meanwhile would be paid for elsewhere, or its checkpoint be in the way.
func (d *delivery) awaitTurn() {
	if d.ahead != nil {
		<-d.ahead
	}
	defer d.leaveLine()
	for over := d.w.inHand.enter(d); over != nil; over = d.w.inHand.enter(d) {
		d.hasTwin = true
		d.park()
		d.releaseBytes() // the twin may be waiting for them
		<-over
	}
}

// line keeps a lane's messages in their order until each has asked for its
// turn, so that of two inputs under one id the first is the one answered.
type line struct {
	ahead  <-chan struct{} // closed when the message before has left the line
	behind chan struct{}
}

// leaveLine lets the next message go on. A message leaves before it waits for anything else.
func (l *line) leaveLine() {
	if l.behind != nil {
		close(l.behind)
		l.behind = nil
	}
}
