package eval

import (
	"github.com/emend/emend/consumer/wire"
	"github.com/emend/emend/repair/task"
)

// Isolate takes from a task what would distort or stall its score: the breaker, the stream that feeds
// it, the reuse of answers, and the audit sample. A flag's condition stays, since it judges the value.
func Isolate(t *task.Task, env task.Env) error {
	t.Source = nil
	t.Definition.Reuse = new(false)
	t.Definition.Breaker.Off = true
	if t.Confidence != nil {
		t.Confidence.KeepUnsure = true // the curve needs them
	}
	if t.Definition.Flag == nil {
		t.Flag = nil // that of a calibration
		return nil
	}
	t.Definition.Flag.Sample = 0
	definition, err := wire.Encode(&t.Definition)
	if err != nil {
		return err
	}
	unsampled, err := task.Parse(t.Name, definition, env)
	if err == nil {
		t.Flag = unsampled.Flag
	}
	return err
}
