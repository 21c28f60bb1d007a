package consumer

import (
	"cmp"
	"time"

	"github.com/rs/zerolog"

	"github.com/emend/emend/consumer/wire"
	"github.com/emend/emend/internal/store"
	"github.com/emend/emend/repair"
	"github.com/emend/emend/repair/pace"
)

// logOutcome leaves out problems and details, which can quote the document.
func (w *Worker) logOutcome(o *wire.Outcome, took time.Duration) {
	level := zerolog.InfoLevel
	if o.Status == repair.Fallback {
		level = zerolog.WarnLevel
	}
	e := w.log.WithLevel(level)
	if e == nil {
		return
	}
	e.Str("task", o.Task).Str("id", o.ID).Str("key", o.Key).Str("status", string(o.Status))
	if o.Reason != "" {
		e.Str("reason", string(o.Reason))
	}
	if o.Reused != "" {
		e.Str("reused", o.Reused)
	}
	e.Int("attempts", o.Attempts).Int("rate_limited", o.RateLimited).Int64("tokens", o.Usage.Tokens())
	if o.Usage.USD != nil {
		e.RawJSON("usd", []byte(o.Usage.USD.String()))
	}
	e.Int64("ms", took.Milliseconds()).Msg("outcome")
}

func (w *Worker) logHold(h pace.Hold, began bool) {
	w.report.raise()
	e, message := w.log.Info(), "the hold is over"
	if began {
		e, message = w.log.Warn(), "holding work: "+cmp.Or(h.Cure, h.Cause)
	}
	if began && h.Detail != "" {
		e.Str("detail", h.Detail)
	}
	if h.Task != "" {
		e.Str("task", h.Task)
	}
	e.Str("model", h.Model).Str("cause", h.Cause).Msg(message)
}

func (w *Worker) logPause(task string, p *store.Pause) {
	if p == nil {
		w.log.Info().Str("task", task).Msg("the task is resumed")
		return
	}
	w.log.Warn().Str("task", task).Str("cause", p.Cause).Msg("the task is paused: " + p.Cure)
}

// warnTrouble reports trouble with the broker, at most every ten seconds, since every job in hand meets the same.
func (w *Worker) warnTrouble(what string, err error) {
	w.troubled.Do(func() { w.log.Warn().Err(err).Msg(what + " fails; trying again") })
}
