package task

import "github.com/emend/emend/repair"

// maxVotes bounds the calls that one value can cost.
const maxVotes = 15

// Confidence has each valid value scored, and those that are unsure held back.
type Confidence struct {
	// Votes is the most readings of an input to compare. Nil means one.
	Votes *int `json:"votes,omitzero"`

	// Min is the lowest score that is published.
	Min float64 `json:"min,omitzero"`

	// Calibration names a file, with a [Calibration], that gives Min.
	Calibration string `json:"calibration,omitzero"`
}

// versioned is the part of the block that a task's version covers: what changes a score, but not the threshold. A
// calibration belongs to a version, so putting one to use must not change that.
func (c *Confidence) versioned() *Confidence {
	if c == nil || c.votes() == 1 {
		return nil
	}
	return &Confidence{Votes: c.Votes}
}

func (c *Confidence) votes() int {
	if c.Votes == nil {
		return 1
	}
	return *c.Votes
}

func (c *compiler) confidence() error {
	spec := c.Confidence
	switch {
	case spec == nil:
		return nil
	case spec.votes() < 1 || spec.votes() > maxVotes:
		return c.file.Errorf("/confidence/votes", "confidence.votes must be from 1 to %d", maxVotes)
	case spec.Min < 0 || spec.Min > 1:
		return c.file.Errorf("/confidence/min", "confidence.min must be from 0 to 1, such as 0.9")
	}
	c.task.Confidence = &repair.Confidence{Votes: spec.votes(), Min: spec.Min}
	return nil
}
