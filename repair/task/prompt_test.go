package task

import (
	"context"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"github.com/emend/emend/repair"
)

func TestSlowExamplesAreRefused(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		c, err := decode("t", []byte("labels: [a]\nexamples:\n"+strings.Repeat("- {input: x, output: a}\n", 100)), Env{})
		if err != nil {
			t.Fatal(err)
		}
		if _, err := c.compile("t"); err != nil {
			t.Fatal(err)
		}
		c.task.Checks = append(c.task.Checks, repair.CheckFunc(func(context.Context, *repair.Subject) ([]repair.Problem, error) {
			time.Sleep(time.Second)
			return nil, nil
		}))
		if err := c.examples(); err == nil || !strings.Contains(err.Error(), "more than 10s") {
			t.Errorf("got %v", err)
		}
	})
}
