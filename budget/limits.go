package budget

import (
	"cmp"
	"errors"
	"fmt"
	"time"
)

// Limits is what one job may spend. Zero in a field means no such limit.
type Limits struct {
	// Attempts counts model replies judged.
	Attempts int

	// Tokens counts input and output over all attempts.
	Tokens int64

	// USD needs a price for each model that the job calls.
	USD USD

	// Timeout is working time: it stands still while the job waits for a provider.
	Timeout time.Duration

	// Deadline is the clock on the wall, and stands still for nothing.
	Deadline time.Time
}

// Default is the budget of a job whose task sets none.
func Default() Limits {
	return Limits{Attempts: 3, Tokens: 200_000, Timeout: 5 * time.Minute}
}

// DefaultCeiling is the most that a job may ask for, unless a worker allows more.
func DefaultCeiling() Limits {
	return Limits{Attempts: 10, Tokens: 1_000_000, Timeout: time.Hour}
}

// Or fills the zero fields of l from base.
func (l Limits) Or(base Limits) Limits {
	return Limits{
		Attempts: cmp.Or(l.Attempts, base.Attempts),
		Tokens:   cmp.Or(l.Tokens, base.Tokens),
		USD:      cmp.Or(l.USD, base.USD),
		Timeout:  cmp.Or(l.Timeout, base.Timeout),
		Deadline: cmp.Or(l.Deadline, base.Deadline),
	}
}

// Capped lowers l to the ceiling.
func (l Limits) Capped(ceiling Limits) Limits {
	l, c := l.Or(ceiling), ceiling.Or(l)
	l.Attempts, l.Tokens = min(l.Attempts, c.Attempts), min(l.Tokens, c.Tokens)
	l.USD, l.Timeout = min(l.USD, c.USD), min(l.Timeout, c.Timeout)
	return l
}

// Within returns an error that names each limit set above the ceiling.
func (l Limits) Within(ceiling Limits) error {
	return errors.Join(
		within("attempts", l.Attempts, ceiling.Attempts), within("tokens", l.Tokens, ceiling.Tokens),
		within("usd", l.USD, ceiling.USD), within("timeout", l.Timeout, ceiling.Timeout))
}

func within[T ~int | ~int64](name string, v, ceiling T) error {
	if ceiling > 0 && v > ceiling {
		return fmt.Errorf("budget.%s is %v, above the limit of %v (limits.%[1]s in the config)", name, v, ceiling)
	}
	return nil
}

// Spec is a budget as a job, a task or a config writes it. It tells a key that
// is absent from one that is zero.
type Spec struct {
	Attempts *int      `json:"attempts,omitzero"`
	Tokens   *int64    `json:"tokens,omitzero"`
	USD      *USD      `json:"usd,omitzero"`
	Timeout  *Duration `json:"timeout,omitzero"`
}

// Limits returns the keys that are set. A key set to zero or less is an error.
func (s Spec) Limits() (Limits, error) {
	var l Limits
	err := errors.Join(
		positive("attempts", s.Attempts, &l.Attempts), positive("tokens", s.Tokens, &l.Tokens),
		positive("usd", s.USD, &l.USD), positive("timeout", s.Timeout, (*Duration)(&l.Timeout)))
	return l, err
}

func positive[T ~int | ~int64](name string, from, to *T) error {
	if from == nil {
		return nil
	}
	*to = *from
	if *to <= 0 {
		return fmt.Errorf("budget.%s is %v; it must be above zero", name, *to)
	}
	return nil
}

// Duration is a [time.Duration] that is written as text, such as "1m30s".
type Duration time.Duration

func (d Duration) String() string { return time.Duration(d).String() }

// MarshalText writes the duration with its units.
func (d Duration) MarshalText() ([]byte, error) { return []byte(d.String()), nil }

// UnmarshalText reads a duration with its units.
func (d *Duration) UnmarshalText(b []byte) error {
	v, err := time.ParseDuration(string(b))
	if err != nil {
		return errors.New(`want a duration with its unit, such as "30s" or "5m"`)
	}
	*d = Duration(v)
	return nil
}
