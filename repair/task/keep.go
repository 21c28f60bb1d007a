package task

import (
	"errors"
	"time"

	"github.com/emend/emend/internal/age"
)

// Keep is how long a job's input and transcript are kept beside its outcome.
type Keep time.Duration

// maxKeep is a century, which no one's setting exceeds but by mistake.
const maxKeep = 36500 * age.Day

// MarshalText writes the time with its units.
func (k Keep) MarshalText() ([]byte, error) { return []byte(time.Duration(k).String()), nil }

// UnmarshalText reads a time such as "12h" or "30d".
func (k *Keep) UnmarshalText(text []byte) error {
	life, ok := age.Parse(string(text))
	if !ok || life < time.Second || life > maxKeep {
		return errors.New(`want a time from 1s to 36500d with its unit, such as "12h" or "30d"`)
	}
	*k = Keep(life)
	return nil
}
