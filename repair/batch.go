package repair

import "slices"

// A BatchModel can also be asked in a provider's batches, at another price.
type BatchModel interface {
	Model

	// InBatches returns the model that stands for those batches, or nil if its calls are to be ordinary ones.
	InBatches() Model
}

// inBatches returns the steps with the models that stand for their batches. It copies nothing if there are none.
func inBatches(steps []Step) []Step {
	var changed []Step
	for i, step := range steps {
		model, ok := step.Model.(BatchModel)
		if !ok || model.InBatches() == nil {
			continue
		}
		if changed == nil {
			changed = slices.Clone(steps)
		}
		changed[i].Model = model.InBatches()
	}
	if changed == nil {
		return steps
	}
	return changed
}

// maxPendingInBatch replaces [maxPending] where each round of calls can take a day.
const maxPendingInBatch = 128

func (c *Call) mostPending() int {
	if c.Model.Profile().InBatch {
		return maxPendingInBatch
	}
	return maxPending
}

// ReceiveKept is [State.Receive] for a call that outlasts the run that planned it, as a line
// of a batch does. The caller keeps such a call itself, in place of [State.Send], and
// does not call [Task.Next] until it has handed all of them back.
func (s *State) ReceiveKept(call Call, reply Reply, err error) {
	if s.pendingIndex(call.ID) < 0 {
		s.Pending = append(s.Pending, call)
	}
	s.Receive(call.ID, reply, err)
}
