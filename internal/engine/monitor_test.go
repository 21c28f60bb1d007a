package engine

import (
	"testing"

	"github.com/emend/emend/repair/repairtest"
)

func TestAnUnwatchedWorkerHasNoObserver(t *testing.T) {
	t.Setenv("OTEL_SDK_DISABLED", "true")
	m := newMonitor(Options{})
	model := repairtest.Script()
	if m.observer() != nil || m.wrap(model) != model {
		t.Error("jobs or calls are observed")
	}
}
