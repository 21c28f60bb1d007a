package consumer

import "sync"

// maxIdleHands bounds the goroutines that wait for a job.
const maxIdleHands = 256

// crew runs jobs on goroutines that it keeps, since growing a new stack for
// each job costs as much as checking its reply.
type crew struct {
	mu        sync.Mutex
	idle      []chan *delivery
	dismissed bool
	hands     sync.WaitGroup
}

func (c *crew) start(d *delivery) {
	c.mu.Lock()
	defer c.mu.Unlock()
	if n := len(c.idle) - 1; n >= 0 {
		c.idle[n] <- d
		c.idle = c.idle[:n]
		return
	}
	inbox := make(chan *delivery, 1)
	inbox <- d
	c.hands.Go(func() {
		for d := range inbox {
			if d.run(); !c.rest(inbox) {
				return
			}
		}
	})
}

func (c *crew) rest(inbox chan *delivery) bool {
	c.mu.Lock()
	defer c.mu.Unlock()
	if c.dismissed || len(c.idle) >= maxIdleHands {
		return false
	}
	c.idle = append(c.idle, inbox)
	return true
}

// dismiss returns when all goroutines have ended. No job may be started after it.
func (c *crew) dismiss() {
	c.mu.Lock()
	c.dismissed = true
	for _, inbox := range c.idle {
		close(inbox)
	}
	c.mu.Unlock()
	c.hands.Wait()
}
